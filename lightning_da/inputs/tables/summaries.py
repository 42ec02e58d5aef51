"""Rows of totals or averages under a table, which are no samples."""

import re

import numpy as np
import pyarrow as pa

from lightning_da.core.errors import InputError
from lightning_da.inputs.columns import name_key
from lightning_da.inputs.tables.header import NUMBER, as_float
from lightning_da.inputs.tables.table import Table, is_text

_TOTALS = ("total", "totals", "grand total", "subtotal", "sum")
_AVERAGES = ("average", "averages", "avg", "mean", "median")
_LAST_ROWS = 4  # such as a mean, above a deviation, a minimum and a maximum
_MOST_COLUMNS = 20


def refuse_summaries(table: Table, identifier: int | None) -> None:
    """The word alone does not tell, as "Average" may be a category or a review."""
    first = max(0, len(table) - _LAST_ROWS)
    for position, column in enumerate(table.columns):
        for row, word in enumerate(column[first:].to_pylist() if is_text(column) else [], first):
            key = name_key(word).rstrip(":.") if word and len(word) < 20 else ""
            if row and key in _TOTALS + _AVERAGES and _is_summary(table, row, position, position == identifier):
                kind = "totals" if key in _TOTALS else "averages"
                raise InputError(
                    f'{table.cell(row, position)}: "{word}" marks a row of {kind}, not a sample. Delete it.'
                )


def _is_summary(table: Table, row: int, position: int, is_id: bool) -> bool:
    cells = table.text(position).to_pylist()
    if cells.count(cells[row]) > 1:
        return False
    codes = [re.fullmatch(r"\S*\d[\S\d]*( [\d:]+)?", cell) for cell in cells[:row] if cell]  # numbers, dates or ids
    if is_id or (codes and all(codes)):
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
