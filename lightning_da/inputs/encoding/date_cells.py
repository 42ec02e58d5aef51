"""From cells to seconds since 1970. A time with a zone is taken to UTC."""

import warnings
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lightning_da.core.errors import InputError
from lightning_da.inputs.contents import Request
from lightning_da.inputs.rules import LATEST
from lightning_da.inputs.tables.numbers import matches, note_strays
from lightning_da.inputs.tables.table import MISSING, Table

DATE_ORDERS = ("day_first", "month_first")

FIRST_YEAR = 1950
"""The earliest that is written with two digits."""

_SPREADSHEET_1970 = 25_569
_CLOCK = r"\d{1,2}:\d{2}(?::\d{2}(?:\.\d+)?)?(?: ?[ap]m)?"
_TIME = rf"(?:(?:t|,? +){_CLOCK}(?: ?(?:z|utc|gmt|[-+]\d{{2}}(?::?\d{{2}})?))?)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY, _YEAR = r"\d{1,2}(?:st|nd|rd|th)?", r"(?:\d{4}|\d{2})"
_TWO_WAYS = rf"^(?P<first>\d{{1,2}})[-./](?P<second>\d{{1,2}})[-./](?P<year>{_YEAR})(?P<time>{_TIME})$"
_NAMED = rf"(?:[a-z]+,? )?(?:{_DAY}[- ]?{_MONTH}[- ,]*{_YEAR}|{_MONTH} {_DAY},? {_YEAR}|{_MONTH}[- ]\d{{4}})"
DATE = rf"(?i){_TWO_WAYS}|^(?:(?:\d{{4}}[-./]\d{{1,2}}[-./]\d{{1,2}}|{_NAMED}){_TIME}|\d{{4}}-(?:0\d|1[012])|{_CLOCK})$"
"""What a date or a time of day looks like."""
_SHORT_YEAR = rf"^((?:[a-z]+,? )?(?:{_DAY}[- ]?{_MONTH}|{_MONTH} {_DAY}(?!\d)))[- ,]*(\d\d)(?={_TIME}$)"


def read_dates(
    table: Table, fallback: str | None, request: Request, strays: list[str] | None
) -> tuple[list[np.ndarray], str | None]:
    """Every column's seconds, and the order of day and month that was used, if any cell needed one."""
    columns = [_plain_seconds(column) for column in table.columns]
    coded = {i: table.text(i).dictionary_encode() for i, seconds in enumerate(columns) if seconds is None}
    order = _order(_evidence(table, coded), fallback, request)
    for position, cells in coded.items():
        text, rows = pc.utf8_lower(cells.dictionary), cells.indices.to_numpy()
        gaps = np.isin(text.to_numpy(zero_copy_only=False), sorted(MISSING))
        columns[position] = seconds = _parsed(text, gaps, order, request.rules)[rows]
        bad = np.flatnonzero(np.isnan(seconds) & ~gaps[rows])
        if len(bad) and not note_strays(table, position, bad, int((~gaps[rows]).sum()), "a date", strays):
            value = cells[bad[0]].as_py()[:60]
            raise InputError(f'{table.cell(bad[0], position)}: "{value}" is not a date. Write it as 2020-04-03.')
    for position, each in enumerate(columns):
        if not request.allow_missing and len(bad := np.flatnonzero(np.isnan(each))):  # type: ignore[arg-type]
            raise InputError(f"{table.cell(bad[0], position)}: the date is missing. {request.missing_fix}")
    return columns, order  # type: ignore[return-value]


def _plain_seconds(column: pa.ChunkedArray) -> np.ndarray | None:
    """For stored dates and uniform ISO text, which need no second look."""
    if pa.types.is_duration(column.type):
        return column.to_numpy() / np.timedelta64(1, "s")
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        column = pc.if_else(pc.equal(column, ""), pa.scalar(None, column.type), column)
    elif not (pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)):
        return None
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            column.slice(0, 16).cast(pa.timestamp("us", zone), safe=False)  # a long cast is slow to fail
            stamps = column.cast(pa.timestamp("us", zone), safe=False).cast(pa.int64())
            return stamps.to_numpy(zero_copy_only=False) / 1e6
    return None


