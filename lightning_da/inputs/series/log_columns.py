"""Which of a log's columns are its channels, its times and its recordings."""

import dataclasses
import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lightning_da.core.errors import InputError
from lightning_da.inputs.columns import ColumnIndex, listed
from lightning_da.inputs.contents import Layout, Request
from lightning_da.inputs.encoding.guess import guess_reading, is_id_name
from lightning_da.inputs.series.clock import steady_time_columns
from lightning_da.inputs.series.windowing import Windowing
from lightning_da.inputs.tables.roles import first_layout
from lightning_da.inputs.tables.table import Table

_RECORDING_NAME = re.compile(
    r"(?i)id|(?:subj(?:ect)?|participant|patient|person|user|speaker|animal|session|recording|record|trial|run"
    r"|exp(?:eriment)?|series|sequence|unit|device|machine|engine)[\W_]?(?:id|no|nr|num|number|code|name|#)?"
)
_MOSTLY = 0.99


def names_recordings(name: str) -> bool:
    return bool(_RECORDING_NAME.fullmatch(name))


def is_steady_key(table: Table, position: int, windowing: Windowing) -> bool:
    """Whether a column's values last. Unless its name vouches for it, it must be filled, with a window for each."""
    cells = table.text(position)
    filled = cells.filter(pc.not_equal(cells, ""))
    count = len(filled.unique())
    if names_recordings(table.names[position]):
        return 0 < count <= max(1, len(cells) / 2)
    return len(filled) >= _MOSTLY * len(cells) and count <= max(1, len(cells) / (windowing.window or 2))


def first_log_layout(
    table: Table, request: Request, windowing: Windowing, domain: str | None, notes: list[str]
) -> tuple[Layout, Windowing, list[str]]:
    """From the first rows of the first source. Also gives the columns that are only guessed to name recordings."""
    if request.weights is not None:
        raise InputError("data.weights is for series that come as windows, and a log has a row for each step.")
    layout, table = first_layout(table, dataclasses.replace(request, id=None, groups=None))
    notes += [note for note in table.notes if not note.endswith("as the id.")]
    steady = steady_time_columns(table)
    time = _found(table, windowing.time, "time") if windowing.time else next(iter(steady), None)
    if time is not None and windowing.time is None:
        notes.append(f'{table.file_name}: the column "{time}" is taken as the time.')
    given = {"domain": domain, "groups": request.groups, "id": request.id}
    roles = {option: _found(table, name, option) for option, name in given.items() if name is not None}
    keys = list(dict.fromkeys([*roles.values(), *(_found(table, name, "recording") for name in windowing.recording)]))
    if layout.label is not None and layout.label in (time, *keys):
        raise InputError(f'"{layout.label}" is the label, so it cannot tell times or recordings too. Name another.')

    numeric = [_found(table, name, "numeric") for name in windowing.numeric]
    channels, guessed, left_out = list[str](), list[str](), list[str]()
    offered = {*layout.features, layout.id} - {time, *keys}
    for position, name in (pair for pair in enumerate(table.names) if pair[1] in offered):
        kind = getattr(guess_reading([table], position), "kind", None)
        is_named = names_recordings(name) or is_id_name(name) or name == layout.id
        is_code = is_named and (kind != "number" or _whole_numbers(table, position) is not None)
        if name in numeric:
            channels.append(name)
        elif (is_code or kind == "category") and not windowing.recording and is_steady_key(table, position, windowing):
            guessed.append(name)
        elif kind != "number" or is_code or name in steady or _counts_rows(table, position):
            left_out.append(name)
        else:
            channels.append(name)
    if not channels:
        raise InputError(f"{table.place} has no column of numbers to be a channel, only {listed(table.names, 20)}.")
    if left_out:
        notes.append(f"{listed(left_out)}: left out, as no measurement. To use such a column, name it in data.numeric.")
    layout = dataclasses.replace(
        layout,
        width=len(channels),
        columns=layout.columns and channels,
        id=None,
        unused=[name for name in table.names if name not in (*channels, layout.label)],
        groups=roles.get("groups"),
        domain=roles.get("domain"),
    )
    settled = windowing.replace(
        time=time, recording=keys + guessed, n_channels=len(channels), channels=layout.columns, id=roles.get("id")
    )
    return layout, settled, guessed


def _found(table: Table, name: str, option: str) -> str:
    return table.names[ColumnIndex(table.names, table.place).require(name, f"for data.{option}")]


def _whole_numbers(table: Table, position: int) -> np.ndarray | None:
    """A column's filled cells, if they are all whole numbers."""
    cells = table.text(position)
    with suppress(pa.ArrowInvalid):
        return cells.filter(pc.not_equal(cells, "")).cast(pa.float64()).cast(pa.int64(), safe=True).to_numpy()
    return None


def _counts_rows(table: Table, position: int) -> bool:
    numbers = _whole_numbers(table, position)
    return numbers is not None and len(numbers) > 2 and bool((np.diff(numbers) == 1).all())
