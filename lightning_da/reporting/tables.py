"""A report's tables, for the terminal and as Markdown, CSV and LaTeX."""

import io
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from tabulate import tabulate

from lightning_da.core.csv_files import csv_text
from lightning_da.reporting.paired_tests import ranks_sheet
from lightning_da.reporting.score_table import score_sheet
from lightning_da.reporting.selection import selection_sheets
from lightning_da.reporting.settings import Comparison
from lightning_da.reporting.sheet import Sheet

TABLES = ("scores", "tests", "selection")
_PROBLEMS = "Left out, because they did not finish:"
_OPEN, _CLOSE = "\ue000", "\ue001"
"""Private characters that carry a bold cell's braces past tabulate's escaping."""
_LATEX = str.maketrans(
    {"±": r"$\pm$", "→": r"$\rightarrow$", "|": r"\textbar{}", "[": "{[}", "]": "{]}", _OPEN: r"\textbf{", _CLOSE: "}"}
)
"""What tabulate leaves unescaped."""


def sheets_of(comparisons: Sequence[Comparison], value: str, tables: Collection[str] = TABLES) -> list[Sheet]:
    """Those of ``tables`` that each comparison has the runs for."""
    sheets: list[Sheet | None] = []
    for comparison in comparisons:
        sheets += [score_sheet(comparison, value)] if "scores" in tables else []
        sheets += [ranks_sheet(comparison, value)] if "tests" in tables else []
        sheets += selection_sheets(comparison, value) if "selection" in tables else []
    return [sheet for sheet in sheets if sheet is not None]


def as_text(sheets: Sequence[Sheet], problems: Sequence[str], shown: Callable[[str], str] = str) -> str:
    """``shown`` gives a cell as it will appear."""
    text = io.StringIO()
    console = Console(file=text, width=1000, markup=False, highlight=False, emoji=False, color_system=None)
    for index, each in enumerate(sheets):
        table = Table(*map(shown, each.header), box=box.SIMPLE_HEAD)
        for column in table.columns[each.text_columns :]:
            column.justify = "right"
        for row in each.rows:
            table.add_row(*map(shown, row))
        console.print(f"\n{each.title}" if index else each.title, table, *each.notes, sep="\n")
    if problems:
        console.print(_PROBLEMS, *(f"  {line}" for line in problems), sep="\n")
    return "".join(f"{line.rstrip()}\n" for line in text.getvalue().splitlines())


def _tabulated(sheet: Sheet, form: str, escaped: Callable[[str], str], bold: str) -> str:
    """``bold`` has a place for a cell."""
    rows = [
        [(bold if (line, column) in sheet.bold else "{}").format(escaped(cell)) for column, cell in enumerate(row)]
        for line, row in enumerate(sheet.rows)
    ]
    alignment = ["left" if column < sheet.text_columns else "right" for column in range(len(sheet.header))]
    return tabulate(
        rows, [*map(escaped, sheet.header)], form, disable_numparse=True, colalign=alignment if rows else None
    )


def _markdown(text: str) -> str:
    # An underscore inside a word is plain text already.
    return re.sub(r"[\\`*\[\]<>|$&]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text).replace("\n", " ")


def as_markdown(sheets: Sequence[Sheet], problems: Sequence[str]) -> str:
    blocks = []
    for each in sheets:
        blocks += [_markdown(each.title), _tabulated(each, "pipe", _markdown, "**{}**"), *map(_markdown, each.notes)]
    if problems:
        blocks += [_PROBLEMS, "\n".join(f"- {_markdown(line)}" for line in problems)]
    return "\n\n".join(blocks) + "\n"


def as_latex(sheets: Sequence[Sheet], problems: Sequence[str]) -> str:
    def comment(text: str) -> str:
        return "% " + " ".join(text.splitlines())

    lines = [r"% Needs \usepackage{booktabs}."]
    for each in sheets:
        table = _tabulated(each, "latex_booktabs", str, f"{_OPEN}{{}}{_CLOSE}").translate(_LATEX)
        table = re.sub(" +", " ", table).replace("\n ", "\n")
        table = re.sub(r"(?:(?<=& )|(?<=to )|(?<=bf{))-(?=\d)", "$-$", table)
        lines += [comment(each.title), table, *map(comment, each.notes), ""]  # a blank line sets the next one below
    return "\n".join([*lines, *map(comment, [_PROBLEMS, *problems] if problems else [])]).rstrip() + "\n"


def as_csv(sheets: Sequence[Sheet], problems: Sequence[str]) -> str:
    """Of sheets of one kind, with their cells as they are printed."""
    return csv_text(["table", *sheets[0].header], [[each.title, *row] for each in sheets for row in each.rows])


def scores_csv(comparisons: Sequence[Comparison], value: str) -> str:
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


FORMATS: dict[str, Callable[[Sequence[Sheet], Sequence[str]], str]] = {
    "text": as_text,
    "markdown": as_markdown,
    "csv": as_csv,
    "latex": as_latex,
}
