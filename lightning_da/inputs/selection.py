"""From any table, the model's columns; and those that hold numbers as a matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lightning_da.core.errors import InputError
from lightning_da.inputs.columns import ColumnIndex
from lightning_da.inputs.contents import Contents, Request
from lightning_da.inputs.datasets import as_dataset, needs_dataset
from lightning_da.inputs.rows import Rows, chunk_indices, shape_of_a_row
from lightning_da.inputs.rules import TYPED
from lightning_da.inputs.tables.matrix import Matrix
from lightning_da.inputs.tables.memory import Frame, as_table
from lightning_da.inputs.tables.numbers import as_numbers
from lightning_da.inputs.tables.sparse import SparseRows
from lightning_da.inputs.tables.spectra import regridded
from lightning_da.inputs.tables.table import Table


def picked(table: Table | Frame | Matrix, columns: Sequence[str] | None, request: Request) -> Table | Matrix:
    """``columns`` by name if the table has names too, and else all of its own."""
    table = regridded(table, columns or [], request)
    if table.names is not None:
        index = ColumnIndex(table.names, table.place, rounds=request.rules >= TYPED)
        same = columns is None or list(columns) == table.names
        table = table.pick(range(len(table.names)) if same else index.find_all(columns or [], request.owner))
    assert not isinstance(table, Frame)
    return table


def select(
    table: Table | Frame | Matrix,
    columns: Sequence[str] | None,
    row_shape: Sequence[int] | None,
    request: Request,
    strays: list[str] | None = None,
) -> np.ndarray:
    """Those columns as numbers that a model can take, with NaN for gaps. ``strays`` is as for :func:`as_numbers`."""
    matrix = picked(table, columns, request)
    if isinstance(matrix, Table):
        matrix = Matrix(matrix.place, as_numbers(matrix, request, strays), matrix.names, matrix.row_numbers)
    _check_shape(matrix.values.shape[1:], row_shape, matrix.place, request)
    _check_values(matrix, request)
    return matrix.values


def select_rows(
    raw: Any,
    place: str,
    columns: Sequence[str] | None,
    row_shape: Sequence[int] | None,
    request: Request,
    names: list[str] | None = None,
    strays: list[str] | None = None,
) -> Rows:
    """:func:`select` for what Python callers have. A Dataset's values are not read for this."""
    if not needs_dataset(raw):
        return select(as_table(raw, place, names), columns, row_shape, request, strays)
    dataset = as_dataset(raw, place)
    if len(dataset) == 0:  # type: ignore[arg-type]
        raise InputError(f"{place} has no rows. Give it some.")
    _check_shape(shape_of_a_row(dataset), row_shape, place, request)
    return dataset


def _check_shape(own: Sequence[int], wanted: Sequence[int] | None, place: object, request: Request) -> None:
    if wanted is not None and tuple(own) != tuple(wanted):
        has, needs = (" x ".join(map(str, shape)) for shape in (own, wanted))
        raise InputError(
            f"{place} has {has} features a row, but {request.owner} has {needs}. Use the same features for both."
        )


def _check_values(matrix: Matrix, request: Request) -> None:
    rows, largest = matrix.values, np.finfo(np.float32).max
    if rows.dtype.kind != "f" or (isinstance(rows, SparseRows) and (abs(rows.matrix.data) <= largest).all()):
        return
    for indices in chunk_indices(rows):
        sizes = np.abs(rows[indices[0] : indices[-1] + 1])
        bad = sizes > largest if request.allow_missing else ~(sizes <= largest)
        if bad.any():
            row, column = (np.argwhere(bad)[0] + (indices[0], 0)).tolist()
            value = rows[row, column]
            fault = (
                f"the value is missing. {request.missing_fix}"
                if np.isnan(value)
                else f"{value} is too large. Fix the cell."
            )
            raise InputError(f"{matrix.cell(row, column)}: {fault}")


def numbers_of(contents: Contents, request: Request, strays: list[str] | None = None) -> Contents:
    """``contents`` with only its layout's features, as finite numbers."""
    layout, table = contents.layout, contents.table
    names = layout.features if isinstance(table, Table) else layout.columns
    values = select(table, names, [layout.width], request, strays)
    contents.table = Matrix(table.place, values, layout.columns, table.row_numbers)
    return contents
