"""A sweep's mean against one config key, as lines, or against two, as a heat map."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lightning_da.core.errors import InputError, suggestion
from lightning_da.evaluation.figure_files import literal
from lightning_da.reporting.score_table import VALUES
from lightning_da.reporting.settings import Comparison, Setting


def plot_sweep(comparisons: Sequence[Comparison], keys: Sequence[str], value: str) -> Figure:
    if len(keys) > 2:
        raise InputError(f"--plot takes one or two config keys; got {len(keys)}.")
    known = {key for comparison in comparisons for setting in comparison.settings for key in setting.config}
    for key in keys:
        if key not in known:
            raise InputError(f"No job has the config key {key}.{suggestion(key, known)}")
    panels = [(each, series) for each in comparisons if (series := _series(each, keys, each.shown(value)))]
    if not panels:
        raise InputError(f"No setting with {' and '.join(keys)} has finished all tasks, so there is nothing to plot.")
    if len(keys) == 2:
        panels = [(each, {name: settings}) for each, series in panels for name, settings in series.items()]
    figure = Figure(figsize=(5.5 * len(panels), 4), layout="constrained")
    for axes, (comparison, series) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        (_lines if len(keys) == 1 else _heat_map)(axes, comparison, series, keys, comparison.shown(value))
    return figure


def _series(comparison: Comparison, keys: Sequence[str], value: str) -> dict[str, list[Setting]]:
    """The complete settings, by their label less the plotted keys."""
    series = defaultdict(list)
    plotted = re.compile(rf", (?:{'|'.join(map(re.escape, keys))})=.*?(?=, |$)")
    for setting in comparison.settings:
        if all(key in setting.config for key in keys) and setting.overall(value, comparison.tasks):
            series[plotted.sub("", setting.label)].append(setting)
    return series


def _levels(settings: Sequence[Setting], key: str) -> list[str]:
    values: list[Any] = [setting.config[key] for setting in settings]
    numeric = all(isinstance(value, int | float) for value in values)
    return list(dict.fromkeys(map(str, sorted(values) if numeric else values)))


def _lines(
    axes: Axes, comparison: Comparison, series: dict[str, list[Setting]], keys: Sequence[str], value: str
) -> None:
    key, tasks = keys[0], comparison.tasks
    everything = [setting for settings in series.values() for setting in settings]
    levels = _levels(everything, key)
    for name, settings in series.items():
        points = sorted((levels.index(str(s.config[key])), *f) for s in settings if (f := s.overall(value, tasks)))
        x, means, deviations = zip(*points, strict=True)
        errors = None if None in deviations else deviations
        axes.errorbar(x, means, errors, marker="o", capsize=3, label=literal(name))
    baselines = {figure.mean for s in everything if (figure := s.overall(f"baseline_{value}", tasks))}
    if len(baselines) == 1:
        axes.axhline(baselines.pop(), color="grey", linestyle="--", label="no adaptation")
    axes.set_xticks(range(len(levels)), [*map(literal, levels)])
    axes.set(xlabel=key, ylabel=VALUES[value], title=literal(f"{comparison.data}, mean of {len(tasks)} tasks"))
    axes.grid(alpha=0.3)
    axes.legend()


def _heat_map(
    axes: Axes, comparison: Comparison, series: dict[str, list[Setting]], keys: Sequence[str], value: str
) -> None:
    ((name, settings),) = series.items()
    columns, rows = (_levels(settings, key) for key in keys)
    grid = np.full((len(rows), len(columns)), np.nan)
    for setting in settings:
        if figure := setting.overall(value, comparison.tasks):
            grid[rows.index(str(setting.config[keys[1]])), columns.index(str(setting.config[keys[0]]))] = figure.mean
    image = axes.imshow(grid, origin="lower", aspect="auto", cmap="viridis")
    for row, column in np.argwhere(np.isfinite(grid)):
        colour = "black" if np.asarray(image.norm(grid[row, column])) > 0.6 else "white"
        axes.text(column, row, f"{grid[row, column]:.3g}", ha="center", va="center", color=colour)
    axes.set_xticks(range(len(columns)), [*map(literal, columns)])
    axes.set_yticks(range(len(rows)), [*map(literal, rows)])
    axes.set(xlabel=keys[0], ylabel=keys[1], title=literal(f"{comparison.data}, {name}: {VALUES[value]}"))
