"""What ``auto`` asks of a learner, and any scikit-learn classifier as one."""

import copy
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from lightning_da.core.errors import InputError
from lightning_da.methods.auto.folds import folds
from lightning_da.methods.neighbours import NeighbourBank

_LEAST_PROBABILITY = 1e-12


class CrossValidation(NamedTuple):
    """The classifiers that were fitted on each half of the source."""

    held_out: Tensor
    """Each row's class probabilities, from the one that did not see it."""
    halves: list["Learner"]
    members: Tensor = torch.zeros(0)
    """For an ensemble, each member's ``held_out``."""

    def probabilities(self, rows: Tensor) -> Tensor:
        """Those of each half, stacked."""
        return torch.stack([half(rows) for half in self.halves])

    def loss_of_confidence(self, rows: Tensor) -> float:
        """How much less sure they are of ``rows``: an estimate of the accuracy lost (Guillory et al. 2021)."""
        return (self.held_out.amax(1).mean() - self.probabilities(rows).amax(2).mean()).item()


class Learner(nn.Module):
    """A classifier that is fitted on the source alone. A subclass supplies ``learn`` and ``probabilities``.

    One that keeps what it learns in buffers, and predicts with torch, goes into checkpoints and ONNX.
    """

    takes_all_rows = False
    """Whether ``finish`` is to get the whole of a source that is larger than ``max_rows``."""

    def __init__(self) -> None:
        super().__init__()
        self.bank = NeighbourBank()

    def learn(self, rows: Tensor, labels: Tensor, seed: int) -> None:
        """``labels`` are class indices, and every class occurs."""
        raise NotImplementedError

    def probabilities(self, features: Tensor) -> Tensor:
        raise NotImplementedError

    def describe(self) -> str:
        """Completes "The source's classifier is"."""
        return type(self).__name__

    def embed(self, rows: Tensor) -> Tensor:
        return rows

    def fit(self, rows: Tensor, labels: Tensor, seed: int, criterion: str) -> CrossValidation:
        """Learn from all rows, and from each half of them for the policy to judge by."""
        halves, held_out = [], torch.zeros_like(one_hot(labels), dtype=rows.dtype)
        for known, held in folds(labels, seed, rows):
            halves.append(half := copy.deepcopy(self))
            half.learn(rows[known], labels[known], seed)
            if held.any():
                held_out[held] = half(rows[held])
        self.learn(rows, labels, seed)
        self.bank.fill(self.embed(rows), labels)
        return CrossValidation(held_out, halves)

    def finish(self, rows: Tensor, labels: Tensor, seed: int, weights: Tensor | None = None) -> None:
        """Do the costly part of fitting, if there is one, now that the policy has chosen."""

    def opinions(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Its own probabilities, a local method's, and its answer. An adapter must not set the first two at odds."""
        features = self.embed(rows)
        own, nearest = self.probabilities(features), self.bank(features)
        return own, one_hot(nearest.argmax(1), nearest.shape[1]).to(own), own

    def forward(self, rows: Tensor) -> Tensor:
        """The class probabilities of rows."""
        return self.probabilities(self.embed(rows))

    def classify(self, features: Tensor) -> Tensor:
        return self.probabilities(features).clamp(min=_LEAST_PROBABILITY).log()


def seeded_clone(estimator: Any, seed: int) -> Any:
    from sklearn.base import clone

    estimator = clone(estimator, safe=False)
    for name, value in getattr(estimator, "get_params", dict)().items():
        if name.rpartition("__")[2] == "random_state" and value is None:
            estimator.set_params(**{name: seed})
    return estimator


class Outside(Learner):
    """Any object with ``fit(X, y)`` and ``predict_proba(X)``. It is copied for each fit, and seeded if it is not."""

    def __init__(self, estimator: Any) -> None:
        super().__init__()
        if isinstance(estimator, type) or not all(hasattr(estimator, name) for name in ("fit", "predict_proba")):
            raise InputError(
                f"A learner needs fit and predict_proba, as RandomForestClassifier() has; got {estimator!r}."
            )
        self.estimator = estimator

    def learn(self, rows: Tensor, labels: Tensor, seed: int) -> None:
        self.estimator = seeded_clone(self.estimator, seed)
        self.estimator.fit(rows.cpu().numpy(), labels.cpu().numpy())

    def probabilities(self, features: Tensor) -> Tensor:
        if len(features) == 0:  # a rank's share may be empty, which scikit-learn refuses
            return features.new_zeros(0, len(self.bank.class_sizes))
        return features.new_tensor(self.estimator.predict_proba(features.cpu().numpy()))

    def describe(self) -> str:
        return type(self.estimator).__name__
