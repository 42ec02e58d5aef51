"""Importance weights: how much each source row resembles the target."""

import copy

import torch
from torch import Tensor

from lightning_da.methods.auto import limits
from lightning_da.methods.auto.candidate import Candidate
from lightning_da.methods.auto.criteria import Gap, row_errors
from lightning_da.methods.auto.learners.ensemble import Ensemble
from lightning_da.methods.auto.learners.regression import Regression
from lightning_da.methods.auto.problem import Problem

IMPORTANCE_WEIGHTS = "importance_weights"
_TARGET_SHARE = 0.2
"""Rows are weighted toward the target relative to a mixture with this much of it, which bounds each weight by the
inverse (Yamada et al. 2013)."""


class DensityRatio:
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


def weight_the_source(problem: Problem, current: Candidate) -> Candidate | None:
    """Weight the source toward the target, if that is better on the held-out rows that resemble it."""
    rows, learner, validation = current.rows, current.stages.predictor, current.validation
    if not rows.shift.found or current.is_aligned or not rows.is_table or not isinstance(learner, Ensemble):
        return None
    ratio = DensityRatio(rows.source, rows.target)
    weights = ratio.weights(rows.source)
    if effective_rows(weights) < limits.FEWEST_EFFECTIVE:
        return current.noting("Too few source rows resemble the target for importance weights.")
    held_out, shares = learner.reweighted(
        validation.members, rows.source, rows.labels, weights, problem.seed, problem.criterion
    )
    before, after = (row_errors(each, rows.labels, problem.criterion) for each in (validation.held_out, held_out))
    gain = Gap.of(weights * (before - after))
    finding = "On the held-out rows that resemble the target, importance weights gain {gain:+.1f} points, "
    if gain.mean <= limits.SURE * gain.error:
        return current.noting(finding + "which may be chance, so they are not used.", gain=100 * gain.mean)
    learner = copy.deepcopy(learner)
    learner.shares = shares
    current = current.with_stages(predictor=learner)
    current = current.replace(reweight=ratio.weights, validation=validation._replace(held_out=held_out))
    return current.noting(finding + "so they are used.", IMPORTANCE_WEIGHTS, gain=100 * gain.mean)
