"""The .ts files of sktime and aeon: a line a series, with colons between its channels and its label last."""

import dataclasses
import re
from pathlib import Path

import numpy as np
import pyarrow as pa

from lightning_da.core.errors import InputError
from lightning_da.inputs import limits
from lightning_da.inputs.contents import Request
from lightning_da.inputs.readers.text import Text, open_text
from lightning_da.inputs.series.arrays import give_labels
from lightning_da.inputs.series.clock import Clock
from lightning_da.inputs.series.series import Series, whole_series
from lightning_da.inputs.series.windowing import Windowing
from lightning_da.inputs.tables.table import MISSING, Table

_BETWEEN_CHANNELS = re.compile(r":(?![^(]*\))")
_PAIR = re.compile(r"\(([^()]*),([^(),]*)\)")
_MOST_SPREAD = 20
"""A series with timestamps may become this many times as long, by the steps that fill its pauses."""


def read_ts(path: Path, request: Request, windowing: Windowing) -> Series:
    with open_text(path, request) as text:
        header, number = _header(text)
        has_values, has_times = header.get("targetlabel") == "true", header.get("timestamps") == "true"
        has_labels = has_values or header.get("classlabel") == "true"
        cases, labels, intervals, size = list[np.ndarray](), list[str](), list[float](), 0
        for number, line in enumerate(text, number + 1):  # noqa: B020
            if not line.strip() or line.lstrip().startswith(("#", "%")):
                continue
            place, parts = f"{path}, line {number}", _BETWEEN_CHANNELS.split(line) if has_times else line.split(":")
            if has_labels:
                labels.append(parts.pop().strip())
            elif not parts[-1].strip():
                parts.pop()
            if not parts or (cases and len(parts) != cases[0].shape[1]):
                expected = f", and the first series {cases[0].shape[1]}" if cases else ""
                raise InputError(f"{place} has {len(parts)} channels{expected}. Give each series all, and its label.")
            cases.append(_timed(parts, place, request, intervals) if has_times else _untimed(parts, place))
            limits.check_values(path, [size := size + cases[-1].size])
    if not cases:
        raise InputError(f"{path} has no series after @data. Give it some.")
    cases = [case[: len(case) - np.isnan(case[::-1]).all(1).argmin()] for case in cases]  # NaN at the end is padding
    lengths = np.array([0 if np.isnan(case).all() else len(case) for case in cases])
    interval = float(np.median(intervals)) if intervals else None
    series = whole_series(path, np.concatenate(cases), lengths, None, interval, request, windowing)
    if has_labels and request.labels != "ignored":
        task = request.task if request.task != "auto" else "regression" if has_values else "classification"
        give_labels(series, np.array(labels, object), f"{path}, the labels", dataclasses.replace(request, task=task))
    return series


def _header(text: Text) -> tuple[dict[str, str], int]:
    """The first word after each tag, in lower case; and the number of the line @data."""
    tags: dict[str, str] = {}
    for number, line in enumerate(text, 1):
        tag, value, *_ = [*line.lower().split(), "", ""]
        if tag == "@data":
            return tags, number
        if tag.startswith("@"):
            tags[tag[1:]] = value
    raise InputError(f"{text.path} has no line @data, so it is no .ts file of sktime or aeon. Check its format.")


def _values(cells: list[str], place: str) -> np.ndarray:
    values = np.full(len(cells), np.nan)
    for index, cell in enumerate(cells):
        try:
            values[index] = float(cell)
        except ValueError:
            if cell.strip().lower() not in MISSING:
                raise InputError(
                    f'{place}: "{cell.strip()[:60]}" is not a number. Write ? for a missing one.'
                ) from None
    with np.errstate(over="ignore"):  # an infinite value is refused later
        return values.astype(np.float32)


def _untimed(parts: list[str], place: str) -> np.ndarray:
    channels = [_values(part.split(","), place) for part in parts]
    case = np.full((max(map(len, channels)), len(channels)), np.nan, np.float32)
    for own, values in zip(case.T, channels, strict=True):
        own[: len(values)] = values
    return case


def _timed(parts: list[str], place: str, request: Request, intervals: list[float]) -> np.ndarray:
    """On an even grid, with NaN where a channel has no value. Its interval is added to ``intervals``."""
    pairs = [_PAIR.findall(part) for part in parts]
    cells = [time.strip() for own in pairs for time, _ in own]
    if not cells:
        raise InputError(f"{place} has no pairs such as (0,1.5), though the header says @timestamps true.")
    column = Table(place, ["time"], [pa.chunked_array([cells])], np.arange(len(cells)) + 1)
    strict = dataclasses.replace(request, allow_missing=False)
    times = np.split(Clock.of(column).read(column, strict), np.cumsum(list(map(len, pairs[:-1])), dtype=int))
    steps = np.concatenate([np.diff(np.unique(own)) for own in times])
    start, interval = np.concatenate(times).min(), float(np.median(steps)) if len(steps) else 1.0
    intervals += [interval] * (len(steps) > 0)
    rows = [((own - start) / interval).round().astype(np.int64) for own in times]
    if (length := np.concatenate(rows).max() + 1) > _MOST_SPREAD * len(cells):
        raise InputError(f"{place} has a pause far longer than the series itself. Part it into two series there.")
    case = np.full((length, len(parts)), np.nan, np.float32)
    for own, at, channel in zip(case.T, rows, pairs, strict=True):
        own[at] = _values([value for _, value in channel], place)
    return case
