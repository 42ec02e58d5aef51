"""The target's class shares, estimated by EM on calibrated probabilities (Saerens et al. 2002)."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from lightning_da.core.schema import MEASUREMENT
from lightning_da.methods.auto.calibration import Calibration
from lightning_da.methods.auto.candidate import Candidate
from lightning_da.methods.auto.criteria import ACCURACY, SURE, Gap
from lightning_da.methods.auto.problem import Problem
from lightning_da.methods.auto.rows import Rows, evenly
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
    def estimate(cls, held_out: Tensor, labels: Tensor, predicted: Tensor) -> "Shares":
        """From the probabilities of the source's rows when ``held_out``, and those ``predicted`` for the target's."""
        calibration = Calibration().fit(held_out, labels, with_offsets=True)
        own = labels.bincount().to(predicted) / len(labels)
        ratios, shares = calibration.probabilities(predicted) / own, own
        prior = _PRIOR_ROWS * len(own)
        for _ in range(_ROUNDS):
            shares = (shares * (ratios / (ratios @ shares)[:, None]).sum(0) + prior * own) / (len(predicted) + prior)
        calibration.offsets = calibration.offsets + (shares / own).log()
        # The source's shares are a sample too.
        statistic, freedom = 2 * (ratios @ shares).log().sum() / (1 + len(predicted) / len(labels)), len(own) - 1
        return cls(calibration, own, shares, ((statistic - freedom) / (2 * freedom) ** 0.5).item())

    def explain(self, rows: Rows, held_out: Tensor, predicted: Tensor) -> bool:
        """Whether the source, thinned to these shares, passes for the target: in its rows and in its probabilities."""
        labels, seed = rows.labels, rows.seed
        keep = (self.target / self.source)[labels]
        draws = torch.rand(len(labels), generator=torch.Generator().manual_seed(seed)).to(keep)
        kept = draws < keep / keep.max()
        if kept.sum() < min(len(labels) / 4, 30):
            return False
        own, theirs = (Gap.of(each.amax(1)) for each in (held_out[kept], predicted))
        if own.mean - theirs.mean > max(_SLACK, SURE * math.hypot(own.error, theirs.error)):
            return False  # it is less sure of the target than of those rows
        pairs = (rows.source[kept], evenly(rows.target)), (held_out[kept], predicted)
        return not any(measure_shift(*pair, seed).found for pair in pairs)


def correct_class_shares(problem: Problem, current: Candidate) -> Candidate | None:
    """Only if the classes' shares have changed, and that is all that has.

    Row weights say how much each class is to count, so they are not overruled.
    """
    if problem.shift == MEASUREMENT or current.rows.labelled.weights is not None or not current.rows.shift.found:
        return None
    rows, held_out = current.rows, current.validation.held_out
    predicted = current.validation.probabilities(evenly(rows.target))
    shares = Shares.estimate(held_out, rows.labels, predicted)
    if shares.significance < SURE or not shares.explain(rows, held_out, predicted):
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
