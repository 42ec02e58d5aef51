"""For series: which channels moved, and a few windows of each domain to look at."""

import dataclasses
from collections.abc import Sequence
from datetime import datetime, time
from typing import Any

import numpy as np

from lightning_da.data.domain import Domain
from lightning_da.evaluation.number_shift import NumberShift
from lightning_da.inputs.series.moved_channels import (
    LEVEL,
    SPREAD,
    MovedChannel,
    channel_statistics,
    moved_channels,
)
from lightning_da.inputs.series.windows import Windows

_DRAWN_WINDOWS, _DRAWN_CHANNELS, _DRAWN_STEPS, _CANDIDATES = 4, 8, 200, 200


def compare_channels(
    sources: Sequence[Domain], target: Domain
) -> tuple[list[dict[str, Any]], dict[str, dict[str, Any]], dict[str, Any]]:
    """The ``entries``, ``histograms`` and ``windows`` of :class:`ShiftedColumns`. The sources are pooled."""
    every = [source.all_windows or _windows(source) for source in sources]
    before, now = channel_statistics(every), channel_statistics([_windows(target)])
    moved = moved_channels(before, now, _windows(target).channel_names, "in the source")
    histograms = {each.entry["column"]: _histogram(before, now, each) for each in moved[:_DRAWN_CHANNELS]}
    return [each.entry for each in moved], histograms, drawn_windows(sources, target, moved)


def _windows(domain: Domain) -> Windows:
    assert domain.windows is not None
    return domain.windows


def _histogram(before: np.ndarray, now: np.ndarray, moved: MovedChannel) -> dict[str, Any]:
    words = {LEVEL: "mean", SPREAD: "deviation"}.get(moved.statistic, "deviation of the changes from step to step")
    histogram = NumberShift(*(side[:, moved.position, moved.statistic] for side in (before, now))).histogram()
    return dataclasses.asdict(dataclasses.replace(histogram, caption=f"The {words} in each window."))


def drawn_windows(sources: Sequence[Domain], target: Domain, moved: Sequence[MovedChannel]) -> dict[str, Any]:
    """The ``channels`` to draw, those that moved before the others, and ``source`` and ``target`` windows of them.

    Each window has a ``title``, and its values by channel as ``lines``.
    """
    names = _windows(target).channel_names
    channels = sorted(list(dict.fromkeys([*(each.position for each in moved), *range(len(names))]))[:_DRAWN_CHANNELS])
    return {
        "channels": [names[position] for position in channels],
        "source": _examples(sources, channels) if sources else [],
        "target": _examples([target], channels),
    }


def _examples(domains: Sequence[Domain], channels: list[int]) -> list[dict[str, Any]]:
    """From the quietest to the liveliest, so that the two sides can be compared without their labels."""
    pool = [
        (domain, row)
        for domain in domains
        for row in np.unique(np.linspace(0, len(domain) - 1, -(-_CANDIDATES // len(domains))).astype(int))
    ]
    values = [_windows(domain)[row].numpy()[channels, : _windows(domain).lengths[row]] for domain, row in pool]
    spreads = np.array([window.std(1, np.float64) for window in values])
    order = np.argsort(spreads.argsort(0).argsort(0).sum(1), kind="stable")
    chosen = order[np.unique(((np.arange(_DRAWN_WINDOWS) + 0.5) / _DRAWN_WINDOWS * len(order)).astype(int))]
    return [{"title": _title(*pool[index]), "lines": _thinned(values[index])} for index in chosen]


def _title(domain: Domain, row: int) -> str:
    if domain.labels is not None:
        return f"{label:.4g}" if isinstance(label := domain.labels[row], float) else str(label)
    start = _windows(domain).spans.get("start")
    if start is None:
        return f"window {row}"
    [first] = start[[row]].tolist()
    if isinstance(first, datetime | time):
        return first.replace(microsecond=0, tzinfo=None).isoformat().replace("T", " ")
    return f"from {first:.10g}"


def _thinned(window: np.ndarray) -> list[list[float]]:
    """A long window keeps the lowest and the highest value of each run of steps, so that its spikes show."""
    if window.shape[1] > _DRAWN_STEPS:
        starts = np.linspace(0, window.shape[1], _DRAWN_STEPS // 2, endpoint=False).astype(int)
        ends = [reduce.reduceat(window, starts, axis=1) for reduce in (np.minimum, np.maximum)]
        window = np.stack(ends, 2).reshape(len(window), -1)
    return [[float(f"{value:.6g}") for value in values] for values in window.tolist()]
