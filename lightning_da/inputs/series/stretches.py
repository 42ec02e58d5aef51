"""From a log's steps to unbroken, evenly sampled stretches at one rate. No label has a say in them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from lightning_da.core.errors import InputError
from lightning_da.inputs import limits
from lightning_da.inputs.contents import Request
from lightning_da.inputs.series.logs import Log
from lightning_da.inputs.series.series import mend, short_name
from lightning_da.inputs.series.signals import interpolated, rate_ratio, resampled, resampling_note
from lightning_da.inputs.series.windowing import Windowing

_GAP = 3.5
"""In usual intervals. So two lost steps in a row are bridged, and three end a stretch."""
_COARSE_GAP = 1.5
"""In the ticks of a clock that is coarser than the steps."""
_LOST = 1.75
"""An interval of this many usual ones has lost a step, and says nothing of the rate."""
_MOST_REPEATED, _MOST_BACKWARDS = 0.1, 0.25
"""Beyond these shares of the steps, the clock is coarser than the steps, or the rows are not in the order of time."""
_FEWEST_FOR_A_RATE = 8


@dataclass
class Stretches:
    log: Log
    """With the stretches' steps, end to end."""
    lengths: np.ndarray
    recordings: np.ndarray
    """Each stretch's index into the columns of the log's ``keys``."""

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths


class _Stretch(NamedTuple):
    rows: slice | np.ndarray
    """Of the log."""
    length: int
    interval: float | None
    is_even: bool


def find_stretches(log: Log, request: Request) -> Stretches:
    """``log`` is changed to hold them."""
    events, name = Counter[str](), short_name(log.place)
    found = [stretch for rows in _runs(log, events) for stretch in _between_gaps(log, rows, events)]
    if not found:
        raise InputError(f"{log.place} has no row with both a time and a value. Check data.time.")
    lengths = np.array([each.length for each in found])
    recordings = np.array([log.recordings[each.rows][0] for each in found])
    _keep(log, found)
    mend(log.place, log.signal, lengths, log.windowing, log.notes)

    windowing, timed = log.windowing, [each for each in found if each.interval]
    if windowing.time and windowing.interval is None and timed:
        intervals, weights = zip(*sorted((each.interval, each.length) for each in timed), strict=True)
        usual = intervals[np.cumsum(weights).searchsorted(sum(weights) / 2)]
        log.windowing = windowing = windowing.replace(interval=float(f"{usual:.6g}"))
    ratios = [Fraction(1)] * len(found)
    for index, each in enumerate(found if windowing.time else ()):
        if each.interval and windowing.interval:
            ratios[index] = rate_ratio(each.interval, windowing.interval, log.place, request.owner)
    if other := [each for each, ratio in zip(found, ratios, strict=True) if ratio != 1]:
        whose = name if len(other) == len(timed) else f"Part of {name}"
        longest = max(other, key=lambda each: each.length)
        log.notes.append(resampling_note(whose, longest.interval or 0, windowing.interval or 0, request.owner))
    events["uneven"] = sum(not each.is_even for each in found)
    if other or events["uneven"]:
        lengths = _make_even(log, found, ratios)
    log.notes += [f"{name}: {_EVENTS[event].format(f'{count:,}')}" for event, count in events.items() if count]
    return Stretches(log, lengths, recordings)


_EVENTS = {
    "empty": "rows without a time or without any value were skipped ({}).",
    "sorted": "recordings whose rows were not in the order of time were sorted ({}).",
    "restarts": "where the time runs backwards, a new stretch begins ({}).",
    "repeated": "rows with the same time as the row before were skipped ({}).",
    "coarse": "its times repeat, so its clock is taken to be coarser than its steps, and these as evenly spaced.",
    "gaps": "gaps in time ({}) end a stretch, so no window crosses one. To bridge longer pauses, set data.gap.",
    "uneven": "stretches with lost or unevenly timed steps ({}) were interpolated to even steps.",
}


def _runs(log: Log, events: Counter[str]) -> Iterator[slice | np.ndarray]:
    """The rows of each recording, parted where its time runs backwards."""
    is_kept = np.isfinite(log.times)
    suspects = np.flatnonzero(np.isnan(log.signal[:, 0]))
    is_kept[suspects] &= ~np.isnan(log.signal[suspects]).all(1)
    events["empty"] = len(is_kept) - int(is_kept.sum())
    is_in_order = not events["empty"] and (log.recordings[1:] >= log.recordings[:-1]).all()
    order = None if is_in_order else np.flatnonzero(is_kept)[np.argsort(log.recordings[is_kept], kind="stable")]
    recordings = log.recordings if order is None else log.recordings[order]
    whole = slice(0, len(recordings)) if order is None else order
    for rows in _parted(whole, recordings[1:] != recordings[:-1]) if len(recordings) else ():
        times = log.times[rows]
        backwards = times[1:] < times[:-1]
        if backwards.sum() > _MOST_BACKWARDS * max(4, (times[1:] != times[:-1]).sum()):
            events["sorted"] += 1
            yield _numbers(rows)[np.argsort(times, kind="stable")]
        else:
            events["restarts"] += int(backwards.sum())
            yield from _parted(rows, backwards)


