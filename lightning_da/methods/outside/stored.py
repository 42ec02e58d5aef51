"""A model's stored predictions: some columns of a table."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from lightning_da.core.errors import InputError
from lightning_da.data.answers import class_key, is_blank
from lightning_da.data.domain import Domain
from lightning_da.inputs.columns import ColumnIndex, listed, name_key
from lightning_da.inputs.contents import Contents, Layout, Request
from lightning_da.inputs.readers.formats import read_whole
from lightning_da.inputs.readers.label_files import ID_NAMES, lines_by_id
from lightning_da.inputs.tables.numbers import as_numbers
from lightning_da.inputs.tables.table import Table, as_strings
from lightning_da.methods.outside.meaning import Returned

_PREDICTION, _CONFIDENCE = "prediction", "confidence"
"""As in the package's own predictions.csv."""


def columns_of(table: Table, names: Sequence[str]) -> Table:
    """Those that hold the predictions."""
    index = ColumnIndex(table.names, table.place)
    for name in names:
        index.require(name, "with the model's predictions")
    return table.pick(index.find_all(names, "the model"))


def joined(
    path: Path, domain: Domain, rows: Table | None, layout: Layout, names: Sequence[str], request: Request
) -> Table:
    """The predictions in a file of their own, in the order of the domain's rows.

    Args:
        rows: The domain's table, with all its columns.
        names: The predictions' columns. By default they are all that the domain does not have.
    """
    own = Request(labels="ignored", encoding=request.encoding, decimal=request.decimal, header=request.header)
    table = read_whole(path, own)
    if not isinstance(table, Table):
        values = table.rows[:]
        columns = [pa.chunked_array([column]) for column in values.T]
        numbers = [str(at + 1) for at in range(len(columns))]
        table = Table(path, numbers, columns, np.arange(len(values)) + 1, has_header=False)
    keys = list(map(name_key, table.names))
    known = [key for name in (layout.id, request.id, *ID_NAMES) if name is not None and (key := name_key(name)) in keys]
    if known and len(keys) > 1:
        are_positions = np.array_equal(domain.ids, np.arange(len(domain))) and layout.domain is None
        cells = rows or Table(domain.name, [], [], np.arange(len(domain)))
        contents = Contents(cells, layout, ids=None if are_positions else domain.ids)
        table = table.take(lines_by_id(table, keys.index(known[0]), contents, "prediction"))
    elif len(table) != len(domain):
        raise InputError(
            f"{path} has {len(table):,} predictions for the {len(domain):,} rows of {domain.name}. "
            'Give one for each, in order, or add a column "id" to both.'
        )
    if names:
        return columns_of(table, names)
    others = {*known, *map(name_key, rows.names if rows and table.has_header else ())}
    kept = [at for at, key in enumerate(keys) if key not in others]
    return table.pick(kept or [at for at, key in enumerate(keys) if key not in known[:1]])


def read_stored(table: Table, classes: Sequence[Any], request: Request) -> Returned:
    """From a table whose columns all hold predictions. ``classes`` are empty for values.

    One column may hold the classes. The others hold a score for each class, or of one of two, or the confidence.
    """
    keys, positions = list(map(name_key, table.names)), range(len(table.names))
    for position in positions:
        cells = as_strings(table.columns[position])
        if blank := next(([text] for text in dict.fromkeys(cells) if is_blank(text, classes)), None):
            raise InputError(
                f"{table.cell(cells.index(blank[0]), position)}: the prediction is missing. "
                "Fill it in, or delete the row."
            )
    if not classes:
        if len(keys) > 1 and _PREDICTION not in keys:
            raise _unclear(table, "one column of values")
        return Returned(as_numbers(table.pick([keys.index(_PREDICTION) if len(keys) > 1 else 0]), request)[:, 0])

    numbers = {at: found for at in positions if (found := _numbers(table, at, request)) is not None}
    named = {at: name for at in numbers if (name := _class_in(table.names[at], classes)) is not None}
    if not table.has_header or (
        len(keys) == 1 and named and not isinstance(named[0], str) and not (numbers[0] % 1).any()
    ):
        named = {}  # a column such as model_1 may hold classes
    others = [at for at in positions if at not in named]
    is_one_a_class = not named and len(numbers) == len(keys) == len(classes) and _PREDICTION not in keys
    is_one_a_class = is_one_a_class and (
        len(keys) > 2 or len({bool((each % 1).any()) for each in numbers.values()}) == 1
    )
    labelled = [] if is_one_a_class else [at for at in others if at not in numbers or not (numbers[at] % 1).any()]
    label = keys.index(_PREDICTION) if _PREDICTION in keys and len(keys) > 1 else next(iter(labelled), None)
    predicted = None if label is None else np.array(as_strings(table.columns[label]))
    if label in numbers and not all(isinstance(name, str) for name in classes):
        predicted = numbers[label]
    scored = list(named)
    if scored and len(scored) >= len(classes) - (len(classes) == 2):
        own = [named[at] for at in scored]
        own = own if len(own) > 1 else [*(name for name in classes if name != own[0]), *own]
        rest = [at for at in others if at != label and at in numbers and keys[at] != _CONFIDENCE]
        if len(scored) > 1 and rest and (prefix := _prefix([table.names[at] for at in scored], own)) is not None:
            extra = [
                at for at in rest if prefix and table.names[at].startswith(prefix)
            ]  # classes that the source lacks
            scored, own = scored + extra, own + [table.names[at].removeprefix(prefix) for at in extra]
        return Returned(predicted, np.column_stack([numbers[at] for at in scored]), own)
    scored = [at for at in positions if at != label]
    if words := [at for at in scored if at not in numbers]:
        as_numbers(
            table.pick([at for at in words if _class_in(table.names[at], classes) is not None]), request
        )  # names the cell
        raise _unclear(table, "one column of classes, with any probabilities")
    if not scored:
        return Returned(predicted)
    scores = np.column_stack([numbers[at] for at in scored])
    if predicted is not None and len(scored) == 1 and (len(classes) > 2 or keys[scored[0]] == _CONFIDENCE):
        return Returned(predicted, confidence=scores[:, 0])
    return Returned(scores[:, 0]) if predicted is None and len(scored) == 1 else Returned(predicted, scores)


def _numbers(table: Table, position: int, request: Request) -> np.ndarray | None:
    try:
        return as_numbers(table.pick([position]), request)[:, 0]
    except InputError:
        return None


def _class_in(column: str, classes: Sequence[Any]) -> Any:
    """The class that a name such as ``yes``, ``p_yes`` or ``P(yes)`` ends with; of several, the longest."""
    by_key, name = {class_key(each): each for each in classes}, column.removesuffix(")").removesuffix("]")
    starts = [0, *(found.end() for found in re.finditer(r"[\W_]|(?<=[A-Za-z])(?=\d)", name))]
    return next((by_key[key] for start in starts if (key := class_key(name[start:])) in by_key), None)


def _prefix(columns: Sequence[str], classes: Sequence[Any]) -> str | None:
    prefixes = {column.removesuffix(str(name)) for column, name in zip(columns, classes, strict=True)}
    return prefixes.pop() if len(prefixes) == 1 else None


def _unclear(table: Table, wanted: str) -> InputError:
    return InputError(
        f"{table.place} has the columns {listed(table.names)}, and the predictions must be {wanted}. "
        "Name those that hold them with data.predictions."
    )
