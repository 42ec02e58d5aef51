"""Two-sample tests that need only a sketch of the first sample. Each counts the sampling error of both."""

import itertools
import math

import numpy as np
import torch

_SMALL_EFFECT = 0.2
"""Cohen's h. It parts a share of 50% from 60%, and one of 1% from 4%."""
_SHRINKAGE = 0.05


def beyond_chance(before: np.ndarray, n_before: int, now: np.ndarray, n_now: int, level: np.ndarray) -> np.ndarray:
    """Whether two shares differ by a small effect or more, and significantly at the two-sided ``level``.

    The test is Fisher's exact one. Its tail is bounded by a geometric series, as each term falls faster than the last.
    """
    effect = 2 * (np.arcsin(np.sqrt(now)) - np.arcsin(np.sqrt(before)))
    old, new = (np.where(effect > 0, share, 1 - share) * size for share, size in ((before, n_before), (now, n_now)))
    first = _log_choose(n_before, old) + _log_choose(n_now, new) - _log_choose(n_before + n_now, old + new)
    ratio = (n_now - new) * old / ((new + 1) * (n_before - old + 1))
    return (np.abs(effect) >= _SMALL_EFFECT) & (2 * np.exp(first) < level * (1 - ratio))


def _log_choose(total: int, chosen: np.ndarray) -> np.ndarray:
    counts = torch.from_numpy(chosen).double()
    return math.lgamma(total + 1) - (torch.lgamma(counts + 1) + torch.lgamma(total - counts + 1)).numpy()


def normal_scores(rows: np.ndarray) -> np.ndarray:
    """Each column's ranks as normal quantiles with a deviation of 1. A gap and a constant column get 0."""
    columns = torch.from_numpy(rows.T.copy())
    gaps, columns = columns.isnan(), columns.nan_to_num(torch.inf)
    ordered = columns.sort(1).values
    ranks = torch.searchsorted(ordered, columns) + torch.searchsorted(ordered, columns, right=True)
    scores = torch.special.ndtri(ranks.double() / (2 * (~gaps).sum(1, keepdim=True))).masked_fill(gaps, 0).numpy().T
    scores = scores - scores.mean(0)
    return scores / scores.std(0).clip(1e-12)


def exchange_statistics(scores: np.ndarray, correlations: np.ndarray, n_before: int) -> dict[tuple[int, int], float]:
    """For each two columns, by how many standard errors the rows suit ``correlations`` better with the two exchanged.

    A row's gain is the fall in its squared Mahalanobis distance. If the rows do have those correlations, the mean gain
    is at most 0, whatever their distribution.
    """
    precision = np.linalg.inv(correlations + _SHRINKAGE * np.eye(len(correlations)))
    pairs = list(itertools.combinations(range(len(precision)), 2))
    i, j = np.array(pairs, int).reshape(-1, 2).T
    step, pull = scores[:, j] - scores[:, i], scores @ precision
    gains = -2 * step * (pull[:, i] - pull[:, j]) - step**2 * (precision[i, i] + precision[j, j] - 2 * precision[i, j])
    errors = np.sqrt(np.square(gains).mean(0) * (1 / len(scores) + 1 / n_before))
    return dict(zip(pairs, (gains.mean(0) / errors.clip(1e-12)).tolist(), strict=True))
