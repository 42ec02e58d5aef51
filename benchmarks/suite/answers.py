"""What answered rows gain. Every score is of the rows that were not answered: accuracy, or R2, in percent."""

import dataclasses
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cache, cached_property, partial
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from figures import Figures, markdown_table
from matplotlib.figure import Figure
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import r2_score

import lightning_da
from lightning_da.core.atomic import atomic_path
from lightning_da.core.outcome import Predictions
from lightning_da.core.values import ValuePredictions
from lightning_da.data.answers import LeftOut, as_answers
from lightning_da.data.training_data import TrainingData
from lightning_da.evaluation.questions import rows_to_ask
from lightning_da.methods.auto import gaussian_processes
from lightning_da.methods.auto.auto import Auto
from suite import real_shifts, shifts
from suite.accuracy import PART_NAMES
from suite.kept import kept
from suite.printing import Check, at_least, at_most, table
from suite.tasks import FilePair, Task, compose

ASKED, RANDOM, POOLED, ALONE, MISTAKEN = "asked rows", "random rows", "pooled", "answers alone", "a tenth wrong"
_OTHER_DRAWS = {"second draw": 1, "third draw": 2}
"""Seeds for the choice of rows."""
_COUNTS = (10, 20, 50, 200)
_OTHER_CONSTANTS: dict[str, dict[str, Any]] = {
    "temperature 1": {"_TEMPERATURE": 1.0},
    "temperature 4": {"_TEMPERATURE": 4.0},
    "longer lengths": {"_LENGTHS": (0.5, 2.0)},
    "smaller amplitudes": {"_AMPLITUDES": (0.1, 1.0, 10.0)},
    "more caution": {"_CAUTION": 300.0},
}


class Answered(NamedTuple):
    """One run. The predictions are for every target row."""

    rows: np.ndarray
    predictions: Predictions | ValuePredictions
    left_out: LeftOut | None


