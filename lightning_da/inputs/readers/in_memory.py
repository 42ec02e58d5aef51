"""A DataFrame or an array in place of a file."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from torch import Tensor

from lightning_da.core.errors import InputError
from lightning_da.inputs.contents import Contents, Layout, Request
from lightning_da.inputs.labels import as_labels, in_own_type
from lightning_da.inputs.readers.variables import array_labels
from lightning_da.inputs.series.hints import flattening_notes
from lightning_da.inputs.tables.arrow import from_arrow
from lightning_da.inputs.tables.matrix import Matrix
from lightning_da.inputs.tables.memory import Frame, as_column, as_table
from lightning_da.inputs.tables.table import Table, as_strings


@dataclass(frozen=True, eq=False)
class InMemory:
    name: str
    data: Any

    def __str__(self) -> str:
        return self.name


def read_in_memory(given: InMemory, request: Request) -> Table | Contents:
    """A DataFrame is read as the same CSV file would be, without its index; and an array as the same .npy file."""
    is_deep = isinstance(given.data, np.ndarray | Tensor) and given.data.ndim > 2
    table = as_table(given.data.reshape(len(given.data), -1) if is_deep else given.data, given.name)
    if isinstance(table, Frame):
        columns = [as_column(column) for _, column in table.frame.items()]
        read = from_arrow(given.name, pa.Table.from_arrays(columns, table.names))
        read.declared = frozenset(name.strip() for name in table.declared)
        return read
    assert isinstance(table, Matrix)
    if request.labels == "required":
        raise InputError(
            f"{given.name} is an array, so it has no label column. Give a label for each row as data.label."
        )
    shape = list(given.data.shape[1:]) if is_deep else None
    contents = Contents(table, request.like or Layout(table.values.shape[1], shape=shape))
    if is_deep and request.like is None:
        contents.notes += flattening_notes(given.name, given.data.shape)
    if contents.layout.columns is not None:
        contents.notes.append(f"{given.name}: columns are matched by position, as it has no column names.")
    return contents


def labels_in_memory(labels: Any, count: int, name: str, request: Request, notes: list[str]) -> np.ndarray | None:
    """An array, list or Series, read as a file's column of labels would be."""
    array, place = np.asarray(labels), f"The labels of {name}"
    if array.ndim != 1 or len(array) != count:
        return array_labels(array, count, place, request, notes)
    column = as_column(array)
    found = as_labels(as_strings(column), lambda row: f"{place}, row {row + 1}", request, notes)
    is_mixed = array.dtype == object and not all(isinstance(label, str | bool | np.bool_) for label in array)
    return found if is_mixed else in_own_type(found, column)
