"""A table's content, apart from its format."""

import functools
from collections.abc import Mapping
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

    def renamed(self, names: Mapping[str, str]) -> "Sheet":
        """With each of these texts replaced, in the header and in the cells that hold names."""

        def replaced(text: str) -> str:
            return functools.reduce(lambda each, pair: each.replace(*pair), names.items(), text)

        rows = [[*map(replaced, row[: self.text_columns]), *row[self.text_columns :]] for row in self.rows]
        return self._replace(header=[*map(replaced, self.header)], rows=rows, notes=[*map(replaced, self.notes)])


def cell(figure: Figure | None, digits: int) -> str:
    if figure is None:
        return "-"
    return f"{figure.mean:.{digits}f}" + ("" if figure.deviation is None else f" ± {figure.deviation:.{digits}f}")


def mean_digits(value: str) -> int:
    """The decimal places of a mean over tasks."""
    return {"objective": 4, "r2": 3}.get(value, 2)
