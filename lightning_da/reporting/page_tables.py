"""The tables of the HTML page, from a task's entry and its files. ``None`` stands for one that cannot be made."""

import csv
import heapq
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lightning_da.evaluation.column_shift import Histogram
from lightning_da.evaluation.shifted_columns import HISTOGRAMS

MOST_CLASSES = 50
_LARGEST_MATRIX = 32
_MOST_MISTAKES = 20
_CHANGED_FILE = (OSError, KeyError, TypeError, ValueError, AttributeError, csv.Error)


def histograms(folder: Path, run: dict[str, Any]) -> dict[str, Histogram]:
    """Of the most shifted columns, by name."""
    try:
        saved = json.loads((folder / run["task"] / HISTOGRAMS).read_text(encoding="utf-8"))
        return {name: Histogram(**fields) for name, fields in saved.items()}
    except _CHANGED_FILE:
        return {}


def class_shares(run: dict[str, Any]) -> dict[str, Any] | None:
    """The classes whose shares changed most."""
    if "class_shares" not in run:
        return None
    given = run["class_shares"]
    names = list(map(str, given["classes"]))
    sides = {side: given[side] for side in ("source", "baseline", "predicted") if given[side] is not None}
    if scores := run.get("class_scores"):  # these end with the classes that only the target has
        names, total = [entry["class"] for entry in scores], sum(entry["rows"] for entry in scores)
        sides = {side: shares + [0] * (len(names) - len(shares)) for side, shares in sides.items()}
        sides = {"source": sides["source"], "true": [entry["rows"] / total for entry in scores]} | sides
    rows = list(zip(names, zip(*sides.values(), strict=True), strict=True))
    shown = heapq.nlargest(MOST_CLASSES, range(len(rows)), key=lambda row: max(rows[row][1]) - min(rows[row][1]))
    largest = max(map(max, sides.values()))
    return {"sides": list(sides), "rows": [rows[row] for row in sorted(shown)], "total": len(rows), "largest": largest}


def confusion(folder: Path, run: dict[str, Any]) -> dict[str, Any] | None:
    """The ``names`` and the ``matrix``; or for too many classes, the commonest ``mistakes``."""
    try:
        cells = {
            (_unescaped(run, row["true"]), _unescaped(run, row["predicted"])): int(row["rows"])
            for row in _rows(folder / run["task"] / "confusion.csv")
        }
    except _CHANGED_FILE:
        return None
    order = {name: position for position, name in enumerate(_class_names(run))}
    names = sorted({name for pair in cells for name in pair}, key=lambda name: (order.get(name, len(order)), name))
    if len(names) > _LARGEST_MATRIX:
        mistakes = [(*pair, rows) for pair, rows in cells.items() if pair[0] != pair[1]]
        return {"mistakes": heapq.nlargest(_MOST_MISTAKES, mistakes, key=lambda mistake: mistake[2])}
    return {"names": names, "matrix": [[cells.get((true, name), 0) for name in names] for true in names]}


def treatments(columns: list[dict[str, str]]) -> list[tuple[list[str], str, str]]:
    """The names, the kind and the treatment of each group of columns that were treated alike."""
    groups = defaultdict(list)
    for column in columns:
        groups[column["kind"], column["treatment"]].append(column["column"])
    return [(names, *key) for key, names in groups.items()]


def _rows(path: Path) -> Iterator[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        yield from csv.DictReader(file)


def _class_names(run: dict[str, Any]) -> list[str]:
    scored = [entry["class"] for entry in run.get("class_scores") or []]
    return scored or list(map(str, run.get("class_shares", {}).get("classes", [])))


def _unescaped(run: dict[str, Any], name: str) -> str:
    """A class's name, without the apostrophe that a CSV file puts before one that looks like a formula."""
    return name[1:] if name.startswith("'") and name not in (names := _class_names(run)) and name[1:] in names else name
