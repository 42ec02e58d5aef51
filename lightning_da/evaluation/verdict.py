"""Whether adaptation helped, judged without target labels by a witness's opinion of the predictions that it changed.

No method is fitted to the witness, and it credits each row alone: following the target's clusters earns no ``helped``.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lightning_da.evaluation.witness import Witness
from lightning_da.inputs.columns import listed

HELPED, UNCLEAR, MAY_HAVE_HARMED = VERDICTS = ("helped", "unclear", "may_have_harmed")
NO_BASELINE = "There is no baseline to compare with: the model does not adapt, or baseline=false."

_FEWEST_ROWS = 30
_LEAST_CHANGE = 0.03
_CLEAR_POINTS, _LARGE_POINTS = 2.0, 10.0
_CLEAR_LEAD = 0.15
"""Of the changed rows. A smaller lead among many changes is what mere smoothing gives."""
_COLLAPSED = 0.1
_EXPECTED_ROWS = 5
_STRONG_SHARE_CHANGE = 0.3


@dataclass(frozen=True)
class Verdict:
    outcome: str
    evidence: list[str]
    warnings: list[str]


class _Gains(NamedTuple):
    """In points of accuracy, by each of the witness's readings."""

    as_given: float
    realigned: float
    reweighted: float
    by_neighbours: float
    """The witness repeats many of the baseline's errors. Where classes are clusters, rows' neighbours can show that."""


def judge(
    witness: Witness, adapted: np.ndarray, baseline: np.ndarray | None, source_sizes: np.ndarray, classes: Sequence[Any]
) -> Verdict:
    """``adapted`` and ``baseline`` hold each target row's class number, and ``source_sizes`` each class's rows."""
    warnings = _warnings(np.bincount(adapted, minlength=len(classes)), source_sizes, classes)
    if baseline is None:
        return Verdict(UNCLEAR, [NO_BASELINE], warnings)
    changed = float(np.mean(adapted != baseline))
    evidence = [f"Adaptation changed {changed:.1%} of the target's predictions."]
    if changed < _LEAST_CHANGE:
        return Verdict(UNCLEAR, [*evidence, "Accuracy cannot have moved by more than that."], warnings)
    if len(adapted) < _FEWEST_ROWS:
        return Verdict(UNCLEAR, [*evidence, f"{len(adapted)} rows are too few to judge by."], warnings)

    rows, new, old = np.arange(len(witness.rows)), adapted[witness.rows], baseline[witness.rows]

    def gain(reading: np.ndarray) -> float:
        return 100 * float(np.mean(reading[rows, new] - reading[rows, old]))

    both = (witness.as_given + witness.realigned) / 2
    pooled = both + witness.clustering * (witness.of_neighbours(both) - both)
    gains = _Gains(*map(gain, (witness.as_given, witness.realigned, witness.reweighted(), pooled)))
    evidence.append(
        f"An independent classifier puts the change in accuracy at {gains.as_given:+.1f} points if the target's values "
        f"mean what the source's do, at {gains.realigned:+.1f} points if the measurements moved, "
        f"and at {gains.reweighted:+.1f} if only the class shares did."
    )
    outcome, reason = _outcome(gains, 100 * changed, witness.clustering)
    return Verdict(outcome, [*evidence, reason], warnings)


def _outcome(gains: _Gains, changed: float, clustering: float) -> tuple[str, str]:
    """Self-training follows neighbours, and ``auto`` may reweight classes. So those gains can only excuse a loss."""
    least, gain = min(gains.as_given, gains.realigned), (gains.as_given + gains.realigned) / 2
    clear, advice = max(_CLEAR_POINTS, _CLEAR_LEAD * changed), "Label some rows and compare with the baseline."
    if gain > clear and least > -_CLEAR_POINTS:
        return HELPED, "It clearly prefers the new predictions, and neither of the first two readings objects."
    if gain < -_CLEAR_POINTS and gains.by_neighbours < -clear and gain + gains.reweighted < 0:
        return MAY_HAVE_HARMED, f"It prefers the baseline's predictions. {advice}"
    if gains.realigned > 0 and gains.as_given < -max(_LARGE_POINTS, changed / 2):
        return MAY_HAVE_HARMED, f"Unless the measurements moved, much was lost. {advice}"
    if least <= -_CLEAR_POINTS and max(gains.as_given, gains.realigned, gains.reweighted) >= _CLEAR_POINTS:
        return UNCLEAR, f"The answer depends on the kind of shift. {advice}"
    if clustering > 0.5:
        return UNCLEAR, (
            "That decides nothing. The source's classes are clusters, and a gain from following the target's "
            f"clusters would not show here. {advice}"
        )
    return UNCLEAR, f"That decides nothing. {advice}"


def _warnings(counts: np.ndarray, source_sizes: np.ndarray, classes: Sequence[Any]) -> list[str]:
    expected, warnings = source_sizes / source_sizes.sum() * counts.sum(), []
    collapsed = np.flatnonzero((counts < _COLLAPSED * expected) & (expected >= _EXPECTED_ROWS)).tolist()
    if len(collapsed):
        warnings.append(
            f"Collapsed classes: hardly any row is predicted as {listed([str(classes[i]) for i in collapsed])}. "
            "Either the target lacks them, or the model has lost them."
        )
    moved = np.abs(counts - expected).sum() / 2 / counts.sum()
    if moved > _STRONG_SHARE_CHANGE and counts.sum() >= _FEWEST_ROWS:
        most = int((counts - expected).argmax())
        warnings.append(
            f"Strong change in class shares: {moved:.0%} of the rows would have to move to match the source's. "
            f"Class {classes[most]} is {expected[most] / counts.sum():.0%} of the source and "
            f"{counts[most] / counts.sum():.0%} of the predictions. Check that this is plausible."
        )
    return warnings
