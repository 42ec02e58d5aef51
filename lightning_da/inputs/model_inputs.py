"""Later rows in both the forms that a model may take them in."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from lightning_da.inputs.encoding.encoding import Encoded
from lightning_da.inputs.tables.sparse import SparseRows
from lightning_da.inputs.tables.table import Table


class ModelInputs(NamedTuple):
    encoded: Encoded
    table: Table | None = None
    """With all its columns, for a model that takes them as the user has them."""

    @property
    def size(self) -> int:
        return len(self.encoded.rows)  # type: ignore[arg-type]

    @property
    def features(self) -> Any:
        return self.encoded.rows

    @property
    def given(self) -> Encoded | Table:
        """What the model's ``predict`` takes."""
        return self.encoded if self.table is None else self.table

    def part(self, indices: np.ndarray) -> "ModelInputs":
        return ModelInputs(self.encoded.part(indices), None if self.table is None else self.table.take(indices))

    @classmethod
    def joined(cls, parts: Sequence["ModelInputs"]) -> "ModelInputs":
        """End to end. Their features are matrices."""
        if len(parts) == 1:
            return parts[0]
        rows: Any = [part.features for part in parts]
        words = [part.encoded.words for part in parts if part.encoded.words is not None]
        are_sparse = all(isinstance(each, SparseRows) for each in rows)
        rows = SparseRows(_stacked([each.matrix for each in rows])) if are_sparse else np.vstack(rows)
        tables = [part.table for part in parts if part.table is not None]
        return cls(Encoded(rows, _stacked(words) if words else None), _joined(tables) if tables else None)


def _stacked(matrices: list[Any]) -> Any:
    from scipy import sparse

    return sparse.vstack(matrices, "csr")


def _joined(tables: Sequence[Table]) -> Table:
    """In the columns that all have. One that has several types becomes numbers, or else text."""
    names = [name for name in tables[0].names if all(name in table.names for table in tables)]
    columns = []
    for name in names:
        own = [table.columns[table.names.index(name)] for table in tables]
        if len(kinds := {column.type for column in own}) > 1:
            are_numbers = all(pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in kinds)
            own = [column.cast(pa.float64() if are_numbers else pa.large_string(), safe=False) for column in own]
        columns.append(pa.chunked_array([chunk for column in own for chunk in column.chunks], own[0].type))
    numbers = np.concatenate([table.row_numbers for table in tables])
    return dataclasses.replace(tables[0], names=names, columns=columns, row_numbers=numbers, shown=None, displayed={})
