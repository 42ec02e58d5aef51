"""A row's group and its weight, from a table's column or from one value a row."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from lightning_da.core.errors import InputError
from lightning_da.inputs.contents import Request
from lightning_da.inputs.tables.memory import as_column, as_numpy
from lightning_da.inputs.tables.numbers import as_numbers
from lightning_da.inputs.tables.table import MISSING, Table, as_strings


def one_a_row(values: Any, count: int, place: object, role: str) -> Table:
    """An array, list or Series as a table of one column, which can name its cells."""
    array = as_numpy(values) if hasattr(values, "detach") else np.asarray(values)
    if array.shape not in ((count,), (count, 1)):
        raise InputError(f"{place} has {count} rows, but its {role} have shape {array.shape}. Give one for each row.")
    return Table(place, [role], [as_column(array.ravel())], np.arange(count) + 1)


def as_groups(column: Table, required: bool) -> np.ndarray:
    """Each row's group as text. Unless they are ``required``, a row may have none, and then has empty text."""
    cells = np.array(as_strings(column.columns[0]), object)
    gaps = np.isin(cells, [text for text in set(cells) if text.lower() in MISSING])
    if required:
        _refuse(gaps, lambda row: f"{column.cell(row, 0)}: the group is missing. Fill it in, or delete the row.")
    return np.where(gaps, "", cells)


def as_weights(column: Table, request: Request) -> np.ndarray:
    """Finite numbers, none negative and not all 0."""
    if pa.types.is_temporal(column.columns[0].type):
        raise InputError(f"{column.cell(0, 0)}: a weight must be a number. Name another column in data.weights.")
    weights = as_numbers(column, dataclasses.replace(request, allow_missing=True))[:, 0]
    _refuse(np.isnan(weights), lambda row: f"{column.cell(row, 0)}: the weight is missing. Fill it in; 1 is neutral.")
    _refuse(
        (weights < 0) | np.isinf(weights),
        lambda row: f"{column.cell(row, 0)}: the weight is {weights[row]:g}. Give a finite number of at least 0.",
    )
    if not weights.any():
        raise InputError(f"Every weight of {column.place} is zero. Give the rows to learn from a positive one.")
    return weights


def _refuse(is_bad: np.ndarray, message: Callable[[int], str]) -> None:
    if is_bad.any():
        raise InputError(message(int(is_bad.argmax())))
