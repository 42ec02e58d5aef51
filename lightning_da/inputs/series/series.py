"""What every reader of series returns, and the steps that they share."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

import numpy as np

from lightning_da.core.errors import InputError
from lightning_da.inputs import limits
from lightning_da.inputs.columns import ColumnIndex, listed
from lightning_da.inputs.contents import Layout, Request
from lightning_da.inputs.series.signals import fill_holes, rate_ratio, resampled, resampling_note, sentinels_as_holes
from lightning_da.inputs.series.windowing import Windowing
from lightning_da.inputs.series.windows import Windows

Side = Literal["source", "target"]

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

    @classmethod
    def joined(cls, parts: Sequence[Self], place: object) -> Self:
        """Of several files, whose names the spans then give; or of the pieces of one."""
        if len(parts) == 1:
            return parts[0]
        windows = [part.windows for part in parts]
        if len({part.place for part in parts}) > 1:
            names = [np.full(len(part.windows), short_name(part.place), object) for part in parts]
            windows = [
                dataclasses.replace(each, spans={"file": name} | each.spans)
                for each, name in zip(windows, names, strict=True)
            ]
        notes = list(dict.fromkeys(note for part in parts for note in part.notes))
        whole = cls(place, Windows.joined(windows), parts[0].layout, parts[-1].windowing, notes)
        for name in ("ids", "groups", "weights", "domains"):
            if all(getattr(part, name) is not None for part in parts):
                setattr(whole, name, np.concatenate([getattr(part, name) for part in parts]))
        if stretches := [part.stretches for part in parts if part.stretches is not None]:
            offsets = np.cumsum([0, *(own.max(initial=0) + 1 for own in stretches[:-1])])
            whole.stretches = np.concatenate([own + offset for own, offset in zip(stretches, offsets, strict=True)])
        if labelled := [part.labels for part in parts if part.labels is not None and len(part.labels)]:
            blank = labelled[0][:1]
            whole.labels = np.concatenate(
                [blank.repeat(len(part.windows)) if part.labels is None else part.labels for part in parts]
            )
            whole.scored = np.concatenate([part.has_label for part in parts])
        return whole

    @property
    def has_label(self) -> np.ndarray:
        return np.full(len(self.windows), self.labels is not None) if self.scored is None else self.scored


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
        windowing = windowing.replace(
            n_channels=signal.shape[1], channels=channels, interval=interval, steps=int(lengths.max())
        )
    signal = _matched_channels(place, signal, channels, request, windowing, notes)
    windows = Windows.whole(signal, lengths, windowing.channels)

    def where(step: int, channel: int) -> str:
        row = int(windows.starts.searchsorted(step, "right")) - 1
        return f"{place}, series {row + 1}, step {step - windows.starts[row] + 1} of {_channel(windowing, channel)}"

    if not lengths.all():
        raise InputError(f"{place}, series {lengths.argmin() + 1} has no values. Delete it.")
    _check_values(signal, where, request)
    mend(place, signal, lengths, windowing, notes)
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


def mend(place: object, signal: np.ndarray, lengths: np.ndarray, windowing: Windowing, notes: list[str]) -> None:
    """Fill the signal's missing values in place."""
    name = short_name(place)
    if windowing.fills_wild and (marks := sentinels_as_holes(signal)):
        notes.append(f"{name}: {marks[0]:.10g} is taken to mark a missing value. To use it, set data.wild=keep.")
    for channel, values in enumerate(signal.T):
        if np.isnan(values[0]) and np.isnan(values).all():
            raise InputError(
                f"{place} has no value at all in {_channel(windowing, channel)}. "
                "Give it that channel, or train without it."
            )
    if counts := {index: count for index, values in enumerate(signal.T) if (count := fill_holes(values, lengths))}:
        most = max(counts, key=counts.__getitem__)
        notes.append(
            f"{name}: missing values ({sum(counts.values()):,}) were filled in from the steps before and after them. "
            f"Most are in {_channel(windowing, most)}, which lacks {counts[most] / len(signal):.1%} of its steps."
        )


def order_note(name: str, owner: str) -> str:
    return f"{name} has its channels in another order than {owner}, so they are matched by name."


def _channel(windowing: Windowing, index: int) -> str:
    return f'the channel "{windowing.channels[index]}"' if windowing.channels else f"channel {index + 1}"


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
        notes.append(order_note(name, request.owner))
    return signal.take(positions, axis=1)
