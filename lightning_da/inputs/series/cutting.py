"""From a log's stretches to windows and their labels."""

import numpy as np

from lightning_da.core.errors import InputError
from lightning_da.core.values import are_values
from lightning_da.inputs.columns import listed, name_key
from lightning_da.inputs.series.logs import Log
from lightning_da.inputs.series.series import Series, Side, short_name
from lightning_da.inputs.series.signals import sentinels_as_holes
from lightning_da.inputs.series.stretches import Stretches
from lightning_da.inputs.series.windows import Windows

_TAKEN_NAMES = ("id", "label", "prediction", "confidence", "lower", "upper", "start", "end", "file")


def cut(stretches: Stretches, side: Side) -> Series:
    """A target's windows depend on its times alone.

    Where a window must have one class throughout, a source's windows start anew wherever its label changes.
    """
    log, notes = stretches.log, list[str]()
    window, starts, lengths = log.windowing.window, stretches.starts, stretches.lengths
    if window is not None:
        _check_lengths(stretches, window, notes)
    if side == "source" and window is not None and _needs_one_class(log):
        assert log.codes is not None
        starts = np.union1d(starts, np.flatnonzero(log.codes[1:] != log.codes[:-1]) + 1)
        lengths = np.diff(starts, append=len(log.codes))
    owners = np.arange(len(starts))
    if window is not None:
        step = log.windowing.step or max(1, window // 2)
        counts = np.maximum(0, (lengths - window) // step + 1)
        owners = np.repeat(owners, counts)
        starts = starts[owners] + step * (np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners])
        lengths = np.full(len(owners), window)

    recordings = stretches.recordings[stretches.starts.searchsorted(starts, "right") - 1]
    keys = {name: values[recordings] for name, values in log.keys.items()}
    spans = {_shown_name(name): values for name, values in keys.items()}
    spans["start"], spans["end"] = np.split(log.clock.shown(log.times[np.r_[starts, starts + lengths - 1]]), 2)
    windows = Windows(log.signal, starts, lengths, window or int(lengths.max()), log.windowing.channels, spans)
    series = Series(log.place, windows, log.layout, log.windowing, [*log.notes, *notes], stretches=owners)
    by_key = {name_key(name): values for name, values in keys.items()}
    series.groups, series.domains = (
        by_key.get(name_key(name or "")) for name in (log.layout.groups, log.layout.domain)
    )
    if window is None:
        series.ids = by_key.get(name_key(log.windowing.id or ""))
    if log.codes is None or log.labels is None:
        return series
    series.labels, series.scored = _window_labels(log, log.codes, log.labels, starts, lengths)
    if side == "target":
        return series
    if lost := sorted(set(log.labels) - set(series.labels[series.scored])) if not are_values(log.labels) else []:
        series.notes.append(f"{short_name(log.place)}: no window has the class {listed(lost)}. {_REMEDY}")
    if window is None and not are_values(log.labels) and not series.scored.any():
        raise InputError(f"The label changes within each recording of {log.place}. Cut them with data.window=STEPS.")
    return series


_REMEDY = "Use a shorter data.window, or set data.window_label=majority."


def no_labelled_window(name: str) -> InputError:
    return InputError(f"{name} has no window whose steps all have one label. {_REMEDY}")


def _shown_name(name: str) -> str:
    return f"{name} (column)" if name_key(name) in _TAKEN_NAMES else name


def _needs_one_class(log: Log) -> bool:
    return log.labels is not None and log.windowing.window_label == "auto" and not are_values(log.labels)


def _check_lengths(stretches: Stretches, window: int, notes: list[str]) -> None:
    log, lengths = stretches.log, stretches.lengths
    if lengths.max() < window:
        parted = f", told apart by {listed(log.keys)}" if log.keys else ""
        causes = f" It has {len(lengths):,} stretches between gaps in time and recordings{parted}." * (len(lengths) > 1)
        raise InputError(
            f"A window has {window:,} steps, and the longest unbroken stretch of {log.place} only {lengths.max():,}."
            f"{causes} Give a longer recording, or train with a shorter data.window."
        )
    if len(short := np.flatnonzero(lengths < window)):
        first = short[0]
        whose = "".join(f" of {name} {values[stretches.recordings[first]]}" for name, values in log.keys.items())
        start = log.clock.shown(log.times[stretches.starts[[first]]]).tolist()[0]
        notes.append(
            f"{short_name(log.place)}: stretches that are shorter than a window give none ({len(short):,}, with "
            f"{lengths[short].sum():,} steps in all). The first starts at {start}{whose}."
        )


def _window_labels(
    log: Log, codes: np.ndarray, labels: np.ndarray, starts: np.ndarray, lengths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each window's label, and whether it has one."""
    ends, rule = starts + lengths, log.windowing.window_label

    def sums(values: np.ndarray) -> np.ndarray:
        totals = np.r_[0, np.cumsum(values)]
        return totals[ends] - totals[starts]

    if are_values(labels):
        values = np.append(labels, np.nan)[codes]
        if log.windowing.fills_wild:
            sentinels_as_holes(values[:, None])
        is_filled = ~np.isnan(values)
        if rule == "last":
            return np.nan_to_num(values[ends - 1]), is_filled[ends - 1]
        centre, counts = np.nanmean(values), sums(is_filled)
        return centre + sums(np.nan_to_num(values - centre)) / np.maximum(counts, 1), counts > 0
    if rule == "last":
        own = codes[ends - 1]
    elif rule == "auto" and log.windowing.window is not None:
        changes = np.r_[0, np.cumsum(codes[1:] != codes[:-1])]
        own = np.where(changes[ends - 1] == changes[starts], codes[starts], -1)
    else:
        own = np.array(
            [_commonest(codes[start:end], rule == "auto") for start, end in zip(starts, ends, strict=True)], int
        )
    return labels[own], own >= 0


def _commonest(codes: np.ndarray, must_be_alone: bool) -> int:
    """Of the steps that have a label."""
    counts = np.bincount(codes + 1)[1:]
    return -1 if not counts.any() or (must_be_alone and np.count_nonzero(counts) > 1) else int(counts.argmax())
