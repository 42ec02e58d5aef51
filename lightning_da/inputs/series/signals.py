"""Mending and resampling. A signal has the shape (steps, channels), with its recordings end to end."""

from fractions import Fraction

import numpy as np

from lightning_da.core.errors import InputError

SAME_RATE = 0.02
"""Two sampling rates that differ by no more than this share are taken as one."""
_MOST_RATIO = 50


def fill_holes(signal: np.ndarray, lengths: np.ndarray) -> int:
    """Replace NaN, in place, by a straight line within its recording, and count them.

    A recording that lacks a channel altogether gets that channel's median. Every channel has some value.
    """
    ends, count = np.cumsum(lengths), 0
    for values in signal.T:
        holes = np.flatnonzero(np.isnan(values))
        if len(holes) == 0:
            continue
        count += len(holes)
        is_first = np.diff(holes, prepend=-2) > 1
        run, recording = np.cumsum(is_first) - 1, ends.searchsorted(holes, "right")
        before, after = holes[is_first][run] - 1, holes[np.roll(is_first, -1)][run] + 1
        has_before, has_after = before >= (ends - lengths)[recording], after < ends[recording]
        low, high = values[before], values[np.minimum(after, len(values) - 1)]
        low, high = np.where(has_before, low, high), np.where(has_after, high, low)
        line = low + (high - low) * (holes - before) / (after - before)
        is_lacking = ~has_before & ~has_after
        values[holes] = np.where(is_lacking, np.nanmedian(values), line) if is_lacking.any() else line
    return count


def rate_ratio(own: float, wanted: float, place: object, owner: str) -> Fraction:
    """How many steps at the interval ``wanted`` take the place of one at the interval ``own``."""
    ratio = own / wanted
    if not 1 / _MOST_RATIO <= ratio <= _MOST_RATIO:
        raise InputError(
            f"{place} has a step every {own:.4g}, and {owner} every {wanted:.4g}. That is over {_MOST_RATIO} times "
            "apart, too far to resample. Give the times of both in the same unit."
        )
    return Fraction(1) if abs(ratio - 1) <= SAME_RATE else Fraction(ratio).limit_denominator(200)


def resampled(values: np.ndarray, ratio: Fraction) -> np.ndarray:
    """One evenly sampled recording with ``ratio`` times the steps. The first stays, and none lies beyond the last."""
    from scipy.signal import resample_poly

    if ratio == 1 or len(values) == 1:
        return values
    count = int((len(values) - 1) * ratio) + 1
    new = np.empty((count, values.shape[1]), np.float32)
    for channel, own in enumerate(values.T):
        level = own.mean(dtype=np.float64)  # the filter's ripple would turn a large offset into a wave
        new[:, channel] = level + resample_poly(own - level, ratio.numerator, ratio.denominator, padtype="edge")[:count]
    return new


def resampling_note(name: str, own: float, wanted: float, owner: str) -> str:
    return f"{name} has a step every {own:.4g} and {owner} every {wanted:.4g}, so it was resampled to the latter."
