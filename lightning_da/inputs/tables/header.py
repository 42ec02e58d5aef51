"""Which of a file's first rows begins its table, and whether that row is a header."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lightning_da.core.errors import InputError
from lightning_da.inputs.columns import ColumnIndex, name_key
from lightning_da.inputs.contents import Request
from lightning_da.inputs.rules import TYPED
from lightning_da.inputs.tables.table import LABEL_NAMES, MISSING

NUMBER = re.compile(r"[-+\u2212]?[.,]?\d[\d.,\s]*([eE][-+]?\d+)?")
"""In any of the ways that people write one."""

_SHORT_AXIS, _LONG_AXIS = 3, 5
ROWS_TO_JUDGE_BY = 20


def find_start(path: Path, rows: list[list[str]], request: Request, notes: list[str]) -> tuple[int, bool]:
    """The table's first row, and whether that is a header."""
    filled = [sum(map(bool, row)) for row in rows]
    usual = max(Counter(filled).items(), key=lambda item: item[::-1])[0]
    candidates = [index for index, count in enumerate(filled) if 2 * count > usual]
    if request.header is not False and (named := _row_with_names(rows, candidates, request)) is not None:
        return named, True

    start, has_header = candidates[0], request.header
    if has_header and start and usual == len(rows[start - 1]) == 2 and not rows[start - 1][0]:
        return start - 1, True  # a nameless index and one column
    if has_header is None:
        row, below = rows[start], rows[start + 1 :]
        has_header, may_guess = _looks_like_header(row, below), request.rules >= TYPED
        if may_guess and not has_header and start and _names_the_last_columns(rows[start - 1], rows[start:]):
            return start - 1, True
        if may_guess and not has_header and _is_axis(path, row, below, request):
            option = request.option("header")
            notes.append(f"{path.name}: the first row's numbers are taken as names; {option}=false makes it a sample.")
            return start, True
    if not has_header:  # a first row with many gaps is still a sample
        start = next((index for index in range(start) if any(map(NUMBER.fullmatch, rows[index]))), start)
    return start, has_header


def only_word(header: list[str]) -> str | None:
    """The last name, if all the others are numbers: in a table of spectra, that is the label."""
    names = list(filter(None, header))
    spectra = len(names) > _SHORT_AXIS and all(map(NUMBER.fullmatch, names[:-1])) and not NUMBER.fullmatch(names[-1])
    return names[-1] if spectra else None


def as_float(cell: str) -> float:
    """NaN for anything but a plain number, with either decimal mark."""
    try:
        return float(cell.replace(",", ".")) if NUMBER.fullmatch(cell) else np.nan
    except ValueError:
        return np.nan


def _row_with_names(rows: list[list[str]], candidates: list[int], request: Request) -> int | None:
    """The first row with the most of the names that are expected."""
    features = request.like.columns or [] if request.like else []
    names = (*features, request.label, request.id, request.groups, request.weights, *request.exclude)
    words = {name_key(name) for name in names if name and not NUMBER.fullmatch(name)}
    best, most = None, 0
    for index in candidates:
        keys = set(map(name_key, rows[index]))
        count = len(words & keys)
        # Names that are numbers, such as wavelengths, could be values too. They count only in the first row.
        if index == candidates[0] and len(features) > 1:
            count += _has_all(rows[index], features)
        if count > most:
            best, most = index, count
        if words <= keys:
            break
    return best


def _has_all(row: list[str], names: list[str]) -> bool:
    index = ColumnIndex(row, "")
    if set(map(name_key, names)) <= set(map(name_key, row)):
        return True
    # Samples lie within rounding of small names, such as 0, 1 and 2, by chance.
    found = [index.matches(name) for name in names]
    close = all(len(at) == 1 for at in found) and len({at[0] for at in found}) == len(names)
    return close and np.allclose([as_float(row[at[0]]) for at in found], list(map(as_float, names)), rtol=0.01)