def _between_gaps(log: Log, rows: slice | np.ndarray, events: Counter[str]) -> Iterator[_Stretch]:
    """``rows`` are in the order of time."""
    steps = np.diff(log.times[rows])
    repeats = int((steps == 0).sum())
    is_coarse = repeats > max(1, _MOST_REPEATED * len(steps))
    if is_coarse:
        _refuse_interleaved(log, rows, len(steps) / max(1, len(steps) - repeats))
        events["coarse"] = 1
    elif repeats:
        events["repeated"] += repeats
        rows, steps = _numbers(rows)[np.r_[True, steps > 0]], steps[steps > 0]
    usual = _usual_step(steps[steps > 0] if is_coarse else steps, is_coarse, log.windowing)
    gaps = steps > (log.windowing.gap or (_COARSE_GAP if is_coarse else _GAP) * usual)
    events["gaps"] += int(gaps.sum())
    start = 0
    for part in _parted(rows, gaps):
        length = part.stop - part.start if isinstance(part, slice) else len(part)
        own, start = steps[start : start + length - 1], start + length
        if is_coarse:
            yield _Stretch(part, length, _coarse_interval(own), True)
        elif len(own) < _FEWEST_FOR_A_RATE:
            yield _Stretch(part, length, None, True)
        else:
            interval = float(own.mean(where=own < _LOST * _median(own)))
            yield _Stretch(part, length, interval, bool(interval / 2 <= own.min() and own.max() <= 1.5 * interval))


def _usual_step(ticks: np.ndarray, is_coarse: bool, windowing: Windowing) -> float:
    """Of a recording's clock. A few steps do not show it, so there the source's serves."""
    if windowing.time is None:
        return 1
    if len(ticks) < _FEWEST_FOR_A_RATE and windowing.interval and not is_coarse:
        return windowing.interval
    return _median(ticks) if len(ticks) else np.inf


def _coarse_interval(steps: np.ndarray) -> float | None:
    """From the clock's first tick to its last, since a stretch may begin and end between two."""
    ticks = np.flatnonzero(steps)
    return float(steps[ticks[1:]].sum() / (ticks[-1] - ticks[0])) if len(ticks) > 1 else None


def _median(values: np.ndarray) -> float:
    """Of at most about a million, spread over all."""
    return float(np.median(values[:: 1 + 2 * (len(values) // 2**21)]))


def _refuse_interleaved(log: Log, rows: slice | np.ndarray, rows_a_time: float) -> None:
    """A channel that goes round as often as a time is repeated is really the name of a recording."""
    period, head = round(rows_a_time), log.signal[_numbers(rows)[:10_000]]
    for name, values in zip(log.layout.features, head.T if 1 < period < len(head) else (), strict=False):
        if np.mean(values[period:] == values[:-period]) > 0.9 and np.mean(values[1:] != values[:-1]) > 0.9:
            raise InputError(
                f'{log.place} has {period} rows for each time, and they differ in "{name}". '
                "If that column tells recordings apart, name it in data.recording."
            )


def _numbers(rows: slice | np.ndarray) -> np.ndarray:
    return np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows


def _parted(rows: slice | np.ndarray, is_cut_after: np.ndarray) -> list[slice] | list[np.ndarray]:
    cuts = np.flatnonzero(is_cut_after) + 1
    if not isinstance(rows, slice):
        return np.split(rows, cuts)
    ends = [rows.start, *(rows.start + cuts).tolist(), rows.stop]
    return list(map(slice, ends[:-1], ends[1:]))


def _keep(log: Log, found: list[_Stretch]) -> None:
    if all(isinstance(each.rows, slice) for each in found):  # then they are all the rows, in order
        return
    rows = np.concatenate([_numbers(each.rows) for each in found])
    for values in (*log.signal.T, log.times):  # in place, so that a long log is not held twice
        values[: len(rows)] = values[rows]
    log.signal, log.times = log.signal[: len(rows)], log.times[: len(rows)]
    log.codes = None if log.codes is None else log.codes[rows]


def _make_even(log: Log, found: list[_Stretch], ratios: list[Fraction]) -> np.ndarray:
    """Put each stretch on an even grid at the common rate, and give their new lengths."""
    ends = np.cumsum([each.length for each in found])
    spans = [slice(end - each.length, end) for each, end in zip(found, ends, strict=True)]
    counts = [
        each.length if each.is_even else round(np.ptp(log.times[span]) / (each.interval or 1)) + 1
        for each, span in zip(found, spans, strict=True)
    ]
    lengths = np.array([int((count - 1) * ratio) + 1 for count, ratio in zip(counts, ratios, strict=True)])
    limits.check_steps(f"{log.place}, resampled,", max(sum(counts), lengths.sum()), log.signal.shape[1])
    signal, times = np.empty((lengths.sum(), log.signal.shape[1]), np.float32), np.empty(lengths.sum())
    codes = None if log.codes is None else np.empty(lengths.sum(), np.int32)
    for each, span, count, ratio, length, end in zip(
        found, spans, counts, ratios, lengths, lengths.cumsum(), strict=True
    ):
        own, new = log.times[span], slice(end - length, end)
        grid = own if each.is_even else np.linspace(own[0], own[-1], count)
        for channel, values in enumerate(log.signal[span].T):
            signal[new, channel] = resampled(values if each.is_even else interpolated(grid, own, values), ratio)
        times[new] = grid if ratio == 1 else np.interp(np.arange(length) / float(ratio), np.arange(count), grid)
        if codes is not None and log.codes is not None:
            rows = np.arange(length) / float(ratio) if each.is_even else np.interp(times[new], own, np.arange(len(own)))
            codes[new] = log.codes[span][rows.round().astype(int)]
    log.signal, log.times, log.codes = signal, times, codes
    return lengths
