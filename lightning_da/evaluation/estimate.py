"""The accuracy to expect on the target, as a range, without its labels."""

from dataclasses import dataclass

import numpy as np

from lightning_da.evaluation.witness import Witness

_STANDARD_ERRORS = 2
_UNSEEN = 0.06
"""How far a shift is taken to move accuracy in ways that the rows do not show. It sets the range's coverage."""
_FAR = 3
"""Beyond this remoteness, the witness's opinion of a row fades, by up to a half."""
_NOTABLY_FAR = 0.025


@dataclass(frozen=True)
class Estimate:
    """In percent, or for values in their unit."""

    value: float
    low: float
    high: float
    warnings: list[str]
    wide: bool = False
    """Whether the range is too wide to act on, so that only labelled rows can tell."""

    def entry(self) -> dict[str, float]:
        return {name: float(f"{getattr(self, name):.4g}") for name in ("value", "low", "high")}


def estimate(witness: Witness, predicted: np.ndarray) -> Estimate:
    """``predicted`` holds a model's class number for every target row.

    The model is taken to have read the shift rightly, so its better reading counts. The further the target lies
    outside the source, the more the other one counts too. Where its rows mingle with the source's, only the class
    shares can have changed, so a reading in other shares counts if it is better still.
    """
    predicted = predicted[witness.rows]
    worse, better = sorted(_expected(witness, reading, predicted) for reading in (witness.as_given, witness.realigned))
    lift = max(0.0, 1 - 2 * witness.separation) * max(0.0, _expected(witness, witness.reweighted(), predicted) - better)
    worse, better = worse + lift, better + lift
    doubted = better - _beyond(witness, 1) * (better - worse)
    margin = _STANDARD_ERRORS * _standard_error(better, int(witness.source_sizes.sum()), len(predicted))
    margin += _UNSEEN * min(1.0, 2 * max(witness.separation, float(np.mean(witness.remoteness > 1))))
    unknown, chance = _beyond(witness, _FAR) / 2, 1 / witness.as_given.shape[1]
    low = max(0.0, min(doubted, better - unknown * (better - chance)) - margin)
    high = min(1.0, better + margin + unknown * (1 - better))
    value = (doubted + better) / 2
    warning = (
        f"Far outside the source: {np.mean(witness.remoteness > _FAR):.0%} of the target's rows are unlike any source "
        "row, so the range of the estimated accuracy is wide. Check the shifted columns, or label some rows."
    )
    return Estimate(100 * value, 100 * low, 100 * high, [warning] if unknown > _NOTABLY_FAR else [])


def _expected(witness: Witness, reading: np.ndarray, predicted: np.ndarray) -> float:
    """The mean probability of the predicted class."""
    return float(witness.informed(reading)[np.arange(len(predicted)), predicted].mean())


def _beyond(witness: Witness, remoteness: float) -> float:
    """The mean share of a row's distance to the source that lies beyond this remoteness."""
    return float(np.mean(1 - remoteness / np.maximum(witness.remoteness, remoteness)))


def _standard_error(accuracy: float, *sizes: int) -> float:
    """From sampling each domain. One right and one wrong row are added, so that a few rows never look certain."""
    shares = [(accuracy * size + 1) / (size + 2) for size in sizes]
    return float(np.sqrt(sum(share * (1 - share) / size for share, size in zip(shares, sizes, strict=True))))
