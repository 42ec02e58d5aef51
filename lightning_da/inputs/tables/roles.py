"""Which of a table's columns are the features, the label and the id."""

import dataclasses
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from lightning_da.core.errors import InputError, suggestion
from lightning_da.inputs import limits
from lightning_da.inputs.columns import ColumnIndex, listed, name_key
from lightning_da.inputs.contents import Contents, Layout, Request
from lightning_da.inputs.labels import as_labels, in_own_type
from lightning_da.inputs.rules import NUMBERS_ONLY, TYPED
from lightning_da.inputs.tables.nonsamples import refuse_nonsamples
from lightning_da.inputs.tables.spectra import regridded
from lightning_da.inputs.tables.table import LABEL_NAMES, Table, as_strings

_NAMELESS = ("", "unnamed: 0")
_SAVED_INDEX = re.compile(r"index|unnamed: 0(\.\d+)*|\.\.\.1")  # as pandas and R name one that they read back


def assign_roles(table: Table, request: Request) -> Contents:
    """The table under the layout's column names, with its labels and ids taken out."""
    table, saved = _without_blank_margins(table)
    if request.rules == NUMBERS_ONLY:
        saved = [position for position in saved if name_key(table.names[position]) == "index"]
    if request.like is not None and request.like.columns and table.has_header:
        table = regridded(table, request.like.columns, request)
    layout = request.like or _first_layout(table, saved, request)
    by_name = table.has_header and layout.columns is not None
    given = table.names if by_name else _names_by_position(table, layout, request)
    names = _told_apart(given)
    index, as_given = ColumnIndex(names, table.place), ColumnIndex(given, table.place)
    features = {as_given.find(name) for name in layout.features}

    def find_again(name: str | None) -> int | None:
        """A name that this file repeats is refused, unless the source repeats it too."""
        if name is not None and _repeat(name, 1) not in (layout.order or ()):
            as_given.find(name)
        return None if name is None else index.find(name)

    def with_role(name: str | None, option: str) -> Table | None:
        """Only a source must have the column."""
        position = find_again(name)
        if name is not None and position is None and request.side == "source":
            raise _no_such_column(table, name, option, request)
        return None if position is None else table.pick([position])

    label = find_again(layout.label or request.label)
    wanted = request.id if request.predicting and request.id else layout.id or request.id
    identifier = find_again(wanted)
    if identifier is None and request.id and (request.predicting or (layout.lacks_id and request.side == "target")):
        raise _no_such_column(table, request.id, "id", request)
    if identifier is None and request.like is not None and table.index:
        identifier = next((i for i in index.matches(table.index[0]) if i != label and i not in features), None)
        if identifier is not None:
            table.notes.append(f'{table.file_name}: the column "{names[identifier]}" is taken as the id.')
    if identifier is None and layout.id:
        table.notes.append(f'{table.file_name} has no id column "{layout.id}", so its rows are numbered from 0.')
    if label is None and request.labels == "required":
        raise _no_such_column(table, layout.label or request.label or "label", "label", request)
    known = {label, identifier, *features}
    known.update(i for name in layout.unused for each in (index, as_given) for i in each.matches(name))
    if extra := [name for i, name in enumerate(given) if i not in known]:
        table.notes.append(f"{table.file_name}: {request.owner} has no {listed(extra)}, so that is left out.")

    refuse_nonsamples(table, identifier, request.rules)
    declared = frozenset(new for old, new in zip(table.names, names, strict=True) if old in table.declared)
    renamed = dataclasses.replace(table, names=names, shown=table.shown_names, declared=declared)
    contents = Contents(renamed, layout, notes=table.notes)
    if label is not None and request.labels != "ignored":
        cells, contents.declares_classes = as_strings(table.columns[label]), names[label] in declared
        contents.labels = as_labels(cells, lambda row: table.cell(row, label), request, table.notes, table.separator)
        if table.is_from_program:
            contents.labels = in_own_type(contents.labels, table.columns[label])
    if not request.predicting:
        contents.groups, contents.weights = with_role(layout.groups, "groups"), with_role(layout.weights, "weights")
    if identifier is not None:
        codes, cells = table.displayed.get(identifier, {}), as_strings(table.columns[identifier])
        contents.ids = np.array(list(map(codes.get, table.row_numbers.tolist(), cells)), dtype=object)
    return contents


def first_layout(table: Table, request: Request) -> tuple[Layout, Table]:
    """The layout of a first source, and the table under its names. No label is read."""
    table, saved = _without_blank_margins(table)
    layout = _first_layout(table, saved, request)
    return layout, dataclasses.replace(table, names=list(layout.order or table.names))


def _without_blank_margins(table: Table) -> tuple[Table, list[int]]:
    """Drops the columns that have neither a name nor a value, and names the other nameless ones.

    Also returns the positions of the columns that are saved indexes, with the best id among them first.
    """
    kept = [i for i, name in enumerate(table.names) if name or not table.is_blank(i)]
    names = [table.names[i] for i in kept]
    keys, saved = list(map(name_key, names)), []
    if table.has_header:
        leading = next((i for i, key in enumerate(keys) if key), 0)
        for i in (i for i, key in enumerate(keys) if key in _NAMELESS):
            names[i] = "index" if i in (0, len(names) - 1) and "index" not in names else f"column {kept[i] + 1}"
        saved = [names.index(name) for name in table.index if name in names]
        saved += [i for i, name in enumerate(names) if name_key(name) == "index"]
        saved += [i for i, key in enumerate(keys) if i < leading or _SAVED_INDEX.fullmatch(key)]
        saved += [i for i, key in enumerate(keys) if key == "level_0" and "index" in keys]  # reset_index, twice
    return dataclasses.replace(table.pick(kept), names=names, shown=None), list(dict.fromkeys(saved))


