"""The learner for values: a weighted mean of ridge, PLS, extra trees and boosted trees."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from lightning_da.methods.auto.learners.base import Learner, seeded_clone
from lightning_da.methods.auto.learners.trees import BoostedValues, ExtraTrees
from lightning_da.methods.auto.values.linear import LinearFit, pls_path, ridge_path, value_folds

MEMBERS = {
    "auto": ["ridge", "pls", "extra", "boosted"],
    "ridge": ["ridge"],
    "pls": ["pls"],
    "trees": ["extra", "boosted"],
}
"""For each ``learner``."""
_PATHS = {"ridge": ridge_path, "pls": pls_path}
_NAMES = {"ridge": "ridge", "pls": "PLS", "extra": "extra trees", "boosted": "boosted trees"}
_MOST_TREE_COLUMNS = 256
_LEAST_SHARE = 0.02
_SHARPNESS = 2


class ValueEnsemble(Learner):
    """Its shares fall with a power of each member's error on the held-out rows that resemble the target."""

    shares: Tensor
    takes_all_rows = True

    def __init__(self, learner: str = "auto") -> None:
        super().__init__()
        self.ridge, self.pls, self.extra, self.boosted = LinearFit(), LinearFit(), ExtraTrees(), BoostedValues()
        self.members = list(MEMBERS[learner])
        self.register_buffer("shares", torch.zeros(0))

    def cross_validate(self, rows: Tensor, values: Tensor, by_column: bool, seed: int) -> Tensor:
        """Fit the linear members, and give every member's held-out predictions."""
        if rows.shape[1] > max(_MOST_TREE_COLUMNS, len(rows)) and "ridge" in self.members:
            self.members = [name for name in self.members if name in _PATHS]
        held_out = rows.new_empty(len(self.members), len(rows))
        for own, name in zip(held_out, self.members, strict=True):
            member = getattr(self, name)
            if name in _PATHS:
                own.copy_(member.learn(_PATHS[name], rows, values, by_column, seed))
                continue
            for held in value_folds(rows, seed, 3):
                member.learn(rows[~held], values[~held], seed, sketch=True)
                own[held] = member(rows[held])[:, 0]
        return held_out

    def weigh(self, held_out: Tensor, values: Tensor, weights: Tensor) -> Tensor:
        """Set the shares, and give the ensemble's held-out predictions."""
        errors = ((held_out - values).square() * weights).mean(1) + 1e-12
        shares = normalize((errors.min() / errors) ** _SHARPNESS, p=1, dim=0)
        self.shares = normalize(shares * (shares >= _LEAST_SHARE), p=1, dim=0)
        return self.shares @ held_out

    def finish(self, rows: Tensor, labels: Tensor, seed: int, weights: Tensor | None = None) -> None:
        kept = self.shares > 0
        self.members, self.shares = (
            [name for name, keep in zip(self.members, kept, strict=True) if keep],
            self.shares[kept],
        )
        for name, kind in (("extra", ExtraTrees), ("boosted", BoostedValues)):
            setattr(self, name, forest := kind().to(rows))
            if name in self.members:
                forest.learn(rows, labels, seed)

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

    def cross_validate(self, rows: Tensor, values: Tensor, by_column: bool, seed: int) -> Tensor:
        held_out = torch.empty_like(rows[:, 0])
        for held in value_folds(rows, seed, 3):
            self.finish(rows[~held], values[~held], seed)
            held_out[held] = self.classify(rows[held])[:, 0]
        return held_out[None]

    def finish(self, rows: Tensor, labels: Tensor, seed: int, weights: Tensor | None = None) -> None:
        self.estimator = seeded_clone(self.estimator, seed)
        self.estimator.fit(rows.cpu().numpy(), labels.cpu().numpy())

    def classify(self, features: Tensor) -> Tensor:
        return features.new_tensor(self.estimator.predict(features.cpu().numpy()) if len(features) else []).view(-1, 1)

    def describe(self) -> str:
        return type(self.estimator).__name__
