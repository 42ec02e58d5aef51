"""Mending and resampling. A signal has the shape (steps, channels), with its recordings end to end."""

from fractions import Fraction

import numpy as np

from lightning_da.core.errors import InputError
from lightning_da.inputs.wild import is_sentinel

SAME_RATE = 0.02
"""Two sampling rates that differ by no more than this share are taken as one."""
_MOST_RATIO = 40
_RUN = 2**18
_FAR = 4
"""A sentinel lies this many times the range of a channel's other values away from them."""


def sentinels_as_holes(signal: np.ndarray) -> list[float]:
    """Replace marks for a missing value, such as -9999, by NaN, and list them. Other spikes stay."""
    found = []
    for values in signal.T:
        ends = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
        if not (suspects := ends[is_sentinel(ends)]).size:
            continue
        rest = values[~np.isin(values, suspects) & ~np.isnan(values)]
        for value in suspects if len(rest) and (extent := float(np.ptp(rest))) else ():
            if max(float(rest.min()) - float(value), float(value) - float(rest.max())) > _FAR * extent:
                values[values == value] = np.nan
                found.append(float(value))
    return found


def fill_holes(values: np.ndarray, lengths: np.ndarray) -> int:
    """Replace one channel's NaN, in place, by a straight line within each recording, and count them.

    A recording that has none of the channel's values gets its median.
    """
    holes, ends = np.flatnonzero(np.isnan(values)), np.cumsum(lengths)
    if len(holes) == 0:
        return 0
    is_first = np.diff(holes, prepend=-2) > 1
    run, recording = np.cumsum(is_first) - 1, ends.searchsorted(holes, "right")
    before, after = holes[is_first][run] - 1, holes[np.roll(is_first, -1)][run] + 1
    has_before, has_after = before >= (ends - lengths)[recording], after < ends[recording]
    low, high = values[before], values[np.minimum(after, len(values) - 1)]
    low, high = np.where(has_before, low, high), np.where(has_after, high, low)
    line = low + (high - low) * (holes - before) / (after - before)
    values[holes] = np.where(has_before | has_after, line, np.nanmedian(values))
    return len(holes)


def interpolated(grid: np.ndarray, times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """As ``np.interp``, but a run of the ``grid`` at a time, since that copies all it is given to float64."""
    new = np.empty(len(grid), np.float32)
    for start in range(0, len(grid), _RUN):
        own = grid[start : start + _RUN]
        near = slice(max(0, times.searchsorted(own[0]) - 1), times.searchsorted(own[-1]) + 1)
        new[start : start + _RUN] = np.interp(own, times[near], values[near])
    return new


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
    """Evenly sampled values with ``ratio`` times the steps. The first stays, and none lies beyond the last."""
    from scipy.signal import resample_poly

    if ratio == 1 or len(values) == 1:
        return values
    level = values.mean(0, dtype=np.float64)  # the filter's ripple would turn a large offset into a wave
    new = level + resample_poly(values - level, ratio.numerator, ratio.denominator, padtype="edge")
    return new[: int((len(values) - 1) * ratio) + 1].astype(np.float32)


def resampling_note(name: str, own: float, wanted: float, owner: str) -> str:
    return f"{name} has a step every {own:.4g} and {owner} every {wanted:.4g}, so it was resampled to the latter."
