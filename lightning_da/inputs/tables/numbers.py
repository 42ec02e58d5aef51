"""From a table's cells to numbers, with a decimal point or a decimal comma."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lightning_da.core.errors import InputError
from lightning_da.inputs.contents import Request
from lightning_da.inputs.rules import LATEST, NUMBERS_ONLY
from lightning_da.inputs.tables.table import MISSING, Table, is_text

_GROUP_MARKS = " '\u00a0\u202f\u2009\u2019"
_BLOCK_CELLS, _FIRST_CELLS = 2**20, 40
_MARKS = {"point": (".", ","), "comma": (",", ".")}


def _pattern(decimal: str, group: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}{_GROUP_MARKS}][0-9]{{3}})+)"
    return rf"^[-+]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?$"


_PATTERNS = {style: _pattern(*marks) for style, marks in _MARKS.items()}
NUMBER = "|".join(_PATTERNS.values())
"""What a number looks like, with either decimal mark."""
_USUAL_GAPS = ("", "NA", "N/A", "?", "null", "NULL", "None")
_FEW_STRAYS = 3
_FIX = "Fix the cell, or delete the row if it is not a sample."


def as_numbers(table: Table, request: Request, strays: list[str] | None = None) -> np.ndarray:
    """The columns as a float64 matrix, with NaN for missing values if they are allowed.

    With ``strays``, a word among numbers is such a gap too, and a note on it is added there.
    """
    words: dict[int, np.ndarray] | None = None if strays is None else {}
    positions = range(len(table.names))
    rows = np.empty((len(table.row_numbers), len(positions)), order="F")
    # Where semicolons separate fields, 1.234 may well mean a thousand.
    plain = table.separator is None or (table.separator != ";" and "comma" not in (request.decimal, table.decimal))
    style = table.decimal
    for position in positions:
        values = _cast(table, position, request) if plain else None
        if values is None or (np.isinf(values) if request.allow_missing else ~np.isfinite(values)).any():
            own = None if table.separator is None else "point"
            if own and style is None and (not plain or pc.any(pc.match_substring(table.text(position), ",")).as_py()):
                style = _decimal_style(table, positions, request)
            values = _parse(table, position, style or own, request, words)
        rows[:, position] = values
    if plain and style == "comma":  # the columns that were cast took a point for the decimal mark
        for position in positions:
            rows[:, position] = _parse(table, position, style, request, words)
    if words:
        _check_words(table, rows, words, request, strays)
    return np.ascontiguousarray(rows)


def _check_words(
    table: Table, numbers: np.ndarray, words: dict[int, np.ndarray], request: Request, strays: list[str] | None
) -> None:
    """Words are no gaps where they fill most of a column, or of a row as units and repeated headers do."""
    counts = np.bincount(np.concatenate(list(words.values())), minlength=len(numbers))
    whole_rows = counts >= max(2, len(table.names) / 2)
    for position, rows in words.items():
        cells = len(rows) + int(np.isfinite(numbers[:, position]).sum())
        if whole_rows[rows].any() or not note_strays(table, position, rows, cells, "a number", strays):
            row = rows[whole_rows[rows].argmax()]
            fix = _FIX if whole_rows[row] else _leave_out(table, position, request)
            value = table.text(position)[row].as_py()[:60]
            raise InputError(f'{table.cell(row, position)}: "{value}" is not a number. {fix}')


def note_strays(table: Table, position: int, rows: np.ndarray, cells: int, what: str, notes: list[str] | None) -> bool:
    """Whether the cells in ``rows``, of that many filled ones, are few enough to pass for gaps."""
    if notes is None or len(rows) > max(_FEW_STRAYS, cells / 2):
        return False
    more = f", as are {len(rows) - 1:,} more in its column" if len(rows) > 1 else ""
    value = table.text(position)[rows[0]].as_py()[:60]
    notes.append(f'{table.cell(rows[0], position)}: "{value}" is not {what}, and is taken as a gap{more}.')
    return True


def as_floats(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Raises ``ArrowInvalid`` unless every cell is a plain number."""
    if len(cells) > _FIRST_CELLS:
        cells[:_FIRST_CELLS].cast(pa.float64())  # a long cast is slow to fail
    return cells.cast(pa.float64())


def _cast(table: Table, position: int, request: Request) -> np.ndarray | None:
    column = table.columns[position]
    if request.allow_missing and is_text(column):
        with suppress(pa.ArrowInvalid):  # the usual column has no gap to look for
            return as_floats(column).to_numpy()
        gaps = pc.is_in(column, pa.array(_USUAL_GAPS, column.type))
        column = pc.if_else(gaps, pa.scalar(None, column.type), column) if pc.any(gaps).as_py() else column
    if pa.types.is_duration(column.type):
        return column.to_numpy() / np.timedelta64(1, "s")
    try:
        if isinstance(first := column[0].as_py(), str) and first.lower() in ("true", "false"):
            column = column.cast(pa.bool_())
        return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    except pa.ArrowNotImplementedError:
        raise InputError(
            f'{table.place}, column "{table.shown_names[position]}" holds {column.type} values, not numbers. '
            + _leave_out(table, position, request)
        ) from None


def _leave_out(table: Table, position: int, request: Request) -> str:
    if request.predicting:
        return f"It holds numbers in {request.owner}, so give it numbers here too."
    if request.in_python:
        return "Give it numbers on both sides, drop it, or name it in categorical or dates."
    name = table.names[position]
    name = name if re.fullmatch(r"[\w.-]+", name) else f'"{name}"'
    return f"Give it numbers throughout, set data.exclude={name}, or name it in data.categorical or data.dates."


