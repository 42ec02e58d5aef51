"""Scores of a fitted model that need no target labels. Higher is better."""

import numpy as np


def nuclear_norm(probabilities: np.ndarray) -> float:
    """The batch nuclear norm (Cui et al. 2020) over its maximum: 1 for confident predictions spread evenly."""
    values = probabilities.astype(np.float64)
    singular_values = np.sqrt(np.linalg.eigvalsh(values.T @ values).clip(min=0))
    return float(singular_values.sum() / np.sqrt(len(values) * min(values.shape)))
