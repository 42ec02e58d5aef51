"""JSON Lines: one object a line."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from lightning_da.core.errors import InputError
from lightning_da.inputs import limits
from lightning_da.inputs.contents import Request
from lightning_da.inputs.readers.text import Text
from lightning_da.inputs.tables.arrow import from_arrow
from lightning_da.inputs.tables.table import Table


def read_json_lines(text: Text, request: Request) -> Table:
    """A key that a line lacks is a gap. Arrow's own parser would refuse a column with a word among its numbers."""
    columns: dict[str, list[Any]] = defaultdict(list)
    numbers: list[int] = []
    for number, line in enumerate(text, 1):
        if not line.strip():
            continue
        for name, value in _cells(line, f"{text.path}, row {number}").items():
            column = columns[name]
            if len(column) < len(numbers):
                limits.check_values(text.path, (len(numbers), len(columns)))
                column += [None] * (len(numbers) - len(column))
            column.append(value)
        numbers.append(number)
        limits.check_columns(text.path, len(columns))
        limits.check_values(text.path, (len(numbers), len(columns)))
    # An object that is null in some lines has left a column of nothing.
    parents = {name[:at] for name in columns for at, letter in enumerate(name) if letter == "."}
    arrays = {
        name: _as_array(values + [None] * (len(numbers) - len(values)))
        for name, values in columns.items()
        if name not in parents or any(value is not None for value in values)
    }
    return from_arrow(text.path, pa.table(arrays), np.array(numbers))


def _cells(line: str, place: str) -> dict[str, Any]:
    try:
        if isinstance(record := json.loads(line), dict):
            return dict(_flattened(record, "")) if dict in map(type, record.values()) else record
        fault = "it does not begin with {"
    except json.JSONDecodeError as error:
        fault = f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
    except (ValueError, RecursionError):
        fault = "it is nested too deeply, or has a number of thousands of digits"
    raise InputError(f'{place} is not a JSON object: {fault}. Give each sample one line, as in {{"pH": 7.2}}.')


def _flattened(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _as_array(values: list[Any]) -> pa.Array:
    """Values of several types, and numbers that are too large, become text."""
    types = set(map(type, values)) - {type(None)}
    if len(types) == 1 or types == {int, float}:
        try:
            return pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError, UnicodeError):
            pass
    # Half of an emoji, as in a message that was cut short, is no valid text.
    cells = [value if value is None or isinstance(value, str) else json.dumps(value) for value in values]
    return pa.array([cell and cell.encode(errors="replace") for cell in cells], pa.string())
