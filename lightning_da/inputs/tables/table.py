"""A table of typed columns."""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lightning_da.core.errors import cell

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
    declared: frozenset[str] = frozenset()
    """The names of the columns that the file itself calls categorical."""
    index: tuple[str, ...] = ()
    """The names of the columns that the file calls its index. The first tells the rows apart."""
    usual_label: str | None = None
    """The column that is the label by the convention of this kind of file."""
    displayed: dict[int, dict[int, str]] = field(default_factory=dict)
    """By position and row number, the cells that a spreadsheet shows as codes: 0001 for 1."""
    uncovered: frozenset[str] = frozenset()
    """Of a spectrum that was moved to another grid: that grid's wavelengths which lie outside its range."""
    has_first_row: bool = True
    has_last_row: bool = True
    """False for some pieces of a long file."""
    decimal: str | None = None
    date_order: str | None = None
    """For a piece, the decimal mark and the order of day and month that its file has shown elsewhere."""

    @property
    def file_name(self) -> str:
        return Path(str(self.place)).name

    @property
    def is_from_program(self) -> bool:
        """Rather than from a file."""
        return not isinstance(self.place, Path)

    @property
    def shown_names(self) -> list[str | int]:
        return self.shown or [*(self.names if self.has_header else range(1, len(self.names) + 1))]

    def pick(self, positions: Sequence[int]) -> "Table":
        shown = self.shown_names
        names, columns = [self.names[i] for i in positions], [self.columns[i] for i in positions]
        displayed = {new: self.displayed[old] for new, old in enumerate(positions) if old in self.displayed}
        return dataclasses.replace(
            self, names=names, columns=columns, shown=[shown[i] for i in positions], displayed=displayed
        )

    def take(self, rows: np.ndarray) -> "Table":
        columns = [column.take(rows) for column in self.columns]
        return dataclasses.replace(self, columns=columns, row_numbers=self.row_numbers[rows], notes=[*self.notes])

    def __len__(self) -> int:
        return len(self.row_numbers)

    def text(self, position: int) -> pa.Array:
        """A column as text without surrounding spaces. A missing cell is empty."""
        return _as_text(self.columns[position])

    def is_blank(self, position: int) -> bool:
        column = self.columns[position]
        if is_text(column) and not (column[0].as_py() or "").strip():
            return not pc.max(pc.utf8_length(self.text(position))).as_py()
        return column.null_count == len(column)

    def cell(self, row: int, position: int) -> str:
        return cell(self.place, self.row_numbers[row], self.shown_names[position])


def is_text(column: pa.ChunkedArray) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def plain_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without the storage types that Arrow cannot cast from, or take rows of."""
    if pa.types.is_dictionary(column.type) and column.num_chunks:
        values = (plain_column(pa.chunked_array([chunk.dictionary])).combine_chunks() for chunk in column.chunks)
        return pa.chunked_array([each.take(chunk.indices) for each, chunk in zip(values, column.chunks, strict=True)])
    if getattr(column.type, "extension_name", "") in ("pandas.interval", "pandas.period"):
        cells = zip(column.to_pandas(), column.is_valid().to_pylist(), strict=True)
        return pa.chunked_array([[str(cell) if is_valid else None for cell, is_valid in cells]], pa.string())
    if pa.types.is_float16(column.type):  # older versions of Arrow have no cast for it
        return pa.chunked_array([pa.array(column.to_numpy().astype(np.float32), from_pandas=True)])
    return column.cast(pa.large_string()) if str(column.type) == "string_view" else column


def as_strings(column: pa.ChunkedArray) -> list[str]:
    """Ids or labels of any type, as text. Bytes that are no text are written in hexadecimal."""
    kind = column.type
    if pa.types.is_timestamp(kind) and kind.tz is None:  # without the zeros that nobody typed
        for shorter in (pa.date32(), pa.timestamp("s")):
            if column.cast(shorter, safe=False).cast(kind).equals(column):
                return _as_text(column.cast(shorter, safe=False)).to_pylist()
    if not (pa.types.is_nested(kind) or pa.types.is_boolean(kind) or isinstance(kind, pa.BaseExtensionType)):
        with suppress(pa.ArrowInvalid):
            return _as_text(column).to_pylist()
    values = column.to_pylist()
    return ["" if value is None else value.hex() if isinstance(value, bytes) else str(value) for value in values]


def _as_text(column: pa.ChunkedArray) -> pa.Array:
    text = column.cast(pa.large_string()).combine_chunks().fill_null("")
    return pc.utf8_trim_whitespace(pc.utf8_rtrim(text, "\0"))
