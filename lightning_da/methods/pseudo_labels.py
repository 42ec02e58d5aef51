"""The steps of selective pseudo-labelling (Wang et al. 2019, Wang and Breckon 2020). Rows are samples."""

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from lightning_da.core.linalg import distances, leading_solutions

_MOST_KMEANS_STEPS = 100


def class_sums(rows: Tensor, labels: Tensor, n_classes: int) -> Tensor:
    """Of shape (classes, d). A product rather than ``index_add_``, which is not repeatable on a GPU."""
    return one_hot(labels, n_classes).T.to(rows.dtype) @ rows


def class_projection(rows: Tensor, labels: Tensor, n_classes: int, n_components: int, ridge: float) -> Tensor:
    """Supervised locality-preserving projection: the leading solutions of ``X'DX p = mu (X'LX + ridge I) p``.

    The graph ``A = YY'`` joins all rows of one class, ``D = diag(A1)`` and ``L = D - A``. None of them is formed.
    """
    degrees = labels.bincount(minlength=n_classes)[labels]
    spread = rows.T @ (rows * degrees[:, None])
    sums = class_sums(rows, labels, n_classes)
    identity = torch.eye(len(spread), dtype=rows.dtype, device=rows.device)
    return leading_solutions(spread, spread - sums.T @ sums + ridge * identity, n_components)


def cluster_centres(rows: Tensor, start: Tensor) -> Tensor:
    """k-means from ``start``, as unit vectors.

    An empty cluster stays where it is. scikit-learn would move it, and centre ``c`` must keep meaning class ``c``.
    """
    centres, previous = start, None
    for _ in range(_MOST_KMEANS_STEPS):
        nearest = distances(rows, centres).argmin(1)
        if previous is not None and torch.equal(nearest, previous):
            break
        counts = nearest.bincount(minlength=len(start))[:, None]
        centres = torch.where(counts > 0, class_sums(rows, nearest, len(start)) / counts.clamp(min=1), centres)
        previous = nearest
    return normalize(centres)


def prototype_scores(features: Tensor, prototypes: Tensor) -> Tensor:
    """For each set in ``prototypes`` (sets, classes, k), a softmax over minus the distances; then the largest."""
    return torch.stack([(-distances(features, each)).softmax(1) for each in prototypes.unbind()]).amax(0)


def most_confident(scores: Tensor, share: float) -> Tensor:
    """A mask of the best ``share`` (rounded up) of the rows that ``scores`` puts in each class."""
    confidence, labels = scores.max(1)
    order = confidence.argsort(descending=True, stable=True)
    members = one_hot(labels[order], scores.shape[1])
    quotas = (members.sum(0).double() * share - 1e-9).ceil()
    selected = torch.empty_like(order, dtype=torch.bool)
    selected[order] = (members.cumsum(0) * members).sum(1) <= quotas[labels[order]]
    return selected
