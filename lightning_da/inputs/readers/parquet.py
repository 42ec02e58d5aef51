"""Parquet files."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from lightning_da.core.errors import InputError
from lightning_da.inputs import limits
from lightning_da.inputs.contents import Request, parsing
from lightning_da.inputs.tables.table import Table, plain_column

_PANDAS_INDEX = "__index_level_0__"


def read_parquet(path: Path, request: Request) -> Table:
    """A column of equally long lists, such as embeddings, becomes one column for each position."""
    with parsing(path, "Parquet"), ParquetFile(path) as file:
        metadata = file.metadata
        limits.check_columns(path, metadata.num_columns)
        groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        limits.check_values(path, [sum(g.column(i).num_values for g in groups for i in range(g.num_columns))])
        limits.check_bytes(f"{path}, unpacked,", sum(g.total_byte_size for g in groups), limits.MAX_TEXT_BYTES)
        stored = file.read()
    if stored.num_rows == 0:
        raise InputError(f"{path} has no rows. Give a table with one row for each sample.")
    names: list[str] = []
    columns = []
    for name, column in zip(stored.column_names, stored.columns, strict=True):
        column = plain_column(column)
        if (matrix := _as_matrix(column)) is not None:
            limits.check_columns(path, len(names) + matrix.shape[1])
            names += [f"{name}[{index}]" for index in range(matrix.shape[1])]
            columns += [pa.chunked_array([values]) for values in matrix.T]
        else:
            names.append("" if name == _PANDAS_INDEX else name.strip())
            columns.append(column)
    return Table(path, names, columns, np.arange(1, stored.num_rows + 1))


def _as_matrix(column: pa.ChunkedArray) -> np.ndarray | None:
    if not isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType) or column.null_count:
        return None
    if not (pa.types.is_floating(column.type.value_type) or pa.types.is_integer(column.type.value_type)):
        return None
    lists = column.combine_chunks()
    if len(lists.value_lengths().unique()) > 1:
        return None
    return lists.flatten().to_numpy(zero_copy_only=False).astype(np.float64).reshape(len(lists), -1)
