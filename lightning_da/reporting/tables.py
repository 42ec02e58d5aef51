"""The table of settings by task, for the terminal and as Markdown, CSV and LaTeX."""

import io
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table
from tabulate import tabulate

from lightning_da.core.csv_files import csv_text
from lightning_da.reporting.settings import Comparison, Figure, Setting, TaskKey, baseline_names

VALUES = {"accuracy": "accuracy (%)", "r2": "R2", "fit_seconds": "seconds to fit", "objective": "objective"}
_PROBLEMS = "Left out, because they did not finish:"
_LATEX = str.maketrans({"±": r"$\pm$", "→": r"$\rightarrow$", "|": r"\textbar{}", "[": "{[}", "]": "{]}"})
"""What tabulate leaves unescaped."""


class Sheet(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]


def _headings(tasks: Sequence[TaskKey]) -> list[str]:
    """Initials, as the literature writes them, unless two domains share one."""
    names = {name for sources, target in tasks for name in (*sources, target)}
    short = len(tasks) > 2 and len({name[:1].upper() for name in names}) == len(names)
    shown = {name: name[:1].upper() if short else name for name in names}
    return [f"{'+'.join(shown[name] for name in sources)}→{shown[target]}" for sources, target in tasks]


def _cell(figure: Figure | None, digits: int) -> str:
    if figure is None:
        return "-"
    return f"{figure.mean:.{digits}f}" + ("" if figure.deviation is None else f" ± {figure.deviation:.{digits}f}")


def _seeds(setting: Setting, tasks: Sequence[TaskKey]) -> str:
    own = [task for task in tasks if any((seed, task) in setting.runs for seed in setting.seeds)]
    finished, tried = len(setting.finished_seeds(own)) if own else 0, len(setting.seeds)
    return str(tried) if finished == tried else f"{finished} of {tried}"


def sheet(comparison: Comparison, value: str = "accuracy") -> Sheet:
    """One row a setting. Each baseline stands once, above the settings that share it."""
    value = comparison.shown(value)
    tasks, digits, is_score = comparison.tasks, {"objective": 4, "r2": 3}.get(value, 1), value in ("accuracy", "r2")
    groups: dict[tuple[str, ...], list[list[str]]] = {}
    owners: dict[tuple[str, ...], list[Setting]] = {}
    for setting in comparison.settings:
        mean = setting.overall(value, tasks)
        cells = [_cell(setting.figure(value, [task]), digits) for task in tasks]
        row = [setting.label, *cells, "incomplete" if setting.has_gaps else _cell(mean, max(2, digits))]
        baseline_row: tuple[str, ...] = ()
        if is_score:
            baseline, figures = (
                setting.overall(f"baseline_{value}", tasks),
                [setting.figure(f"baseline_{value}", [t]) for t in tasks],
            )
            row.append(f"{mean.mean - baseline.mean:+.{max(2, digits)}f}" if mean and baseline else "-")
            baseline_row = (*(_cell(each, digits) for each in figures), _cell(baseline, max(2, digits)))
        groups.setdefault(baseline_row, []).append([*row, _seeds(setting, tasks)])
        owners.setdefault(baseline_row, []).append(setting)
    rows, scored = [], [baseline_row for baseline_row in groups if set(baseline_row) - {"-"}]
    names = dict(zip(scored, baseline_names([owners[baseline_row] for baseline_row in scored]), strict=True))
    for baseline_row, members in groups.items():
        if baseline_row in names:
            rows.append([names[baseline_row], *baseline_row, "", ""])
        rows += members
    header = ["Setting", *_headings(tasks), "Mean", *(["Gain"] if is_score else []), "Seeds"]
    title = f"{comparison.data}: {VALUES[value]}, mean ± sample deviation over seeds"
    return Sheet(title, header, rows, comparison.notes)


def as_text(
    comparisons: Sequence[Comparison], problems: Sequence[str], value: str, shown: Callable[[str], str] = str
) -> str:
    """``shown`` gives a cell as it will appear."""
    text = io.StringIO()
    console = Console(file=text, width=1000, markup=False, highlight=False, emoji=False, color_system=None)
    for each in (sheet(comparison, value) for comparison in comparisons):
        table = Table(*map(shown, each.header), box=box.SIMPLE_HEAD)
        for column in table.columns[1:]:
            column.justify = "right"
        for row in each.rows:
            table.add_row(*map(shown, row))
        console.print(each.title, table, *each.notes, sep="\n")
    if problems:
        console.print(_PROBLEMS, *(f"  {line}" for line in problems), sep="\n")
    return "".join(f"{line.rstrip()}\n" for line in text.getvalue().splitlines())


def _tabulated(header: list[str], rows: list[list[str]], form: str) -> str:
    alignment = ["left", *["right"] * (len(header) - 1)] if rows else None
    return tabulate(rows, header, form, disable_numparse=True, colalign=alignment)


def _markdown(text: str) -> str:
    # An underscore inside a word is plain text already.
    return re.sub(r"[\\`*\[\]<>|$&]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text).replace("\n", " ")


def as_markdown(comparisons: Sequence[Comparison], problems: Sequence[str], value: str) -> str:
    blocks = []
    for each in (sheet(comparison, value) for comparison in comparisons):
        header, *rows = ([*map(_markdown, row)] for row in (each.header, *each.rows))
        blocks += [_markdown(each.title), _tabulated(header, rows, "pipe")]
        blocks += map(_markdown, each.notes)
    if problems:
        blocks += [_PROBLEMS, "\n".join(f"- {_markdown(line)}" for line in problems)]
    return "\n\n".join(blocks) + "\n"


def as_latex(comparisons: Sequence[Comparison], problems: Sequence[str], value: str) -> str:
    def comment(text: str) -> str:
        return "% " + " ".join(text.splitlines())

    lines = [r"% Needs \usepackage{booktabs}."]
    for each in (sheet(comparison, value) for comparison in comparisons):
        table = re.sub(" +", " ", _tabulated(each.header, each.rows, "latex_booktabs")).replace("\n ", "\n")
        lines += [comment(each.title), table.translate(_LATEX), *map(comment, each.notes)]
    return "\n".join([*lines, *map(comment, [_PROBLEMS, *problems] if problems else [])]) + "\n"


def as_csv(comparisons: Sequence[Comparison], problems: Sequence[str], value: str) -> str:
    """Unrounded and long: a line for each setting and task, and one for each setting's mean."""
    rows: list[list[Any]] = []
    if {comparison.shown("accuracy") for comparison in comparisons} == {"r2"}:
        value = comparisons[0].shown(value)
    baseline = "baseline_r2" if value == "r2" else "baseline_accuracy"
    for comparison in comparisons:
        for setting in comparison.settings:
            spans = [(f"{'+'.join(sources)}-{target}", [(sources, target)]) for sources, target in comparison.tasks]
            for name, tasks in [*spans, ("mean", comparison.tasks)]:
                compute = setting.overall if name == "mean" else setting.figure
                figures = [compute(key, tasks) or (None, None) for key in (value, baseline)]
                seeds = len(setting.finished_seeds(tasks)) if tasks else 0
                rows.append([comparison.data, setting.label, name, *figures[0], *figures[1], seeds, len(setting.seeds)])
    header = ["data", "setting", "task", value, f"{value}_deviation", baseline, "baseline_deviation"]
    return csv_text([*header, "seeds_finished", "seeds_tried"], rows)


FORMATS: dict[str, Callable[[Sequence[Comparison], Sequence[str], str], str]] = {
    "text": as_text,
    "markdown": as_markdown,
    "csv": as_csv,
    "latex": as_latex,
}
