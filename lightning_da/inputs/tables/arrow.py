"""An Arrow table as a ``Table``, with what pandas recorded of its index."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa

from lightning_da.core.errors import NoRowsError
from lightning_da.inputs import limits
from lightning_da.inputs.tables.table import Table, as_strings, plain_column

_NAMELESS_LEVEL = re.compile(r"__index_level_\d+__")


def from_arrow(
    path: Path | str, stored: pa.Table, row_numbers: np.ndarray | None = None, with_index: bool = True
) -> Table:
    """A column of equally long lists, such as embeddings, becomes one column for each position."""
    if stored.num_rows == 0:
        raise NoRowsError(f"{path} has no rows. Give a table with one row for each sample.")
    recorded = stored.schema.pandas_metadata or {}
    stored, index = _with_index(stored, recorded.get("index_columns", []) if with_index else [])
    # Parquet gives categories back as such only if they are text.
    categories = {
        each.get("field_name") for each in recorded.get("columns", []) if each["pandas_type"] == "categorical"
    }
    names: list[str] = []
    columns, declared = [], set()
    for name, column in zip(stored.column_names, stored.columns, strict=True):
        if name in categories or pa.types.is_dictionary(column.type):
            declared.add(name.strip())
        column = plain_column(column)
        if (matrix := _as_matrix(column)) is not None:
            limits.check_columns(path, len(names) + matrix.shape[1])
            limits.check_values(path, (len(matrix), len(names) + matrix.shape[1]))
            names += [f"{name}[{position}]" for position in range(matrix.shape[1])]
            columns += [pa.chunked_array([values]) for values in matrix.T]
        else:
            names.append("" if name == "__index_level_0__" else name.strip())
            columns.append(column)
    numbers = np.arange(1, stored.num_rows + 1) if row_numbers is None else row_numbers
    return Table(path, names, columns, numbers, declared=frozenset(declared), index=tuple(map(str.strip, index)))


def _with_index(stored: pa.Table, levels: list[str | dict]) -> tuple[pa.Table, list[str]]:
    """The table with its index as columns, and their names. Several levels also get a column that joins them."""
    names: list[str] = []
    for level in levels:
        if isinstance(level, dict):  # a range, of which only the ends are stored
            span, name = range(level["start"], level["stop"], level["step"]), level["name"]
            if len(span) != stored.num_rows or (name is None and span == range(len(span))):
                continue
            level = "__index_level_0__" if name is None or str(name) in stored.column_names else str(name)
            stored = stored.append_column(level, pa.array(np.arange(span.start, span.stop, span.step)))
        if level not in stored.column_names:
            continue
        name = level
        if _NAMELESS_LEVEL.fullmatch(level):
            name = "index" if len(levels) == 1 and "index" not in stored.column_names else f"index {len(names) + 1}"
            stored = stored.rename_columns([name if each == level else each for each in stored.column_names])
        names.append(name)
    if len(names) > 1:
        joined = ["/".join(parts) for parts in zip(*(as_strings(plain_column(stored[n])) for n in names), strict=True)]
        names.insert(0, "/".join(names))
        stored = stored.append_column(names[0], pa.array(joined))
    return stored, names


def _as_matrix(column: pa.ChunkedArray) -> np.ndarray | None:
    if not isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType) or column.null_count:
        return None
    if not (pa.types.is_floating(column.type.value_type) or pa.types.is_integer(column.type.value_type)):
        return None
    lists = column.combine_chunks()
    if len(lists.value_lengths().unique()) > 1:
        return None
    return lists.flatten().to_numpy(zero_copy_only=False).astype(np.float64).reshape(len(lists), -1)
