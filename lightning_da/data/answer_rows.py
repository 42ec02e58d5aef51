"""Which target row each line of a filled to_label.csv is about.

An id that only counts the rows fits any file, so the cells beside it must fit too. They are compared as loosely as a
spreadsheet saves them: rounded, with another decimal mark or date format, or with damaged accents.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from lightning_da.core.errors import InputError
from lightning_da.data.answers import class_key, rows_by_name
from lightning_da.data.domain import Domain
from lightning_da.inputs.columns import ColumnIndex
from lightning_da.inputs.contents import Request
from lightning_da.inputs.encoding.date_cells import DATE_ORDERS, read_dates
from lightning_da.inputs.label_values import REAL
from lightning_da.inputs.tables.table import MISSING, Table, as_strings
from lightning_da.inputs.tables.typed import Column

POSITION = "target row"
"""The column that tells apart the rows which share an id."""
LONGEST_CELL = 30_000
"""A spreadsheet holds little more."""
_LEAST_AGREEMENT, _FEWEST_CELLS = 0.6, 5
"""A file in which a smaller share of the cells fits the rows that its ids name was written for another target."""
_DAY, _MINUTE = 86_400, 60
_FIX = "Use the target that the file was written for, or empty this line's label."


class _Cells(NamedTuple):
    """One column of the file beside the same column of the target, both as numbers."""

    position: int
    target: np.ndarray
    """Of shape (target rows,). Texts are codes."""
    readings: np.ndarray
    """Of shape (lines, 2), as 1,234 and 03/04 can be read in two ways. NaN where a cell says nothing."""
    rounding: np.ndarray
    """Of the same shape: how far the target's value may lie from each reading."""

    def agrees(self, line: int, rows: np.ndarray | int, exactly: bool = False) -> np.ndarray:
        values = self.target[rows][..., None]
        allowed = np.abs(np.spacing(values)) + (0 if exactly else self.rounding[line])
        return (np.abs(values - self.readings[line]) <= allowed).any(-1)


class RowFinder:
    """Finds the target's row for each line of ``table``, or refuses by cell.

    Args:
        identifier: The position of the table's column of ids.
        shown: The target's columns, under the names that to_label.csv gives them.
    """

    def __init__(self, table: Table, identifier: int, target: Domain, shown: Iterable[Column]) -> None:
        self.table, self.identifier, self.target = table, identifier, target
        index = ColumnIndex(table.names, table.place)
        self._position = index.find(POSITION)
        pairs = ((column, index.matches(column.name)) for column in shown)
        columns = [_compared(table, found[0], column) for column, found in pairs if len(found) == 1]
        self._cells = [
            [each for each in columns if not np.isnan(each.readings[line]).all()] for line in range(len(table))
        ]
        self._ids_count_rows = np.array_equal(target.ids, np.arange(len(target)))

    def rows(self) -> tuple[list[int], int]:
        """Each line's row, and how many lines were found elsewhere than their id and position say."""
        named = self._rows_with_ids()
        stated = [self._stated(line, rows) for line, rows in enumerate(named)]
        doubtful = [line for line, row in enumerate(stated) if row is None or self._differing(line, row)]
        everywhere = np.arange(len(self.target))
        if not any(self._cells[line] and len(_showing(self._cells[line], line, everywhere)) for line in doubtful):
            rows = [self._checked(line, row, len(named[line])) for line, row in enumerate(stated)]
            self._check_same_target(rows)
            return rows, 0
        rows = [
            self._by_content(line, everywhere if self._ids_count_rows else np.array(own, int), stated[line])
            for line, own in enumerate(named)
        ]
        return rows, sum(row != before for row, before in zip(rows, stated, strict=True))

    def _rows_with_ids(self) -> list[list[int]]:
        ids, exact = as_strings(self.table.columns[self.identifier]), rows_by_name(self.target.ids.tolist())
        close = {} if all(name in exact for name in ids) else rows_by_name(self.target.ids.tolist(), class_key)
        return [exact.get(name) or close.get(class_key(name), []) for name in ids]

    def _stated(self, line: int, rows: list[int]) -> int | None:
        if len(rows) > 1 and self._position is not None:
            position = class_key(self._text(line, self._position))
            rows = [row for row in rows if class_key(row + 1) == position]
        return rows[0] if len(rows) == 1 else None

    def _differing(self, line: int, row: int) -> list[int]:
        """The positions of the line's cells that the row does not have."""
        return [each.position for each in self._cells[line] if not each.agrees(line, row)]

    def _checked(self, line: int, row: int | None, n_named: int) -> int:
        """In a target whose order stands, a line may have an edited cell if the others still single out its row."""
        if row is None:
            raise self._id_error(line, n_named)
        if (differing := self._differing(line, row)) and (self._ids_count_rows or n_named > 1):
            same = [each for each in self._cells[line] if each.position not in differing]
            if len(same) <= len(differing) or len(_showing(same, line, np.arange(len(self.target)))) > 1:
                raise self._cell_error(line, differing[0], "under that id, and no other row fits the line")
        return row

    def _check_same_target(self, rows: list[int]) -> None:
        differing = [(line, position) for line, row in enumerate(rows) for position in self._differing(line, row)]
        compared = sum(map(len, self._cells))
        if compared >= _FEWEST_CELLS and 1 - len(differing) / compared < _LEAST_AGREEMENT:
            raise self._cell_error(*differing[0], "under that id, as do many other cells")

    def _by_content(self, line: int, allowed: np.ndarray, stated: int | None) -> int:
        """In a target whose order has changed, the one row among ``allowed`` that has all the line's cells."""
        cells = self._cells[line]
        found = _showing(cells, line, allowed)
        if len(found) > 1 and len(exact := _showing(cells, line, found, exactly=True)):
            found = exact
        if len(found) == 1:
            return int(found[0])
        if len(allowed) == 1 and stated is not None:
            raise self._cell_error(
                line, self._differing(line, stated)[0], "under that id. Its rows or ids have changed"
            )
        if len(allowed) == 0:
            raise self._id_error(line, 0)
        raise InputError(
            f"{self.table.cell(line, self.identifier)}: the rows of {self.target.name} have moved since this file was "
            f"written, and {len(found) or 'none'} of them fit this line's cells. {_FIX}"
        )

    def _text(self, line: int, position: int) -> str:
        return as_strings(self.table.columns[position].slice(line, 1))[0]

    def _id_error(self, line: int, n_rows: int) -> InputError:
        fault = f"{n_rows} rows have" if n_rows else "no row has"
        return InputError(
            f"{self.table.cell(line, self.identifier)}: in {self.target.name}, {fault} the id "
            f'"{self._text(line, self.identifier)}". Keep the ids as they were given. {_FIX}'
        )

    def _cell_error(self, line: int, position: int, detail: str) -> InputError:
        return InputError(
            f'{self.table.cell(line, position)}: "{self._text(line, position)[:60]}" shows other values than '
            f"{self.target.name} has {detail}. {_FIX} If the ids are right, keep only the columns id and label."
        )


