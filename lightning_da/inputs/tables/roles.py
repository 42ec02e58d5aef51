"""Which of a table's columns are the features, the label and the id."""

import dataclasses
import re

import numpy as np
import pyarrow as pa

from lightning_da.core.errors import InputError, suggestion
from lightning_da.inputs import limits
from lightning_da.inputs.columns import ColumnIndex, listed, name_key
from lightning_da.inputs.contents import Contents, Layout, Request
from lightning_da.inputs.labels import as_classes
from lightning_da.inputs.tables.table import LABEL_NAMES, Table

_INDEX_NAMES = ("", "unnamed: 0")
_TOTALS = ("total", "totals", "total:", "grand total", "sum")


def assign_roles(table: Table, request: Request) -> Contents:
    """The table under the layout's column names, with its labels and ids taken out."""
    table = _without_blank_margins(table)
    layout = request.like or _first_layout(table, request)
    by_name = table.has_header and layout.columns is not None
    names = table.names if by_name else _names_by_position(table, layout, request)
    index = ColumnIndex(names, table.place)
    label = _find_again(index, layout.label or request.label)
    identifier = _find_again(index, request.id if request.predicting and request.id else layout.id or request.id)

    if identifier is None and request.predicting and request.id:
        raise _no_such_column(table, request.id, "id", request)
    if identifier is None and layout.id:
        table.notes.append(f'{table.file_name} has no id column "{layout.id}", so its rows are numbered from 0.')
    if label is None and request.labels == "required":
        raise _no_such_column(table, layout.label or request.label or "label", "label", request)
    known = set(map(name_key, [*layout.features, *layout.unused]))
    if extra := [name for i, name in enumerate(names) if i not in (label, identifier) and name_key(name) not in known]:
        table.notes.append(f"{table.file_name}: {request.owner} has no {listed(extra)}, so that is left out.")

    _refuse_totals(table)
    contents = Contents(dataclasses.replace(table, names=names, shown=table.shown_names), layout, notes=table.notes)
    if label is not None and request.labels != "ignored":
        contents.labels = as_classes(_cells(table, label), lambda row: table.cell(row, label), request, table.notes)
    if identifier is not None:
        contents.ids = np.array(_cells(table, identifier), dtype=object)
    return contents


def _cells(table: Table, position: int) -> list[str]:
    column = table.columns[position]
    if pa.types.is_nested(column.type) or pa.types.is_boolean(column.type):
        return ["" if value is None else str(value) for value in column.to_pylist()]
    return table.text(position).to_pylist()


def _without_blank_margins(table: Table) -> Table:
    """Drops the columns that have neither a name nor a value, and names the other nameless ones."""
    kept = [i for i, name in enumerate(table.names) if name or not table.is_blank(i)]
    names = [table.names[i] for i in kept]
    if table.has_header:
        nameless = [i for i, name in enumerate(names) if name_key(name) in _INDEX_NAMES]
        for i in nameless:
            names[i] = "index" if i in (0, len(names) - 1) and "index" not in names else f"column {kept[i] + 1}"
    return dataclasses.replace(table, names=names, columns=[table.columns[i] for i in kept])


def _no_such_column(table: Table, name: str, option: str, request: Request) -> InputError:
    option = request.option(option)
    if not table.has_header:
        return InputError(
            f'{table.place} seems to have no header, so no column "{name}". Give {option} a number from 1 to '
            f"{len(table.names)}, or if the first row is a header, add {request.option('header')}=true."
        )
    several = " Write several as a list: [a,b]." if "," in name and option.endswith("exclude") else ""
    return InputError(
        f'{table.place} has no column "{name}" for {option}.{suggestion(name, table.names)} '
        f"Its columns are {listed(table.names, 20)}.{several}"
    )


def _find_again(index: ColumnIndex, name: str | None) -> int | None:
    return None if name is None else index.find(name)


