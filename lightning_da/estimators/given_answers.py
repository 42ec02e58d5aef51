"""Answers as :meth:`Result.answer` takes them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lightning_da.core.errors import InputError
from lightning_da.core.schema import Schema
from lightning_da.data.answer_files import AnswerReader
from lightning_da.data.answer_rows import POSITION
from lightning_da.data.answers import Answers, as_answers, by_position
from lightning_da.evaluation.assessment import TaskData
from lightning_da.inputs.contents import Request
from lightning_da.inputs.tables.memory import as_frame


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

    ids = data.target_domain.ids.tolist()
    index = range(len(ids)) if data.target_index is None else data.target_index
    given = pd.Series(dict(given), dtype=object) if isinstance(given, Mapping) else as_frame(given)
    if isinstance(given, pd.DataFrame):
        if "label" not in given:
            raise InputError('A table of answers needs the column "label", as result.to_label has it.')
        # Its own columns name the rows, since a table that has been through a spreadsheet has lost its index.
        if POSITION in given:
            return by_position(given["label"].set_axis(list(given[POSITION])), range(1, len(ids) + 1))
        if "id" in given:
            return by_position(given["label"].set_axis(list(given["id"])), ids)
        given = given["label"]
    return by_position(given, index, ids) if isinstance(given, pd.Series) else given
