"""Label-free validators, the verdict and plots for a fitted model."""
