"""Tables with a row for each step. They are read a piece at a time, and only their numbers are kept."""

import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lightning_da.core.errors import InputError
from lightning_da.inputs import limits
from lightning_da.inputs.columns import ColumnIndex, listed
from lightning_da.inputs.contents import Layout, Request
from lightning_da.inputs.label_values import REAL
from lightning_da.inputs.labels import as_labels, in_own_type, merged_spellings
from lightning_da.inputs.selection import select
from lightning_da.inputs.series.clock import Clock
from lightning_da.inputs.series.log_columns import first_log_layout, is_steady_key, names_recordings
from lightning_da.inputs.series.series import order_note, short_name
from lightning_da.inputs.series.windowing import Windowing
from lightning_da.inputs.spellings import rule_for, tidied_code
from lightning_da.inputs.tables.memory import as_column
from lightning_da.inputs.tables.numbers import shown_decimal
from lightning_da.inputs.tables.roles import assign_roles
from lightning_da.inputs.tables.table import MISSING, Table, as_strings, is_text

_NO_LABEL = MISSING - {"none", "null", "-"}
"""Among words, those three may well be a class."""


@dataclass
class Log:
    """The steps in the table's order."""

    place: object
    signal: np.ndarray
    """Of shape (steps, channels), with NaN for missing values."""
    times: np.ndarray
    """Without a column of times, the rows' positions."""
    clock: Clock
    recordings: np.ndarray
    """For each step, its recording's index into the columns of ``keys``."""
    keys: dict[str, np.ndarray]
    codes: np.ndarray | None
    """For each step, its label's index into ``labels``, or -1."""
    labels: np.ndarray | None
    layout: Layout
    windowing: Windowing
    notes: list[str]


class _Codes:
    """Numbers the distinct rows of some columns, over all the pieces of a table."""

    def __init__(self) -> None:
        self.known: dict[tuple[str, ...], int] = {}
        self.first_cells: list[str] = []
        self._codes = bytearray()

    def add(self, table: Table) -> None:
        coded = [column.combine_chunks().dictionary_encode("encode") for column in table.columns]
        texts = [as_strings(pa.chunked_array([each.dictionary])) for each in coded]
        indices, joint = [each.indices.to_numpy() for each in coded], np.zeros(len(table), np.int64)
        firsts = joint[:1]
        for own in indices:
            _, firsts, joint = np.unique(joint * len(table) + own, return_index=True, return_inverse=True)
        codes = np.empty(len(firsts), np.int32)
        for index in np.argsort(firsts):
            cells = tuple(words[own[firsts[index]]] for words, own in zip(texts, indices, strict=True))
            if cells not in self.known and coded:
                self.first_cells.append(table.cell(firsts[index], 0))
            codes[index] = self.known.setdefault(cells, len(self.known))
        self._codes += codes[joint].tobytes()

    @property
    def codes(self) -> np.ndarray:
        return np.frombuffer(self._codes, np.int32)


def read_log(
    pieces: Iterator[Table], request: Request, windowing: Windowing, domain: str | None, labels: np.ndarray | None
) -> Log:
    """``domain`` is the column that tells the domains apart, and ``labels`` has one for each row, if not a column."""
    first, notes, guessed = next(pieces), list[str](), list[str]()
    layout, asked = request.like, request
    request = request if labels is None else dataclasses.replace(request, labels="ignored")
    if layout is None:
        layout, windowing, guessed = first_log_layout(first, request, windowing, domain, notes)
    matching = dataclasses.replace(request, like=layout, labels="ignored", id=None)
    tables = (_under_known_names(each, matching) for each in itertools.chain([first], pieces))
    first = next(tables)
    time, label, keys = _positions(first, layout, request, windowing, domain, notes)
    clock = Clock() if time is None else Clock.of(first.pick([time]), windowing.date_order)
    decimal = shown_decimal(first) if first.separator and not first.has_last_row else None

    signal, times, recordings, cells, count = bytearray(), bytearray(), _Codes(), _Codes(), 0
    last_keys: Table | None = None
    for table in itertools.chain([first], tables):
        table.decimal = decimal or (shown_decimal(table) if table.separator == ";" else None)
        strays = notes if request.allow_missing else None
        signal += select(table, layout.features, None, request, strays).astype(np.float32).tobytes()
        own = count + np.arange(len(table)) if time is None else clock.read(table.pick([time]), request)
        times += own.astype(np.float64).tobytes()
        recordings.add(last_keys := _filled_down(table.pick(keys), last_keys))
        if label is not None:
            cells.add(table.pick([label]))
        notes += [note for note in table.notes if request.like is not None or "so that is left out" not in note]
        limits.check_steps(first.place, count := count + len(table), layout.width)
    label_column = None if label is None else first.columns[label]
    if labels is not None:
        if labels.shape not in ((count,), (count, 1)):
            raise InputError(
                f"{first.place} has {count} steps, and its labels the shape {labels.shape}. Give one a step."
            )
        label_column = as_column(labels.ravel())
        cells.add(Table(f"The labels of {first.place}", ["label"], [label_column], np.arange(count) + 1))

    log = Log(
        first.place,
        np.frombuffer(signal, np.float32).reshape(count, -1),
        np.frombuffer(times),
        clock,
        recordings.codes,
        {first.names[at]: np.array([row[i] for row in recordings.known], object) for i, at in enumerate(keys)},
        None,
        None,
        layout,
        windowing.replace(date_order=clock.date_order),
        _each_kind_once(notes),
    )
    if label_column is not None:
        _give_labels(log, cells, label_column.type, first, asked)
    _settle_keys(log, guessed)
    return log


