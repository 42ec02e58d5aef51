"""Reads a log a piece at a time, and sets each period's rows aside in a temporary file."""

import dataclasses
import os
import pickle
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from lightning_da.core.errors import InputError, NoRowsError
from lightning_da.core.schema import TARGET
from lightning_da.inputs.contents import Layout
from lightning_da.inputs.encoding.date_cells import shown_order
from lightning_da.inputs.later_files import LaterFile, NewRows
from lightning_da.inputs.model_inputs import ModelInputs
from lightning_da.inputs.readers.formats import read_tables
from lightning_da.inputs.rows import chunk_indices, is_matrix
from lightning_da.inputs.series.moved_channels import channel_statistics
from lightning_da.inputs.tables.memory import as_column
from lightning_da.inputs.tables.table import LABEL_NAMES, Table, as_strings
from lightning_da.methods.base import Method
from lightning_da.monitoring.files import File
from lightning_da.monitoring.labels import column_of, first_of, id_codes, read_labels
from lightning_da.monitoring.periods import Calendar

ROW = np.dtype([("key", np.uint64), ("id", np.uint64), ("time", float), ("label", float)])
"""What is known of a logged row beside its features. The key is a hash, by which a later run knows it again."""
_ARRAYS_WITH_LABELS = (".npz", ".mat", ".svm", ".svmlight", ".libsvm", ".dat")
_BATCH_CELLS, _BATCH_ROWS, _HASHED_FEATURES = 2**21, 2**15, 256
_KIND_LENGTH = 60
MOST_PERIODS = 20_000


class _Place(NamedTuple):
    """Where in the temporary file a run of rows and their inputs begin."""

    rows: int
    inputs: int