def _looks_like_header(row: list[str], below: list[list[str]]) -> bool:
    if any(name_key(value) in LABEL_NAMES and all(value not in other for other in below) for value in row):
        return True
    counting = [str(number) for number in range(len(row))]
    if len(row) > 2 and below and row in (counting, ["", *counting[:-1]]):  # what pandas writes for unnamed columns
        return True
    if not below:
        return not any(map(NUMBER.fullmatch, row))
    numeric = {position for other in below[:10] for position, value in enumerate(other) if NUMBER.fullmatch(value)}
    if judged := [value for position, value in enumerate(row) if position in numeric and value.lower() not in MISSING]:
        return 2 * sum(bool(NUMBER.fullmatch(value)) for value in judged) < len(judged)
    # Among words, a name stands once in its column, and a category comes again.
    again = [value in _column(below, position) for position, value in enumerate(row) if value]
    return 2 * sum(again) < len(again)


def _names_the_last_columns(row: list[str], below: list[list[str]]) -> bool:
    """As a header does above several nameless indexes."""
    return len(row) == len(below[0]) and not row[0] and all(row[-2:]) and _looks_like_header(row, below)


def _column(rows: list[list[str]], position: int) -> list[str]:
    return [row[position] for row in rows if position < len(row)]


class _Axis(NamedTuple):
    """What tells of a row of numbers that it names the columns, as wavelengths or times do."""

    is_clear: bool = False
    is_possible: bool = False


def _as_axis(row: list[str], below: list[list[str]]) -> _Axis:
    positions = [position for position, value in enumerate(row) if not np.isnan(as_float(value))]
    others = [other for other in below if len(other) >= len(row)][:ROWS_TO_JUDGE_BY]
    if len(positions) < _SHORT_AXIS or len(others) < 2:
        return _Axis()
    values = np.array([[as_float(cells[position]) for position in positions] for cells in (row, *others)])
    with np.errstate(all="ignore"):
        steps = np.diff(values)
        ordered = np.abs(np.sign(steps).sum(1)) == steps.shape[1]
        even = ordered & (np.ptp(steps, axis=1) <= 0.05 * np.abs(steps[:, 0]))
        low, high = np.fmin.reduce(values[1:]), np.fmax.reduce(values[1:])
        apart = bool((np.maximum(low - values[0], values[0] - high) > 3 * (high - low)).mean() > 0.9)
    long = len(positions) >= _LONG_AXIS
    named = any(_is_a_name(value, _column(below, at)) for at, value in enumerate(row) if not NUMBER.fullmatch(value))
    return _Axis(
        is_clear=bool(ordered[0] and ((apart and (long or named)) or (long and even[0] and not even[1:].any()))),
        is_possible=bool(named and (apart or (long and ordered[0] and not ordered[1:].any()))),
    )


def is_second_header(row: list[str], below: list[list[str]]) -> bool:
    """Whether the row under a header is another axis, such as wavenumbers under wavelengths."""
    axis = _as_axis(row, below)
    is_unlabelled = not any(value and np.isnan(as_float(value)) for value in row)
    return axis.is_clear and len(below) >= _LONG_AXIS and (axis.is_possible or is_unlabelled)


def _is_axis(path: Path, row: list[str], below: list[list[str]], request: Request) -> bool:
    """For a file's first row. A doubtful one is refused."""
    axis = _as_axis(row, below)
    if axis.is_possible and not axis.is_clear:
        option = request.option("header")
        raise InputError(
            f'{path}: the row that begins "{", ".join(row[:3])}" could be a header of numbers or a sample. '
            f"Set {option}=true or {option}=false."
        )
    return axis.is_clear


def _is_a_name(word: str, column: list[str]) -> bool:
    """Whether ``word`` stands out above numbers, or above a few words that repeat."""
    alike = all(map(NUMBER.fullmatch, column)) or 2 * len(set(column)) <= len(column)
    return alike and word.lower() not in MISSING and word not in column
