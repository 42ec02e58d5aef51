"""The learner for tables: the mean of logistic regression, extra trees and boosted trees."""

from typing import Any

import torch
from torch import Tensor

from lightning_da.methods.auto.labelled import Labelled
from lightning_da.methods.auto.learners.base import Learner
from lightning_da.methods.auto.learners.blend import Blend
from lightning_da.methods.auto.learners.regression import Regression
from lightning_da.methods.auto.learners.trees import BoostedTrees, ExtraTrees

_MOST_BOOSTED_CLASSES = 50
"""Boosting grows a tree for each class in each round."""
_NAMES = {"linear": "logistic regression", "extra": "extra trees", "boosted": "boosted trees"}


class Ensemble(Learner):
    """The members count equally.

    Which of them is best on held-out source rows says little of which survives a shift: where rows have near copies,
    it is the one that memorises. Stored models may have unequal ``shares``, and ``blend`` as a fourth member.
    """

    shares: Tensor
    takes_all_rows = True

    def __init__(self) -> None:
        super().__init__()
        self.linear, self.extra, self.boosted, self.blend = Regression(), ExtraTrees(), BoostedTrees(), Blend()
        self.members = list(_NAMES)
        self.register_buffer("shares", torch.zeros(0))

    def fit(self, source: Labelled, seed: int, is_fold: bool = False) -> None:
        self.linear.learn(source)
        self.extra.learn(source, seed, is_fold)
        if source.labels.max() < _MOST_BOOSTED_CLASSES:
            self.boosted.learn(source, seed, is_fold)
        else:
            self.members = ["linear", "extra"]
        self.shares = source.rows.new_full((len(self.members),), 1 / len(self.members))

    def probabilities(self, features: Tensor) -> Tensor:
        each = torch.stack([getattr(self, name)(features) for name in self.members])
        return (each * self.shares[:, None, None]).sum(0)

    def describe(self) -> str:
        *first, last = (_NAMES[name] for name in self.members)
        return f"the mean of {', '.join(first)} and {last}"

    def get_extra_state(self) -> dict[str, Any]:
        return {"members": self.members}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.members = list(state["members"])
