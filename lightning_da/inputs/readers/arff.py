"""Weka's ARFF. SciPy's reader lacks string attributes, sparse rows and accents, which OpenML's files have."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lightning_da.core.errors import InputError
from lightning_da.inputs import limits
from lightning_da.inputs.columns import listed
from lightning_da.inputs.contents import Request
from lightning_da.inputs.encoding.date_cells import FIRST_YEAR
from lightning_da.inputs.readers.text import Text
from lightning_da.inputs.rules import LATEST
from lightning_da.inputs.tables.table import Table

_CHUNK_CELLS = 2**20
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*\}}|\w+)\s*({_QUOTED}|[^%]*).*", re.IGNORECASE)
_VALUE = re.compile(rf"""\s*+({_QUOTED}|(?!['"])[^,\t%]*+) *(?:(\t*,|\t+(?=[^%]))|\s*(?:%.*)?$)""")
_SPARSE_VALUE = re.compile(rf"""\s*+(\d{{1,9}})\s+({_QUOTED}|(?!['"])[^,]*+)\s*(?:,|$)""")
_NEEDS_CARE = re.compile(r"""['"%\t]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_KINDS = {"numeric": "number", "real": "number", "integer": "number", "string": "string", "date": "date"}
_DATE_FIELDS = {
    **{"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d"},
    **{"HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S", "SSS": "%f", "a": "%p", "EEE": "%a"},
    **{"Z": "%z", "X": "%z", "XXX": "%z", "z": "%Z"},
}


class _Attribute(NamedTuple):
    name: str
    kind: str
    categories: list[str | None]
    date_format: str


def read_arff(text: Text, request: Request) -> Table:
    """Rows are numbered by their lines. As in Weka, the last attribute is the label unless another is named."""
    stripped = ((number, line.strip()) for number, line in enumerate(text, 1))
    lines = ((number, line) for number, line in stripped if line and not line.startswith("%"))
    attributes = _attributes(text, lines)
    # What a sparse row leaves out is 0, which for a nominal attribute is its first value.
    zeros = [{"number": "0"}.get(each.kind, next(iter(each.categories), None)) for each in attributes]
    numbers: list[int] = []
    chunks = []
    while chunk := list(itertools.islice(lines, max(1, _CHUNK_CELLS // len(attributes)))):
        numbers += [number for number, _ in chunk]
        limits.check_values(text.path, (len(numbers), len(attributes)))
        rows = [_row(line, zeros, f"{text.path}, row {number}") for number, line in chunk]
        chunks.append([pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)])
    if not numbers:
        raise InputError(f"{text.path} has no rows after @data. Give it one line for each sample.")
    names, columns = [each.name for each in attributes], list(map(pa.chunked_array, zip(*chunks, strict=True)))
    declared = frozenset(each.name for each in attributes if each.kind == "nominal")
    table = Table(text.path, names, columns, np.array(numbers), declared=declared, usual_label=names[-1])
    table.columns = [_typed(table, position, each, request.rules) for position, each in enumerate(attributes)]
    return table


def _attributes(text: Text, lines: Iterator[tuple[int, str]]) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for number, line in lines:
        place = f"{text.path}, row {number}"
        if line.lower().startswith("@data") and attributes:
            return attributes
        if line.lower().startswith("@relation"):
            continue
        if (match := _ATTRIBUTE.fullmatch(line)) is None:
            raise InputError(f'{place}: "{line[:60]}" is not ARFF. Before @data, give lines of @attribute NAME TYPE.')
        name, kind = (_unquoted(match[1]) or "").strip(), match[2]
        if kind.startswith("{"):
            attributes.append(_Attribute(name, "nominal", _values(kind[1:-1], place), ""))
        elif kind.lower() in _KINDS:
            attributes.append(_Attribute(name, _KINDS[kind.lower()], [], _unquoted(match[3]) or ""))
        else:
            raise InputError(f'{place}: "{name}" is of type {kind}. Make it numeric, nominal, string or date.')
        limits.check_columns(text.path, len(attributes))
    raise InputError(f"{text.path} has no @data line. It is cut off or not ARFF: save or copy it again.")


def _unquoted(value: str) -> str | None:
    """``None`` for a gap."""
    value = value.strip()
    if value.startswith(("'", '"')):
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), value[1:-1])
    return None if value in ("?", "") else value


def _matches(pattern: re.Pattern[str], line: str, place: str) -> Iterator[re.Match[str]]:
    start = 0
    while start < len(line):
        if (match := pattern.match(line, start)) is None:
            raise InputError(f'{place} cannot be split into cells at "{line[start:][:40]}". Look for a stray quote.')
        yield match
        start = match.end()


def _values(line: str, place: str) -> list[str | None]:
    if _NEEDS_CARE.search(line):
        return [_unquoted(match[1]) for match in _matches(_VALUE, line, place)]
    return [None if value in ("?", "") else value for value in map(str.strip, line.split(","))]


def _row(line: str, zeros: list[str | None], place: str) -> list[str | None]:
    if re.search(r",\s*\{[\d.]+\}$", line):
        raise InputError(f"{place} ends in a weight, and weights are not used. Save the file without them.")
    if line.startswith("{") and line.endswith("}"):
        cells = zeros.copy()
        for match in _matches(_SPARSE_VALUE, line[1:-1].strip(), place):
            if int(match[1]) >= len(cells):
                raise InputError(f"{place} has a value for attribute {match[1]}, but the last is {len(cells) - 1}.")
            cells[int(match[1])] = _unquoted(match[2])
        return cells
    cells = _values(line, place)
    if len(cells) < len(zeros) or any(cells[len(zeros) :]):
        raise InputError(
            f"{place} has {len(cells)} cells, but the file has {len(zeros)} attributes. "
            "Give it one for each, with ? for a gap, and quote any text that holds a comma."
        )
    return cells[: len(zeros)]


def _typed(table: Table, position: int, attribute: _Attribute, rules: int) -> pa.ChunkedArray:
    import pandas as pd

    column = table.columns[position]
    if attribute.kind == "string":
        return column
    if attribute.kind == "nominal":
        declared = pa.array(attribute.categories, pa.string())
        typed = pc.if_else(pc.is_in(column, declared), column, None)
        expected = f"one of {listed(attribute.categories)}"
    elif attribute.kind == "number":
        for kind in (pa.int64(), pa.float64()):  # a long id would be rounded as a float
            try:
                return column.cast(kind)
            except pa.ArrowInvalid:
                continue
        typed, expected = pa.array(pd.to_numeric(column.to_numpy(), errors="coerce"), from_pandas=True), "a number"
    else:
        form = re.sub(r"'([^']*)'|([A-Za-z])\2*", lambda m: m[1] or _DATE_FIELDS.get(m[0], m[0]), attribute.date_format)
        dates = pd.to_datetime(column.to_numpy(), format=form or "ISO8601", errors="coerce", utc=True)
        if "%y" in form and rules >= LATEST:
            dates = dates.where(dates.year < FIRST_YEAR + 100, dates - pd.DateOffset(years=100))
        typed, expected = pa.array(dates.tz_localize(None)), f"a date as {attribute.date_format or 'yyyy-MM-dd'}"
    if (row := pc.index(pc.and_(column.is_valid(), typed.is_null()), True).as_py()) >= 0:
        raise InputError(
            f'{table.cell(row, position)}: "{column[row].as_py()[:60]}" is not {expected}. '
            "Fix the cell or its @attribute line, or write ? for a gap."
        )
    return typed if isinstance(typed, pa.ChunkedArray) else pa.chunked_array([typed])
