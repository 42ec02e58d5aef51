"""Rows that are no samples: units or an axis under the header, the header again, and totals or averages."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lightning_da.core.errors import InputError
from lightning_da.inputs.columns import name_key
from lightning_da.inputs.rules import LATEST, TYPED
from lightning_da.inputs.tables.header import NUMBER, ROWS_TO_JUDGE_BY, as_float, is_second_header
from lightning_da.inputs.tables.table import MISSING, Table, is_text

_TOTALS = ("total", "totals", "grand total", "subtotal", "sum")
_AVERAGES = ("average", "averages", "avg", "mean", "median")
_LAST_ROWS = 4  # such as a mean, above a deviation, a minimum and a maximum
_FIRST_ROWS = 10
_MOST_COLUMNS, _MOST_AXIS_COLUMNS = 20, 50
_CODE = re.compile(r"[^\s\d]*\d\S*( [\d:]+)?")  # a number, a date or an id


def refuse_nonsamples(table: Table, identifier: int | None, rules: int) -> None:
    """Each would pass for a sample that has stray words in its numeric columns."""
    texts = [position for position, column in enumerate(table.columns) if is_text(column)]
    if table.has_header and texts:
        if table.has_first_row:
            _refuse_units(table, texts)
        if table.has_first_row and rules >= LATEST:
            _refuse_second_header(table, texts)
        _refuse_repeated_header(table, texts)
    if table.has_last_row:
        _refuse_summaries(table, identifier, _TOTALS + _AVERAGES if rules >= TYPED else _TOTALS)


def _refuse_units(table: Table, texts: list[int]) -> None:
    words, others = {}, []
    for position in texts:
        first, *below = ((cell or "").strip() for cell in table.columns[position][:_FIRST_ROWS].to_pylist())
        below = [cell for cell in below if cell.lower() not in MISSING]
        if NUMBER.fullmatch(first):
            return
        if len(below) < 2 or not all(map(NUMBER.fullmatch, below)):
            others.append(first)
        elif first.lower() not in MISSING and not first.startswith(("<", ">")):  # beyond what can be measured
            words[position] = first
    bracketed = any(word.startswith(("(", "[")) for word in words.values())
    if words and (bracketed or len(set(words.values())) > 1 or (others and not any(others))):
        position, word = next(iter(words.items()))
        raise InputError(
            f'{table.cell(0, position)}: "{word[:60]}" is in a row of units or remarks, not a sample. Delete the row.'
        )


def _refuse_second_header(table: Table, texts: list[int]) -> None:
    """Only a header of numbers can have another axis under it. Its few words head the label and the id."""
    axis = [position for position in texts if re.search(r"\d", table.names[position])]
    if 2 * len(axis) <= len(texts):
        return
    axis, others = axis[:: 1 + len(axis) // _MOST_AXIS_COLUMNS], sorted(set(texts) - set(axis))
    heads = {
        at: [(cell or "").strip() for cell in table.columns[at][: ROWS_TO_JUDGE_BY + 1].to_pylist()]
        for at in axis + others
    }
    words = [at for at in others if not NUMBER.fullmatch(heads[at][0])]
    first, *below = map(list, zip(*(heads[at] for at in axis + words), strict=True))
    if is_second_header(first, below):
        raise InputError(
            f'{table.place}, row {table.row_numbers[0]}, with the numbers "{", ".join(first[:3])}", '
            "is a second header, not a sample. Delete the row."
        )


def _refuse_repeated_header(table: Table, texts: list[int]) -> None:
    """As in files that were joined end to end."""
    named = [position for position in texts if not NUMBER.fullmatch(table.names[position])][-3:]
    if len(named) < 2:
        return
    same = np.array([pc.equal(table.columns[at], table.names[at]).fill_null(False).to_numpy() for at in named])
    rows = np.flatnonzero(same.all(0))
    if len(rows) and same.sum(1).min() == len(rows):  # else the names are also ordinary values of their columns
        raise InputError(f"{table.place}, row {table.row_numbers[rows[0]]} repeats the header. Delete it.")


def _refuse_summaries(table: Table, identifier: int | None, words: tuple[str, ...]) -> None:
    """The word alone does not tell, as "Average" may be a category or a review."""
    first = max(0, len(table) - _LAST_ROWS)
    for position, column in enumerate(table.columns):
        for row, word in enumerate(column[first:].to_pylist() if is_text(column) else [], first):
            key = name_key(word).rstrip(":.") if word and len(word) < 20 else ""
            if row and key in words and _is_summary(table, row, position, position == identifier):
                kind = "totals" if key in _TOTALS else "averages"
                raise InputError(
                    f'{table.cell(row, position)}: "{word}" marks a row of {kind}, not a sample. Delete it.'
                )


def _is_summary(table: Table, row: int, position: int, is_id: bool) -> bool:
    cells = table.text(position).to_pylist()
    if cells.count(cells[row]) > 1:
        return False
    filled = list(filter(None, cells[:row]))
    if is_id or (filled and all(map(_CODE.fullmatch, filled))):
        return True
    others = [at for at, column in enumerate(table.columns) if at != position and not _is_opaque(column)]
    matches, emptied = [], []
    for at in others[:_MOST_COLUMNS]:
        *above, own = table.text(at)[: row + 1].to_pylist()
        if NUMBER.fullmatch(own):
            matches.append(_sums_up(own, above))
        elif all(above) and not all(map(NUMBER.fullmatch, above)):
            emptied.append(not own)
    return bool(matches) and (2 * sum(matches) > len(matches) or (bool(emptied) and all(emptied)))


def _is_opaque(column: pa.ChunkedArray) -> bool:
    return not (is_text(column) or pa.types.is_primitive(column.type))


def _sums_up(cell: str, above: list[str]) -> bool:
    """Whether ``cell`` is the sum, mean or median of the numbers ``above``, as far as its decimals go."""
    values = np.array(list(map(as_float, above)))
    values = values[np.isfinite(values)]
    if len(values) < 2 or np.ptp(values) == 0:
        return False
    rounding = min(0.5 * 10.0 ** -len(re.sub(r"^[^.,]*[.,]?", "", cell)), 0.1 * values.std())
    return bool(np.isclose([values.sum(), values.mean(), np.median(values)], as_float(cell), 1e-6, rounding).any())
