"""Which target rows to ask a person about: doubtful ones, spread over the target (after CLUE, Prabhu et al. 2021)."""

import warnings
from typing import Any

import numpy as np
import torch
from scipy.special import entr
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from lightning_da.core.linalg import leading_axes
from lightning_da.core.values import ValuePredictions
from lightning_da.data.subsets import read_rows, sample_indices
from lightning_da.data.training_data import TrainingData
from lightning_da.evaluation.embedding import embed_rows
from lightning_da.methods.base import Method

_ROWS, _CELLS, _WIDTH = 5000, 2**24, 64
_LEAST_DOUBT = 0.25
"""Of the mean weight, for every row of a table: its model may be sure of a whole region, and wrong."""


def rows_to_ask(model: Method, data: TrainingData, predictions: Any, count: int) -> np.ndarray:
    """The unanswered rows nearest the centres of k-means, weighted by squared doubt. The weightiest come first."""
    seed, open_rows = data.schema.seed, data.answers.others(len(data.target))
    if count == 0 or count >= len(open_rows):
        return open_rows[:count]
    size = max(2 * count, min(_ROWS, _CELLS // int(np.prod(data.schema.row_shape))))
    pool = open_rows[sample_indices(len(open_rows), size, seed)]
    every, shape = np.union1d(pool, data.answers.rows), data.schema.row_shape
    features = (read_rows(data.target, every) if len(shape) == 1 else embed_rows(model, data.target, every)).float()
    features = features - features.mean(0)
    is_wide = features.shape[1] >= _WIDTH and not data.pipeline.has_categories
    if is_wide:
        features = torch.nn.functional.normalize(features, eps=1e-30)
    elif not data.pipeline.has_categories:
        features = features / (features.std(0) + 0.3 * features.std(0).median() + 1e-30)
    features = features @ leading_axes(features, _WIDTH, seed)
    is_answered = torch.from_numpy(np.isin(every, data.answers.rows))
    known, features = features[is_answered], features[~is_answered]

    weights = np.square(_doubt(predictions, pool))
    weights = weights + _LEAST_DOUBT * (not is_wide) * weights.mean() + 1e-12
    if len(known):  # a later round looks away from the earlier ones
        gaps = torch.cdist(features, known).amin(1).numpy()
        weights = weights * (gaps / (np.median(gaps) + 1e-30)).clip(0.01, 1) ** 2
    means = KMeans(count, n_init=1, max_iter=30, random_state=seed % 2**32)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        distances = means.fit(features.numpy(), sample_weight=weights).transform(features.numpy())
    chosen: list[int] = []
    for centre in np.argsort(-np.bincount(means.labels_, weights, count), kind="stable"):
        chosen.append(int(distances[:, centre].argmin()))
        distances[chosen[-1]] = np.inf
    return pool[chosen]


def _doubt(predictions: Any, rows: np.ndarray) -> np.ndarray:
    """The entropy of the classes, or the interval's width."""
    if isinstance(predictions, ValuePredictions):
        return predictions.upper[rows] - predictions.lower[rows]
    return entr(predictions.probabilities[rows].astype(np.float64)).sum(1)
