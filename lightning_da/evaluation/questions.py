"""Which target rows to ask a person about: doubtful ones, spread over the target (after CLUE, Prabhu et al. 2021)."""

import math
import warnings

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from lightning_da.core.geometry import ColumnScores, column_importances
from lightning_da.core.linalg import leading_axes
from lightning_da.core.outcome import OpenPredictions, Predictions
from lightning_da.core.values import ValuePredictions
from lightning_da.data.subsets import read_rows, sample_indices
from lightning_da.data.training_data import TrainingData
from lightning_da.evaluation.embedding import Embedder, embed_rows

_ROWS = 5000
"""As many as ``auto`` samples by default, so that its sample holds every row that was asked about."""
_CELLS, _WIDTH = 2**23, 32
_LEAST_WEIGHT = 2.0
"""Every row gets this times the mean weight, over the number of classes. A model may be sure of a whole region, and
wrong; but the more classes there are, the fewer questions can be spared to find out."""


def rows_to_ask(
    model: Embedder, data: TrainingData, predictions: Predictions | OpenPredictions | ValuePredictions, count: int
) -> np.ndarray:
    """The numbers of up to ``count`` target rows, the most useful first.

    They lie nearest the centres of k-means, in which a row weighs more the closer its two likeliest classes are. No
    two are copies of each other or of an answered row, and they are spread over the target's groups.

    Args:
        model: Used only for the features of rows that are not vectors.
        predictions: For every target row.
    """
    if count == 0 or len(data.answers.rows) == len(data.target):
        return np.zeros(0, np.int64)
    seed, shape = data.schema.seed, data.schema.row_shape
    pool = sample_indices(len(data.target), max(_ROWS, 2 * (count + len(data.answers.rows))), seed)
    pool = pool[sample_indices(len(pool), max(2 * (count + len(data.answers.rows)), _CELLS // math.prod(shape)), seed)]
    pool = np.union1d(pool, data.answers.rows)
    rows = (read_rows(data.target, pool) if len(shape) == 1 else embed_rows(model, data.target, pool)).float()
    if isinstance(predictions, ValuePredictions):
        outputs, weights = predictions.values[pool, None], np.ones(len(pool))
    else:
        outputs = predictions.probabilities[pool].astype(np.float64)
        weights = 1 - np.diff(np.sort(outputs)[:, -2:])[:, 0] + 1e-9
        weights += _LEAST_WEIGHT * weights.mean() / outputs.shape[1]

    scores = ColumnScores().fit(rows)(rows)
    scores = (scores - scores.mean(0)) * (1 + column_importances(scores, torch.from_numpy(outputs), seed)).sqrt()
    places = scores @ leading_axes(scores, _WIDTH, seed)
    is_answered = np.isin(pool, data.answers.rows)
    if is_answered.any():  # a later round looks away from the earlier ones
        gaps = torch.cdist(places, places[is_answered]).amin(1).numpy()
        weights *= (gaps / (np.median(gaps) + 1e-30)).clip(0.01, 1) ** 2
    first: dict[bytes, int] = {}
    copies = np.array([first.setdefault(row.tobytes(), len(first)) for row in rows.numpy() + 0.0])
    groups = np.zeros(len(pool), int) if data.target_groups is None else data.target_groups[pool]
    return pool[_spread(places.numpy(), weights, copies, groups, is_answered, count, seed)]


def _spread(
    places: np.ndarray,
    weights: np.ndarray,
    copies: np.ndarray,
    groups: np.ndarray,
    is_answered: np.ndarray,
    count: int,
    seed: int,
) -> list[int]:
    """For each centre of k-means, from the weightiest on, the nearest row that may still be asked about.

    No group gets more than its share of the questions, rounded up, and every group gets one as far as they reach.

    Args:
        copies: A code for each row, which equal rows share.
        groups: Likewise, for the rows of one group.
    """
    is_open = ~np.isin(copies, copies[is_answered])
    count = min(count, len(np.unique(copies[is_open])))
    if count == 0:
        return []
    means = KMeans(count, n_init=1, max_iter=20, random_state=seed % 2**32)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        means.fit(places[is_open], sample_weight=weights[is_open])
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    asked = np.bincount(groups[is_answered], minlength=len(sizes))
    quotas = np.ceil((count + is_answered.sum()) * sizes / len(groups))
    chosen: list[int] = []
    for centre in np.argsort(-np.bincount(means.labels_, weights[is_open], count), kind="stable"):
        must_be_new = count - len(chosen) <= (asked == 0).sum()
        is_due = is_open & (asked < (1 if must_be_new else quotas))[groups]
        distances = np.square(places - means.cluster_centers_[centre]).sum(1)
        chosen.append(row := int(np.where(is_due if is_due.any() else is_open, distances, np.inf).argmin()))
        is_open &= copies != copies[row]
        asked[groups[row]] += 1
    return chosen
