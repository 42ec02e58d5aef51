"""A table of typed columns."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lightning_da.inputs.contents import cell

MISSING = frozenset(("", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", "?", "-"))
"""How a missing number is spelled, in lower case."""

LABEL_NAMES = ("label", "labels", "class")
"""A column of such a name is the label unless another is named."""


@dataclass
class Table:
    place: object
    """What messages call it: its file, or its name in Python."""
    names: list[str]
    """Without a header, the columns' numbers from 1."""
    columns: list[pa.ChunkedArray]
    row_numbers: np.ndarray
    has_header: bool = True
    separator: str | None = None
    """``None`` for formats that store numbers as numbers."""
    notes: list[str] = field(default_factory=list)
    shown: list[str | int] | None = None
    """What messages call the columns, once they have been renamed or picked."""

    @property
    def file_name(self) -> str:
        return Path(str(self.place)).name

    @property
    def shown_names(self) -> list[str | int]:
        return self.shown or [*(self.names if self.has_header else range(1, len(self.names) + 1))]

    def pick(self, positions: Sequence[int]) -> "Table":
        shown = self.shown_names
        names, columns = [self.names[i] for i in positions], [self.columns[i] for i in positions]
        return dataclasses.replace(self, names=names, columns=columns, shown=[shown[i] for i in positions])

    def take(self, rows: np.ndarray) -> "Table":
        columns = [column.take(rows) for column in self.columns]
        return dataclasses.replace(self, columns=columns, row_numbers=self.row_numbers[rows], notes=[*self.notes])

    def __len__(self) -> int:
        return len(self.row_numbers)

    def text(self, position: int) -> pa.Array:
        """A column as text without surrounding spaces. A missing cell is empty."""
        text = self.columns[position].cast(pa.large_string()).combine_chunks().fill_null("")
        return pc.utf8_trim_whitespace(pc.utf8_rtrim(text, "\0"))

    def is_blank(self, position: int) -> bool:
        column = self.columns[position]
        if pa.types.is_string(column.type) and not column[0].as_py().strip():
            return not pc.max(pc.utf8_length(self.text(position))).as_py()
        return column.null_count == len(column)

    def cell(self, row: int, position: int) -> str:
        return cell(self.place, self.row_numbers[row], self.shown_names[position])


def plain_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without the storage types that Arrow cannot cast from."""
    if pa.types.is_dictionary(column.type):
        return column.cast(column.type.value_type)
    return column.cast(pa.float32()) if pa.types.is_float16(column.type) else column