def _repeat(name: str, count: int) -> str:
    return f"{name} (repeat {count})" if count else name


def _told_apart(names: list[str]) -> list[str]:
    """A layout knows columns by name alone, so one whose name has occurred before gets another."""
    seen: dict[str, Iterator[int]] = defaultdict(itertools.count)
    return [_repeat(name, next(seen[name])) for name in names]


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


def _first_layout(table: Table, saved: list[int], request: Request) -> Layout:
    index, names, file = ColumnIndex(table.names, table.place), _told_apart(table.names), table.file_name
    limits.check_columns(table.place, len(names))

    def find(name: str, option: str) -> int:
        """By name, or by number from 1, or from -1 at the end."""
        is_number = bool(re.fullmatch(r"-?[1-9][0-9]{0,8}", name)) and abs(int(name)) <= len(names)
        if (position := index.find(name, rounded=not is_number)) is not None:
            return position
        if is_number:
            position = (int(name) - (int(name) > 0)) % len(names)
            if table.has_header:
                table.notes.append(f'{file}: {request.option(option)}={name} is the column "{table.names[position]}".')
            return position
        raise _no_such_column(table, name, option, request)

    def by_convention(conventional: tuple[str, ...], role: str, taken: set[int | None]) -> int | None:
        found = [i for i, name in enumerate(names) if name_key(name) in conventional and i not in taken]
        if len(found) != 1:
            return None
        table.notes.append(f'{file}: the column "{names[found[0]]}" is taken as the {role}.')
        return found[0]

    excluded = {i for name in request.exclude for i in index.matches(name, rounded=False) or [find(name, "exclude")]}
    label = None if request.label is None else find(request.label, "label")
    # Only the targets' ids are written out, so a source may do without.
    lacks_id = request.side == "source" and not re.fullmatch(r"-?\d+", request.id or "0")
    lacks_id = lacks_id and request.rules >= TYPED and not index.matches(request.id or "")
    identifier = None if request.id is None or lacks_id else find(request.id, "id")
    if label is not None and label == identifier:
        raise InputError(f'data.label and data.id are both "{names[label]}". Give each its own column.')
    groups = None if request.groups is None else find(request.groups, "groups")
    weights = None if request.weights is None else find(request.weights, "weights")
    if label is None and request.labels == "required":
        last = None if table.has_header else len(names) - 1
        label = by_convention(LABEL_NAMES, "label", {*excluded, identifier}) if table.has_header else last
        if label is None and table.usual_label is not None and request.rules >= TYPED:
            label = by_convention((name_key(table.usual_label),), "label", {*excluded, identifier})
        if label is None:
            raise InputError(f"Name the label column of {table.place} with data.label=NAME: {listed(names, 20)}.")
    if not table.has_header:
        place = "" if label is None else f"; column {label + 1} is the label"
        table.notes.append(f"{file} is read as having no header{place}.")
    if request.id is None:
        identifier = by_convention(("id",), "id", {*excluded, label})
    excluded.update(position for position in (groups, weights) if position is not None)
    if label is not None and label in (groups, weights):
        raise InputError(f'"{names[label]}" is the label, so it cannot give the groups or the weights. Name another.')
    for position in saved:
        if position in {*excluded, label, identifier}:
            continue
        if identifier is None and not lacks_id:
            identifier = position
            table.notes.append(f'{file}: the column "{names[position]}" is taken as the id.')
        else:
            excluded.add(position)
            table.notes.append(f'{file}: the index column is left out ("{names[position]}").')

    others = {*excluded, label, identifier}
    features = [name for i, name in enumerate(table.names) if i not in others]
    if not features:
        raise InputError(f"{table.place} has no feature columns, only {listed(names)}. Check the file's separator.")
    return Layout(
        width=len(features),
        columns=features if table.has_header else None,
        label=None if label is None else names[label],
        id=request.id if identifier is None else names[identifier],
        order=names,
        unused=[names[i] for i in sorted(excluded - {label, identifier})],
        groups=None if groups is None else names[groups],
        weights=None if weights is None else names[weights],
    )


def _names_by_position(table: Table, layout: Layout, request: Request) -> list[str]:
    """Names for a table that cannot be matched by name: the source's, with or without its other columns."""
    features, count = layout.features, len(table.names)
    if request.like is not None and (table.has_header or layout.columns is not None):
        lacking = request.owner if table.has_header else "it"
        table.notes.append(f"{table.file_name}: columns are matched by position, as {lacking} has no column names.")
    if table.has_header:
        given = {
            name_key(name)
            for name in (request.label, request.id, request.groups, request.weights, *request.exclude)
            if name
        }
        given |= {*LABEL_NAMES, "id", "index"}
        others = [name_key(name) in given or name in table.index for name in table.names]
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
