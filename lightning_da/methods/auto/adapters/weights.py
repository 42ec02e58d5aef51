"""Importance weights: how much each source row resembles the target."""

import torch
from torch import Tensor

from lightning_da.methods.auto.learners.regression import Regression

_TARGET_SHARE = 0.2
"""Rows are weighted toward the target relative to a mixture with this much of it, which bounds each weight by the
inverse (Yamada et al. 2013)."""


class Resemblance:
    """A logistic regression between the domains."""

    def __init__(self, source: Tensor, target: Tensor) -> None:
        sides = torch.arange(len(source) + len(target), device=source.device) >= len(source)
        self.regression = Regression().learn(torch.cat([source, target]), sides.long())
        self.odds = len(target) / len(source)

    def weights(self, rows: Tensor) -> Tensor:
        """With a mean of 1."""
        source, target = self.regression(rows).unbind(1)
        weights = (target / (_TARGET_SHARE * target + (1 - _TARGET_SHARE) * self.odds * source)).clamp(min=1e-6)
        return weights / weights.mean()


def effective_rows(weights: Tensor) -> float:
    """Kish's effective sample size."""
    return (weights.sum().square() / weights.square().sum()).item()
