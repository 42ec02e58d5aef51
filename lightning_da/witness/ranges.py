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
    """As shares. It spans both readings and their sampling error, and each end moves out by a linear sum of signs."""

    def of(own: AccuracySigns) -> Range:
        below, above = (
            sum(slope * getattr(own, name) for name, slope in slopes[end].items()) for end in ("low", "high")
        )
        margin = own.ambiguity + NORMAL * own.standard_error
        return Range(own.expected - margin - below, own.expected, own.expected + margin + above)

    found = _after_trials(of(signs), [(of(each.signs), each.accuracy) for each in trials], signs.standard_error)
    return Range(*np.clip(found, 0, 1).tolist())


def error_range(
    signs: ErrorSigns, trials: Sequence[ErrorTrial] = (), slopes: Mapping[str, float] = CALIBRATION["rmse"]
) -> Range:
    """In standard deviations of the source's labels.

    Without a shift, the model's mean square error lies within the squared disagreement of the witness's: above it if
    the witness is right wherever they differ, and below if the model is. A shift adds variance as the domains part.
    """

    def logarithms(own: ErrorSigns) -> Range:
        noise, disagreement, sampling = own.noise**2, own.disagreement**2, math.exp(2 * NORMAL * own.standard_error)
        least = max(abs(noise - disagreement), noise / 4) / sampling / (1 + slopes["low"] * own.separation)
        usual = noise + disagreement / 2 + slopes["value"] * own.separation + own.extrapolation**2
        most = (noise + disagreement) * sampling + slopes["high"] * own.separation + (NORMAL * own.extrapolation) ** 2
        return Range(*(np.log(sorted([least, usual, most])) / 2))

    outcomes = [(logarithms(each.signs), math.log(each.rmse + 1e-9)) for each in trials]
    low, value, high = np.exp(_after_trials(logarithms(signs), outcomes, signs.standard_error)).tolist()
    return Range(low, value, max(high, NORMAL * signs.extrapolation))  # no trial speaks for rows far outside


def interval_allowance(
    signs: ErrorSigns, trials: Sequence[ErrorTrial] = (), slopes: Mapping[str, float] = CALIBRATION["interval"]
) -> float:
    """What a shift adds, in quadrature, to half the width of every interval. The unit is as for the RMSE.

    What a trial lacked counts in full, unless the target lies nearer to the sources than that trial's did.
    """
    calibrated = signs.separation * (slopes["separation"] + slopes["disagreement"] * signs.disagreement**2)
    lacked = [each.allowance**2 * min(1, (signs.separation + 0.01) / (each.signs.separation + 0.01)) for each in trials]
    unseen = (_PRIOR_TRIALS * calibrated + sum(lacked)) / (_PRIOR_TRIALS + len(trials))
    return math.sqrt(unseen + (NORMAL * signs.extrapolation) ** 2)


def answered_accuracy_range(
    signs: AnswerSigns, numbers: Mapping[str, float] = CALIBRATION["answered_accuracy"]
) -> Range:
    """As shares. The confidence on the other rows is corrected by the answers' surplus, as far as that is no noise.

    The answered rows lean to doubtful ones, so their accuracy is no estimate by itself. Their surplus is shrunk as
    under a normal prior, whose variance grows with the doubt. Part of it may hold only for rows like them.
    """
    doubt = max(1 - signs.confidence, 1e-3)
    noise = (signs.variance + 0.5 / signs.answers) / signs.answers + numbers["unlike"] ** 2 * doubt
    trust = 1 / (1 + noise / (numbers["prior"] ** 2 * doubt))
    value = min(1.0, max(0.0, signs.confidence + trust * signs.surplus + numbers["underconfidence"] * doubt))
    share = (value * signs.answers + 1) / (signs.answers + 2)
    variance = trust * noise + share * (1 - share) / signs.others + (numbers["surplus"] * signs.surplus) ** 2
    margin = NORMAL * math.sqrt(variance)
    return Range(max(0.0, value - margin), value, min(1.0, value + margin))


def answered_error_range(errors: np.ndarray, numbers: Mapping[str, float] = CALIBRATION["answered_rmse"]) -> Range:
    """The RMSE on the other rows, from the answers' errors when each is left out. A few answers miss the tails."""
    squares = np.square(errors, dtype=float) + 1e-18
    variation = max(2.0, squares.var() / squares.mean() ** 2)
    factor = math.exp(NORMAL * math.hypot(math.sqrt(math.log1p(variation / len(errors))) / 2, numbers["unlike"]))
    value = math.sqrt(squares.mean()) * (1 + numbers["tails"] / len(errors))
    return Range(value / factor, value, value * factor)


def _after_trials(found: Range, trials: Sequence[tuple[Range, float]], standard_error: float) -> Range:
    """Move and scale a range as the trials' ranges should have been, but keep room for its sampling error.

    Each trial has a range and the truth. Its miss is measured in the standard deviations that its range implies, and
    the misses' mean and variance are shrunk toward 0 and 1, as under a conjugate normal prior.
    """

    def deviation(each: Range) -> float:
        return (each.high - each.low) / (2 * NORMAL)

    if not trials:
        return found
    misses = np.array([(truth - each.value) / deviation(each) for each, truth in trials])
    count = _PRIOR_TRIALS + len(trials)
    bias = misses.sum() / count
    scale = math.sqrt((_PRIOR_TRIALS * (1 + bias**2) + np.sum((misses - bias) ** 2)) / count * (1 + 1 / count))
    value, least = found.value + bias * deviation(found), NORMAL * standard_error
    below, above = (max(least, scale * arm) for arm in (found.value - found.low, found.high - found.value))
    return Range(value - below, value, value + above)
