"""The tables of accuracy."""

from collections import Counter
from pathlib import Path
from statistics import fmean

from suite.parts import AUTO, UNADAPTED, Measured, Rows, mean, tasks_of
from suite.printing import table
from suite.references import REFERENCES
from suite.runs import run
from suite.tasks import Shift


def by_row(title: str, rows: Rows, with_mean: bool = False) -> None:
    """Each method's accuracy, with its own baseline's in brackets."""
    methods = list(tasks_of(rows)[0].runs)

    def cell(tasks: list[Measured], method: str) -> str:
        baseline = fmean(task.baseline(method) for task in tasks)
        own = f"{mean(tasks, method):.1f}"
        return own if method in (*REFERENCES, *UNADAPTED) else f"{own} ({baseline:.1f})"

    def line(name: str, tasks: list[Measured]) -> list[str]:
        runs = [task.runs[methods[-1]] for task in tasks]
        choices = ", ".join(f"{n} {choice}" for choice, n in Counter(each.choice for each in runs).items())
        seconds = f"{max(each.cpu_seconds for each in runs):.0f} / {max(each.seconds for each in runs):.0f}"
        return [name, *(cell(tasks, method) for method in methods), choices, seconds]

    rows = rows | {"Mean": tasks_of(rows)} if with_mean else rows
    header = ["", *methods, "chose", "most CPU / wall s"]
    table(f"{title} (not adapted)", header, [line(*row) for row in rows.items()])


def by_task(title: str, tasks: list[Measured]) -> None:
    by_row(title, {each.task.name: [each] for each in tasks})


def below_the_floor(tasks: list[Measured]) -> None:
    scores = [(each.task.name, max(map(each.accuracy, UNADAPTED)), each.accuracy(AUTO)) for each in tasks]
    rows = [[name, floor, auto] for name, floor, auto in scores if auto < floor - 1]
    table(f"Single tasks below the floor: {len(rows)} of {len(tasks)}", ["", "better unadapted", AUTO], rows)


def single_sources(tasks: list[Measured], folder: Path, seed: int) -> None:
    rows = []
    for each in tasks:
        alone = [Shift([source], each.task.target) for source in each.task.sources]
        scores = [shift.accuracy(run(shift, AUTO, folder, seed).labels) for shift in alone]
        rows.append([f"{each.task.name}, {each.task.target.rows.shape[1]} columns", *scores, each.accuracy(AUTO)])
    table("Several sources", ["", "first alone", "second alone", "together"], rows)
