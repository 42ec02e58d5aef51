"""to_label.csv: the rows that a run asks about, and that file as it comes back."""

import dataclasses
import hashlib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from torch.utils.data import Dataset

from lightning_da.core.csv_files import write_csv
from lightning_da.core.errors import InputError
from lightning_da.core.outcome import UNKNOWN_CLASS
from lightning_da.data.answer_rows import LONGEST_CELL, POSITION, RowFinder
from lightning_da.data.answers import Answers, as_known, is_blank, mistaken_for, without_wild
from lightning_da.data.domain import Domain
from lightning_da.inputs.columns import ColumnIndex, listed, name_key
from lightning_da.inputs.contents import Request
from lightning_da.inputs.label_values import as_values
from lightning_da.inputs.media.medium import IMAGES, SOUNDS
from lightning_da.inputs.readers.formats import read_whole
from lightning_da.inputs.rows import take
from lightning_da.inputs.tables.table import Table, as_strings
from lightning_da.inputs.tables.typed import Column

TO_LABEL, _CHECKSUM = "to_label.csv", "row checksum"
IMAGE, SOUND = IMAGES.noun, SOUNDS.noun
"""The columns that hold a row's path."""
_MOST_NAMED, _MOST_NAMELESS = 200, 20
_CHUNK_ROWS = 256


def question_columns(target: Domain, asked: np.ndarray, answers: Answers) -> dict[str, list[Any]]:
    """The table of to_label.csv by column: ``id``, ``label``, and the cells by which a person knows each row.

    Its rows are the ``asked`` ones, with empty text for a label, and then the answered ones. So one file holds every
    round.
    """
    rows = np.concatenate([asked, answers.rows]).astype(np.int64)
    columns = {"id": target.ids[rows].tolist(), "label": [""] * len(asked) + answers.labels.tolist()}
    if len(set(target.ids.tolist())) < len(target):
        columns[POSITION] = (rows + 1).tolist()
    if target.paths is not None:
        columns[SOUND if SOUNDS.includes(str(target.paths[0])) else IMAGE] = target.paths[rows].tolist()
    if target.windows is not None:
        columns |= {name: values[rows].tolist() for name, values in target.windows.spans.items()}
    columns |= {column.name: _cells(column, rows) for column in _shown_columns(target)}
    if _needs_checksum(target):
        columns[_CHECKSUM] = _checksums(target, rows)
    return columns


def write_questions(path: Path, target: Domain, asked: np.ndarray, answers: Answers) -> None:
    columns = question_columns(target, asked, answers)
    write_csv(path, list(columns), zip(*columns.values(), strict=True))


def _shows_columns(target: Domain) -> bool:
    is_table = target.windows is None and len(target.row_shape) == 1
    return is_table and (target.columns is not None or target.row_shape[0] <= _MOST_NAMELESS)


def _shown_columns(target: Domain) -> Iterator[Column]:
    for column in itertools.islice(target.typed_columns(), _MOST_NAMED) if _shows_columns(target) else ():
        is_taken = name_key(column.name) in ("id", "label", IMAGE, POSITION, _CHECKSUM)
        yield column._replace(name=f"{column.name} (column)") if is_taken else column


def _needs_checksum(target: Domain) -> bool:
    """Whether nothing else in the file would show that the rows have moved."""
    is_named = target.paths is not None or not np.array_equal(target.ids, np.arange(len(target)))
    return not (is_named or _shows_columns(target) or (isinstance(target.rows, Dataset) and not target.windows))


def _checksums(target: Domain, rows: np.ndarray) -> list[str]:
    """Each starts with a letter, so that a spreadsheet keeps it as text."""
    chunks = (rows[start : start + _CHUNK_ROWS] for start in range(0, len(rows), _CHUNK_ROWS))
    values = (
        row for chunk in chunks for row in take(target.windows or target.rows, chunk).float().nan_to_num().numpy()
    )
    return [f"x{hashlib.blake2b(row.tobytes(), digest_size=5).hexdigest()}" for row in values]


def _cells(column: Column, rows: np.ndarray) -> list[Any]:
    if not isinstance(column.values, np.ndarray):
        return [(text or "")[:LONGEST_CELL] for text in column.values.take(rows).to_pylist()]
    values = column.values[rows]
    if column.kind == "date":
        dates = np.datetime_as_string(np.nan_to_num(values).astype("datetime64[s]"))
        texts = [text.removesuffix("T00:00:00").replace("T", " ") for text in dates.tolist()]
    else:
        texts = [str(value).removesuffix(".0") for value in values]
    return ["" if value != value else text for value, text in zip(values, texts, strict=True)]


