"""Labels that have arrived, as numbers: a class's position or a value, and NaN where there is none yet."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lightning_da.core.errors import NoRowsError
from lightning_da.core.outcome import Classes
from lightning_da.core.values import Values
from lightning_da.inputs.columns import ColumnIndex, listed
from lightning_da.inputs.contents import Request
from lightning_da.inputs.readers.formats import read_tables
from lightning_da.inputs.readers.in_memory import InMemory
from lightning_da.inputs.spellings import Spellings, tidied_code
from lightning_da.inputs.tables.numbers import as_numbers
from lightning_da.inputs.tables.table import LABEL_NAMES, MISSING, Table, as_strings

NO_ID = 0


def column_of(table: Table, name: str, option: str) -> Table:
    return table.pick([ColumnIndex(table.names, table.place).require(name, f"for {option}")])


def first_of(table: Table, names: list[str | None]) -> Table | None:
    """The first of these columns that the table has."""
    index = ColumnIndex(table.names, table.place)
    return next((table.pick([at]) for name in filter(None, names) if (at := index.find(name)) is not None), None)


def id_codes(ids: Any) -> np.ndarray:
    """A 64-bit hash of each id's text, in which 17.0 is 17; or ``NO_ID`` for an empty one."""
    text = pa.array(ids).cast(pa.string())
    if pc.any(pc.ends_with(text, ".0")).as_py():
        text = pc.replace_substring_regex(text, r"^(-?\d+)\.0$", r"\1")
    cells = text.to_numpy(zero_copy_only=False)
    return np.where(cells == "", np.uint64(NO_ID), pd.util.hash_array(cells, categorize=False))


def read_labels(column: Table, outcome: Classes | Values, decimal: str | None, notes: list[str]) -> np.ndarray:
    """Every class that the model lacks gets the position after its last."""
    if isinstance(outcome, Values):
        return as_numbers(column, Request(decimal=decimal, allow_missing=True, predicting=True), notes)[:, 0]
    positions = {str(name): position for position, name in enumerate(outcome.names)}
    known = Spellings("typed", tidied_code, {name: name for name in positions})
    if set(positions) == {"False", "True"}:
        positions |= {"0": positions["False"], "1": positions["True"]}
    cells = column.text(0).dictionary_encode()
    texts = cells.dictionary.to_pylist()
    found = [
        positions.get(known.find(text) or text, np.nan if text.lower() in MISSING else len(known.known))
        for text in texts
    ]
    if new := [text for text, position in zip(texts, found, strict=True) if position == outcome.width]:
        notes.append(f"{column.file_name} has labels that are no class of the model: {listed(new, 3)}.")
    return np.array(found, float)[cells.indices.to_numpy()]


class LabelFiles(NamedTuple):
    """Labels that are kept apart from the log, sorted by their ids' codes."""

    ids: np.ndarray
    labels: np.ndarray
    uses: np.ndarray
    """How many rows each has been joined to."""

    @classmethod
    def read(
        cls, files: list[Path | InMemory], request: Request, outcome: Classes | Values, notes: list[str]
    ) -> "LabelFiles":
        """The labels are in the request's column, or in the only one beside the ids. An id's last label counts."""
        id, label = request.id or "id", request.label
        ids, labels = [np.zeros(0, np.uint64)], [np.zeros(0)]
        for table in (table for file in files for table in _tables(file, request)):
            own = first_of(table, [id, "id"]) or column_of(table, id, "id")
            others = [name for name in table.names if name != own.names[0]]
            column = first_of(table, [label, *LABEL_NAMES, others[0] if len(others) == 1 else None])
            found = read_labels(column or column_of(table, label or "label", "label"), outcome, request.decimal, notes)
            codes = id_codes(as_strings(own.columns[0]))
            ids.append(codes[kept := ~np.isnan(found) & (codes != NO_ID)])
            labels.append(found[kept])
        distinct, last = np.unique(np.concatenate(ids)[::-1], return_index=True)
        return cls(distinct, np.concatenate(labels)[::-1][last], np.zeros(len(last), np.int32))

    def joined(self, ids: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """``labels``, with those of the files in their place."""
        positions, found = look_up(ids, self.ids)
        np.add.at(self.uses, positions, 1)
        labels = labels.copy()
        labels[found] = self.labels[positions]
        return labels

    def notes(self) -> list[str]:
        notes = []
        if unused := int((self.uses == 0).sum()):
            notes.append(f"Labels whose id is in no row of the log so far are left aside ({unused:,}).")
        if shared := int((self.uses > 1).sum()):
            notes.append(f"Labels whose id is in several rows of the log count for all of those rows ({shared:,}).")
        return notes


def _tables(file: Path | InMemory, request: Request) -> Iterator[Table]:
    with suppress(NoRowsError):  # no label has come yet
        yield from read_tables(file, request)


def look_up(codes: np.ndarray, ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions in ``ordered`` of the ``codes`` that it has, and a mask of those codes."""
    positions = ordered.searchsorted(codes)
    found = positions < len(ordered)
    found[found] = ordered[positions[found]] == codes[found]
    return positions[found], found
