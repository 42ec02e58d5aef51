"""From the signs of a shift to a 90% range for a model's accuracy or RMSE, and to the width of its intervals.

The few numbers in calibration.json were fitted to real shifts by benchmarks/calibration.py.
"""

import json
import math
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from lightning_da.witness.answers import AnswerSigns
from lightning_da.witness.classes import AccuracySigns, AccuracyTrial
from lightning_da.witness.values import ErrorSigns, ErrorTrial

CALIBRATION = json.loads(files(__package__).joinpath("calibration.json").read_text())
NORMAL = 1.645
"""A normal variable lies within this many standard deviations of its mean nine times in ten."""
_LEAST_DISAGREEMENT = 0.1
"""Models that agree may still be wrong together."""
_SLIGHT_SEPARATION = 0.1
"""The error grows as the separation's root, but more slowly below this, where chance may give as much."""
_PRIOR_TRIALS = 2
"""The calibration on other data counts for as much as this many trials on the user's own sources."""


class Range(NamedTuple):
    """The truth should lie below ``low`` one time in twenty, and above ``high`` as often."""

    low: float
    value: float
    high: float


def accuracy_range(
    signs: AccuracySigns,
    trials: Sequence[AccuracyTrial] = (),
    slopes: Mapping[str, Mapping[str, float]] = CALIBRATION["accuracy"],
) -> Range:
    """As shares. It spans both readings and their sampling error, and each end moves out by a linear sum of signs.

    Trials move only the low end. Their witness does not adapt, so it shows what a shift costs and not what a model may
    win back.
    """

    def margin(own: AccuracySigns) -> float:
        return own.ambiguity + NORMAL * own.standard_error

    below, above = (sum(slope * getattr(signs, name) for name, slope in slopes[end].items()) for end in ("low", "high"))
    falls = [max(0.0, each.signs.expected - margin(each.signs) - each.accuracy) for each in trials]
    below = _pooled(below, falls, signs.shift**2, [each.signs.shift**2 for each in trials])
    low, high = signs.expected - margin(signs) - below, signs.expected + margin(signs) + above
    return Range(max(0.0, low), signs.expected, min(1.0, high))


def error_range(
    signs: ErrorSigns, trials: Sequence[ErrorTrial] = (), slopes: Mapping[str, float] = CALIBRATION["rmse"]
) -> Range:
    """In standard deviations of the source's labels.

    Without a shift, the model's mean square error lies within the squared disagreement of the witness's: above it if
    the witness is right wherever they differ, and below if the model is. A shift adds variance as the domains part.
    """
    noise, disagreement, sampling = signs.noise**2, signs.disagreement**2, math.exp(2 * NORMAL * signs.standard_error)
    rises, separations = (
        [max(0.0, each.rmse**2 - each.signs.noise**2) ** 0.5 for each in trials],
        [each.signs.separation for each in trials],
    )

    def added(end: str, deviations: float) -> float:
        """The variance from the shift. A trial's rise and the extrapolation each count as one standard deviation."""
        seen = [deviations * rise for rise in rises]
        unseen = _pooled(_unseen(signs, slopes[end]), seen, signs.separation, separations)
        return unseen**2 + (deviations * signs.extrapolation) ** 2

    least = max(noise - disagreement, (disagreement - noise) * (1 - signs.separation), noise / 4)
    least /= sampling * (1 + slopes["low"] * signs.separation**0.5)
    usual = noise + disagreement / 2 + added("value", 1)
    most = (noise + disagreement) * sampling + added("high", NORMAL)
    return Range(*(math.sqrt(each) for each in sorted([least, usual, most])))


def interval_allowance(
    signs: ErrorSigns, trials: Sequence[ErrorTrial] = (), slopes: Mapping[str, float] = CALIBRATION["interval"]
) -> float:
    """What a shift adds, in quadrature, to half the width of every interval. The unit is as for the RMSE.

    The witness may be right wherever it differs from the model, and either reading may be right for rows far outside.
    """
    lacked, separations = [each.allowance for each in trials], [each.signs.separation for each in trials]
    unseen = _pooled(_unseen(signs, slopes["separation"]), lacked, signs.separation, separations)
    return math.hypot(unseen, NORMAL * signs.disagreement, NORMAL * signs.extrapolation)


def answered_accuracy_range(
    signs: AnswerSigns, numbers: Mapping[str, float] = CALIBRATION["answered_accuracy"]
) -> Range:
    """As shares. The confidence on the other rows is corrected by the answers' surplus, as far as that is no noise.

    The answered rows lean to doubtful ones, so their accuracy is no estimate by itself. Their surplus is shrunk as
    under a normal prior, whose variance grows with the doubt. Part of it may hold only for rows like them, and a few
    answers may miss a whole region where the model is sure and wrong.
    """
    doubt = max(1 - signs.confidence, 1e-3)
    noise = (signs.variance + 0.5 / signs.answers) / signs.answers + numbers["unlike"] ** 2 * doubt
    trust = 1 / (1 + noise / (numbers["prior"] ** 2 * doubt))
    value = min(1.0, max(0.0, signs.confidence + trust * signs.surplus + numbers["underconfidence"] * doubt))
    share = (value * signs.answers + 1) / (signs.answers + 2)
    variance = trust * noise + share * (1 - share) / signs.others
    margin = NORMAL * math.sqrt(variance + (numbers["few"] / signs.answers) ** 2)
    return Range(max(0.0, value - margin), value, min(1.0, value + margin))


def answered_error_range(errors: np.ndarray, numbers: Mapping[str, float] = CALIBRATION["answered_rmse"]) -> Range:
    """The RMSE on the other rows, from the answers' errors when each is left out. A few answers miss the tails."""
    squares = np.square(errors, dtype=float) + 1e-18
    variation = max(2.0, squares.var() / squares.mean() ** 2)
    factor = math.exp(NORMAL * math.hypot(math.sqrt(math.log1p(variation / len(errors))) / 2, numbers["unlike"]))
    value = math.sqrt(squares.mean()) * (1 + numbers["tails"] / len(errors))
    return Range(value / factor, value, value * factor)


def _unseen(signs: ErrorSigns, slope: float) -> float:
    """The error that a shift adds unseen, in quadrature. It is larger where two good models of the source part ways."""
    shift = signs.separation / math.sqrt(signs.separation + _SLIGHT_SEPARATION)
    return math.sqrt(slope * shift * (_LEAST_DISAGREEMENT + signs.disagreement))


def _pooled(calibrated: float, needed: Sequence[float], separation: float, separations: Sequence[float]) -> float:
    """The root mean square of a calibrated margin and of those that the trials needed.

    A trial counts in full, unless the target lies nearer to the sources than that trial's did.
    """
    seen = sum(
        margin**2 * min(1, (separation + 0.01) / (own + 0.01)) for margin, own in zip(needed, separations, strict=True)
    )
    return math.sqrt((_PRIOR_TRIALS * calibrated**2 + seen) / (_PRIOR_TRIALS + len(needed)))
