"""Adaptation from a checkpoint alone, against the frozen model and against a fresh run with the source."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from figures import Figures, markdown_table

from lightning_da import DomainAdaptationClassifier, DomainAdaptationRegressor, load_model
from suite import real_shifts, shifts
from suite.kept import kept
from suite.printing import Check, at_least, at_most, table
from suite.tasks import FilePair

_UNADAPTED = {"auto": ("auto", {"adapt": False}), "network": ("source_only", {}), "dsf": ("dsf", {})}
_SMALL_BATCHES = [(64, 43, 12, 30, 12, 0), (28, 40, 20, 46, 63, 0), (30, 30, 40, 33, 143, 18)]
"""Skewed sizes of the six classes, as later batches of the gas data have them."""
_BREAKAGES: dict[str, Callable[[pd.Series], pd.Series]] = {
    "Times 1,000": lambda column: column * 1000,
    "Divided by 1,000": lambda column: column / 1000,
    "Celsius to Fahrenheit": lambda column: column * 1.8 + 32,
    "Times 7.3, which is no known unit": lambda column: column * 7.3,
    "Stuck at 0": lambda column: column * 0,
}
_TABLE_ROWS, _ANSWERS = 2500, 50


class Batch(NamedTuple):
    rows: Any
    labels: np.ndarray

    @property
    def has_values(self) -> bool:
        return self.labels.dtype.kind == "f"

    def part(self, indices: np.ndarray) -> "Batch":
        return Batch(
            self.rows.iloc[indices] if hasattr(self.rows, "iloc") else self.rows[indices], self.labels[indices]
        )

    def score(self, model: Any) -> float:
        """Accuracy in percent, or the RMSE."""
        predicted = model.predict(self.rows)[0]
        if self.has_values:
            return float(np.sqrt(np.mean(np.square(predicted - self.labels))))
        return float(100 * np.mean(predicted == self.labels))


def _fit(source: Batch, target: Batch, model: str = "auto", settings: dict | None = None, **more: Any) -> Any:
    kind = DomainAdaptationRegressor if source.has_values else DomainAdaptationClassifier
    return kind(model, model_params=settings).fit(*source, X_target=target.rows, **more).model_


def _stored(folder: Path, model: Any) -> Any:
    model.save(folder / "old.ckpt")
    return load_model(folder / "old.ckpt")


def _pair(pair: FilePair, has_values: bool = False) -> list[Batch]:
    source, labels, target = pair.frames()
    frames = (frame.to_numpy() if pair.source.suffix == ".npz" else frame for frame in (source, target))
    return [
        Batch(rows, own.astype(float if has_values else str))
        for rows, own in zip(frames, (labels, pair.truth), strict=True)
    ]


def _gas(number: int) -> Batch:
    domain = shifts.gas(f"batch{number}")
    return Batch(domain.rows, domain.labels.astype(int))


def _compare(folder: Path, model: str, source: Batch, first: Batch | None, *targets: Batch) -> list[list[float]]:
    """For each target the scores when frozen, when adapted and, of auto, of a fresh run."""
    old = _stored(folder, _fit(source, source, *_UNADAPTED[model]) if first is None else _fit(source, first))
    scores = [[each.score(old), each.score(old.adapted(each.rows))] for each in targets]
    return [
        own + ([each.score(_fit(source, each))] if model == "auto" else [])
        for own, each in zip(scores, targets, strict=True)
    ]


def _summary(scores: list[list[float]]) -> list[Any]:
    """The number of tasks, the mean scores, and the least gain on the frozen model."""
    means = [*map(fmean, zip(*scores, strict=True)), ""]
    return [len(scores), *means[:3], f"{min(each[1] - each[0] for each in scores):+.1f}"]


def _signal_sets() -> dict[str, list[list[Batch]]]:
    """For each set, its sources, each followed by its targets."""
    sets = {name: [_pair(pair) for pair in pairs()] for name, pairs in real_shifts.sets("signals").items()}
    return {"gas, from batch 1": [[_gas(1), _gas(2), _gas(3)]], **sets}


def signals(folder: Path) -> Iterator[Check | Figures]:
    found = {
        name: [
            scores
            for index, (source, *targets) in enumerate(tasks)
            for scores in kept(
                folder, f"alone {name} {index}", partial(_compare, folder, "auto", source, None, *targets)
            )
        ]
        for name, tasks in _signal_sets().items()
    }
    found["gas, from batch 1 by way of the other batch"] = [
        kept(folder, f"alone by {first}", partial(_compare, folder, "auto", _gas(1), _gas(first), _gas(5 - first)))[0]
        for first in (2, 3)
    ]
    required = [scores for each in found.values() for scores in each]
    small = [_with_sizes(_gas(number), sizes) for number in (2, 3) for sizes in _SMALL_BATCHES]
    found["gas, small batches with other class shares"] = kept(
        folder, "alone small", partial(_compare, folder, "auto", _gas(1), None, *small)
    )
    header = ["Data", "Tasks", "Frozen", "Adapted", "Fresh run", "Least gain on frozen"]
    table("Signals", header, lines := [[name, *_summary(scores)] for name, scores in found.items()])
    yield Figures("next batch, signals", markdown_table(header, lines))
    yield at_most("The mean lag behind a run with the source", fmean(each[2] - each[1] for each in required), 4)
    yield at_least("The least gain on the frozen model", min(each[1] - each[0] for each in required), -2)


def _with_sizes(batch: Batch, sizes: tuple[int, ...]) -> Batch:
    random = np.random.default_rng(0)
    members = (random.permutation(np.flatnonzero(batch.labels == label)) for label in np.unique(batch.labels))
    return batch.part(np.concatenate([own[:size] for own, size in zip(members, sizes, strict=False)]))


def other_models(folder: Path) -> Iterator[Check | Figures]:
    """The network and DSF on the first task of each set of signals, and all three on Office-31."""
    office = [
        [Batch(domain.rows, domain.labels) for domain in (task.sources[0], task.target)]
        for task in shifts.pairs(shifts.resnet, shifts.OFFICE)
    ]

    def measure(model: str, source: Batch, *targets: Batch) -> list[list[float]]:
        old = _stored(folder, _fit(source, source, *_UNADAPTED[model]))
        return [[each.score(old), each.score(old.adapted(each.rows))] for each in targets]

    groups = {("Office-31", model): office for model in _UNADAPTED}
    groups |= {
        ("Gas and signals", model): [tasks[0] for tasks in _signal_sets().values()] for model in ("network", "dsf")
    }
    lines = []
    for (name, model), tasks in groups.items():
        found = [
            kept(folder, f"alone {name} {model} {i}", partial(measure, model, *task)) for i, task in enumerate(tasks)
        ]
        count, frozen, adapted, _, least = _summary([scores for each in found for scores in each])
        lines.append([f"{name}, {model}", count, frozen, adapted, least])
        yield at_least(f"The least gain on the frozen model, {name}, {model}", float(least), -2)
    table("Other models", header := ["Data and model", "Tasks", "Frozen", "Adapted", "Least gain on frozen"], lines)
    yield Figures("next batch, other models", markdown_table(header, lines))
    yield at_least("Office-31 from auto's checkpoint alone", lines[0][3], 88)


def _made_table(size: int, seed: int, has_values: bool) -> Batch:
    """Five correlated numbers and a category. The label depends most on the temperature."""
    random = np.random.default_rng(seed)
    x = 0.8 * random.normal(size=(size, 5)) + 0.6 * random.normal(size=(size, 1))
    rows = pd.DataFrame(x * [4, 9, 0.3, 150, 2] + [21, 70, 1.5, 900, 12], columns=["temperature", *"abcd"])
    rows["site"] = random.choice(["north", "south", "east"], size)
    values = x @ [10, -5, 3, 0, 2] + 4 * (rows["site"] == "north").to_numpy() + 2 * random.normal(size=size)
    return Batch(rows, values if has_values else np.digitize(values, [-3, 6]))


def _broken(folder: Path, seed: int, has_values: bool) -> list[list[float]]:
    source, first, later = (_made_table(300, 3 * seed + index, has_values) for index in range(3))
    batches = [
        later._replace(rows=later.rows.assign(temperature=change(later.rows["temperature"])))
        for change in _BREAKAGES.values()
    ]
    return _compare(folder, "auto", source, first, *batches)


def units(folder: Path) -> Iterator[Check | Figures]:
    classes, values = (
        np.mean(
            [kept(folder, f"alone broken {own} {seed}", partial(_broken, folder, seed, own)) for seed in range(3)], 0
        )
        for own in (False, True)
    )
    header = [
        "The column",
        *(f"{score}, {of}" for score in ("Accuracy", "RMSE") for of in ("frozen", "adapted", "fresh")),
    ]
    lines = [[name, *own] for name, own in zip(_BREAKAGES, np.hstack([classes, values]).tolist(), strict=True)]
    table("Broken columns", header, lines)
    yield Figures("next batch, units", markdown_table(header, lines))
    yield at_most("A broken column's RMSE over a fresh run's", (values[:, 1] / values[:, 2]).max(), 1.1)
    yield at_least("A broken column's accuracy over a fresh run's", (classes[:, 1] / classes[:, 2]).min(), 0.9)


def _table(folder: Path, pair: FilePair, has_values: bool) -> dict[str, list[float]]:
    """Scores when frozen and adapted. Fifths of the source serve as the model's first target and as a later batch."""
    source, target = (
        batch.part(np.random.default_rng(0).permutation(len(batch.labels))[:_TABLE_ROWS])
        for batch in _pair(pair, has_values)
    )
    fifth = np.arange(len(source.labels)) % 5
    source, first, later = (source.part(np.flatnonzero(own)) for own in (fifth > 1, fifth == 0, fifth == 1))
    old = _stored(folder, _fit(source, first))
    batches = {"No shift": later, "The set's own shift": target}
    numbers = later.rows.select_dtypes("number").nunique()
    if len(numbers := numbers[(numbers > 20) & numbers.index.isin(old.schema.columns)]):
        name = numbers.idxmax()
        batches["One column times 1,000"] = later._replace(rows=later.rows.assign(**{name: later.rows[name] * 1000}))
    found = {case: [each.score(old), each.score(old.adapted(each.rows))] for case, each in batches.items()}
    count = min(_ANSWERS, len(target.labels) // 3)
    known = np.flatnonzero(has_values | np.isin(target.labels, source.labels))[:count]
    rest, answers = target.part(np.arange(known[-1] + 1, len(target.labels))), pd.Series(target.labels[known], known)
    rows = target.rows.reset_index(drop=True)
    fresh = _fit(source, target._replace(rows=rows), y_target=answers)
    found["Its own shift, with answers"] = [rest.score(each) for each in (old, old.adapted(rows, answers), fresh)]
    return found


def tables(folder: Path) -> Iterator[Check | Figures]:
    """The first task of each ordinary table. An RMSE is given in percent of the frozen model's."""
    lines = []
    for group, has_values in (("tables", False), ("regression", True)):
        found = [
            kept(folder, f"alone table {name}", partial(_table, folder, pairs()[0], has_values))
            for name, pairs in real_shifts.sets(group).items()
        ]
        for case in dict.fromkeys(case for each in found for case in each):
            scores = np.array([each[case] for each in found if case in each])
            scores = 100 * scores / scores[:, :1] if has_values else scores
            gains = (scores[:, 1] - scores[:, 0]) * (-1 if has_values else 1)
            means = [*scores.mean(0).tolist(), ""][:3]
            lines.append(
                [f"{case}, {'RMSE' if has_values else 'accuracy'}", len(scores), *means, f"{gains.min():+.1f}"]
            )
            if "answers" not in case:
                yield at_least(f"The least gain on the frozen model: {lines[-1][0]}", gains.min(), -2)
    table(
        "Tables", header := ["The new batch", "Sets", "Frozen", "Adapted", "Fresh run", "Least gain on frozen"], lines
    )
    yield Figures("next batch, tables", markdown_table(header, lines))


def checks(folder: Path) -> Iterator[Check | Figures]:
    folder.mkdir(parents=True, exist_ok=True)
    for part in (units, signals, tables, other_models):
        yield from part(folder)
