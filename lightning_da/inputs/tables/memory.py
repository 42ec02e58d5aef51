"""Arrays, tensors and DataFrames as the typed tables that readers return."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from lightning_da.core.errors import InputError
from lightning_da.inputs.tables.matrix import Matrix
from lightning_da.inputs.tables.sparse import SparseRows, from_sparse
from lightning_da.inputs.tables.table import Table, plain_column


@dataclass
class Frame:
    """A pandas DataFrame. Only the columns that are picked are converted, so the others may hold anything."""

    place: object
    frame: Any
    names: list[str]

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def declared(self) -> frozenset[str]:
        """The names of its categorical columns."""
        return _categorical(self.names, self.frame.dtypes)

    def pick(self, positions: Sequence[int]) -> Matrix | Table:
        part, names = self.frame.take(list(positions), axis=1), [self.names[i] for i in positions]
        kinds = part.dtypes.tolist()
        if len(part) == 0 or all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds):
            return Matrix(self.place, _as_array(part, self.place), names)
        columns = [as_column(column) for _, column in part.items()]
        return Table(self.place, names, columns, np.arange(len(part)) + 1, declared=_categorical(names, kinds))


def _categorical(names: Sequence[str], kinds: Sequence[Any]) -> frozenset[str]:
    return frozenset(name for name, kind in zip(names, kinds, strict=True) if hasattr(kind, "categories"))


def as_frame(rows: Any) -> Any:
    """A pandas DataFrame of a Polars or Arrow table, a dict of columns, one record or a list of them; else ``rows``."""
    if hasattr(rows, "collect_schema"):  # Polars, eager or lazy
        return rows.lazy().collect().to_pandas()
    if isinstance(rows, pa.Table | pa.RecordBatch):
        return rows.to_pandas()
    is_records = isinstance(rows, list | tuple) and len(rows) > 0 and all(isinstance(row, Mapping) for row in rows)
    if not is_records and (not isinstance(rows, Mapping) or hasattr(rows, "toarray")):  # a sparse matrix may be a dict
        return rows
    import pandas as pd

    if is_records:
        return pd.DataFrame(list(map(dict, rows)))
    try:
        return pd.DataFrame(dict(rows) if any(map(pd.api.types.is_list_like, rows.values())) else [dict(rows)])
    except ValueError as error:
        raise InputError(f"A dict must hold one value for each column, or equally many for each ({error}).") from None


def as_table(
    rows: Any, place: object, names: list[str] | None = None, any_cells: bool = False
) -> Table | Frame | Matrix:
    """``names`` replace those that ``rows`` has. With ``any_cells``, an array or list may hold more than numbers."""
    if isinstance(rows, Table | Frame | Matrix):
        return rows
    rows = as_frame(rows)
    is_array = isinstance(rows, list | tuple | np.ndarray)
    if any_cells and is_array and np.ndim(rows) == 2 and np.asarray(rows).dtype.kind in "OUS":
        return Matrix(place, np.asarray(rows, object), names)
    if names is None and hasattr(rows, "columns"):
        names = [str(column) for column in rows.columns]
    if names is not None and hasattr(rows, "iloc") and rows.shape[1:] == (len(names),):
        return Frame(place, rows, names)
    return Matrix(place, _as_array(rows, place), names)


def as_column(series: Any) -> pa.ChunkedArray:
    try:
        column = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # numbers among words
        import pandas as pd

        column = pa.array(pd.Series(series).astype("string"), from_pandas=True)
    return plain_column(column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column]))


def as_numpy(tensor: torch.Tensor) -> np.ndarray:
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).detach().cpu().numpy()


def _as_array(rows: Any, place: object) -> np.ndarray:
    if isinstance(rows, torch.Tensor):
        rows = as_numpy(rows)
    elif hasattr(rows, "toarray"):
        rows = from_sparse(rows, place)
    try:
        array: Any = rows if isinstance(rows, SparseRows) else np.asanyarray(rows)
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