def shown_order(table: Table) -> str | None:
    """The order of day and month that a table of dates shows, if any cell does."""
    coded = {
        i: table.text(i).dictionary_encode() for i, each in enumerate(table.columns) if _plain_seconds(each) is None
    }
    return next(filter(None, _evidence(table, coded)), None)


def _evidence(table: Table, coded: dict[int, pa.DictionaryArray]) -> dict[str | None, str]:
    """A cell that shows each order, by a day above 12; and under ``None`` one that could have either."""
    shown: dict[str | None, str] = {table.date_order: f"Another date in {table.place}"} if table.date_order else {}
    for position, cells in coded.items():
        parts = pc.extract_regex(pc.utf8_lower(cells.dictionary), _TWO_WAYS).flatten()
        first, second = (part.cast(pa.float64()).to_numpy(zero_copy_only=False) for part in parts[:2])
        evidence = ((first > 12) & (second <= 12), (second > 12) & (first <= 12), np.abs(first - second) > 0)
        for order, found in zip((*DATE_ORDERS, None), evidence, strict=True):
            if found.any() and order not in shown:
                row = int(found[cells.indices.to_numpy()].argmax())
                shown[order] = f'{table.cell(row, position)}: "{cells[row].as_py()}"'
    return shown


def _order(shown: dict[str | None, str], fallback: str | None, request: Request) -> str | None:
    told = [order for order in DATE_ORDERS if order in shown]
    if len(told) == 2:
        raise InputError(
            f"{shown['day_first']} has the day first, and {shown['month_first']} the month. Write all dates alike."
        )
    if None in shown and not told and fallback is None:
        option = "date_order" if request.in_python else request.option("date_order")
        raise UnsettledDateError(
            f"{shown[None]} may have the day or the month first, and no other date tells. "
            f"Set {option}=day_first or {option}=month_first."
        )
    return told[0] if told else fallback if shown else None


class UnsettledDateError(InputError):
    """Another file may still tell."""


def _parsed(text: pa.Array, gaps: np.ndarray, order: str | None, rules: int) -> np.ndarray:
    import pandas as pd

    cells = pd.Series(text.to_numpy(zero_copy_only=False), dtype=object)
    serials = pd.to_numeric(cells.where(matches(text, r"^\d{5}(?:\.\d+)?$"))).to_numpy(float)
    unix = pd.to_numeric(cells.where(matches(text, r"^\d{9,10}(?:\.\d+)?$"))).to_numpy(float)
    seconds = np.fmax(((serials - _SPREADSHEET_1970) * 86_400).round(), unix)
    cells = cells.where(~gaps & matches(text, rf"{DATE}|^\d{{4}}(?:\d{{4}})?$"))
    first_year = FIRST_YEAR if rules >= LATEST else 1969
    cells = cells.str.replace(_TWO_WAYS, lambda parts: _year_first(parts.groupdict(), order, first_year), regex=True)
    if rules >= LATEST:
        cells = cells.str.replace(
            _SHORT_YEAR, lambda parts: f"{parts[1].replace('-', ' ')} {full_year(int(parts[2]))}", regex=True
        )
        late = cells.str.extract(r"^(2[4-9]|[3-9]\d):(\d\d)(?::(\d\d))?$").astype(float).fillna({2: 0})  # past midnight
        seconds = np.fmax(seconds, late.to_numpy() @ [3600, 60, 1])
    cells = cells.str.replace(rf"^({_CLOCK})$", r"1970-01-01 \1", regex=True).str.upper()
    for style in ("ISO8601", "mixed"):  # the second is slow
        left = (np.isnan(seconds) & cells.notna()).to_numpy()
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            stamps = pd.to_datetime(cells[left], format=style, utc=True, errors="coerce")
        seconds[left] = (stamps - pd.Timestamp(0, tz="UTC").as_unit("s")).dt.total_seconds()
    return seconds


def full_year(short: int, first_year: int = FIRST_YEAR) -> int:
    """The year that two digits stand for, whatever today's date."""
    return first_year + (short - first_year) % 100


def _year_first(parts: dict[str, str], order: str | None, first_year: int) -> str:
    day, month = (parts["first"], parts["second"])[:: 1 if order == "day_first" else -1]
    year = int(parts["year"]) if len(parts["year"]) == 4 else full_year(int(parts["year"]), first_year)
    return f"{year}-{month:0>2}-{day:0>2}{parts['time']}"
