"""What answered rows gain. Every figure is of the rows that were not answered."""

import dataclasses
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from lightning_da.data.answers import as_answers
from lightning_da.data.training_data import TrainingData
from lightning_da.evaluation.assessment import judge_classes
from lightning_da.evaluation.questions import rows_to_ask
from lightning_da.evaluation.validators import Sample
from lightning_da.methods.auto.auto import Auto
from suite import real_shifts, shifts
from suite.kept import kept
from suite.printing import Check, at_least, table
from suite.tasks import Task, compose

_COUNTS = (0, 10, 20, 50, 200)
_COLUMNS = {"before": "no answers", "after": "asked rows", "random": "random rows", "pooled": "pooled with the source"}


class Labelling:
    def __init__(self, task: Task) -> None:
        self.task = task

    @cached_property
    def start(self) -> tuple[Any, Auto, Any]:
        data = self.task.unlabelled(compose([*self.task.overrides, "model=auto"]))
        model = Auto().fit(data.training)
        return data, model, model.predict(data.target_domain)

    def _answered(self, rows: np.ndarray) -> TrainingData:
        data, truth = self.start[0].training, self.task.truth
        return dataclasses.replace(
            data, answers=as_answers({row: truth[row] for row in rows}, len(truth), data.schema.classes)
        )

    def _accuracy(self, predictions: Any, rows: np.ndarray) -> float:
        return float(100 * np.mean(np.delete(predictions.labels.astype(str) == self.task.truth.astype(str), rows)))

    def _predict(self, model: Auto, data: TrainingData) -> Any:
        return model.fit(data).predict(self.start[0].target_domain)

    def figures(self, count: int) -> dict[str, float]:
        """A smaller target gives a third of its rows. With 50, also the references and the estimate."""
        data, model, before = self.start
        size = len(self.task.truth)
        rows = rows_to_ask(model, data.training, before, min(count, size // 3))
        answered = self._answered(rows)
        after = self._predict(Auto(), answered) if count else before
        found = {"before": self._accuracy(before, rows), "after": self._accuracy(after, rows)}
        if count != 50:
            return found
        others = np.random.default_rng(0).choice(size, len(rows), replace=False)
        found["random"] = self._accuracy(self._predict(Auto(), self._answered(others)), others)
        found["pooled"] = self._accuracy(self._predict(Auto(adapt=False), answered.pooled()), rows)
        for name, (own, predictions) in {"before": (data.training, before), "after": (answered, after)}.items():
            estimate = judge_classes(Sample.of(own), own, predictions.probabilities.argmax(1), None)[1]
            found |= {f"low {name}": estimate.low, f"high {name}": estimate.high}
        return found


def _rows(name: str) -> dict[str, list[Task]]:
    if name == "Office-31":
        return {task.name: [task] for task in shifts.pairs(shifts.resnet, shifts.OFFICE)}
    return {key: pairs() for held in (False, True) for key, pairs in real_shifts.sets("tables", held).items()}


def _measured(folder: Path, name: str, counts: tuple[int, ...]) -> dict[str, list[dict[int, dict[str, float]]]]:
    def of(task: Task) -> dict[int, dict[str, float]]:
        labelling = Labelling(task)
        return {count: kept(folder, f"{task.name} {count}", partial(labelling.figures, count)) for count in counts}

    return {row: list(map(of, tasks)) for row, tasks in _rows(name).items()}


def _means(folder: Path, name: str) -> dict[str, dict[str, float]]:
    rows = {row: [each[50] for each in tasks] for row, tasks in _measured(folder, name, (50,)).items()}
    rows["Mean"] = tasks = [each for own in rows.values() for each in own]
    means = {row: {key: fmean(each[key] for each in own) for key in _COLUMNS} for row, own in rows.items()}
    table(f"50 answers, {name}", ["", *_COLUMNS.values()], [[row, *own.values()] for row, own in means.items()])
    ranges = [
        [
            when,
            f"{sum(each[f'low {when}'] <= each[when] <= each[f'high {when}'] for each in tasks)} of {len(tasks)}",
            fmean(each[f"high {when}"] - each[f"low {when}"] for each in tasks),
        ]
        for when in ("before", "after")
    ]
    table(f"The estimate, {name}", ["", "in the range", "mean width"], ranges)
    return means


def tables(folder: Path) -> Iterator[Check]:
    means = _means(folder, "tables")
    yield at_least("Mean of the ten tables with 50 answers", means["Mean"]["after"], 84.5)
    yield at_least("The least gain of a table", min(own["after"] - own["before"] for own in means.values()), -1)


def office(folder: Path) -> Iterator[Check]:
    mean = _means(folder, "Office-31")["Mean"]
    yield at_least("Gain on Office-31 with 50 answers", mean["after"] - mean["before"], 2.5)


def curve(folder: Path) -> list[Check]:
    figure, lines = Figure(figsize=(5, 3.2), layout="constrained"), []
    axes = figure.add_subplot(xlabel="answered rows", ylabel="accuracy on the other rows (%)")
    for name in ("tables", "Office-31"):
        tasks = [each for own in _measured(folder, name, _COUNTS).values() for each in own]
        lines.append([name, *(fmean(each[count]["after"] for each in tasks) for count in _COUNTS)])
        axes.plot(list(map(str, _COUNTS)), lines[-1][1:], marker="o", label=name)
    axes.legend()
    axes.grid(alpha=0.3)
    figure.savefig(folder / "answers.png", dpi=110)
    table("Accuracy by the number of answers", ["", *map(str, _COUNTS)], lines)
    return []
