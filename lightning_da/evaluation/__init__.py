"""Scores, label-free validators and plots for a fitted model."""
