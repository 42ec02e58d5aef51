"""Label-free validators, the estimate, the verdict and plots for a fitted model."""
