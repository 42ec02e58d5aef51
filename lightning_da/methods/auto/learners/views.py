"""The learner for series: a ridge classifier for each view of the windows, and a weighted vote."""

import copy
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from lightning_da.methods.auto.criteria import brier, row_errors
from lightning_da.methods.auto.labelled import Labelled
from lightning_da.methods.auto.learners.base import CrossValidation, Learner

PENALTY = 0.1
"""Times the number of a view's features, which have a variance of about 1."""
ERROR_FLOOR = 0.02
"""Added to each view's held-out error, so that a view without errors on the source does not take the whole vote."""
_SHARPNESSES = (2.0, 4.0, 8.0)
_FARTHEST = 6.0
"""In deviations. A feature that the shift has thrown further does not get to outweigh the others."""


class ViewVote(Learner):
    """Each view's share of the vote is inverse to its error on held-out source rows.

    A shift seldom spoils all views alike. So a vote of separate classifiers survives it better than one classifier
    of all the features, which leans on whichever view suits the source best.

    Args:
        views: Runs of columns that follow each other.
    """

    edges: Tensor
    weight: Tensor
    bias: Tensor
    sharpness: Tensor
    shares: Tensor

    def __init__(self, views: Sequence[slice] = ()) -> None:
        super().__init__()
        self.register_buffer("edges", torch.tensor([0, *(view.stop for view in views)]))
        for name in ("weight", "bias", "sharpness", "shares"):
            self.register_buffer(name, torch.zeros(0))

    @property
    def views(self) -> list[slice]:
        return [slice(*span) for span in pairwise(self.edges.tolist())]

    def cross_validate(self, source: Labelled, seed: int, criterion: str) -> CrossValidation:
        """Also chooses each view's share, and how sharply its scores become probabilities."""
        labels, halves = source.labels, list[ViewVote]()
        scores = source.rows.new_zeros(len(self.views), len(labels), int(labels.max()) + 1)
        for known, held in source.folds(2, seed):
            halves.append(half := copy.deepcopy(self))
            half.fit(source.part(known), seed)
            scores[:, held] = half._scores(source.rows[held])
        tried = scores.new_tensor(_SHARPNESSES)
        losses = source.mean(brier((tried[:, None, None, None] * scores).softmax(-1), labels, criterion))
        self.sharpness = tried[losses.argmin(0)]
        opinions = (self.sharpness[:, None, None] * scores).softmax(-1)
        errors = torch.stack([source.mean(row_errors(each, labels, criterion)) for each in opinions])
        self.shares = normalize(1 / (errors + ERROR_FLOOR), p=1, dim=0)
        for half in halves:
            half.sharpness, half.shares = self.sharpness, self.shares
        return CrossValidation(self.combine(opinions), [*halves])

    def learn(self, rows: Tensor, labels: Tensor, seed: int, weights: Tensor | None = None) -> None:
        fits = [ridge(_tamed(rows[:, view]), one_hot(labels).to(rows), weights) for view in self.views]
        self.weight, self.bias = torch.cat([weight for weight, _ in fits]), torch.stack([bias for _, bias in fits])

    def opinions(self, rows: Tensor) -> Tensor:
        """Each view's probabilities, of shape (views, n, classes)."""
        return (self.sharpness[:, None, None] * self._scores(rows)).softmax(-1)

    def combine(self, opinions: Tensor) -> Tensor:
        return (self.shares[:, None, None] * opinions).sum(0)

    def probabilities(self, features: Tensor) -> Tensor:
        return self.combine(self.opinions(features))

    def _scores(self, rows: Tensor) -> Tensor:
        return torch.stack([_tamed(rows[:, view]) @ self.weight[view] for view in self.views]) + self.bias[:, None]

    def describe(self) -> str:
        return "a vote of ridge classifiers, one for each kind of feature"


def _tamed(rows: Tensor) -> Tensor:
    return rows.clamp(-_FARTHEST, _FARTHEST)


def ridge(rows: Tensor, targets: Tensor, weights: Tensor | None) -> tuple[Tensor, Tensor]:
    """The coefficients and the intercepts, from the smaller of the primal and the dual problem."""
    weights = torch.ones_like(rows[:, 0]) if weights is None else weights / weights.mean()
    centre, mean = (weights @ part / weights.sum() for part in (rows, targets))
    x, y = (weights.sqrt()[:, None] * part for part in (rows - centre, targets - mean))
    is_wide = x.shape[1] > len(x)
    gram = (x @ x.T if is_wide else x.T @ x).double()
    gram.diagonal().add_(PENALTY * x.shape[1])
    solved = torch.cholesky_solve((y if is_wide else x.T @ y).double(), torch.linalg.cholesky(gram)).to(x)
    coefficients = x.T @ solved if is_wide else solved
    return coefficients, mean - centre @ coefficients
