"""Parquet and Feather files, and Arrow streams."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from lightning_da.core.errors import InputError
from lightning_da.inputs import limits
from lightning_da.inputs.contents import Request, parsing
from lightning_da.inputs.rules import LATEST, TYPED
from lightning_da.inputs.tables.arrow import from_arrow
from lightning_da.inputs.tables.table import Table

_PIECE_CELLS = 2**20
_STREAM_START, _STREAM_END = b"\xff" * 4, b"\xff" * 4 + bytes(4)


def read_parquet(path: Path, request: Request) -> Table:
    unit = "us" if request.rules >= LATEST else None  # in nanoseconds, Spark's year 9999 would overflow
    with parsing(path, "Parquet"), ParquetFile(path, coerce_int96_timestamp_unit=unit) as file:
        metadata = file.metadata
        limits.check_columns(path, metadata.num_columns)
        groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        limits.check_values(path, [sum(g.column(i).num_values for g in groups for i in range(g.num_columns))])
        limits.check_bytes(f"{path}, unpacked,", sum(g.total_byte_size for g in groups), limits.MAX_TEXT_BYTES)
        return from_arrow(path, file.read(), with_index=request.rules >= TYPED)


def parquet_pieces(path: Path, request: Request) -> Iterator[Table]:
    """Some thousand rows at a time, so that the whole is never held."""
    with parsing(path, "Parquet"), ParquetFile(path, coerce_int96_timestamp_unit="us", buffer_size=2**20) as file:
        limits.check_columns(path, file.metadata.num_columns)
        total, size = file.metadata.num_rows, max(1, _PIECE_CELLS // max(1, file.metadata.num_columns))
        if total <= size:
            yield read_parquet(path, request)
            return
        start = 0
        for batch in file.iter_batches(size):
            stored = pa.Table.from_batches([batch], file.schema_arrow)
            table = from_arrow(path, stored, start + 1 + np.arange(len(batch)))
            table.has_first_row, table.has_last_row = start == 0, (start := start + len(batch)) == total
            yield table


def read_feather(path: Path, request: Request) -> Table:
    """Or a stream, as Hugging Face's datasets writes. Neither declares its size, so it is counted batch by batch."""
    from pyarrow.dataset import IpcFileFormat

    with parsing(path, "Feather"), pa.OSFile(str(path)) as source:
        is_stream = source.read_at(4, 0) == _STREAM_START
        source.seek(0)
        file = pa.ipc.open_stream(source) if is_stream else pa.ipc.open_file(source)
        limits.check_columns(path, len(file.schema))
        if not is_stream:
            limits.check_values(path, (IpcFileFormat().make_fragment(source).count_rows(), len(file.schema)))
        batches, size, rows = [], 0, 0
        for batch in file if is_stream else map(file.get_batch, range(file.num_record_batches)):
            batches.append(batch)
            size, rows = size + batch.nbytes, rows + batch.num_rows
            limits.check_values(path, (rows, len(file.schema)))
            limits.check_bytes(f"{path}, unpacked,", size, limits.MAX_TEXT_BYTES)
        if is_stream and source.read_at(len(_STREAM_END), source.size() - len(_STREAM_END)) != _STREAM_END:
            raise InputError(f"{path} is an Arrow stream without its end. It is cut off: save or copy it again.")
        stored = pa.Table.from_batches(batches, file.schema)
        stored.validate(full=True)  # damaged offsets would be read as they are
        return from_arrow(path, stored)