@dataclasses.dataclass
class Log:
    """The arguments are those of :func:`monitor`. The features never gather in memory, in whatever order rows come."""

    model: Method
    spool: IO[bytes]
    calendar: Calendar
    time: str | None
    label: str | None
    id: str | None
    reading: dict[str, Any]
    has_ids: bool = False
    has_labels: bool = False
    channel_names: Sequence[str] = ()
    channels: dict[str, list[np.ndarray]] = dataclasses.field(default_factory=lambda: defaultdict(list))
    """For series, the statistics of each period's windows."""
    _places: dict[str, list[_Place]] = dataclasses.field(default_factory=lambda: defaultdict(list))
    _notes: dict[str, str] = dataclasses.field(default_factory=dict)

    @property
    def periods(self) -> Collection[str]:
        return self._places.keys()

    @property
    def _layout(self) -> Layout:
        selection = self.model.pipeline.selection
        return selection[0] if selection else Layout(0, self.model.schema.columns)

    @property
    def id_column(self) -> str:
        return self.id or self._layout.id or "id"

    @property
    def label_column(self) -> str | None:
        return self.label or self._layout.label

    @property
    def notes(self) -> list[str]:
        """Of each kind, the first."""
        return list(self._notes.values())

    def read(self, file: File, period: str) -> None:
        """Without a time column, all the file's rows are of ``period``."""
        try:
            self._read(file, period)
        except NoRowsError:  # as just after a rotation
            self._notes[f"empty {file}"] = f"{file.name} has no rows."

    def _read(self, file: File, period: str) -> None:
        later, untimed = self._opened(file), 0
        for new in later.pieces():
            rows, notes = np.zeros(len(new.ids), ROW), list(new.notes)
            by_period = {period: np.arange(len(rows))}
            if self.time is not None:
                column = self._times(new, file, self.time)
                rows["time"], by_period = self.calendar.periods(column, notes, partial(self._date_order, later))
                untimed += len(rows) - sum(map(len, by_period.values()))
            if len(by_period.keys() | self._places.keys()) > MOST_PERIODS:
                raise InputError(f"The log has more than {MOST_PERIODS:,} periods. Choose longer ones with every.")
            if (ids := self._ids(new)) is not None:
                rows["id"], self.has_ids = id_codes(ids), True
            if new.domains is not None and (new.domains.names != "target").any():
                notes.append(f"{file.name}: rows of a source domain are monitored as if they were the target's.")
            rows["label"] = self._labels(new, notes)
            rows["key"] = _mixed(_mixed(rows["id"], rows["time"].view(np.uint64)), _row_hashes(new.rows.rows))
            inputs = ModelInputs(new.rows, new.table if self.model.needs_raw_rows else None)
            for name, own in by_period.items():
                if new.windows is not None:
                    self.channels[name].append(channel_statistics([new.windows.part(own)]))
                    self.channel_names = new.windows.channel_names
                for start in range(0, len(own), size := _batch_size(inputs)):
                    part = own[start : start + size]
                    self._places[name].append(_Place(self._put(rows[part]), self._put(inputs.part(part))))
            for note in notes:
                self._notes.setdefault(re.sub(r"[\d,.]+", "", note.replace(file.name, ""))[:_KIND_LENGTH], note)
        if untimed:
            self._notes[f"untimed {file}"] = f"{file.name}: rows without a time are in no period ({untimed:,})."

    def rows(self, period: str) -> np.ndarray:
        """Of the type ``ROW``. Copies of a row get different keys, by their number among themselves."""
        rows = np.concatenate([self._get(place.rows) for place in self._places[period]])
        order = rows["key"].argsort(kind="stable")
        copies = np.arange(len(rows)) - rows["key"][order].searchsorted(rows["key"][order])
        rows["key"][order] += copies.astype(np.uint64)
        return rows

    def inputs(self, period: str, chosen: np.ndarray) -> Iterator[ModelInputs]:
        """Those of the period's rows that the mask ``chosen`` marks, in order and some thousands at a time."""
        parts, start = list[ModelInputs](), 0
        for place in self._places[period]:
            inputs = self._get(place.inputs)
            own, start = np.flatnonzero(chosen[start : start + inputs.size]), start + inputs.size
            parts += [inputs if len(own) == inputs.size else inputs.part(own)] if len(own) else []
            if parts and (not is_matrix(inputs.features) or 2 * sum(part.size for part in parts) > _batch_size(inputs)):
                yield ModelInputs.joined(parts)
                parts = []
        if parts:
            yield ModelInputs.joined(parts)

    def _put(self, content: object) -> int:
        position = self.spool.seek(0, os.SEEK_END)
        pickle.dump(content, self.spool, pickle.HIGHEST_PROTOCOL)
        return position

    def _get(self, position: int) -> Any:
        self.spool.seek(position)
        return pickle.load(self.spool)  # only what this process wrote, to a file that has no name

    def _opened(self, file: File) -> LaterFile:
        later = LaterFile(self.model.pipeline, file, TARGET, str(self.model.device), adapting=True, **self.reading)
        layout, own = later.request.like, [self.time, self.id_column, self.label, *LABEL_NAMES]
        assert layout is not None
        layout = dataclasses.replace(layout, unused=[*layout.unused, *filter(None, own)])
        # A table's labels are read here, since some may be lacking yet.
        holds_arrays = isinstance(file, Path) and file.suffix.lower() in _ARRAYS_WITH_LABELS
        holds_arrays = holds_arrays or self.model.pipeline.windowing is not None
        later.request = dataclasses.replace(
            later.request, like=layout, labels="optional" if holds_arrays else "ignored"
        )
        return later

    def _date_order(self, later: LaterFile) -> str | None:
        """As any date in the file shows it, or else as in training."""
        tables, encoding = read_tables(later.path, later.request), self.model.pipeline.encoding
        shown = (shown_order(column_of(table, str(self.time), "time")) for table in tables)
        return next(filter(None, shown), None if encoding is None else encoding.date_order)

    def _times(self, new: NewRows, file: File, name: str) -> Table:
        """A window of a series has the time of its first step."""
        if new.table is not None:
            return column_of(new.table, name, "time")
        spans, windowing = new.windows.spans if new.windows else {}, self.model.pipeline.windowing
        if (cells := spans.get("start" if windowing and name == windowing.time else name)) is None:
            raise InputError(f'{file} has no column "{name}" for time. Without time, each file is one period.')
        return Table(file, [name], [as_column(cells)], new.first + 1 + np.arange(len(cells)))

    def _ids(self, new: NewRows) -> Any:
        are_numbered = new.ids.dtype.kind == "i" and np.array_equal(new.ids, new.first + np.arange(len(new.ids)))
        if new.table is None or (self.id is None and not are_numbered):
            return None if are_numbered else new.ids
        column = first_of(new.table, ["id"]) if self.id is None else column_of(new.table, self.id, "id")
        return None if column is None else as_strings(column.columns[0])

    def _labels(self, new: NewRows, notes: list[str]) -> np.ndarray | float:
        outcome, decimal = self.model.schema.outcome, self.reading.get("decimal")
        if new.table is None:
            if new.labels is None or (
                new.paths is not None and not {*map(str, outcome.names)} & {*map(str, new.labels)}
            ):
                return np.nan  # the folders of images may be dates or cameras
            cells = as_column(np.asarray(new.labels)).cast(pa.string())
            found = read_labels(
                Table("The log", ["label"], [cells], np.arange(len(cells)) + 1), outcome, decimal, notes
            )
            return found if new.scored is None else np.where(new.scored, found, np.nan)
        usual = [name for name in LABEL_NAMES if self.label is None and name not in self._layout.features]
        column = first_of(new.table, [self.label_column, *usual])
        self.has_labels |= column is not None
        return np.nan if column is None else read_labels(column, outcome, decimal, notes)


def _batch_size(inputs: ModelInputs) -> int:
    width = inputs.features.shape[1] if is_matrix(inputs.features) else 1
    return int(np.clip(_BATCH_CELLS // width, 64, _BATCH_ROWS))


def _row_hashes(rows: Any) -> np.ndarray:
    """Of the first features, as float32."""
    if not is_matrix(rows):
        return np.zeros(len(rows), np.uint64)
    factors = pd.util.hash_array(np.arange(1, _HASHED_FEATURES + 1)) | np.uint64(1)
    found = []
    for indices in chunk_indices(rows):
        with np.errstate(over="ignore"):
            cells = np.nan_to_num(
                rows[indices[0] : indices[-1] + 1][:, :_HASHED_FEATURES].astype(np.float32), nan=-1e38
            )
        found.append((cells + np.float32(0)).view(np.uint32).astype(np.uint64) @ factors[: cells.shape[1]])
    return np.concatenate(found)


def _mixed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return pd.util.hash_array(pd.util.hash_array(first) + second)
