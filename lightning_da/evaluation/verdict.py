"""Whether adaptation helped, by the witness's opinion of the predictions that it changed.

No method is fitted to the witness, and it credits each row alone: following the target's clusters earns no ``helped``.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lightning_da.inputs.columns import listed
from lightning_da.witness.classes import ClassWitness
from lightning_da.witness.values import ValueWitness, root_mean_square

HELPED, UNCLEAR, MAY_HAVE_HARMED = VERDICTS = ("helped", "unclear", "may_have_harmed")
NO_BASELINE = "There is no baseline to compare with: the model does not adapt, or baseline=false."

_ADVICE = "Answer the rows to label, and compare with the baseline."
_FEWEST_ROWS = 30
_LEAST_CHANGE = 0.03
_CLEAR_POINTS, _LARGE_POINTS = 2.0, 10.0
_CLEAR_LEAD = 0.15
"""Of the changed rows. A smaller lead among many changes is what mere smoothing gives."""
_CLEAR_ERROR, _LEAST_MOVE = 0.05, 0.2
"""Both are shares of the RMSE."""
_COLLAPSED, _EXPECTED_ROWS = 0.1, 5
_STRONG_SHARE_CHANGE = 0.3


class Verdict(NamedTuple):
    outcome: str
    evidence: list[str]


def class_verdict(
    witness: ClassWitness, adapted: np.ndarray, baseline: np.ndarray | None, corrected: np.ndarray | None = None
) -> Verdict:
    """Compare two models' class numbers for the sampled target rows.

    Args:
        corrected: The witness's probabilities after any answers. They then replace its readings.
    """
    if baseline is None:
        return Verdict(UNCLEAR, [NO_BASELINE])
    changed, rows = float(np.mean(adapted != baseline)), np.arange(len(adapted))
    evidence = [f"Adaptation changed {changed:.1%} of the target's predictions."]
    if changed < _LEAST_CHANGE:
        return Verdict(UNCLEAR, [*evidence, "Accuracy cannot have moved by more than that."])
    if len(adapted) < _FEWEST_ROWS:
        return Verdict(UNCLEAR, [*evidence, f"{len(adapted)} rows are too few to judge by."])

    def gain(reading: np.ndarray) -> float:
        return 100 * float(np.mean(reading[rows, adapted] - reading[rows, baseline]))

    if corrected is None:
        both = (witness.as_given + witness.realigned) / 2
        as_given, realigned, reweighted = map(gain, (witness.as_given, witness.realigned, witness.reweighted()))
        evidence.append(
            f"An independent classifier puts the change in accuracy at {as_given:+.1f} points if the target's values "
            f"mean what the source's do, at {realigned:+.1f} points if the measurements moved, "
            f"and at {reweighted:+.1f} if only the class shares did."
        )
    else:
        both = corrected
        as_given = realigned = reweighted = gain(corrected)
        evidence.append(
            f"With the answers, an independent classifier puts the change in accuracy at {as_given:+.1f} points."
        )
    # Self-training follows neighbours, and a model may follow the class shares. So those gains only excuse a loss.
    by_neighbours = gain(both + witness.clustering * (witness.of_neighbours(both) - both))
    mean, least, clear = gain(both), min(as_given, realigned), max(_CLEAR_POINTS, 100 * _CLEAR_LEAD * changed)
    if mean > clear and least > -_CLEAR_POINTS:
        return Verdict(HELPED, [*evidence, "It clearly prefers the new predictions."])
    if mean < -_CLEAR_POINTS and by_neighbours < -clear and mean + reweighted < 0:
        return Verdict(MAY_HAVE_HARMED, [*evidence, f"It prefers the baseline's predictions. {_ADVICE}"])
    if realigned > 0 and as_given < -max(_LARGE_POINTS, 100 * changed / 2):
        return Verdict(MAY_HAVE_HARMED, [*evidence, f"Unless the measurements moved, much was lost. {_ADVICE}"])
    if least <= -_CLEAR_POINTS and max(as_given, realigned, reweighted) >= _CLEAR_POINTS:
        reason = "The answer depends on the kind of shift."
    elif witness.clustering > 0.5:
        reason = "That check learns only from the source, so a gain from the target's own clusters would not show here."
    else:
        reason = "That decides nothing."
    return Verdict(UNCLEAR, [*evidence, f"{reason} {_ADVICE}"])


def value_verdict(
    witness: ValueWitness, adapted: np.ndarray, baseline: np.ndarray | None, corrected: np.ndarray | None = None
) -> Verdict:
    """The same for standardised values, of shape (sampled rows, 1)."""
    if baseline is None:
        return Verdict(UNCLEAR, [NO_BASELINE])
    moved = root_mean_square(adapted - baseline) / witness.noise
    evidence = [f"Adaptation moved the predictions by {moved:.2f} times their usual error."]
    if moved < _LEAST_MOVE:
        return Verdict(UNCLEAR, [*evidence, "The error cannot have moved by more than that."])

    def change(reading: np.ndarray) -> float:
        """Half of a disagreement is put down to the witness, whose own error is in the noise already."""
        new, old = (witness.noise**2 + root_mean_square(each - reading) ** 2 / 2 for each in (adapted, baseline))
        return float(np.sqrt(new / old)) - 1

    if corrected is None:
        changes = [change(witness.as_given), change(witness.realigned)]
        evidence.append(
            f"An independent model puts the change in error at {changes[0]:+.0%} if the target's values mean what "
            f"the source's do, and at {changes[1]:+.0%} if the measurements moved."
        )
    else:
        changes = [change(corrected)]
        evidence.append(f"With the answers, an independent model puts the change in error at {changes[0]:+.0%}.")
    if min(changes) < -_CLEAR_ERROR and max(changes) > _CLEAR_ERROR:
        return Verdict(UNCLEAR, [*evidence, f"The answer depends on the kind of shift. {_ADVICE}"])
    mean = np.mean(changes)
    return Verdict(HELPED if mean < -_CLEAR_ERROR else MAY_HAVE_HARMED if mean > _CLEAR_ERROR else UNCLEAR, evidence)


def share_warnings(counts: np.ndarray, source_sizes: np.ndarray, classes: Sequence[Any]) -> list[str]:
    """Of predictions that lose a class or change the shares much. Both arrays hold each class's rows."""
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