def _first_layout(table: Table, request: Request) -> Layout:
    index, names, file = ColumnIndex(table.names, table.place), table.names, table.file_name
    limits.check_columns(table.place, len(names))

    def find(name: str, option: str) -> int:
        """By name, or by number from 1, or from -1 at the end."""
        if (position := index.find(name)) is not None:
            return position
        if re.fullmatch(r"-?[1-9][0-9]{0,8}", name) and abs(int(name)) <= len(names):
            position = (int(name) - (int(name) > 0)) % len(names)
            if table.has_header:
                table.notes.append(f'{file}: {request.option(option)}={name} is the column "{names[position]}".')
            return position
        raise _no_such_column(table, name, option, request)

    def by_convention(conventional: tuple[str, ...], role: str, taken: set[int | None]) -> int | None:
        found = [i for i, name in enumerate(names) if name_key(name) in conventional and i not in taken]
        if len(found) != 1:
            return None
        table.notes.append(f'{file}: the column "{names[found[0]]}" is taken as the {role}.')
        return found[0]

    excluded = {find(name, "exclude") for name in request.exclude}
    label = None if request.label is None else find(request.label, "label")
    identifier = None if request.id is None else find(request.id, "id")
    if label is not None and label == identifier:
        raise InputError(f'data.label and data.id are both "{names[label]}". Give each its own column.')
    if label is None and request.labels == "required":
        last = None if table.has_header else len(names) - 1
        label = by_convention(LABEL_NAMES, "label", {*excluded, identifier}) if table.has_header else last
        if label is None:
            raise InputError(f"Name the label column of {table.place} with data.label=NAME: {listed(names, 20)}.")
    if not table.has_header:
        place = "" if label is None else f"; column {label + 1} is the label"
        table.notes.append(f"{file} is read as having no header{place}.")
    if identifier is None:
        identifier = by_convention(("id",), "id", {*excluded, label})
    if (row_index := index.find("index")) is not None and row_index not in {*excluded, label, identifier}:
        if identifier is None:
            identifier = by_convention(("index",), "id", set())
        else:
            excluded.add(row_index)
            table.notes.append(f"{file}: the index column is left out.")

    others = {*excluded, label, identifier}
    features = [name for i, name in enumerate(names) if i not in others]
    if not features:
        raise InputError(f"{table.place} has no feature columns, only {listed(names)}. Check the file's separator.")
    return Layout(
        width=len(features),
        columns=features if table.has_header else None,
        label=None if label is None else names[label],
        id=None if identifier is None else names[identifier],
        order=names,
        unused=[names[i] for i in sorted(excluded - {label, identifier})],
    )


def _names_by_position(table: Table, layout: Layout, request: Request) -> list[str]:
    """Names for a table that cannot be matched by name: the source's, with or without its other columns."""
    features, count = layout.features, len(table.names)
    if request.like is not None and (table.has_header or layout.columns is not None):
        lacking = request.owner if table.has_header else "it"
        table.notes.append(f"{table.file_name}: columns are matched by position, as {lacking} has no column names.")
    if table.has_header:
        given = {name_key(name) for name in (request.label, request.id, *request.exclude) if name}
        given |= {*LABEL_NAMES, "id", "index"}
        others = [name_key(name) in given for name in table.names]
        if count - sum(others) == layout.width:
            remaining = iter(features)
            roles = {name_key(request.label or "label"): layout.label, name_key(request.id or "id"): layout.id}
            return [
                (roles.get(name_key(name)) or name) if other else next(remaining)
                for name, other in zip(table.names, others, strict=True)
            ]
    order = layout.order or [*features, layout.label or request.label or "label"]
    for names in (order, [name for name in order if name != layout.label], features):
        if len(names) == count:
            return names
    raise InputError(
        f"{table.place} has {count} columns, but {request.owner} has {layout.width} features in {len(order)} columns. "
        "Give both the same columns, or a header that names them."
    )


def _refuse_totals(table: Table) -> None:
    for position, column in enumerate(table.columns):
        last = column[-1].as_py()
        if isinstance(last, str) and name_key(last) in _TOTALS and _cells(table, position).count(last.strip()) == 1:
            raise InputError(f'{table.cell(-1, position)}: "{last}" marks a row of totals, not a sample. Delete it.')
