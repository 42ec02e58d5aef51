"""Labels that come in a file of their own: one a line in the rows' order, or beside the rows' ids."""

import dataclasses
import itertools
from pathlib import Path

import numpy as np

from lightning_da.core.errors import InputError
from lightning_da.inputs import limits
from lightning_da.inputs.columns import ColumnIndex, listed, name_key
from lightning_da.inputs.contents import Contents, Request
from lightning_da.inputs.labels import as_labels, unusable
from lightning_da.inputs.readers.formats import TABLES, check_exists, read_whole
from lightning_da.inputs.readers.numpy_files import map_array
from lightning_da.inputs.readers.text import inner_suffix, open_text
from lightning_da.inputs.readers.variables import array_labels
from lightning_da.inputs.rules import LATEST
from lightning_da.inputs.spellings import tidied_code
from lightning_da.inputs.tables.header import NUMBER
from lightning_da.inputs.tables.table import LABEL_NAMES, Table, as_strings

_SEPARATORS = ",;\t|"
ID_NAMES = ("id", "", "index", "unnamed: 0")


def read_labels(path: Path, rows: Contents, request: Request) -> np.ndarray | None:
    """The labels of ``rows``, to whose notes this adds."""
    check_exists(path)
    count, suffix = len(rows.table), inner_suffix(path)
    if suffix == ".npy":
        array = map_array(path)
        limits.check_values(path, array.shape)
        return array_labels(array, count, str(path), request, rows.notes)
    if suffix in (*TABLES, ".jsonl", ".ndjson"):
        return _from_table(path, rows, request, header=None)
    with open_text(path, request) as text:
        lines = [line.strip("\n") for line in itertools.islice(filter(str.strip, text), count + 2)]
    if request.rules >= LATEST and (separator := _separator(lines, rows, request)) is not None:
        return _from_table(path, rows, request, _is_header(lines[0].split(separator), lines, rows, request))
    cells = [line.strip().strip('"') for line in lines]
    if len(cells) == count + 1 and cells[0] not in cells[1:] and request.header is not False:
        rows.notes.append(f'{path.name}: the first line, "{cells.pop(0)}", is taken as a header.')
    return array_labels(np.array(cells, dtype=object), count, str(path), request, rows.notes)


def _separator(lines: list[str], rows: Contents, request: Request) -> str | None:
    """That of the lines' columns, if they have several. A class may have a comma in it, and so may a number."""
    ids = set(map(tidied_code, _ids(rows, "id") or ()))
    for separator in (*_SEPARATORS, " "):
        if not lines or 2 * sum(separator in line.strip() or line.startswith(separator) for line in lines) <= len(
            lines
        ):
            continue
        firsts = {tidied_code(line.split(separator)[0].strip('" ')) for line in lines}
        are_distinct = len(set(lines)) == len(lines) and not all(map(NUMBER.fullmatch, lines[1:]))
        has_names = len({name_key(each).strip('"') for each in lines[0].split(separator)} & _names(rows, request)) > 1
        if has_names or 2 * len(firsts & ids) > len(lines) or (are_distinct and len(lines) > 2):
            return separator
    return None


def _ids(rows: Contents, name: str) -> list[str] | None:
    """The rows' column of that name, which is no id to a run whose source lacks it; or else their ids."""
    if (
        isinstance(rows.table, Table)
        and name
        and name != rows.layout.id
        and (found := ColumnIndex(rows.table.names, rows.table.place).matches(name))
    ):
        return as_strings(rows.table.columns[found[0]])
    return None if rows.ids is None else list(map(str, rows.ids))


def _names(rows: Contents, request: Request) -> set[str]:
    own = (rows.layout.id, rows.layout.label, request.id, request.label)
    return {*ID_NAMES, *LABEL_NAMES, *(name_key(name) for name in own if name)}


def _is_header(first: list[str], lines: list[str], rows: Contents, request: Request) -> bool:
    cells = [cell.strip('" ') for cell in first]
    if set(map(name_key, cells)) & _names(rows, request):
        return True
    ids = map(tidied_code, _ids(rows, "id") or ())
    return len(lines) != len(rows.table) and set(map(tidied_code, cells)).isdisjoint(ids)


def _from_table(path: Path, rows: Contents, request: Request, header: bool | None) -> np.ndarray | None:
    table = read_whole(path, dataclasses.replace(request, header=header, like=None, sheet=None, exclude=()))
    assert isinstance(table, Table)
    try:
        identifier, label = _columns(table, rows, request)
        if identifier is not None:
            table = table.take(lines_by_id(table, identifier, rows))
            rows.notes.append(f"{path.name}: the labels are matched to the rows by id.")
        elif len(table) != len(rows.table):
            raise InputError(f"{path} has {len(table)} labels for {len(rows.table)} rows. Give one for each.")
    except InputError as error:
        return unusable(str(error), request, rows.notes)
    cells = as_strings(table.columns[label])
    return as_labels(cells, lambda row: table.cell(row, label), request, rows.notes, table.separator)


def _columns(table: Table, rows: Contents, request: Request) -> tuple[int | None, int]:
    """The positions of the id, if there is one, and of the label."""
    keys = list(map(name_key, table.names))

    def first_of(*names: str | None) -> int | None:
        return next((keys.index(name_key(name)) for name in names if name is not None and name_key(name) in keys), None)

    identifier, label = (
        first_of(rows.layout.id, request.id, *ID_NAMES),
        first_of(rows.layout.label, request.label, *LABEL_NAMES),
    )
    if not table.has_header:
        identifier = label = None
    others = [position for position in range(len(keys)) if position not in (identifier, label)]
    if label is None and len(keys) <= 2 and others:
        label = others.pop()
    if identifier is None and len(keys) == 2:
        identifier = others.pop()
    if label is None or (identifier is None and len(keys) > 1):
        raise InputError(
            f"{table.place} has the columns {listed(table.names)}. "
            'A file of labels has one column, or the columns "id" and "label".'
        )
    return identifier, label


def lines_by_id(table: Table, identifier: int, rows: Contents, what: str = "label") -> np.ndarray:
    """For each row, its place in the table. Rows without ids are numbered from 0, as in the predictions."""
    theirs = as_strings(table.columns[identifier])
    ids = _ids(rows, table.names[identifier] if table.has_header else "id")
    ours = list(map(str, range(len(rows.table)))) if ids is None else ids
    if ours == theirs:
        return np.arange(len(ours))
    if not set(ours) <= set(theirs):
        ours, theirs = list(map(tidied_code, ours)), list(map(tidied_code, theirs))
    lines: dict[str, int] = {}
    for line, name in enumerate(theirs):
        if lines.setdefault(name, line) != line:
            raise InputError(f'{table.cell(line, identifier)}: the id "{name}" occurs twice. Keep one {what} for it.')
    if ids is None and set(ours) != set(theirs):
        raise InputError(
            f"{table.place} gives its {what}s by id, and {rows.table.place} has no ids. "
            f"Name their column with data.id, or keep only the {what}s, in the rows' order."
        )
    if absent := [name for name in ours if name not in lines]:
        raise InputError(f"{table.place} has no {what} for the ids {listed(absent, 5)}. Give one for each row.")
    return np.array([lines[name] for name in ours])
