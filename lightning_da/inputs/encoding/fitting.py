"""Typing a task's tables and fitting their encoders."""

import hashlib
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from lightning_da.core.errors import InputError
from lightning_da.inputs.columns import ColumnIndex, listed
from lightning_da.inputs.contents import Request
from lightning_da.inputs.encoding.cells import Reading, Typed, as_typed_table, named, read_columns, text_of
from lightning_da.inputs.encoding.date_cells import UnsettledDateError
from lightning_da.inputs.encoding.encoders import Categories, Dates, Encoder, Length, Numbers
from lightning_da.inputs.encoding.encoding import Encoded, Encoding
from lightning_da.inputs.encoding.guess import (
    ABSENT,
    EMPTY,
    Hints,
    common_unit,
    guess_reading,
    holds_codes,
    why_no_feature,
)
from lightning_da.inputs.encoding.words import Running, Sentences, Words
from lightning_da.inputs.rows import tamed
from lightning_da.inputs.selection import picked
from lightning_da.inputs.tables.matrix import Matrix
from lightning_da.inputs.tables.memory import Frame
from lightning_da.inputs.tables.spectra import regridded
from lightning_da.inputs.tables.table import Table
from lightning_da.inputs.tables.typed import Column, digest_of, joined
from lightning_da.inputs.wild import Limits, widest

Raw: TypeAlias = Table | Frame | Matrix

_TEXT_ALONE, _TEXT_AMONG_COLUMNS = 6.0, 2.0
"""The length of a text's dense features. Beside other columns, they weigh as much as four of those."""


@dataclass
class TypedTables:
    """Each domain's columns, the sources' first."""

    given: list[str]
    readings: dict[str, Reading]
    left_out: dict[str, str]
    """The reason for each."""
    places: list[object]
    n_sources: int
    domains: list[Typed] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def source_columns(self) -> list[Column]:
        parts = (typed.columns for typed in self.domains[: self.n_sources])
        return [joined(columns) for columns in zip(*parts, strict=True)]


def type_tables(
    tables: Sequence[Raw], n_sources: int, names: list[str], hints: Hints, request: Request, lenient: bool
) -> TypedTables:
    """Decide what each of ``names`` is, and read it so. ``lenient`` takes a stray word for a gap."""
    tables = [regridded(table, names, request) for table in tables]
    asked = hints.kinds(names, tables[0].place)
    sources = [picked(named(table, [names], request), names, request) for table in tables[:n_sources]]
    guesses: dict[str, Reading | str] = dict.fromkeys(names, Reading("number"))
    if any(isinstance(table, Table) for table in sources):
        cells = [as_typed_table(table) for table in sources]
        for position, name in enumerate(names):
            guesses[name] = guess_reading(cells, position)
            if asked.get(name) == "number" and guesses[name] != Reading("number"):
                guesses[name] = Reading("number", common_unit(text_of(cells[0], position).drop_null()))
    guesses |= {name: Reading(kind) for name, kind in asked.items() if kind != "number"}
    if lenient:
        guesses |= {name: ABSENT for table in tables[n_sources:] for name in _absent(table, names, request)}
    guesses |= {name: ABSENT for table in tables for name in getattr(table, "uncovered", ()) if name in guesses}
    typed = TypedTables(names, {}, {}, [table.place for table in tables], n_sources)
    typed.readings = {name: guess for name, guess in guesses.items() if isinstance(guess, Reading)}
    typed.left_out = {name: guess for name, guess in guesses.items() if isinstance(guess, str)}

    numeric = {name: reading for name, reading in typed.readings.items() if reading.kind == "number"}
    strays = typed.notes if lenient else None
    found = [read_columns(table, numeric, request, None, strays) for table in sources]
    for parts in zip(*(each.columns for each in found), strict=True):
        name, values = parts[0].name, [np.asarray(part.values) for part in parts]
        is_quantity = name in asked or numeric[name].unit
        if (why := why_no_feature(name, values)) is not None and (not is_quantity or why == EMPTY):
            typed.left_out[name] = why
            del typed.readings[name]
        elif not is_quantity and holds_codes(name, values[0]):
            typed.readings[name] = Reading("category")
    if not typed.readings:
        reasons = "; ".join(f'"{name}": {why}' for name, why in list(typed.left_out.items())[:4])
        raise InputError(
            f"{tables[0].place} has no column to learn from ({reasons}). "
            f"Name one in {hints.prefix}numeric, {hints.prefix}categorical or {hints.prefix}text."
        )
    kept = [name in typed.readings and typed.readings[name].kind == "number" for name in numeric]
    numbers = [each.numbers if all(kept) else each.numbers[:, kept] for each in found]
    targets = [named(table, [names, list(typed.readings)], request) for table in tables[n_sources:]]
    typed.domains = _read_all([*sources, *targets], numbers, typed, hints.date_order, request, lenient)
    return typed


