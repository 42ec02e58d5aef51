"""The tables of the HTML page. ``None`` stands for one that cannot be made."""

import heapq
from collections import defaultdict
from typing import Any

import numpy as np

from lightning_da.evaluation.result import Result

MOST_CLASSES = 50
_LARGEST_MATRIX = 32
_MOST_MISTAKES = 20


def class_shares(result: Result) -> dict[str, Any] | None:
    """The classes whose shares changed most."""
    if (given := result.judgement.class_shares) is None:
        return None
    names = list(map(str, given.classes))
    every = {"source": given.source, "baseline": given.baseline, "predicted": given.predicted}
    sides = {side: shares for side, shares in every.items() if shares is not None}
    if scores := result.scored and result.scored.by_class:  # these end with the classes that only the target has
        names, total = [entry["class"] for entry in scores], sum(entry["rows"] for entry in scores)
        sides = {side: shares + [0] * (len(names) - len(shares)) for side, shares in sides.items()}
        sides = {"source": sides["source"], "true": [entry["rows"] / total for entry in scores]} | sides
    rows = list(zip(names, zip(*sides.values(), strict=True), strict=True))
    shown = heapq.nlargest(MOST_CLASSES, range(len(rows)), key=lambda row: max(rows[row][1]) - min(rows[row][1]))
    largest = max(map(max, sides.values()))
    return {"sides": list(sides), "rows": [rows[row] for row in sorted(shown)], "total": len(rows), "largest": largest}


def confusion(result: Result) -> dict[str, Any] | None:
    """The ``names`` and the ``matrix`` of the classes that occur; or of too many, the commonest ``mistakes``."""
    if result.scored is None or result.scored.confusion is None:
        return None
    names, counts = result.scored.confusion
    used = np.flatnonzero(counts.sum(0) + counts.sum(1))
    if len(used) > _LARGEST_MATRIX:
        cells = np.argwhere(counts)
        mistakes = [(names[true], names[other], int(counts[true, other])) for true, other in cells if true != other]
        return {"mistakes": heapq.nlargest(_MOST_MISTAKES, mistakes, key=lambda mistake: mistake[2])}
    return {"names": [names[index] for index in used], "matrix": counts[np.ix_(used, used)].tolist()}


def treatments(columns: list[dict[str, str]]) -> list[tuple[list[str], str, str]]:
    """The names, the kind and the treatment of each group of columns that were treated alike."""
    groups = defaultdict(list)
    for column in columns:
        groups[column["kind"], column["treatment"]].append(column["column"])
    return [(names, *key) for key, names in groups.items()]
