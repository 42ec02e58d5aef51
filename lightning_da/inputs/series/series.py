"""What every reader of series returns, and the steps that they share."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from lightning_da.core.errors import InputError
from lightning_da.inputs import limits
from lightning_da.inputs.columns import ColumnIndex, listed
from lightning_da.inputs.contents import Layout, Request
from lightning_da.inputs.series.signals import fill_holes, rate_ratio, resampled, resampling_note
from lightning_da.inputs.series.windowing import Windowing
from lightning_da.inputs.series.windows import Windows

_BY_WINDOW = ("labels", "scored", "ids", "groups", "weights", "domains", "stretches")


@dataclass
class Series:
    """The windows of one input, and what is known of each."""

    place: object
    windows: Windows
    layout: Layout
    windowing: Windowing
    """With what this input has settled, if it is the first."""
    notes: list[str] = field(default_factory=list)
    labels: np.ndarray | None = None
    scored: np.ndarray | None = None
    """Which windows have a label, if not all. The others' entries in ``labels`` mean nothing."""
    ids: np.ndarray | None = None
    groups: np.ndarray | None = None
    weights: np.ndarray | None = None
    domains: np.ndarray | None = None
    stretches: np.ndarray | None = None
    """For a log, a code that the windows of one unbroken stretch share."""
    holds_both: bool = False

    def part(self, indices: np.ndarray) -> Self:
        parts = {name: whole[indices] for name in _BY_WINDOW if (whole := getattr(self, name)) is not None}
        return dataclasses.replace(self, windows=self.windows.part(indices), **parts)


def short_name(place: object) -> str:
    return Path(str(place)).name


def whole_series(
    place: object,
    signal: np.ndarray,
    lengths: np.ndarray,
    channels: list[str] | None,
    interval: float | None,
    request: Request,
    windowing: Windowing,
) -> Series:
    """Each recording as one window, mended, with the channels and the sampling rate of the first source."""
    notes, name = list[str](), short_name(place)
    if windowing.n_channels is None:
        windowing = windowing.replace(n_channels=signal.shape[1], channels=channels, interval=interval)
    signal = _matched_channels(place, signal, channels, request, windowing, notes)
    windows = Windows.whole(signal, lengths, windowing.channels)

    def where(step: int, channel: int) -> str:
        row = int(windows.starts.searchsorted(step, "right")) - 1
        return f"{place}, series {row + 1}, step {step - windows.starts[row] + 1} of {_channel(windows, channel)}"

    if not lengths.all():
        raise InputError(f"{place}, series {lengths.argmin() + 1} has no values. Delete it.")
    _check_values(signal, where, request)
    check_channels(place, windows)
    if count := fill_holes(signal, lengths):
        notes.append(holes_note(name, count))
    if (
        interval
        and windowing.interval
        and (ratio := rate_ratio(interval, windowing.interval, place, request.owner)) != 1
    ):
        limits.check_values(f"{place}, resampled,", (int(len(signal) * ratio), signal.shape[1]))
        parts = [resampled(part, ratio) for part in np.split(signal, windows.starts[1:])]
        windows = Windows.whole(np.concatenate(parts), np.array(list(map(len, parts))), windowing.channels)
        notes.append(resampling_note(name, interval, windowing.interval, request.owner))
    return Series(place, windows, request.like or Layout(signal.shape[1]), windowing, notes)


def holes_note(name: str, count: int) -> str:
    return f"{name}: missing values ({count:,}) were filled in from the steps before and after them."


def check_channels(place: object, windows: Windows) -> None:
    for channel, values in enumerate(windows.signal.T):
        if np.isnan(values[0]) and np.isnan(values).all():
            raise InputError(
                f"{place} has no value at all in {_channel(windows, channel)}. "
                "Give it that channel, or train without it."
            )


def _channel(windows: Windows, index: int) -> str:
    return f'the channel "{windows.channels[index]}"' if windows.channels else f"channel {index + 1}"


def _check_values(signal: np.ndarray, where: Callable[[int, int], str], request: Request) -> None:
    bad = np.isinf(signal) if request.allow_missing else ~np.isfinite(signal)
    if bad.any():
        step, channel = np.unravel_index(bad.argmax(), bad.shape)
        is_missing = np.isnan(signal[step, channel])
        fault = "is missing. Fill it in, or train with data.missing=auto." if is_missing else "is too large. Fix it."
        raise InputError(f"{where(int(step), int(channel))}: the value {fault}")


def _matched_channels(
    place: object,
    signal: np.ndarray,
    names: Sequence[str] | None,
    request: Request,
    windowing: Windowing,
    notes: list[str],
) -> np.ndarray:
    """By name if both sides have names, and else by position."""
    wanted, name = windowing.channels, short_name(place)
    if names is None or wanted is None:
        if signal.shape[1] != windowing.n_channels:
            raise InputError(
                f"{place} has {signal.shape[1]} channels, but {request.owner} has {windowing.n_channels}"
                f"{f' ({listed(wanted)})' if wanted else ''}. Give both the same channels."
            )
        if wanted is not None:
            notes.append(f"{name}: channels are matched by position, as it has no channel names.")
        return signal
    if list(names) == wanted:
        return signal
    positions = ColumnIndex(names, place).find_all(wanted, request.owner, "channels")
    if extra := [each for position, each in enumerate(names) if position not in positions]:
        notes.append(f"{name}: {request.owner} has no {listed(extra)}, so that is left out.")
    if positions != sorted(positions):
        notes.append(f"{name} has its channels in another order than {request.owner}, so they are matched by name.")
    return signal.take(positions, axis=1)