@dataclasses.dataclass
class AnswerReader:
    """Reads filled files for one target.

    Args:
        classes: Those that an answer may name without being doubted, or ``None`` if answers are values.
        source_values: If given, a value far from these and from the other answers is left out, with a note.

    Attributes:
        notes: After reading, what the user should know about the answers.
    """

    target: Domain
    classes: Sequence[Any] | None
    request: Request
    source_values: np.ndarray | None = None
    notes: list[str] = dataclasses.field(default_factory=list)

    def read(self, paths: Sequence[Path]) -> Answers:
        """Where files disagree, the later one counts."""
        labels: dict[int, Any] = {}
        cells: dict[int, str] = {}
        for path in paths:
            for row, (label, cell) in self._read_file(path).items():
                labels[row], cells[row] = label, cell
        if not labels:
            raise InputError(f"{listed(paths)}: the column label is empty. Fill in some rows, and save the file.")
        if self.classes is not None:
            labels = dict(zip(labels, as_known(list(labels.values()), self.classes), strict=True))
            if new := [label for label in dict.fromkeys(labels.values()) if label not in self.classes]:
                self.notes.append(
                    f"The answers add classes that the source lacks: {listed(new)}. The model will predict these too, "
                    "so if such an answer only means that you are unsure, leave its cell empty instead."
                )
        answers = Answers.of(labels)
        if self.classes is None and self.source_values is not None:
            answers, notes = without_wild(answers, self.source_values, cells.__getitem__)
            self.notes += notes
        self.notes.append(
            f"{len(answers.rows)} rows of {self.target.name} are answered. The baseline learns from them too; they "
            "keep their answers in the predictions, and are left out of every score."
        )
        return answers

    def _read_file(self, path: Path) -> dict[int, tuple[Any, str]]:
        """By target row, the answer and the cell that holds it."""
        table = read_whole(path, self.request)
        index = ColumnIndex(table.names, path) if isinstance(table, Table) else None
        if not isinstance(table, Table) or index is None or index.find("id") is None or index.find("label") is None:
            raise InputError(f'{path} needs the columns "id" and "label", as {TO_LABEL} has them.')
        identifier, label = index.find_all(["id", "label"], TO_LABEL)
        filled = self._filled(table, label)
        if not len(filled):
            return {}
        shown = list(_shown_columns(self.target))
        if index.find(_CHECKSUM) is not None and _needs_checksum(self.target):
            shown.append(Column(_CHECKSUM, "text", pa.array(_checksums(self.target, np.arange(len(self.target))))))
        rows, moved = RowFinder(filled, identifier, self.target, shown).rows()
        if moved:
            self.notes.append(
                f"{path}: the rows of {self.target.name} have moved, so {moved} answers were placed by their cells."
            )
        found: dict[int, tuple[Any, str]] = {}
        for line, (row, answer) in enumerate(zip(rows, self._labels(filled, label), strict=True)):
            earlier, _ = found.setdefault(row, (answer, filled.cell(line, label)))
            if earlier != answer:
                raise InputError(f'{filled.cell(line, label)}: this id already has the answer "{earlier}". Keep one.')
        return found

    def _filled(self, table: Table, label: int) -> Table:
        """The lines that have an answer."""
        texts = as_strings(table.columns[label])
        is_filled = [not is_blank(text, self.classes) for text in texts]
        if skipped := [text for text, filled in zip(texts, is_filled, strict=True) if text and not filled]:
            advice = "" if self.classes is None else " If that is a class, name it in data.classes."
            self.notes.append(
                f"{table.cell(texts.index(skipped[0]), label)}: {listed(dict.fromkeys(skipped))} counts as no answer "
                f"({len(skipped)} in all).{advice}"
            )
        return table.take(np.flatnonzero(is_filled))

    def _labels(self, table: Table, label: int) -> list[Any]:
        cells = as_strings(table.columns[label])
        if self.classes is None:
            return as_values(cells, lambda line: table.cell(line, label), self.request, table.separator).tolist()
        labels = as_known(cells, self.classes)
        numbered = all(isinstance(name, int) for name in self.classes)
        for answer in (each for each in dict.fromkeys(labels) if each not in (*self.classes, UNKNOWN_CLASS)):
            meant = mistaken_for(answer, self.classes)
            if meant is not None or str(answer).startswith("#") or (numbered and not isinstance(answer, int)):
                doubt = f"is none of {listed(self.classes)}" if meant is None else f'looks like a typo of "{meant}"'
                raise InputError(
                    f'{table.cell(labels.index(answer), label)}: "{answer}" {doubt}. Correct it, '
                    f"or if it is a new class, name it in data.classes."
                )
        return labels
