"""A table's content, apart from its format."""

from typing import NamedTuple

from lightning_da.reporting.settings import Figure


class Sheet(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]
    bold: frozenset[tuple[int, int]] = frozenset()
    """The row and the column of each such cell."""
    text_columns: int = 1
    """How many of the first columns hold names rather than figures."""


def cell(figure: Figure | None, digits: int) -> str:
    if figure is None:
        return "-"
    return f"{figure.mean:.{digits}f}" + ("" if figure.deviation is None else f" ± {figure.deviation:.{digits}f}")


def mean_digits(value: str) -> int:
    """The decimal places of a mean over tasks."""
    return {"objective": 4, "r2": 3}.get(value, 2)
