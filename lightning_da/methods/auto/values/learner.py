"""The learner for values: a weighted mean of ridge, PLS, extra trees and boosted trees."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from lightning_da.methods.auto.labelled import Labelled
from lightning_da.methods.auto.learners.base import Learner, fitted_clone
from lightning_da.methods.auto.learners.trees import BoostedValues, ExtraTrees
from lightning_da.methods.auto.values.linear import LinearFit, pls_path, ridge_path

MEMBERS = {
    "auto": ["ridge", "pls", "extra", "boosted"],
    "ridge": ["ridge"],
    "pls": ["pls"],
    "trees": ["extra", "boosted"],
}
"""For each ``learner``."""
_PATHS = {"ridge": ridge_path, "pls": pls_path}
_NAMES = {"ridge": "ridge", "pls": "PLS", "extra": "extra trees", "boosted": "boosted trees"}
_FORESTS = {"extra": ExtraTrees, "boosted": BoostedValues}
_FOLDS = 3
_MOST_TREE_COLUMNS = 256
_LEAST_SHARE = 0.02
_SHARPNESS = 2
_ERROR_FLOOR = 0.05
"""Of the labels' variance. Near copies of rows flatter a member that memorises, which must not take every share."""


class ValueEnsemble(Learner):
    """Its shares fall with a power of each member's error on the held-out rows that resemble the target."""

    shares: Tensor
    takes_all_rows = True

    def __init__(self, learner: str = "auto") -> None:
        super().__init__()
        self.ridge, self.pls, self.extra, self.boosted = LinearFit(), LinearFit(), ExtraTrees(), BoostedValues()
        self.members = list(MEMBERS[learner])
        self.register_buffer("shares", torch.zeros(0))

    def validate_members(self, source: Labelled, by_column: bool, seed: int) -> Tensor:
        """Fit the linear members, and give every member's held-out predictions, of shape (members, n)."""
        rows = source.rows
        if rows.shape[1] > max(_MOST_TREE_COLUMNS, len(rows)) and "ridge" in self.members:
            self.members = [name for name in self.members if name in _PATHS]
        held_out = rows.new_empty(len(self.members), len(rows))
        for own, name in zip(held_out, self.members, strict=True):
            if name in _PATHS:
                own.copy_(getattr(self, name).learn(_PATHS[name], source, by_column, seed))
                continue
            for known, held in source.folds(_FOLDS, seed):
                forest = _FORESTS[name]().to(rows)
                forest.learn(source.part(known), seed, sketch=True)
                own[held] = forest(rows[held])[:, 0]
        return held_out

    def weigh(self, held_out: Tensor, source: Labelled) -> Tensor:
        """Set the shares from the members' held-out predictions, and give the ensemble's."""
        errors = source.mean((held_out - source.labels).square()) + _ERROR_FLOOR
        shares = normalize((errors.min() / errors) ** _SHARPNESS, p=1, dim=0)
        self.shares = normalize(shares * (shares >= _LEAST_SHARE), p=1, dim=0)
        return self.shares @ held_out

    def fit(self, source: Labelled, seed: int, is_fold: bool = False) -> None:
        """Grow the trees that :meth:`weigh` gave a share."""
        self.members = [name for name, share in zip(self.members, self.shares, strict=True) if share > 0]
        self.shares = self.shares[self.shares > 0]
        for name in self.members:
            if name in _FORESTS:
                getattr(self, name).to(source.rows).learn(source, seed)

    def classify(self, features: Tensor) -> Tensor:
        return (torch.stack([getattr(self, name)(features) for name in self.members]) * self.shares[:, None, None]).sum(
            0
        )

    def describe(self) -> str:
        return ", ".join(f"{_NAMES[name]} ({share:.0%})" for name, share in zip(self.members, self.shares, strict=True))

    def get_extra_state(self) -> dict[str, Any]:
        return {"members": self.members}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.members = list(state["members"])


class OutsideValues(ValueEnsemble):
    """Any object with ``fit(X, y)`` and ``predict(X)``."""

    def __init__(self, estimator: Any) -> None:
        super().__init__()
        self.estimator, self.members = estimator, ["outside"]

    def validate_members(self, source: Labelled, by_column: bool, seed: int) -> Tensor:
        held_out = torch.empty_like(source.labels)
        for known, held in source.folds(_FOLDS, seed):
            self.fit(source.part(known), seed)
            held_out[held] = self.classify(source.rows[held])[:, 0]
        return held_out[None]

    def fit(self, source: Labelled, seed: int, is_fold: bool = False) -> None:
        self.estimator = fitted_clone(self.estimator, source, seed)

    def classify(self, features: Tensor) -> Tensor:
        return features.new_tensor(self.estimator.predict(features.cpu().numpy()) if len(features) else []).view(-1, 1)

    def describe(self) -> str:
        return type(self.estimator).__name__
