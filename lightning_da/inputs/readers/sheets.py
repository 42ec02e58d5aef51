"""The table in a workbook of either Excel format: which sheet holds it, and its cells as text."""

import datetime
import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from lightning_da.core.errors import InputError
from lightning_da.inputs.columns import listed, name_key
from lightning_da.inputs.contents import Request
from lightning_da.inputs.tables.grid import HEAD_ROWS, Record, gather
from lightning_da.inputs.tables.table import Table

_EXCEL_ROWS = 2**20
_FORMAT_PART = re.compile(r'(0)|"([^"]*)"|\\(.)|([-+/() :])')


class Sheet(NamedTuple):
    title: str
    visible: bool
    rows: Callable[[], Iterable[list[tuple[Any, str | None]]]]
    """Each cell's value and number format."""


def choose_sheet(path: Path, sheets: list[Sheet], request: Request) -> Sheet:
    if named := [sheet for sheet in sheets if name_key(sheet.title) == name_key(request.sheet or "")]:
        return named[0]
    tables, option = list(filter(_holds_table, sheets)), request.option("sheet")
    if request.sheet is not None and request.like is None:  # a later file's only table may be called anything
        titles = listed(sheet.title for sheet in sheets)
        raise InputError(f'{path} has no sheet "{request.sheet}". Set {option} to one of {titles}.')
    if len(tables) > 1:
        titles = listed(sheet.title for sheet in tables)
        raise InputError(f"{path} has several sheets: {titles}. Choose one with {option}=NAME.")
    return (tables or sheets)[0]


def read_sheet(path: Path, sheet: Sheet, request: Request, is_one_of_several: bool) -> Table:
    displayed: dict[int, dict[int, str]] = defaultdict(dict)

    def records() -> Iterator[Record]:
        for number, cells in enumerate(sheet.rows(), 1):
            if number > _EXCEL_ROWS:
                raise InputError(f"{path} has more than Excel's {_EXCEL_ROWS:,} rows. Save it as CSV or Parquet.")
            for position, (value, form) in enumerate(cells):
                if type(value) is int and value >= 0 and (parts := _code_format(form)):
                    displayed[position][number] = _as_code(value, parts)
            yield number, [_text(value, form) for value, form in cells]

    [table] = gather(path, records(), request, None)
    table.displayed = dict(displayed)
    if is_one_of_several:
        table.notes.append(f'{path.name}: only the sheet "{sheet.title}" is read.')
    return table


def _holds_table(sheet: Sheet) -> bool:
    """As opposed to nothing, or a column of remarks."""
    head = itertools.islice(sheet.rows(), HEAD_ROWS)
    return sheet.visible and any(sum(value not in (None, "") for value, _ in cells) > 1 for cells in head)


def _text(value: Any, form: str | None) -> str:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time() and "h" not in (form or "").lower():
        return value.date().isoformat()
    return "" if value is None else str(value)


@functools.lru_cache(256)
def _code_format(form: str | None) -> list[str | None]:
    """The parts of a format such as ``0000`` or ``"S-"000``: ``None`` for a digit, or literal text. Else nothing."""
    form = (form or "").partition(";")[0]
    if form == "0" or _FORMAT_PART.sub("", form):
        return []
    parts = [None if digit else "".join(literal) for digit, *literal in _FORMAT_PART.findall(form)]
    return parts if None in parts else []


def _as_code(value: int, parts: list[str | None]) -> str:
    places = parts.count(None)
    digits = str(value).zfill(places)
    first = len(digits) - places + 1  # the first place takes the digits that have none
    pieces = iter([digits[:first], *digits[first:]])
    return "".join(next(pieces) if part is None else part for part in parts)
