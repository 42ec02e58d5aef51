"""Numbers that are written with a unit: amounts such as ``$1,200`` or ``5 kg``, and durations."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lightning_da.core.errors import InputError
from lightning_da.inputs.rules import LATEST
from lightning_da.inputs.tables.numbers import matches
from lightning_da.inputs.tables.table import MISSING, Table, is_text

HOURS, MINUTES = "h:mm", "m:ss"
"""The units of durations, which are read as seconds. They say what a cell with one colon means."""

_MOSTLY = 0.9
_SIGNS = "[$€£¥₹]"
_CODES = (
    "AED|ARS|AUD|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|HKD|HUF|IDR|ILS|INR|ISK|JPY|KES|KRW|MXN|MYR|NGN|NOK|NZD|"
    "PEN|PHP|PKR|PLN|RMB|RON|RUB|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|VND|ZAR"
)
_WORD = r"(?:°|[^\W\d])(?:[^\W\d]|[/°]){0,6}"
_FIRST_AMOUNT = re.compile(rf"-?({_SIGNS}) ?-?[\d.,]+|[-+]?[\d.,' ]*\d ?({_SIGNS}|%|{_WORD})")
_DIGITS = r"[-+\u2212(]?[\d.,'\u2019\s]*\d\)?"
_AMOUNT = re.compile(
    rf"[-+\u2212(]?([A-Z]{{0,2}}\$|{_SIGNS}|[₩₽₺₪₫₱]|{_CODES}|kr\.?|Rs\.?)\s*{_DIGITS}-?"
    rf"|{_DIGITS}\s*({_SIGNS}|[%‰₩₽₺₪₫₱]|{_WORD})\)?"
)
_SPACE = r"[\s\p{Zs}]*"

_CLOCK = r"-?\d{1,5}:[0-5]\d(?::[0-5]\d)?(?:[.,]\d+)?"
_PART = r"\d+(?:\.\d+)? ?(?:d|days?|h|hrs?|hours?|m|mins?|minutes?|s|secs?|seconds?)"
_DURATION = (
    rf"^(?:{_CLOCK}|-?\d+ days?(?:,? \+?{_CLOCK})?|-?(?:{_PART},? ?)+|-?P(?:\d+D)?T?(?:\d+H)?(?:\d+M)?(?:[\d.]+S)?)$"
)
_NO_TIME_OF_DAY = (
    rf"^-\d+:|^(?:2[5-9]|[3-9]\d|\d{{3,}}):|^24:(?:0[1-9]|[1-5])|days?,? \+?\d+:|^-?P(?:\d+D)?T\d|{_PART},? ?\d"
)


def common_unit(cells: pa.Array, rules: int) -> str:
    """The sign or unit that nearly all cells have beside a number, if there is one."""
    found = map((_AMOUNT if rules >= LATEST else _FIRST_AMOUNT).fullmatch, cells[:200].to_pylist())
    counts = Counter(match[1] or match[2] for match in found if match)
    return next((unit for unit, count in counts.items() if count >= _MOSTLY * min(200, len(cells))), "")


def look_like_durations(cells: pa.Array) -> bool:
    """As times of day do too, and amounts in one unit of time."""
    return bool(matches(cells, _DURATION).mean() >= _MOSTLY)


def duration_unit(cells: pa.Array, insist: bool) -> str:
    """For all the cells of a column that :func:`look_like_durations`. Nothing, if they may be something else."""
    if not insist and not matches(cells, _NO_TIME_OF_DAY).any():
        return ""
    return MINUTES if matches(cells, r"^\d+:\d\d:").any() or matches(cells, r"^\d+:\d\d[.,]").any() else HOURS


def without_units(table: Table, units: Sequence[str]) -> Table:
    """With bare numbers in each column that has a unit. A cell that is not such a quantity stays as it is."""
    columns = list(table.columns)
    for position, unit in enumerate(units):
        if unit and is_text(columns[position]):
            bare = _seconds(table.text(position), unit) if unit in (HOURS, MINUTES) else _bare(table, position, unit)
            columns[position] = pa.chunked_array([bare])
    # A DataFrame's amounts may have thousands marks too.
    return replace(table, columns=columns, separator=table.separator or ("," if any(units) else None))


def _bare(table: Table, position: int, unit: str) -> pa.Array:
    cells, own = table.text(position), re.escape(unit)
    if pc.all(pc.or_(pc.starts_with(cells, unit), pc.ends_with(cells, unit))).as_py():
        with suppress(pa.ArrowInvalid):  # the usual column needs no patterns
            plain = pc.utf8_trim_whitespace(pc.replace_substring(cells, unit, "", max_replacements=1))
            pc.replace_substring(plain, ",", "").cast(pa.float64())
            return plain
    bare = pc.replace_substring_regex(cells, rf"^([-+\x{{2212}}(]?){own}{_SPACE}([-+\x{{2212}}(.,\d]|$)", r"\1\2")
    bare = pc.replace_substring_regex(bare, rf"(^|[-\d).,]){_SPACE}{own}(\)?)$", r"\1\2")
    filled = np.flatnonzero(~pc.is_in(pc.utf8_lower(bare), pa.array(sorted(MISSING), bare.type)).to_numpy(False))[:200]
    others = [row for row, cell in zip(filled, bare.take(filled).to_pylist(), strict=True) if _AMOUNT.fullmatch(cell)]
    if 2 * len(others) > len(filled):
        raise InputError(
            f'{table.cell(others[0], position)}: "{cells[others[0]]}" has another unit than the source\'s "{unit}". '
            "Convert the column to that unit."
        )
    return bare


def _seconds(cells: pa.Array, unit: str) -> pa.Array:
    """As text in a form that reads the same with either decimal mark."""
    import pandas as pd

    coded = cells.dictionary_encode()
    given = pd.Series(coded.dictionary.to_pylist(), dtype=object)
    text = given.where(matches(coded.dictionary, _DURATION)).str.replace(r"(:\d\d),", r"\1.", regex=True)
    text = text.str.replace(r"^(-?)(\d+):([\d.]+)$", r"\1\2h \3min" if unit == HOURS else r"\1\2min \3s", regex=True)
    text = text.str.replace(r"^(-?)(\d+):(\d+):([\d.]+)$", r"\1\2h \3min \4s", regex=True)
    text = text.str.replace(r"(\d ?(?:hr|min|sec))s", r"\1", regex=True).str.replace(r"(\d) ?d\b", r"\1D", regex=True)
    lengths = pd.to_timedelta(text, errors="coerce").dt.total_seconds()
    written = [cell if np.isnan(own) else f"{round(own * 1e6)}e-6" for cell, own in zip(given, lengths, strict=True)]
    return pa.array(written, cells.type).take(coded.indices)
