"""Answers as :meth:`Result.answer` takes them."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lightning_da.core.errors import InputError
from lightning_da.core.schema import Schema
from lightning_da.data.answer_files import AnswerReader
from lightning_da.data.answer_rows import RowFinder
from lightning_da.data.answers import Answers, as_answers, by_position, is_blank
from lightning_da.evaluation.assessment import TaskData
from lightning_da.inputs.columns import listed, name_key
from lightning_da.inputs.contents import Request
from lightning_da.inputs.tables.memory import as_column, as_frame
from lightning_da.inputs.tables.table import Table

if TYPE_CHECKING:
    import pandas as pd


def read_answers(given: Any, data: TaskData, options: Mapping[str, Any]) -> tuple[Answers, list[str]]:
    """The answers in ``given``, of which there is at least one, and notes on them.

    Args:
        options: The job's ``data`` config.
    """
    target, classes = data.target_domain, data.schema.classes or None
    usual = None if classes or options.get("wild") == "keep" else _source_values(data)
    if isinstance(given, str | Path):
        request = Request(
            header=True, labels="ignored", encoding=options.get("encoding"), decimal=options.get("decimal")
        )
        reader = AnswerReader(target, classes and [*classes, *options.get("classes", [])], request, usual)
        return reader.read([Path(given).expanduser()]), reader.notes
    answers = as_answers(_by_row(given, data), len(target), classes, source_values=usual)
    if not answers:
        raise InputError("There is no answer in what was given. Fill in some labels, as in to_label.assign(label=...).")
    return answers, []


def usual_values(schema: Schema) -> np.ndarray | None:
    """Without the source's labels, about their range. ``None`` for classes."""
    return None if schema.quantity is None else schema.quantity[0] + schema.quantity[1] * np.array([-3.0, 3.0])


def _source_values(data: TaskData) -> np.ndarray | None:
    if not data.source_domains:
        return usual_values(data.schema)
    return np.concatenate([source.labels for source in data.source_domains])


def _by_row(given: Any, data: TaskData) -> Any:
    """A dict by row number, from whatever has keys."""
    import pandas as pd

    given = pd.Series(dict(given), dtype=object) if isinstance(given, Mapping) else as_frame(given)
    if isinstance(given, pd.DataFrame):
        if "label" not in given:
            raise InputError('A table of answers needs the column "label", as result.to_label has it.')
        if "id" in given:
            return _by_cells(given, data)
        given = given["label"]
    if not isinstance(given, pd.Series):
        return given
    index = pd.RangeIndex(len(data.target_domain)) if data.target_index is None else data.target_index
    if repeated := index[index.duplicated()].intersection(given.dropna().index).tolist():
        raise InputError(
            f"The target's index has {listed(repeated)} more than once, so an answer for it fits several rows. "
            "Fill in the column label of result.to_label and pass that, or give the target a unique index."
        )
    return by_position(given, index, data.target_domain.ids.tolist())


def _by_cells(frame: "pd.DataFrame", data: TaskData) -> dict[int, Any]:
    """As a file's lines are placed, since a table that has been through a spreadsheet has lost its index."""
    target, labels = data.target_domain, frame["label"].tolist()
    lines = np.flatnonzero([not is_blank(label, data.schema.classes) for label in labels])
    if len(lines) == 0:
        return {}
    names = list(map(str, frame.columns))
    table = Table("The answers", names, [as_column(cells) for _, cells in frame.iloc[lines].items()], lines + 1)
    shown = (column for column in target.typed_columns() if name_key(column.name) not in ("id", "label"))
    rows, _ = RowFinder(table, names.index("id"), target, shown).rows()
    found: dict[int, Any] = {}
    for line, row in zip(lines, rows, strict=True):
        if found.setdefault(row, labels[line]) != labels[line]:
            raise InputError(f'The answers, row {line + 1}: this id already has the answer "{found[row]}". Keep one.')
    return found