class Labelling:
    """The runs of one task, which are kept in ``folder``. They share the fit on the source."""

    def __init__(self, task: Task, folder: Path, is_regression: bool = False) -> None:
        self.task, self.folder, self.is_regression = task, folder, is_regression

    @cached_property
    def data(self) -> Any:
        overrides = [*self.task.overrides, "model=auto", *(["data.task=regression"] if self.is_regression else [])]
        return self.task.unlabelled(compose(overrides))

    @cached_property
    def truth(self) -> np.ndarray:
        return self.task.truth.astype(float if self.is_regression else str)

    def run(self, count: int, way: str = ASKED) -> Answered:
        """A smaller target gives a third of its rows."""
        count = min(count, len(self.truth) // 3)
        path = self.folder / (re.sub(r"\W+", "_", f"{self.task.name} {count} {way}") + ".npz")
        if not path.exists():
            rows, predictions, left_out = self._measure(count, way)
            with atomic_path(path) as partial_path, partial_path.open("wb") as file:
                np.savez(file, rows=rows, **predictions._asdict(), **_prefixed(left_out))
        with np.load(path) as saved:
            kind = ValuePredictions if self.is_regression else Predictions
            parts = [saved[name] for name in _prefixed(LeftOut(*LeftOut._fields)) if name in saved]
            return Answered(saved["rows"], kind(*map(saved.get, kind._fields)), LeftOut(*parts) if parts else None)

    def score(self, count: int, way: str = ASKED) -> float:
        run = self.run(count, way)
        return self._score(run.predictions, run.rows)

    def before(self, count: int) -> float:
        """The score without answers, on the rows that are left after asking for ``count``."""
        return self._score(self.run(0).predictions, self.run(count).rows)

    def answered(self, rows: np.ndarray, labels: np.ndarray | None = None) -> TrainingData:
        """The training data with answers for these rows; by default, the true ones."""
        training, labels = self.data.training, self.truth[rows] if labels is None else labels
        classes = None if self.is_regression else training.schema.classes
        return training.with_answers(as_answers(dict(zip(rows, labels, strict=True)), len(self.truth), classes))

    def _score(self, predictions: Any, answered: np.ndarray) -> float:
        truth, predicted = np.delete(self.truth, answered), np.delete(predictions[0], answered)
        return float(
            100 * (r2_score(truth, predicted) if self.is_regression else np.mean(predicted.astype(str) == truth))
        )

    def _measure(self, count: int, way: str) -> Answered:
        random = np.random.default_rng(0)
        if count == 0 or way == RANDOM:
            rows = random.choice(len(self.truth), count, replace=False)
        elif way == ASKED or way in _OTHER_DRAWS:
            training = self.data.training
            schema = dataclasses.replace(training.schema, seed=training.schema.seed + _OTHER_DRAWS.get(way, 0))
            rows = rows_to_ask(Auto(), dataclasses.replace(training, schema=schema), self.run(0).predictions, count)
        else:
            rows = self.run(count).rows
        labels = self.truth[rows]
        if way == MISTAKEN:
            for position in random.choice(len(rows), round(len(rows) / 10), replace=False):
                labels[position] = random.choice(np.setdiff1d(self.truth, labels[position]))
        data = self.answered(rows, labels)
        if way == ALONE:
            trees = ExtraTreesClassifier(random_state=0).fit(data.answered_rows, data.answers.labels)
            found = trees.predict_proba(data.target.all())
            return Answered(rows, Predictions(trees.classes_[found.argmax(1)], found.max(1), found), None)
        with ExitStack() as stack:
            for name, value in _OTHER_CONSTANTS.get(way, {}).items():
                stack.enter_context(mock.patch.object(gaussian_processes, name, value))
            model = Auto(adapt=way != POOLED).fit(
                dataclasses.replace(data.pooled(), shared={}) if way == POOLED else data
            )
        return Answered(rows, model.predict(self.data.target_domain), model.left_out)


def _prefixed(left_out: LeftOut | None) -> dict[str, Any]:
    return {} if left_out is None else {f"left_out_{name}": part for name, part in left_out._asdict().items()}


Sets = Mapping[str, Sequence[Labelling]]


@cache
def labellings(folder: Path, group: str, part: str | None = None) -> Sets:
    """By data set. The arguments after the first are those of :func:`real_shifts.sets`."""
    if group == "tables" and part is None:
        return {**labellings(folder, group, "shifts"), **labellings(folder, group, "wider")}
    sets = real_shifts.sets(group, part).items()
    return {name: [Labelling(task, folder, group == "regression") for task in tasks()] for name, tasks in sets}


def _mean(sets: Sets, figure: Callable[[Labelling], float]) -> float:
    return fmean(figure(task) for tasks in sets.values() for task in tasks)


def _scores(sets: Sets, ways: Sequence[str]) -> dict[str, dict[str, float]]:
    """Each set's scores without answers and with 50, and their mean."""
    figures = {"no answers": partial(Labelling.before, count=50)}
    figures |= {way: partial(Labelling.score, count=50, way=way) for way in ways}
    parts = {name: {name: tasks} for name, tasks in sets.items()} | {"Mean": sets}
    return {name: {way: _mean(part, figure) for way, figure in figures.items()} for name, part in parts.items()}


def _fifty(title: str, sets: Sets, ways: Sequence[str] = (ASKED,)) -> dict[str, dict[str, float]]:
    """Prints and gives :func:`_scores`."""
    means = _scores(sets, ways)
    table(f"50 answers, {title}", ["", *means["Mean"]], [[name, *own.values()] for name, own in means.items()])
    return means


def _least_gain(means: Mapping[str, Mapping[str, float]]) -> float:
    return min(own[ASKED] - own["no answers"] for own in means.values())


def tables(folder: Path) -> Iterator[Check | Figures]:
    first, wider = (
        _fifty(f"tables of {part}/", labellings(folder, "tables", part), (ASKED, *_OTHER_DRAWS, RANDOM, POOLED, ALONE))
        for part in real_shifts.FOLDERS
    )
    ways = {"Other asked rows": "second draw", "Yet other ones": "third draw", "Random rows": RANDOM}
    ways |= {"Pooled": POOLED, "Alone": ALONE}
    means = {PART_NAMES["tables"]: first["Mean"], PART_NAMES["wider"]: wider["Mean"]}
    lines = [[name, *(own[way] for way in ways.values())] for name, own in means.items()]
    changes = [
        [own[way] - own["no answers"] for own in (*first.values(), *wider.values())] for way in (ASKED, *_OTHER_DRAWS)
    ]
    worst = (
        f"With the default seed, the table that does worst changes by {min(changes[0]):+.1f} points. "
        f"With the two other seeds, the worst changes by {min(changes[1] + changes[2]):+.1f}."
    )
    yield Figures("answers compared", f"{markdown_table(['Data', *ways], lines)}\n\n{worst}")
    yield at_least("Mean of the tables of shifts/ with 50 answers", first["Mean"][ASKED], 85.0)
    yield at_least("Mean of the tables of wider/ with 50 answers", wider["Mean"][ASKED], 83.0)
    yield at_least("Their lead over pooling", wider["Mean"][ASKED] - wider["Mean"][POOLED], 3)
    yield at_least("The least gain of a table", min(_least_gain(first), _least_gain(wider)), -1)


def mistakes(folder: Path) -> Iterator[Check | Figures]:
    sets = labellings(folder, "tables")
    losses = [task.before(10) - task.score(10) for tasks in sets.values() for task in tasks]
    yield at_most("The greatest loss of a task by ten answers", max(losses), 3)
    fall = _mean(sets, lambda task: task.score(50) - task.score(50, MISTAKEN))
    yield at_most("The mean's fall if one answer in ten is wrong", fall, 4)
    yield Figures(
        "answers mistaken",
        f"Ten answers cost no task more than {max(losses):.1f} points. "
        f"If one of every ten answers is wrong, the mean over the tables with 50 answers falls by {fall:.1f} points.",
    )


def values(folder: Path) -> Iterator[Check]:
    _, wider = (_fifty(f"values of {part}/", labellings(folder, "regression", part)) for part in real_shifts.FOLDERS)
    yield at_least("Mean R2 of the sets of wider/ with 50 answers", wider["Mean"][ASKED], 65)


def signals(folder: Path) -> Iterator[Check]:
    yield at_least(
        "The least gain of a set of signals", _least_gain(_fifty("signals", labellings(folder, "signals"))), -1
    )


def _office(folder: Path) -> Sets:
    return {task.name: [Labelling(task, folder)] for task in shifts.pairs(shifts.resnet, shifts.OFFICE)}


def office(folder: Path) -> Iterator[Check]:
    mean = _fifty("Office-31", _office(folder), (ASKED, *_OTHER_DRAWS))["Mean"]
    yield at_least("Gain on Office-31 with 50 answers", mean[ASKED] - mean["no answers"], 2.2)


def gains(folder: Path) -> Iterator[Figures]:
    """The manual's table of what 50 answers gain, from the runs of the parts above."""
    groups = {
        PART_NAMES["tables"]: labellings(folder, "tables", "shifts"),
        PART_NAMES["wider"]: labellings(folder, "tables", "wider"),
        PART_NAMES["signals"]: labellings(folder, "signals"),
        "Office-31, ResNet-50": _office(folder),
        "Five regressions, R² in percent": labellings(folder, "regression", "shifts"),
        "Seven more regressions": labellings(folder, "regression", "wider"),
    }
    lines = [[name, *_scores(sets, [ASKED])["Mean"].values()] for name, sets in groups.items()]
    yield Figures("answers gain", markdown_table(["Data", "No answers", "50 answers"], lines))


def curve(folder: Path) -> list[Check]:
    """On the first task of each table of wider/."""
    sets = {name: tasks[:1] for name, tasks in labellings(folder, "tables", "wider").items()}
    start = _mean(sets, partial(Labelling.score, count=0))
    lines = {
        way: [
            np.nan if way == ALONE else start,
            *(_mean(sets, partial(Labelling.score, count=n, way=way)) for n in _COUNTS),
        ]
        for way in (ASKED, RANDOM, POOLED, ALONE)
    }
    counts, figure = list(map(str, (0, *_COUNTS))), Figure(figsize=(5, 3.2), layout="constrained")
    axes = figure.add_subplot(xlabel="answered rows", ylabel="accuracy on the other rows (%)")
    for way, scores in lines.items():
        axes.plot(counts, scores, marker="o", label=way)
    axes.legend()
    axes.grid(alpha=0.3)
    figure.savefig(folder / "answers.png", dpi=110)
    table(
        "Accuracy on the first tasks of wider/, by the number of answers",
        ["", *counts],
        [[way, *own] for way, own in lines.items()],
    )
    return []


def constants(folder: Path) -> Iterator[Check | Figures]:
    """Scores each table with the constants that are best on the other tables."""
    sets, ways = labellings(folder, "tables"), [ASKED, *_OTHER_CONSTANTS]
    scores = np.array([[fmean(task.score(50, way) for task in tasks) for way in ways] for tasks in sets.values()])
    chosen = scores[np.arange(len(scores)), (scores.sum(0) - scores).argmax(1)]
    is_wider = np.isin(list(sets), list(labellings(folder, "tables", "wider")))
    columns = zip(["as they are", *_OTHER_CONSTANTS, "chosen on the other tables"], [*scores.T, chosen], strict=True)
    rows = [[name, f"{own[~is_wider].mean():.2f}", f"{own[is_wider].mean():.2f}"] for name, own in columns]
    table("50 answers with other constants", ["", *real_shifts.FOLDERS], rows)
    yield Figures(
        "answers left out",
        f"If each table takes the best of {len(ways)} settings of the constants on the other tables, the ten tables "
        f"score {chosen[~is_wider].mean():.1f} and the fifteen score {chosen[is_wider].mean():.1f}.",
    )
    yield at_least("Mean of the tables of wider/, with constants chosen on the others", chosen[is_wider].mean(), 83.0)


def rounds(folder: Path) -> Iterator[Check]:
    """On the first task of each table that has 3,000 rows on each side."""

    def seconds(task: FilePair) -> list[float]:
        source, labels, target = task.frames()
        start = time.process_time()
        result = lightning_da.fit(source.assign(label=labels), target, label="label")
        asked, middle = result.to_label, time.process_time()
        assert len(result.answer(asked.assign(label=task.truth[asked.index])["label"]).to_label)
        return [middle - start, time.process_time() - middle]

    tasks = [pairs()[0] for pairs in real_shifts.sets("tables", "wider").values()]
    times = {
        task.name: kept(folder, f"{task.name} round", partial(seconds, task))
        for task in tasks
        if len(task.truth) == 3000 == len(task.frames()[1])
    }
    table("CPU seconds", ["", "first fit", "round of 50"], [[name, *own] for name, own in times.items()])
    yield at_most("A round's time over the first fit's", max(later / first for first, later in times.values()), 1)
