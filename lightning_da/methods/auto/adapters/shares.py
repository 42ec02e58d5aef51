"""The target's class shares, estimated by EM on calibrated probabilities (Saerens et al. 2002)."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from lightning_da.core.schema import MEASUREMENT
from lightning_da.methods.auto.calibration import Calibration
from lightning_da.methods.auto.candidate import Candidate
from lightning_da.methods.auto.criteria import ACCURACY, SURE, Gap
from lightning_da.methods.auto.learners.base import CrossValidation
from lightning_da.methods.auto.problem import Problem
from lightning_da.methods.auto.rows import evenly
from lightning_da.methods.shift import measure_shift

CLASS_SHARES = "class_shares"
_ROUNDS = 100
_SLACK = 0.02
"""A difference in confidence that is too small to matter."""
_PRIOR_ROWS = 2
"""For each class. They keep a share from reaching zero."""


class Shares(NamedTuple):
    calibration: Calibration
    """Turns the source's logits into the target's."""
    source: Tensor
    target: Tensor
    significance: float
    """The likelihood ratio against unchanged shares, in the standard deviations of its chance values."""

    @classmethod
    def estimate(cls, validation: CrossValidation, labels: Tensor, rows: Tensor) -> "Shares":
        calibration = Calibration().fit(validation.held_out, labels, with_offsets=True)
        own = labels.bincount().to(rows) / len(labels)
        ratios, shares = calibration.probabilities(validation.probabilities(rows)) / own, own
        prior = _PRIOR_ROWS * len(own)
        for _ in range(_ROUNDS):
            shares = (shares * (ratios / (ratios @ shares)[:, None]).sum(0) + prior * own) / (len(rows) + prior)
        calibration.offsets = calibration.offsets + (shares / own).log()
        # The source's shares are a sample too.
        statistic, freedom = 2 * (ratios @ shares).log().sum() / (1 + len(rows) / len(labels)), len(own) - 1
        return cls(calibration, own, shares, ((statistic - freedom) / (2 * freedom) ** 0.5).item())

    def explain(self, validation: CrossValidation, source: Tensor, labels: Tensor, target: Tensor, seed: int) -> bool:
        """Whether the source, thinned to these shares, passes for the target: in its rows and in its probabilities."""
        keep = (self.target / self.source)[labels]
        draws = torch.rand(len(labels), generator=torch.Generator().manual_seed(seed)).to(keep)
        kept = draws < keep / keep.max()
        if kept.sum() < min(len(labels) / 4, 30):
            return False
        outputs = validation.probabilities(target)
        own, theirs = (Gap.of(each.amax(1)) for each in (validation.held_out[kept], outputs))
        if own.mean - theirs.mean > max(_SLACK, SURE * math.hypot(own.error, theirs.error)):
            return False  # it is less sure of the target than of those rows
        pairs = (source[kept], target), (validation.held_out[kept], outputs)
        return not any(measure_shift(*pair, seed).found for pair in pairs)


def correct_class_shares(problem: Problem, current: Candidate) -> Candidate | None:
    """Only if the classes' shares have changed, and that is all that has.

    Row weights say how much each class is to count, so they are not overruled.
    """
    if problem.shift == MEASUREMENT or current.rows.labelled.weights is not None or not current.rows.shift.found:
        return None
    rows, validation, target = current.rows, current.validation, evenly(current.rows.target)
    shares = Shares.estimate(validation, rows.labels, target)
    if shares.significance < SURE or not shares.explain(validation, rows.source, rows.labels, target, problem.seed):
        return None
    most = int((shares.target - shares.source).abs().argmax())
    finding = 'A change of class shares accounts for the shift: "{name}" goes from {before:.0%} to about {after:.0%}. '
    figures = {
        "name": problem.data.schema.classes[most],
        "before": shares.source[most].item(),
        "after": shares.target[most].item(),
    }
    current, why = current.replace(is_settled=True), "only the shares of the classes have changed"
    if problem.criterion != ACCURACY:
        return current.noting(finding + "That leaves the criterion as it is.", **figures).left_alone(why)
    current = current.with_stages(calibration=shares.calibration)
    return current.noting(finding + "The probabilities are corrected.", CLASS_SHARES, **figures).because(why)
