"""Importance weights: how much each source row resembles the target."""

import torch
from torch import Tensor

from lightning_da.methods.auto.candidate import Candidate
from lightning_da.methods.auto.labelled import Labelled
from lightning_da.methods.auto.learners.regression import Regression
from lightning_da.methods.auto.problem import Problem
from lightning_da.methods.auto.rows import Rows

IMPORTANCE_WEIGHTS = "importance_weights"
_TARGET_SHARE = 0.2
"""The ratio is relative to a mixture with this much of the target, which bounds it (Yamada et al. 2013)."""
_FEWEST_EFFECTIVE = 100


def judge_on_similar_rows(problem: Problem, current: Candidate) -> Candidate | None:
    """Have the members weighed by their errors on the held-out rows that resemble the target (Sugiyama et al. 2007)."""
    rows = current.rows
    if current.is_aligned or not rows.shift.found or len(current.validation.members) < 2:
        return None
    weights = density_ratio(rows) * (1 if rows.labelled.weights is None else rows.labelled.weights)
    if weights.sum().square() / weights.square().sum() < _FEWEST_EFFECTIVE:  # Kish's effective sample size
        return current.noting("Too few source rows resemble the target for importance weights.")
    current = current.noting(
        "The learners are judged on the held-out rows that resemble the target.", IMPORTANCE_WEIGHTS
    )
    return current.replace(importance=weights).because("some source rows resemble the target more than others")


def density_ratio(rows: Rows) -> Tensor:
    """For each source row, from a logistic regression between the domains."""
    both = torch.cat([rows.source, rows.target])
    sides = (torch.arange(len(both), device=both.device) >= len(rows.source)).long()
    source, target = Regression().learn(Labelled(both, sides))(rows.source).unbind(1)
    odds = len(rows.target) / len(rows.source)
    return (target / (_TARGET_SHARE * target + (1 - _TARGET_SHARE) * odds * source)).clamp(min=1e-6)
