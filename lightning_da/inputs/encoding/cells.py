"""A table's cells as typed columns, the same whether a file or a DataFrame held them."""

import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lightning_da.core.errors import InputError
from lightning_da.inputs.columns import ColumnIndex
from lightning_da.inputs.contents import Request
from lightning_da.inputs.encoding.date_cells import read_dates
from lightning_da.inputs.encoding.quantities import without_units
from lightning_da.inputs.rules import LATEST
from lightning_da.inputs.selection import picked, select
from lightning_da.inputs.tables.matrix import Matrix
from lightning_da.inputs.tables.memory import Frame, as_column
from lightning_da.inputs.tables.numbers import matches
from lightning_da.inputs.tables.table import MISSING, Table
from lightning_da.inputs.tables.typed import Column, Kind


@dataclass(frozen=True)
class Reading:
    """What a column was taken as."""

    kind: Kind
    unit: str = ""
    """A currency sign, percent sign or unit that stands beside each number, or the form of a duration."""
    words: Sequence[str] = ()
    """Declared values of a category that would otherwise pass for gaps, such as ``none``."""


class Typed(NamedTuple):
    columns: list[Column]
    numbers: np.ndarray
    """The columns of numbers as one matrix."""
    date_order: str | None
    """How this table writes dates such as 03/04/2020, if it has any."""
    place: object
    row_numbers: np.ndarray | None

    @property
    def matrix(self) -> Matrix:
        """``numbers``, able to name its cells."""
        names = [column.name for column in self.columns if column.kind == "number"]
        return Matrix(self.place, self.numbers, names, self.row_numbers)


def as_typed_table(table: Table | Matrix) -> Table:
    if isinstance(table, Table):
        return table
    names = table.names or [str(number + 1) for number in range(table.values.shape[1])]
    columns = [as_column(values) for values in table.values.T]
    return Table(
        table.place, names, columns, np.arange(len(table)) + 1 if table.row_numbers is None else table.row_numbers
    )


def named(table: Table | Frame | Matrix, choices: Sequence[list[str]], request: Request) -> Table | Frame | Matrix:
    """A matrix without names takes the first of ``choices`` that has its width."""
    if not isinstance(table, Matrix) or table.names is not None:
        return table
    width = table.values.shape[1]
    if (names := next((names for names in choices if len(names) == width), None)) is None:
        raise InputError(
            f"{table.place} has {width} features a row, but {request.owner} has {len(choices[0])}. "
            "Use the same features for both."
        )
    return replace(table, names=names)


def read_columns(
    given: Table | Frame | Matrix,
    readings: Mapping[str, Reading],
    request: Request,
    date_order: str | None,
    strays: list[str] | None,
    numbers: np.ndarray | None = None,
) -> Typed:
    """The columns that ``readings`` names, in that order.

    Args:
        date_order: Settles dates that the table itself does not.
        strays: If given, a stray word among numbers or dates becomes a gap, and a note on it is added here.
        numbers: The columns of numbers, if they have been read already.
    """
    names = list(readings)
    table = picked(given, names, request)
    if isinstance(table, Matrix) and table.values.dtype == object:
        table = as_typed_table(table)

    def positions(kind: Kind) -> list[int]:
        return [position for position, name in enumerate(names) if readings[name].kind == kind]

    numeric = positions("number")
    if numbers is None:
        part = table.pick(numeric)
        if isinstance(part, Table):
            part = without_units(part, [readings[names[position]].unit for position in numeric])
        numbers = select(part, None, None, request, strays) if numeric else np.zeros((len(table), 0))
    values: dict[int, np.ndarray | pa.Array] = dict(zip(numeric, numbers.T, strict=True))
    found = None
    if len(numeric) < len(names):
        cells = as_typed_table(table)
        dates, found = read_dates(cells.pick(positions("date")), date_order, request, strays)
        values |= zip(positions("date"), dates, strict=True)
        values |= {at: _categories(cells, at, readings[names[at]].words) for at in positions("category")}
        values |= {position: _texts(cells, position, request) for position in positions("text")}
    columns = [Column(name, readings[name].kind, values[i]) for i, name in enumerate(names)]
    return Typed(columns, numbers, found, table.place, table.row_numbers)


def text_of(table: Table, position: int, words: Sequence[str] = ()) -> pa.Array:
    """A column as text, with null for a gap. None of ``words`` is one."""
    try:
        text = table.text(position)
    except pa.ArrowException:
        raise InputError(
            f'{table.place}, column "{table.shown_names[position]}" holds {table.columns[position].type} values. '
            "Leave it out, or give it numbers, dates or text."
        ) from None
    gaps = pc.is_in(pc.ascii_lower(text), pa.array(sorted(MISSING), text.type))
    if words:
        gaps = pc.and_not(gaps, pc.is_in(text, pa.array(words, text.type)))
    return pc.if_else(gaps, pa.scalar(None, text.type), text)


def text_columns(table: Table | Frame | Matrix, names: Sequence[str]) -> list[Column]:
    """Those of ``names`` that the table has and that hold words or whole numbers, as categories."""
    found = []
    index = ColumnIndex(table.names or [], table.place) if names else None
    for name in names:
        for position in index.matches(name)[:1] if index else ():
            with suppress(InputError):
                cells = _categories(as_typed_table(table.pick([position])), 0)
                if not matches(cells[:100].drop_null(), r"^-?\d*[.,]\d*[1-9]").any():
                    found.append(Column(name, "category", cells))
    return found


def _distinct(table: Table, position: int) -> tuple[Table, pa.Array]:
    """A table of a column's distinct cells, and each row's position in it."""
    column = table.columns[position]
    if pa.types.is_nested(column.type) or pa.types.is_null(column.type):
        column = pa.chunked_array([text_of(table, position)])
    coded = column.combine_chunks().dictionary_encode()
    return replace(table.pick([position]), columns=[pa.chunked_array([coded.dictionary])]), coded.indices


def _categories(table: Table, position: int, words: Sequence[str] = ()) -> pa.Array:
    values, rows = _distinct(table, position)
    if pa.types.is_floating(kind := values.columns[0].type):  # Arrow would write large codes with an exponent
        values.columns = [pa.chunked_array([[f"{value:.15g}" for value in values.columns[0].to_pylist()]], pa.string())]
    elif pa.types.is_temporal(kind):
        values.columns = [pa.chunked_array([pc.replace_substring_regex(values.text(0), r" 00:00:00(\.0+)?$", "")])]
    return text_of(values, 0, words).take(rows)


def _texts(table: Table, position: int, request: Request) -> pa.Array:
    text = pc.replace_substring(text_of(table, position), "\r\n", "\n")
    is_resuming = request.rules < LATEST and not request.predicting  # its fingerprint is of what Arrow gave
    return pc.utf8_normalize(text, "NFKC") if is_resuming else normalised(text, "NFKC")


def normalised(texts: pa.Array, form: Literal["NFKC", "NFKD"]) -> pa.Array:
    """By Python's tables, since what Arrow gives for a form depends on its version."""
    if pc.all(pc.string_is_ascii(texts)).as_py():
        return texts
    return pa.array([text and unicodedata.normalize(form, text) for text in texts.to_pylist()], texts.type)
