"""The suite's parts: rows of tasks, and the methods that run on them beside auto."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from suite import made_tables, real_shifts, shifts
from suite.references import BLEND, LOGISTIC
from suite.runs import Run, run
from suite.tasks import Task

AUTO = "auto"
UNADAPTED = ("nn", LOGISTIC)
_TERMS = (
    *("dwmd", "dwmd model.information_weight=1", "dwmd model.confusion_weight=1", "dwmd model.conditional_weight=1"),
    *("dwmd model.label_shift=true", "dwmd model.information_weight=1 model.label_shift=true"),
    *("dsf", "dsf model.conditional_weight=1", "dsf model.label_shift=true"),
)


class Part(NamedTuple):
    rows: Callable[[], Mapping[str, Callable[[], Iterable[Task]]]]
    methods: Sequence[str]


PARTS = {
    "tables": Part(partial(real_shifts.sets, "tables", "shifts"), (BLEND,)),
    "wider": Part(partial(real_shifts.sets, "tables", "wider"), (BLEND,)),
    "signals": Part(partial(real_shifts.sets, "signals"), (BLEND,)),
    "text": Part(partial(real_shifts.sets, "text"), ()),
    "features": Part(shifts.FEATURES.copy, UNADAPTED),
    "sources": Part(shifts.SEVERAL_SOURCES.copy, ()),
    "checks": Part(shifts.CHECKS.copy, UNADAPTED),
    "made": Part(made_tables.TABLES.copy, (BLEND,)),
    "joined": Part(shifts.JOINED.copy, UNADAPTED),
    "terms": Part(shifts.CLASS_SHARES.copy, _TERMS),
}
REAL_TABLES = ("tables", "wider")
FILE_PARTS = (*REAL_TABLES, "signals", "text")


@dataclass
class Measured:
    task: Task
    runs: dict[str, Run]

    def accuracy(self, method: str) -> float:
        return self.task.accuracy(self.runs[method].labels)

    def baseline(self, method: str) -> float:
        return self.task.accuracy(self.runs[method].baseline_labels)


Rows = dict[str, list[Measured]]


def mean(tasks: Iterable[Measured], method: str) -> float:
    return fmean(task.accuracy(method) for task in tasks)


def tasks_of(rows: Rows) -> list[Measured]:
    return [task for tasks in rows.values() for task in tasks]


def measure(part: str, methods: Sequence[str], folder: Path, seed: int) -> Rows:
    rows: Rows = {}
    for row, tasks in PARTS[part].rows().items():
        for task in tasks():
            print(f"{row}: {task.name}", file=sys.stderr)
            runs = {method: run(task, method, folder, seed) for method in methods}
            rows.setdefault(row, []).append(Measured(task, runs))
    return rows