def _under_known_names(table: Table, request: Request) -> Table:
    layout = request.like and dataclasses.replace(request.like, groups=None)
    known = assign_roles(table, dataclasses.replace(request, like=layout)).table
    assert isinstance(known, Table)
    return known


def _positions(
    table: Table, layout: Layout, request: Request, windowing: Windowing, domain: str | None, notes: list[str]
) -> tuple[int | None, int | None, list[int]]:
    """Of the time, the label, and the columns that tell recordings apart, of which a later table may have others."""
    index = ColumnIndex(table.names, table.place)
    channels = index.find_all(layout.features, request.owner, "channels")
    if channels != sorted(channels):
        notes.append(order_note(table.file_name, request.owner))
    name = layout.label or request.label
    label = None if name is None or request.labels == "ignored" else index.find(name)
    sources_need = [layout.groups, name if request.labels == "required" else None] if request.side == "source" else []
    needed = [windowing.time, *([] if request.predicting else [domain, *sources_need])]
    index.find_all(list(dict.fromkeys(each for each in needed if each is not None)), request.owner)
    keys = [position for each in windowing.recording if (position := index.find(each)) is not None]
    known = {index.find(each) for each in layout.order or ()}
    for position, each in enumerate(table.names):
        if position not in known and names_recordings(each) and is_steady_key(table, position, windowing):
            keys.append(position)
    return None if windowing.time is None else index.find(windowing.time), label, keys


def _filled_down(keys: Table, earlier: Table | None) -> Table:
    """An empty cell continues the recording above it. ``earlier`` is the piece before."""
    columns = []
    for position in range(len(keys.names)):
        cells = keys.text(position)
        cells = pc.fill_null_forward(pc.if_else(pc.equal(cells, ""), None, cells))
        cells = pc.fill_null_backward(cells) if earlier is None else cells.fill_null(earlier.columns[position][-1])
        columns.append(pa.chunked_array([cells]))
    return dataclasses.replace(keys, columns=columns)


def _each_kind_once(notes: Sequence[str]) -> list[str]:
    """Every piece may say the same with other numbers."""
    kinds: dict[str, str] = {}
    for note in notes:
        kinds.setdefault(re.sub(r"\d[\d,]*", "", note), note)
    return list(kinds.values())


def _give_labels(log: Log, cells: _Codes, kind: pa.DataType, table: Table, request: Request) -> None:
    texts = [text for (text,) in cells.known]
    are_numbers = all(REAL.fullmatch(text) or text.lower() in MISSING for text in texts)
    filled = [code for code, text in enumerate(texts) if text.lower() not in (MISSING if are_numbers else _NO_LABEL)]
    if not filled:
        return
    counts = np.bincount(cells.codes)
    filled.sort(key=lambda code: -counts[code])  # the commonest spelling of a class stands for it
    texts = [texts[code] for code in filled]
    labels = as_labels(texts, lambda row: cells.first_cells[filled[row]], request, log.notes, table.separator)
    if labels is None:
        return
    if table.is_from_program and (pa.types.is_boolean(kind) or is_text(pa.chunked_array([], kind))):
        labels = in_own_type(labels, pa.chunked_array([pa.array(texts).cast(kind)]))
    rule = rule_for(log.windowing.spellings, request.rules, is_from_program=table.is_from_program)
    [merged], notes = merged_spellings([labels], rule)
    log.notes += notes
    renumbered = np.full(len(cells.known), -1, np.int32)
    log.labels, renumbered[filled] = np.unique(np.asarray(merged), return_inverse=True)
    log.codes = renumbered[cells.codes]


def _settle_keys(log: Log, guessed: Sequence[str]) -> None:
    """A guessed column that only repeats the label is dropped, since a target's labels may not shape its windows."""
    if log.codes is not None and log.labels is not None and guessed:
        n_codes = len(log.labels) + 1
        recordings, codes = np.divmod(np.unique(log.recordings.astype(np.int64) * n_codes + log.codes + 1), n_codes)
        recordings, codes = recordings[codes > 0], codes[codes > 0]
        for name in (each for each in guessed if not names_recordings(each)):
            values = log.keys[name][recordings]
            if len(set(values)) > 1 and len(set(zip(codes, values, strict=True))) == len(set(codes)):
                del log.keys[name]
                log.windowing = log.windowing.replace(
                    recording=[each for each in log.windowing.recording if each != name]
                )
                log.notes.append(f'"{name}": left out, as it only repeats the label.')
    if used := [name for name in guessed if name in log.keys]:
        log.notes.append(
            f"{short_name(log.place)}: recordings are told apart by {listed(used)}. To choose, set data.recording."
        )
    rows = list(zip(*(map(tidied_code, values) for values in log.keys.values()), strict=True)) or [()]
    firsts = {row: index for index, row in reversed(list(enumerate(rows)))}
    if not log.keys:
        log.recordings = np.zeros_like(log.recordings)
    elif len(firsts) < len(rows):
        log.recordings = np.array([firsts[row] for row in rows], np.int32)[log.recordings]