def plain_digits(text: pa.Array, rules: int) -> pa.Array:
    """With ASCII for the minus sign and for full-width digits, and with -12 for an accountant's (12) or 12-."""
    if rules >= LATEST:
        text = pc.replace_substring_regex(text, r"^\((\d[^()]*)\)$|^(\d[\d.,]*[.,]\d+)-$", r"-\1\2")
    if pc.all(pc.string_is_ascii(text)).as_py():
        return text
    if rules == NUMBERS_ONLY:
        return pc.replace_substring(text, "\u2212", "-")
    wide = pc.match_substring_regex(text, "[\uff10-\uff19]")  # only these, or a power of 2 would become a digit
    return pc.replace_substring(pc.if_else(wide, pc.utf8_normalize(text, "NFKC"), text), "\u2212", "-")


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)


def shown_decimal(table: Table) -> str | None:
    """The decimal mark that a table of text shows, if any cell does."""
    marked = [at for at, column in enumerate(table.columns) if is_text(column) and matches(column, "[.,]").any()]
    votes = _decimal_votes(table, marked)[0]
    return None if votes["point"] == votes["comma"] else max(votes, key=votes.__getitem__)


def _decimal_votes(table: Table, positions: Sequence[int]) -> tuple[dict[str, int], str | None]:
    """How many cells fit only each style, and the first that fits both with different values."""
    votes, unclear = dict.fromkeys(_MARKS, 0), None
    step = max(1, _BLOCK_CELLS // len(table.row_numbers))  # a pattern is compiled anew for each call
    for start in range(0, len(positions), step):
        text = pa.concat_arrays([table.text(position) for position in positions[start : start + step]])
        point, comma = (matches(text, pattern) for pattern in _PATTERNS.values())
        votes["point"] += int((point & ~comma).sum())
        votes["comma"] += int((comma & ~point).sum())
        either = np.flatnonzero(point & comma & matches(text, "[.,]" if table.separator == ";" else ","))
        if unclear is None and len(either):
            column, row = divmod(int(either[0]), len(table.row_numbers))
            unclear = f'{table.cell(row, positions[start + column])}: "{text[either[0]]}"'
    return votes, unclear


def _decimal_style(table: Table, positions: Sequence[int], request: Request) -> str:
    """The style that most of the cells which fit only one style have. The others are then bad cells."""
    votes, unclear = _decimal_votes(table, positions)
    if request.decimal is not None and votes["point"] == votes["comma"]:
        return request.decimal
    if unclear is not None and not any(votes.values()):
        option = request.option("decimal")
        raise InputError(
            f"{unclear} may have a decimal mark or a thousands mark, and no other cell tells. "
            f"Set {option}=point or {option}=comma."
        )
    return max(votes, key=votes.__getitem__)


def _own_style(table: Table, position: int, style: str, valid: np.ndarray) -> str | None:
    """The other decimal mark, if most of this column's cells fit only that, and none fits only the file's."""
    if valid.mean() >= 0.5:
        return None
    votes, other = _decimal_votes(table, [position])[0], next(name for name in _MARKS if name != style)
    return other if votes[style] == 0 and votes[other] > len(valid) / 2 else None


def _parse(
    table: Table, position: int, style: str | None, request: Request, words: dict[int, np.ndarray] | None
) -> np.ndarray:
    """A column of text. Without a ``style`` numbers must be plain. ``words`` collects the rows that hold no number."""
    given = table.text(position)
    decimal, group = _MARKS[style or "point"]
    with suppress(pa.ArrowInvalid):  # the usual column needs no patterns
        simple = pc.replace_substring(pc.replace_substring(given, group, "!"), decimal, ".")
        if np.isfinite(values := simple.cast(pa.float64()).to_numpy()).all():
            return values
    text = plain_digits(pc.utf8_lower(given), request.rules)
    missing = pc.is_in(text, pa.array(sorted(MISSING), text.type)).to_numpy(zero_copy_only=False)
    flags = matches(text, "^(true|false)$")
    if flags.any() and (flags | missing).all():
        valid, text = flags, pc.if_else(pc.equal(text, "true"), "1", "0")
    else:
        valid = matches(text, _PATTERNS[style or "point"])
        if style is None:
            valid = valid & ~matches(text, f"[,{_GROUP_MARKS}]")
    if style is not None and request.rules >= LATEST and (own := _own_style(table, position, style, valid)):
        return _parse(table, position, own, request, words)
    if words is not None and (stray := ~valid & ~missing & ~matches(text, NUMBER)).any():
        words[position], missing = np.flatnonzero(stray), missing | stray
    bad = np.flatnonzero(~valid & ~missing if request.allow_missing else ~valid)
    if len(bad):
        row, value = bad[0], given[bad[0]].as_py()
        if missing[row]:
            fix = request.missing_fix
        elif any(re.match(pattern, value) for pattern in _PATTERNS.values()):
            mixed = f"This file is read with a decimal {style}: use one decimal mark throughout."
            fix = "It is stored as text: store it as a number." if style is None else mixed
        elif not valid.any() and len(valid) > 1:
            fix = _leave_out(table, position, request)
        else:
            fix = _FIX
        fault = f'"{value[:60]}" is not a number' if value else "the cell is empty"
        raise InputError(f"{table.cell(row, position)}: {fault}. {fix}")
    text = pc.replace_substring(pc.replace_substring_regex(text, f"[{group}{_GROUP_MARKS}]", ""), decimal, ".")
    return pc.if_else(pa.array(valid), text, "nan").cast(pa.float64()).to_numpy(zero_copy_only=False)
