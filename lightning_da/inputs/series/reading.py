"""Any input of a series backbone: a file, a folder of them, an array or a DataFrame."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor
from torch.utils.data import Dataset

from lightning_da.core.errors import InputError
from lightning_da.inputs.contents import Contents, Request
from lightning_da.inputs.readers.formats import check_exists, read_tables
from lightning_da.inputs.readers.in_memory import InMemory
from lightning_da.inputs.readers.label_files import read_labels
from lightning_da.inputs.readers.numpy_files import map_array, open_npz
from lightning_da.inputs.readers.text import inner_suffix, plain_name
from lightning_da.inputs.row_roles import as_groups, as_weights
from lightning_da.inputs.rows import row_of
from lightning_da.inputs.selection import numbers_of
from lightning_da.inputs.series.arrays import from_array, from_series_variables, give_labels, padded
from lightning_da.inputs.series.clock import steady_time_columns
from lightning_da.inputs.series.cutting import cut
from lightning_da.inputs.series.logs import read_log
from lightning_da.inputs.series.series import Series, Side, short_name, whole_series
from lightning_da.inputs.series.stretches import find_stretches
from lightning_da.inputs.series.ts_files import read_ts
from lightning_da.inputs.series.windowing import Windowing
from lightning_da.inputs.series.windows import Windows
from lightning_da.inputs.tables.matrix import Matrix
from lightning_da.inputs.tables.memory import as_frame, as_numpy
from lightning_da.inputs.tables.roles import assign_roles
from lightning_da.inputs.tables.table import Table

_PIECE_ROWS = 2**17
_NO_DATA = ("", ".md", ".pdf", ".html", ".py", ".m", ".ipynb", ".yaml", ".json")


def files_in(given: Path | InMemory) -> list[Path | InMemory]:
    """A folder's files of its commonest format, by name; or else ``given`` alone."""
    if isinstance(given, InMemory) or not given.is_dir():
        return [given]
    files = sorted(each for each in given.iterdir() if each.is_file() and not each.name.startswith((".", "~$")))
    suffixes = {
        file: plain_name(file).suffix.lower() for file in files if file.stem.lower() not in ("readme", "license")
    }
    counts = Counter(suffix for suffix in suffixes.values() if suffix not in _NO_DATA)
    if not counts:
        raise InputError(f"{given} holds no table or array file. Give a folder with a file for each recording.")
    return [file for file, suffix in suffixes.items() if suffix == counts.most_common(1)[0][0]]


def read_series(given: Path | InMemory, request: Request, windowing: Windowing, labels: Any = None) -> Series:
    """The windows of a source or of a target, as the request says.

    Args:
        labels: Their file, or the labels themselves, if the input does not hold them.
    """
    files, parts = files_in(given), list[Series]()
    if labels is not None and len(files) > 1:
        raise InputError(f"{given} holds several files, so each must hold its own labels.")
    for file in files:
        parts += read_sides(file, request, windowing, [request.side], labels=labels)
        windowing, request = parts[-1].windowing, dataclasses.replace(request, like=parts[-1].layout)
    return Series.joined(parts, given)


def read_sides(
    given: Path | InMemory,
    request: Request,
    windowing: Windowing,
    sides: Sequence[Side],
    domain: str | None = None,
    labels: Any = None,
) -> list[Series]:
    """One file's windows for each of ``sides``. ``domain`` is the column or variable that tells the domains apart."""
    reading = request if labels is None else dataclasses.replace(request, labels="ignored")
    found = _open(given, reading, windowing, domain or (request.like.domain if request.like else None))
    if not isinstance(found, Series):
        if windowing.reads_logs:
            if isinstance(labels, Path):
                raise InputError(f"{given} has a row for each step, so its labels must be one of its columns.")
            own = None if labels is None else np.asarray(labels)
            log = read_log(_in_pieces(found), request, windowing, domain, own)
            stretches = find_stretches(log, request)
            return [cut(stretches, side) for side in sides]
        found = _from_rows(given, found, reading, windowing, domain)
    if isinstance(labels, Path):
        rows = Matrix(found.place, np.empty((len(found.windows), 0)))
        found.labels = read_labels(labels, Contents(rows, found.layout, ids=found.ids, notes=found.notes), request)
    elif labels is not None:
        give_labels(found, np.asarray(labels), f"The labels of {found.place}", request)
    return [found] * len(sides)