def _showing(cells: Sequence[_Cells], line: int, rows: np.ndarray, exactly: bool = False) -> np.ndarray:
    """Those of the target's ``rows`` that agree with all these cells of a line."""
    for each in cells:
        rows = rows[each.agrees(line, rows, exactly)]
    return rows


def _compared(table: Table, position: int, column: Column) -> _Cells:
    texts = as_strings(table.columns[position])
    if not isinstance(column.values, np.ndarray):
        return _Cells(position, *_coded(texts, column), np.zeros((len(texts), 2)))
    if column.kind == "date":
        seconds = np.stack([_seconds(table.pick([position]), order) for order in DATE_ORDERS], 1)
        rounding = np.select([seconds % _DAY == 0, seconds % _MINUTE == 0], [_DAY - 1, _MINUTE - 1], 1)
        return _Cells(position, column.values, seconds, rounding)
    numbers = np.array([[_number(text, mark) for mark in ".,"] for text in texts])
    return _Cells(position, column.values, numbers[:, :, 0], numbers[:, :, 1])


def _number(text: str, decimal_mark: str) -> tuple[float, float]:
    """A cell's value and half a unit of its last digit; NaN if it is no number."""
    digits = re.sub(rf"(?!{re.escape(decimal_mark)})[.,'\u2019\s](?=[0-9]{{3}}\b)", "", text.replace("\u2212", "-"))
    if not REAL.fullmatch(digits) or re.search(rf"(?!{re.escape(decimal_mark)})[.,]", digits):
        return np.nan, 0.0
    number = Decimal(digits.replace(",", "."))
    return float(number), float(f"0.5000001e{number.as_tuple().exponent}")


def _seconds(column: Table, order: str) -> np.ndarray:
    """NaN throughout if the cells are no dates."""
    with suppress(InputError):
        return read_dates(column, order, Request(allow_missing=True), [])[0][0]
    return np.full(len(column), np.nan)


def _coded(texts: list[str], column: Column) -> tuple[np.ndarray, np.ndarray]:
    """The target's texts and the file's as codes, which are equal where the texts are."""
    assert not isinstance(column.values, np.ndarray)
    distinct = column.values.dictionary_encode("encode")
    own = [(text or "")[:LONGEST_CELL] for text in distinct.dictionary.to_pylist()]
    codes: dict[str, int] = {}
    target = np.array([codes.setdefault(class_key(text), len(codes)) for text in own], float)
    keys = [class_key(text[:LONGEST_CELL]) for text in texts]
    by_letters = {} if all(key in codes for key in keys) else rows_by_name(own, _ascii_letters)

    def code(text: str, key: str) -> float:
        if key in MISSING:
            return np.nan
        if key in codes:
            return codes[key]
        if len(alike := by_letters.get(_ascii_letters(text), [])) == 1:
            return target[alike[0]]
        # A spreadsheet turns a category such as 1-2 into a date, which then tells nothing about the row.
        return np.nan if column.kind == "category" else -1

    readings = np.array([[code(text, key), np.nan] for text, key in zip(texts, keys, strict=True)])
    return target[distinct.indices.to_numpy()], readings


def _ascii_letters(text: str) -> str:
    """What is left of a text however its accents were damaged."""
    return re.sub("[^A-Za-z0-9]", "", text).lower()