def _absent(target: Raw, names: list[str], request: Request) -> list[str]:
    """The few features that a target does without. If it has a column of its own, one may only be misnamed."""
    if target.names is None or request.like is None:
        return []
    own, known = ColumnIndex(target.names, target.place), ColumnIndex(request.like.order or names, "the source")
    absent = [name for name in names if not own.matches(name)]
    has_others = any(name != request.like.id and not known.matches(name) for name in target.names)
    return [] if has_others or len(absent) > len(names) / 2 else absent


def _read_all(
    tables: Sequence[Raw],
    numbers: list[np.ndarray],
    typed: TypedTables,
    date_order: str | None,
    request: Request,
    lenient: bool,
) -> list[Typed]:
    """A table whose dates read two ways is read last, when another may have settled them."""
    done: dict[int, Typed] = {}
    queue = list(range(len(tables)))
    for turn, index in enumerate(queue):
        notes: list[str] = []
        order = date_order or next((each.date_order for each in done.values() if each.date_order), None)
        known = numbers[index] if index < len(numbers) else None
        try:
            done[index] = read_columns(tables[index], typed.readings, request, order, notes if lenient else None, known)
        except UnsettledDateError:
            if turn >= len(tables):
                raise
            queue.append(index)
        else:
            typed.notes += notes
    return [done[index] for index in range(len(tables))]


def fit_encoding(
    typed: TypedTables,
    labels: np.ndarray | None,
    flag_gaps: bool,
    backbone: Mapping[str, Any] | None,
    running: Running,
    limits: Sequence[Limits] | None = None,
) -> tuple[Encoding | None, list[Encoded]]:
    """The encoding, or ``None`` if the columns are features as they stand; and each domain's rows.

    Args:
        labels: The class indices of all the sources' rows, if they are classes.
        backbone: A sentence encoder's identity, in place of TF-IDF.
        limits: Each domain's, for its columns of numbers.
    """
    sources, mixed = typed.source_columns(), any(reading.kind != "number" for reading in typed.readings.values())
    encoders: dict[str, Encoder] = {}
    own_shares, positions = {}, itertools.count()
    bounds = None if limits is None else widest(limits)
    for name, kind, values in sources:
        if kind == "number" and limits is not None and bounds is not None:
            position, parts = next(positions), zip(typed.domains[: typed.n_sources], limits, strict=False)
            values = np.concatenate([tamed(each.numbers[:, position], own[:, position]) for each, own in parts])
            encoders[name] = Numbers.fit(values, mixed, flag_gaps, bounds[:, position].tolist())
        elif kind == "number":
            encoders[name] = Numbers.fit(values, mixed, flag_gaps)
        elif kind == "category":
            encoders[name], own_shares[name] = Categories.fit(values, labels)
        elif kind == "text":
            encoders[name] = Length.fit(values)
        else:
            if np.isnan(values).all():
                raise InputError(f'{typed.places[0]}, column "{name}" holds no date. Leave it out.')
            encoders[name] = Dates.fit(values)
    if not (mixed or typed.left_out or any(isinstance(each, Numbers) and each.flag for each in encoders.values())):
        return None, [Encoded(each.numbers) for each in typed.domains]

    for each in typed.domains:
        for position, column in enumerate(each.columns):
            if isinstance(encoder := encoders.get(column.name), Categories):
                each.columns[position] = column._replace(values=encoder.respelled(column.values))
    digest = hashlib.sha256(repr((typed.readings, flag_gaps, backbone, labels is None or labels.tolist())).encode())
    digest.update("".join(digest_of(each.columns) for each in typed.domains).encode())
    digest.update(b"" if limits is None else np.stack(limits).tobytes())
    order = next((each.date_order for each in reversed(typed.domains) if each.date_order), None)
    text = _fit_text(typed, backbone, running)
    encoding = Encoding(typed.given, typed.readings, encoders, text, order, digest.hexdigest())
    encoded = [encoding(each.columns, place, running) for each, place in zip(typed.domains, typed.places, strict=True)]
    starts = np.cumsum([len(each.numbers) for each in typed.domains[: typed.n_sources - 1]], dtype=int)
    for name, span in encoding.spans().items():
        if (shares := own_shares.get(name)) is not None:
            for source, part in zip(encoded, np.split(shares, starts), strict=False):
                source.rows[:, span.stop - part.shape[1] : span.stop] = part  # type: ignore[index]
    return encoding, encoded


def _fit_text(typed: TypedTables, backbone: Mapping[str, Any] | None, running: Running) -> Words | Sentences | None:
    texts: list[list[pa.Array]] = [
        [column.values for column in each.columns if column.kind == "text"] for each in typed.domains
    ]
    if not texts[0]:
        return None
    length = _TEXT_ALONE if len(texts[0]) == len(typed.readings) else _TEXT_AMONG_COLUMNS
    if backbone is not None:
        return Sentences.fit(texts[: typed.n_sources], length, dict(backbone), running)
    if (words := Words.fit(texts, length)) is None:
        names = [name for name, reading in typed.readings.items() if reading.kind == "text"]
        raise InputError(f"No word occurs twice in {listed(names)}. Leave that out, or give more rows.")
    return words
