"""Whether adaptation helped, judged without target labels from how it changed the baseline's predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from lightning_da.evaluation.validators import Sample
from lightning_da.inputs.columns import listed

HELPED, UNCLEAR, MAY_HAVE_HARMED = VERDICTS = ("helped", "unclear", "may_have_harmed")

_FEWEST_ROWS = 30
_LEAST_CHANGE = 0.03
_CLEAR_CHANGE = 3.0
_COLLAPSED = 0.1
_EXPECTED_ROWS = 5
_STRONG_SHARE_CHANGE = 0.3
_CLUSTERS = "The classes follow the target's own clusters"


@dataclass(frozen=True)
class Verdict:
    outcome: str
    evidence: list[str]
    warnings: list[str]


def judge(
    sample: Sample, adapted: np.ndarray, baseline: np.ndarray | None, source_sizes: np.ndarray, classes: Sequence[Any]
) -> Verdict:
    """``adapted`` and ``baseline`` hold each target row's class number, and ``source_sizes`` each class's rows."""
    warnings = _warnings(np.bincount(adapted, minlength=len(classes)), source_sizes, classes)
    if baseline is None:
        return Verdict(
            UNCLEAR, ["There is no baseline to compare with: the model does not adapt, or baseline=false."], warnings
        )
    changed = float(np.mean(adapted != baseline))
    evidence = [f"Adaptation changed {changed:.1%} of the target's predictions."]
    if changed < _LEAST_CHANGE:
        return Verdict(UNCLEAR, [*evidence, "Accuracy cannot have moved by more than that."], warnings)
    if len(adapted) < _FEWEST_ROWS:
        return Verdict(UNCLEAR, [*evidence, f"{len(adapted)} rows are too few to judge by."], warnings)

    before, after = (_checks(sample, torch.from_numpy(each[sample.target_rows])) for each in (baseline, adapted))
    neighbours, clusters, reverse = (after[name] - before[name] for name in before)
    evidence += [f"{name}: {before[name]:.1f} before, {after[name]:.1f} after." for name in before]
    true = 100 * sample.source_cluster_agreement
    trust = _trust(true, after[_CLUSTERS])
    evidence.append(
        f"The source's true classes follow its clusters with a score of {true:.1f}, "
        f"so {trust:.0%} of a gain in the first two checks counts."
    )
    outcome, reason = _outcome(neighbours, clusters, reverse, trust)
    return Verdict(outcome, [*evidence, reason], warnings)


def _checks(sample: Sample, predicted: torch.Tensor) -> dict[str, float]:
    """Each is out of 100, and higher is better."""
    return {
        "Similar target rows get the same class": 100 * sample.neighbour_agreement(predicted),
        _CLUSTERS: 100 * sample.cluster_agreement(predicted),
        "The predicted classes lead back to the source's labels": sample.reverse_accuracy(predicted),
    }


def _trust(true: float, predicted: float) -> float:
    """From the cluster agreement of the source's true labels, and of the predictions.

    The first two checks reward any labelling that follows the clusters. That is evidence only as far as true labels
    do so, and less again if the predictions follow them more closely than true labels do.
    """
    return true / 100 * true / max(true, predicted) if true > 0 else 0.0


def _outcome(neighbours: float, clusters: float, reverse: float, trust: float) -> tuple[str, str]:
    """From each check's gain.

    The first two cannot see classes that have swapped names, and the third can. But the third favours the baseline,
    which is a copy of the source, so it does not decide alone.
    """
    structure = (neighbours + clusters) / 2
    balance = min(structure, trust * structure) + reverse
    if min(neighbours, clusters, balance) > _CLEAR_CHANGE:
        return HELPED, "The predictions fit the target clearly better, by more than they have strayed from the source."
    if balance >= -_CLEAR_CHANGE:
        return UNCLEAR, "The checks moved little, or disagree."
    cause = (
        "The predictions have strayed from the source's classes, which may be mixed up."
        if structure > 0
        else "On balance the checks got worse."
    )
    return MAY_HAVE_HARMED, f"{cause} Label some rows and compare with the baseline."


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
