"""``logger=csv``: each task's curves and plots, as files in its folder."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from lightning_da.core.csv_files import write_csv
from lightning_da.core.errors import check_flag
from lightning_da.core.outcome import Confusion
from lightning_da.evaluation import wording
from lightning_da.evaluation.assessment import TaskData
from lightning_da.evaluation.result import Result
from lightning_da.methods.base import Method


@dataclass
class FinishedTask:
    result: Result
    folder: Path
    run: dict[str, Any]
    """The task's entry in results.json."""
    data: TaskData | None
    """``None`` for a result that was loaded."""

    @property
    def name(self) -> str:
        return self.result.task.name

    @property
    def title(self) -> str:
        return wording.title(self.result)

    @property
    def model(self) -> Method:
        return self.result.model

    @property
    def curves(self) -> list[dict[str, float]]:
        return self.result.fitting.curves

    @property
    def confusion(self) -> Confusion | None:
        return None if self.result.scored is None else self.result.scored.confusion

    @property
    def pairs(self) -> np.ndarray | None:
        """Of a scored regression: some true values, their predictions and their intervals."""
        return None if self.result.scored is None else self.result.scored.pairs

    @cached_property
    def column_weights(self) -> dict[str, np.ndarray]:
        """The last weights of each DWMD or SMD in the model."""
        metrics = getattr(getattr(self.model, "matching", None), "metrics", [])
        sources = self.result.task.sources
        return {
            f"matched layer {index // len(sources)}, {sources[index % len(sources)]}": weights.cpu().numpy()
            for index, metric in enumerate(metrics)
            if (weights := getattr(metric, "column_weights", None)) is not None
        }

    def tables(self) -> dict[str, tuple[Sequence[str], Iterable[Sequence[Any]]]]:
        """Header and rows of each table, by name."""
        tables: dict[str, tuple[Sequence[str], Iterable[Sequence[Any]]]] = {}
        if self.curves:
            tables["curves"] = list(self.curves[0]), [[row[name] for name in self.curves[0]] for row in self.curves]
        if self.confusion is not None:
            names, counts = self.confusion
            tables["class_accuracy"] = ["class", "rows", "accuracy"], self.confusion.by_class()
            cells = [(names[row], names[column], int(counts[row, column])) for row, column in np.argwhere(counts)]
            tables["confusion"] = ["true", "predicted", "rows"], cells
        if by_class := _class_scores(self.result):
            tables["class_scores"] = list(by_class[0]), [list(row.values()) for row in by_class]
        if self.pairs is not None:
            tables["residuals"] = ["true", "predicted", "lower", "upper"], self.pairs.tolist()
        if shifted := self.result.shifts.entries:
            tables["shifted_columns"] = list(shifted[0]), [list(entry.values()) for entry in shifted]
        if self.column_weights:
            weights = self.column_weights.items()
            rows = [(name, column, weight) for name, values in weights for column, weight in enumerate(values.tolist())]
            tables["column_weights"] = ["metric", "column", "weight"], rows
        return tables


def _class_scores(result: Result) -> list[dict[str, Any]]:
    """The model's scores of each class, and beside them the baseline's."""
    own, other = (side and side.by_class for side in (result.scored, result.baseline_scored))
    rows = [dict(entry) for entry in own or []]
    for row, baseline in zip(rows, other or [], strict=False):
        row |= {f"baseline_{key}": baseline[key] for key in ("precision", "recall", "f1")}
    return rows


class FileTracker:
    """Saves a task's tables as CSV and its figures as PNG. Only the first rank has a tracker.

    Args:
        plots: Draw the figures, which takes a few seconds a task.
    """

    def __init__(self, plots: bool = True) -> None:
        check_flag("logger.plots", plots)
        self.plots = plots

    def start(self, results: dict[str, Any], folder: Path) -> None:
        """Begin a job. What this adds to ``results`` is saved, and is there again when the job resumes."""

    def log_step(self, task: str, row: dict[str, float]) -> None:
        """Take one point of a task's curves while it trains."""

    def log_task(self, task: FinishedTask) -> None:
        for name, (header, rows) in task.tables().items():
            write_csv(task.folder / f"{name}.csv", header, rows)
        if self.plots:
            _draw(task)

    def finish(self, results: dict[str, Any]) -> None:
        """End a job, whatever its status."""


def _draw(task: FinishedTask) -> None:
    from lightning_da.evaluation import embedding, figure_files, plots  # matplotlib is slow to import

    figures = {}
    if task.data is not None:
        figures["tsne"] = plots.plot_domains(embedding.map_domains(task.model, task.data.training), task.title)
    if task.curves:
        figures["curves"] = plots.plot_curves(task.curves, task.title)
    if task.confusion is not None:
        figures["confusion"] = plots.plot_confusion(task.confusion, task.title)
    if task.pairs is not None:
        figures["residuals"] = plots.plot_residuals(task.pairs, task.title)
    if task.column_weights:
        figures["column_weights"] = plots.plot_column_weights(task.column_weights, task.title)
    for name, figure in figures.items():
        figure_files.save_figure(figure, task.folder / f"{name}.png")
