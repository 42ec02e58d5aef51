"""Arrays, tensors and DataFrames as the typed tables that readers return."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from lightning_da.core.errors import InputError
from lightning_da.inputs.limits import check_values
from lightning_da.inputs.tables.matrix import Matrix
from lightning_da.inputs.tables.table import Table, plain_column


@dataclass
class Frame:
    """A pandas DataFrame. Only the columns that are picked are converted, so the others may hold anything."""

    place: object
    frame: Any
    names: list[str]

    def pick(self, positions: Sequence[int]) -> Matrix | Table:
        part, names = self.frame.iloc[:, list(positions)], [self.names[i] for i in positions]
        if len(part) == 0 or all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in part.dtypes):
            return Matrix(self.place, _as_array(part, self.place), names)
        return Table(self.place, names, [_as_column(column) for _, column in part.items()], np.arange(len(part)) + 1)


def as_table(rows: Any, place: object, names: list[str] | None = None) -> Frame | Matrix:
    """``names`` replace those that ``rows`` has."""
    if names is None and hasattr(rows, "columns"):
        names = [str(column) for column in rows.columns]
    if names is not None and hasattr(rows, "iloc") and rows.shape[1:] == (len(names),):
        return Frame(place, rows, names)
    return Matrix(place, _as_array(rows, place), names)


def _as_column(series: Any) -> pa.ChunkedArray:
    try:
        column = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # numbers among words
        column = pa.array(series.astype("string"), from_pandas=True)
    return plain_column(column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column]))


def _as_array(rows: Any, place: object) -> np.ndarray:
    if isinstance(rows, torch.Tensor):
        rows = (rows.float() if rows.dtype == torch.bfloat16 else rows).detach().cpu().numpy()
    elif hasattr(rows, "toarray"):
        check_values(place, rows.shape)
        rows = rows.toarray()
    try:
        array = np.asanyarray(rows)
        if array.dtype.kind in "OUS":
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{place} must hold numbers only, in rows of one length ({error}).") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{place} must hold real numbers; got {array.dtype}.")
    if array.shape[:1] == (0,):
        raise InputError(f"{place} has no rows. Give it some, or choose another domain.")
    if array.ndim != 2 or array.shape[1] == 0:
        raise InputError(f"{place} must be a (rows, features) matrix or a Dataset; got shape {array.shape}.")
    return array