def _open(
    given: Path | InMemory, request: Request, windowing: Windowing, domain: str | None
) -> Series | Iterator[Table]:
    """The series of an array or a .ts file, or else a table."""
    if isinstance(given, InMemory):
        data = as_frame(given.data)
        if hasattr(data, "iloc"):
            return read_tables(InMemory(given.name, _with_index(data, windowing)), request)
        if isinstance(data, Windows):
            return whole_series(given.name, *data.unpadded(), data.channels, None, request, windowing)
        if isinstance(data, Dataset):
            data = [row_of(data[index]) for index in range(len(data))]  # type: ignore[arg-type]
        data = as_numpy(data) if isinstance(data, Tensor) else data
        return from_array(given.name, data if isinstance(data, np.ndarray) else padded(data, given), request, windowing)
    check_exists(given)
    suffix = given.suffix.lower()
    if suffix == ".npy":
        return from_array(given, map_array(given), request, windowing)
    if suffix in (".npz", ".mat"):
        from lightning_da.inputs.readers.matlab import open_matlab

        with (open_npz if suffix == ".npz" else open_matlab)(given) as variables:
            return from_series_variables(given, variables, request, suffix == ".mat", windowing, domain)
    if given.is_file() and inner_suffix(given) == ".ts":
        return read_ts(given, request, windowing)
    if suffix in (".parquet", ".pq") and windowing.reads_logs:
        from lightning_da.inputs.readers.columnar import parquet_pieces

        return parquet_pieces(given, request)
    return read_tables(given, request)


def _with_index(frame: Any, windowing: Windowing) -> Any:
    """A log's index may hold its times or its recordings."""
    index = frame.index
    if index.name is None and index.dtype.kind in "mM":
        index = index.rename(windowing.time or "time")
    levels = [name for name in index.names if name is not None and name not in frame.columns]
    return frame.set_axis(index).reset_index(levels) if levels and windowing.reads_logs else frame


def _in_pieces(tables: Iterator[Table]) -> Iterator[Table]:
    """So that a table which was read whole is not held as numbers twice over."""
    for table in tables:
        for start in range(0, len(table), _PIECE_ROWS):
            rows = slice(start, start + _PIECE_ROWS)
            yield dataclasses.replace(
                table,
                columns=[column[rows] for column in table.columns],
                row_numbers=table.row_numbers[rows],
                has_first_row=table.has_first_row and start == 0,
                has_last_row=table.has_last_row and rows.stop >= len(table),
            )


def _from_rows(
    given: object, tables: Iterator[Table], request: Request, windowing: Windowing, domain: str | None
) -> Series:
    """A table with a row for each series of one channel, and a column for each step."""
    if windowing.n_channels not in (None, 1):
        raise InputError(
            f"{given} is a table, and {request.owner} has windows of {windowing.n_channels} channels that were cut "
            "elsewhere. Give an array of shape (windows, channels, steps) here too."
        )
    parts = []
    for table in tables:
        if request.like is None and (steady := steady_time_columns(table)):
            raise InputError(
                f'{table.place} has a row for each step, at the times in "{steady[0]}". Say how to cut it into '
                f"windows, as in data.time={steady[0]} data.window=128."
            )
        if domain is not None:
            raise InputError(
                f"{given} has a row for each series, so data.domain cannot split it. Give each domain a file."
            )
        contents = numbers_of(assign_roles(table, request), dataclasses.replace(request, allow_missing=True))
        series = from_array(contents.table.place, contents.rows[:], request, windowing)
        series.layout, series.labels, series.ids = contents.layout, contents.labels, contents.ids
        series.notes += contents.notes
        if contents.groups is not None:
            series.groups = as_groups(contents.groups, required=request.side == "source")
        if contents.weights is not None and request.side == "source":
            series.weights = as_weights(contents.weights, request)
        if request.like is None:
            series.notes.append(
                f"{short_name(series.place)}: each row is read as a series of one channel, with a step in each column. "
                "If each row is a step, set data.window."
            )
        parts.append(series)
        windowing, request = series.windowing, dataclasses.replace(request, like=series.layout)
    return Series.joined(parts, given)
