"""Parquet and Feather files."""

from pathlib import Path

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from lightning_da.inputs import limits
from lightning_da.inputs.contents import Request, parsing
from lightning_da.inputs.tables.arrow import from_arrow
from lightning_da.inputs.tables.table import Table


def read_parquet(path: Path, request: Request) -> Table:
    with parsing(path, "Parquet"), ParquetFile(path) as file:
        metadata = file.metadata
        limits.check_columns(path, metadata.num_columns)
        groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        limits.check_values(path, [sum(g.column(i).num_values for g in groups for i in range(g.num_columns))])
        limits.check_bytes(f"{path}, unpacked,", sum(g.total_byte_size for g in groups), limits.MAX_TEXT_BYTES)
        return from_arrow(path, file.read())


def read_feather(path: Path, request: Request) -> Table:
    """Only the numbers of rows and columns are declared, so the bytes are counted batch by batch."""
    from pyarrow.dataset import IpcFileFormat

    with parsing(path, "Feather"), pa.OSFile(str(path)) as source:
        file = pa.ipc.open_file(source)
        limits.check_columns(path, len(file.schema))
        limits.check_values(path, (IpcFileFormat().make_fragment(source).count_rows(), len(file.schema)))
        batches, size = [], 0
        for index in range(file.num_record_batches):
            batches.append(file.get_batch(index))
            size += batches[-1].nbytes
            limits.check_bytes(f"{path}, unpacked,", size, limits.MAX_TEXT_BYTES)
        stored = pa.Table.from_batches(batches, file.schema)
        stored.validate(full=True)  # damaged offsets would be read as they are
        return from_arrow(path, stored)
