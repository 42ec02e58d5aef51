"""The learner for tables: boosted trees, extra trees, a linear model, and the blend of regression and 1-NN."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from lightning_da.methods.auto.criteria import Gap, row_errors
from lightning_da.methods.auto.folds import folds
from lightning_da.methods.auto.learners.base import CrossValidation, Learner
from lightning_da.methods.auto.learners.blend import Blend
from lightning_da.methods.auto.learners.regression import Regression
from lightning_da.methods.auto.learners.trees import BoostedTrees, ExtraTrees

_MOST_BOOSTED_CLASSES = 50
_MOST_BOOSTED_WIDTH = 1000
"""Boosting's time grows with the columns times the classes. This bounds their product, except for a table."""
_ERROR_FLOOR = 0.05
"""Keeps the members' shares near equal: which is best on the source says little of which survives a shift."""
_NAMES = {
    "linear": "logistic regression",
    "extra": "extra trees",
    "boosted": "boosted trees",
    "blend": "a blend of regression and 1-NN",
}


class Ensemble(Learner):
    """Averages its members' probabilities. ``fit`` only sketches the trees; ``finish`` grows those that are kept."""

    shares: Tensor
    takes_all_rows = True

    def __init__(self, boosts: bool = True, blends: bool = True) -> None:
        super().__init__()
        self.linear, self.extra, self.boosted, self.blend = Regression(), ExtraTrees(), BoostedTrees(), Blend()
        self.members = ["linear", "extra", *["boosted"] * boosts, *["blend"] * blends]
        self.register_buffer("shares", torch.zeros(0))

    def fit(
        self, rows: Tensor, labels: Tensor, seed: int, criterion: str, blended: CrossValidation | None = None
    ) -> CrossValidation:
        """``blended`` is what ``self.blend`` gave, if that is fitted already."""
        if blended is None and "blend" in self.members:
            blended = self.blend.fit(rows, labels, seed, criterion)
        halves: list[Any] = []
        members = rows.new_zeros(len(self.members), len(rows), int(labels.max()) + 1)
        for index, (known, held) in enumerate(folds(labels, seed, rows)):
            halves.append(half := Ensemble())
            half.members, half.blend = self.members, blended.halves[index] if blended else half.blend  # type: ignore[assignment]
            half._learn(rows[known], labels[known], seed, sketch=True)
            members[:, held] = half._each(rows[held])
        self.shares = _shares(torch.stack([row_errors(each, labels, criterion).mean() for each in members]))
        for half in halves:
            half.shares = self.shares
        self._sketch = [halves[0]]  # in a list, so that it is no part of the state
        return CrossValidation(torch.tensordot(self.shares, members, 1), halves, members)

    def finish(self, rows: Tensor, labels: Tensor, seed: int, weights: Tensor | None = None) -> None:
        self._sketch = []
        if "blend" in self.members:  # it alone keeps to the sample
            self.shares[-1] *= len(self.blend.bank.rows) / len(rows)
            self.shares = normalize(self.shares, p=1, dim=0)
        self._learn(rows, labels, seed, weights=weights)

    def reweighted(
        self, members: Tensor, rows: Tensor, labels: Tensor, weights: Tensor, seed: int, criterion: str
    ) -> tuple[Tensor, Tensor]:
        """Held-out probabilities and the members' shares, if rows count by ``weights``.

        Only the linear model is refitted. The others are local, so weights would cost them rows and gain nothing.
        """
        members = members.clone()
        for known, held in folds(labels, seed, rows):
            members[0, held] = Regression().learn(rows[known], labels[known], weights[known])(rows[held])
        shares = _shares(torch.stack([(weights * row_errors(each, labels, criterion)).mean() for each in members]))
        return torch.tensordot(shares, members, 1), shares

    def _learn(
        self, rows: Tensor, labels: Tensor, seed: int, sketch: bool = False, weights: Tensor | None = None
    ) -> None:
        self.linear.learn(rows, labels, weights)
        self.extra.learn(rows, labels, seed, sketch)
        if "boosted" in self.members:
            self.boosted.learn(rows, labels, seed, sketch)

    def _each(self, rows: Tensor) -> Tensor:
        return torch.stack([getattr(self, name)(rows) for name in self.members])

    def probabilities(self, features: Tensor) -> Tensor:
        return (self._each(features) * self.shares[:, None, None]).sum(0)

    def opinions(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if "blend" in self.members:
            return self.blend.opinions(rows)
        linear, local = self._sketch[0].linear(rows), self._sketch[0].extra(rows)
        return linear, local, (linear + local) / 2

    def describe(self) -> str:
        *first, last = (f"{_NAMES[name]} ({share:.0%})" for name, share in zip(self.members, self.shares, strict=True))
        return f"the mean of {', '.join(first)} and {last}"

    def get_extra_state(self) -> dict[str, Any]:
        return {"members": self.members}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.members = list(state["members"])


def _shares(errors: Tensor) -> Tensor:
    return normalize(1 / (errors + _ERROR_FLOOR), p=1, dim=0)


def best_learner(
    rows: Tensor, labels: Tensor, seed: int, criterion: str, is_table: bool, has_categories: bool
) -> tuple[Learner, CrossValidation]:
    """The ensemble for a table. Wide features get trees only if those keep up with the blend on held-out rows.

    Distances between rows of categories say little, so such a table goes without 1-NN.
    """
    n_classes = int(labels.max()) + 1
    width = rows.shape[1] * (n_classes if n_classes > 2 else 1)
    boosts = n_classes <= _MOST_BOOSTED_CLASSES and (is_table or width <= _MOST_BOOSTED_WIDTH)
    ensemble = Ensemble(boosts, blends=not has_categories)
    if is_table:
        return ensemble, ensemble.fit(rows, labels, seed, criterion)
    alone = ensemble.blend.fit(rows, labels, seed, criterion)
    joined = ensemble.fit(rows, labels, seed, criterion, alone)
    _, *trees, own = (row_errors(each, labels, criterion) for each in joined.members)
    gap = min(Gap.of(errors - own) for errors in trees)
    return (ensemble, joined) if gap.mean <= gap.error else (ensemble.blend, alone)
