"""The tables of accuracy."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

from figures import Figures, markdown_table

from suite.parts import AUTO, REAL_TABLES, UNADAPTED, Measured, Rows, mean, tasks_of
from suite.printing import table
from suite.references import BLEND, REFERENCES
from suite.requirements import RELEASED
from suite.runs import run
from suite.tasks import Shift

PART_NAMES = {"tables": "Ten tables", "wider": "Fifteen more tables", "signals": "Four sets of signals"}
_CLEAR_POINTS = 1.5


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


def figures(parts: dict[str, Rows], overrides: Sequence[str] = ()) -> Iterator[Figures]:
    """The manual's tables that the measured parts can fill. With overrides, it has a place only for text."""
    auto, header = " ".join([AUTO, *overrides]), ["`auto`, not adapted", "`auto`"]

    def both(tasks: list[Measured]) -> list[float]:
        return [fmean(task.baseline(auto) for task in tasks), mean(tasks, auto)]

    if "text" in parts:
        lines = [[name, *both(tasks)] for name, tasks in parts["text"].items()]
        yield Figures(" ".join(["text", *overrides]), markdown_table(["Data set", *header], lines))
    if overrides:
        return
    if all(part in parts and BLEND in tasks_of(parts[part])[0].runs for part in PART_NAMES):
        tasks = {name: tasks_of(parts[part]) for part, name in PART_NAMES.items()}
        lines = [[name, mean(own, BLEND), *both(own)] for name, own in tasks.items()]
        yield Figures("auto accuracy", markdown_table(["Data", "Blend", *header], lines))
        yield _gains({name: tasks for part in REAL_TABLES for name, tasks in parts[part].items()})
    if "features" in parts:
        lines = [[name, *both(parts["features"][name])] for name in RELEASED]
        yield Figures("auto features", markdown_table(["Data", *header], lines))
    if "sources" in parts:
        lines = [[name, mean(tasks, AUTO)] for name, tasks in parts["sources"].items()]
        yield Figures("auto sources", markdown_table(["Data", "`auto`"], lines))


def _gains(tables: Rows) -> Figures:
    scores = [(name, mean(tasks, BLEND), mean(tasks, AUTO)) for name, tasks in tables.items()]
    clear = sorted((row for row in scores if abs(row[2] - row[1]) > _CLEAR_POINTS), key=lambda row: row[1] - row[2])
    worst = min(task.accuracy(AUTO) - task.accuracy(BLEND) for task in tasks_of(tables))
    rest = (
        f"The other {len(scores) - len(clear)} tables are within {_CLEAR_POINTS} points of the blend. "
        f"On the worst single task, `auto` is {-worst:.1f} points below it."
    )
    return Figures("auto gains", f"{markdown_table(['Table', 'Blend', '`auto`'], clear)}\n\n{rest}")
