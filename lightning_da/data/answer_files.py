"""to_label.csv: the rows that a run asks about, and that file as it comes back."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lightning_da.core.csv_files import write_csv
from lightning_da.core.errors import InputError
from lightning_da.data.answers import Answers, as_known, class_key, is_blank, mistaken_for
from lightning_da.data.domain import Domain
from lightning_da.inputs.columns import ColumnIndex, listed, name_key, number_in
from lightning_da.inputs.contents import Request
from lightning_da.inputs.label_values import as_values
from lightning_da.inputs.readers.formats import read_whole
from lightning_da.inputs.tables.table import Table, as_strings
from lightning_da.inputs.tables.typed import Column

TO_LABEL, IMAGE, _POSITION = "to_label.csv", "image", "target row"
_MOST_NAMED, _MOST_NAMELESS = 200, 20
_LONGEST_CELL = 30_000
"""A spreadsheet holds little more."""
_CHECKED_COLUMNS = 5


def write_questions(path: Path, target: Domain, asked: np.ndarray, answers: Answers) -> None:
    """The ``asked`` rows with no label, and then those that have been answered, so that one file holds every round."""
    rows = np.concatenate([asked, answers.rows])
    columns = {"id": target.ids[rows].tolist(), "label": [""] * len(asked) + answers.labels.tolist()}
    if len(np.unique(target.ids) if target.ids.dtype != object else set(target.ids)) < len(target):
        columns[_POSITION] = (rows + 1).tolist()
    if target.paths is not None:
        columns[IMAGE] = target.paths[rows].tolist()
    for column in _shown_columns(target):
        taken = name_key(column.name) in ("id", "label", IMAGE, _POSITION)
        columns[f"{column.name} (column)" if taken else column.name] = _cells(column, rows)
    write_csv(path, list(columns), zip(*columns.values(), strict=True))


def _shown_columns(target: Domain) -> Iterator[Column]:
    if target.columns is not None or np.prod(target.row_shape) <= _MOST_NAMELESS:
        yield from (column for _, column in zip(range(_MOST_NAMED), target.typed_columns(), strict=False))


def _cells(column: Column, rows: np.ndarray) -> list[Any]:
    if not isinstance(column.values, np.ndarray):
        return [(text or "")[:_LONGEST_CELL] for text in column.values.take(rows).to_pylist()]
    values = column.values[rows]
    if column.kind == "date":
        dates = np.datetime_as_string(np.nan_to_num(values).astype("datetime64[s]"))
        texts = [text.removesuffix("T00:00:00").replace("T", " ") for text in dates.tolist()]
    else:
        texts = [str(value).removesuffix(".0") for value in values]
    return ["" if value != value else text for value, text in zip(values, texts, strict=True)]


@dataclasses.dataclass
class AnswerReader:
    """``classes`` are those that an answer may name without being doubted, or ``None`` if answers are values."""

    target: Domain
    classes: Sequence[Any] | None
    request: Request
    notes: list[str] = dataclasses.field(default_factory=list)

    def read(self, paths: Sequence[Path]) -> Answers:
        """Where files disagree, the later one counts."""
        found: dict[int, Any] = {}
        for path in paths:
            found |= self._read_file(path)
        if not found:
            raise InputError(f"{listed(paths)}: the column label is empty. Fill in some rows, and save the file.")
        rows = sorted(found)
        labels = [found[row] for row in rows]
        if self.classes is not None:
            labels = as_known(labels, self.classes)
            if new := [label for label in dict.fromkeys(labels) if label not in self.classes]:
                self.notes.append(f"The answers add classes that the source lacks: {listed(new)}.")
        self.notes.append(
            f"{len(rows)} rows of {self.target.name} are answered. The baseline learns from them too; they keep their "
            "answers in the predictions, and are left out of every score."
        )
        return Answers(np.array(rows), np.array(labels))

    def _read_file(self, path: Path) -> dict[int, Any]:
        table = read_whole(path, self.request)
        index = ColumnIndex(table.names, path) if isinstance(table, Table) else None
        if not isinstance(table, Table) or index is None or index.find("id") is None or index.find("label") is None:
            raise InputError(f'{path} needs the columns "id" and "label", as {TO_LABEL} has them.')
        identifier, label = index.find_all(["id", "label"], TO_LABEL)
        cells = as_strings(table.columns[label])
        filled = table.take(np.flatnonzero([not is_blank(text) for text in cells]))
        if not len(filled):
            return {}
        rows, labels = self._rows(filled, index, identifier), self._labels(filled, label)
        self._check_same_rows(filled, index, rows)
        found: dict[int, Any] = {}
        for line, (row, answer) in enumerate(zip(rows, labels, strict=True)):
            if found.setdefault(row, answer) != answer:
                raise InputError(
                    f'{filled.cell(line, label)}: this id already has the answer "{found[row]}". Keep one.'
                )
        return found

    def _rows(self, table: Table, index: ColumnIndex, identifier: int) -> list[int]:
        exact, close = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
        for row, name in enumerate(map(str, self.target.ids.tolist())):
            exact[name].append(row)
        ids, position = as_strings(table.columns[identifier]), index.find(_POSITION)
        if not all(name in exact for name in ids):
            for name, own in exact.items():
                close[class_key(name)] += own
        positions, rows = None if position is None else as_strings(table.columns[position]), list[int]()
        for line, name in enumerate(ids):
            found = exact.get(name) or close.get(class_key(name), [])
            if len(found) > 1 and positions:
                found = [row for row in found if class_key(row + 1) == class_key(positions[line])]
            if len(found) != 1:
                fault = f"{len(found)} rows have" if found else "no row has"
                raise InputError(
                    f'{table.cell(line, identifier)}: in {self.target.name}, {fault} the id "{name}". '
                    f"Keep the ids as {TO_LABEL} gave them, and use the target that it was written for."
                )
            rows += found
        return rows

    def _labels(self, table: Table, label: int) -> list[Any]:
        cells = as_strings(table.columns[label])
        if self.classes is None:
            return as_values(cells, lambda line: table.cell(line, label), self.request, table.separator).tolist()
        labels = as_known(cells, self.classes)
        numbered = all(isinstance(name, int) for name in self.classes)
        for answer in (each for each in dict.fromkeys(labels) if each not in self.classes):
            meant = mistaken_for(answer, self.classes)
            if meant is not None or str(answer).startswith("#") or (numbered and not isinstance(answer, int)):
                doubt = f"is none of {listed(self.classes)}" if meant is None else f'looks like a typo of "{meant}"'
                raise InputError(
                    f'{table.cell(labels.index(answer), label)}: "{answer}" {doubt}. Correct it, '
                    f"or if it is a new class, name it in data.classes."
                )
        return labels

    def _check_same_rows(self, table: Table, index: ColumnIndex, rows: list[int]) -> None:
        """Ids that only count the rows fit any file, so the numbers beside them must fit too."""
        shared = (
            (column, position)
            for column in _shown_columns(self.target)
            if column.kind == "number" and (position := index.find(column.name)) is not None
        )
        agreements = [
            np.isclose(number[0], value, rtol=0.01, atol=number[1])
            for _, (column, position) in zip(range(_CHECKED_COLUMNS), shared, strict=False)
            for text, value in zip(as_strings(table.columns[position]), column.values[rows], strict=True)
            if (number := number_in(text))
        ]
        if len(agreements) >= _CHECKED_COLUMNS and np.mean(agreements) < 0.6:
            raise InputError(
                f"{table.place} shows other values than {self.target.name} has under those ids. "
                "Use the target that it was written for, in the same order; or keep only the columns id and label."
            )
