"""Deciding the type of each column of a task's tables, and reading it as that."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import numpy as np

from lightning_da.core.errors import InputError
from lightning_da.inputs.columns import ColumnIndex
from lightning_da.inputs.contents import Request
from lightning_da.inputs.encoding.cells import Reading, Typed, as_typed_table, named, read_columns, text_of
from lightning_da.inputs.encoding.date_cells import UnsettledDateError
from lightning_da.inputs.encoding.guess import (
    ABSENT,
    EMPTY,
    as_quantity,
    guess_reading,
    holds_codes,
    why_no_feature,
)
from lightning_da.inputs.options import DataOptions
from lightning_da.inputs.selection import picked
from lightning_da.inputs.spellings import Rule, rule_for
from lightning_da.inputs.tables.matrix import Matrix
from lightning_da.inputs.tables.memory import Frame
from lightning_da.inputs.tables.spectra import regridded
from lightning_da.inputs.tables.table import Table
from lightning_da.inputs.tables.typed import Column, joined

Raw: TypeAlias = Table | Frame | Matrix


@dataclass
class TypedTables:
    """Each domain's columns, the sources' first."""

    given: list[str]
    readings: dict[str, Reading]
    left_out: dict[str, str]
    """The reason for each."""
    places: list[object]
    n_sources: int
    rules: int
    spelling_rules: dict[str, Rule] = field(default_factory=dict)
    """For each column, in case it is a category."""
    codes: list[str] = field(default_factory=list)
    """The columns of numbers that were taken as categories for their names."""
    domains: list[Typed] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def source_columns(self) -> list[Column]:
        parts = (typed.columns for typed in self.domains[: self.n_sources])
        return [joined(columns) for columns in zip(*parts, strict=True)]


def type_tables(
    tables: Sequence[Raw], n_sources: int, names: list[str], options: DataOptions, request: Request
) -> TypedTables:
    """Decide what each of ``names`` is, and read it so."""
    lenient = options.missing == "auto"
    tables = [regridded(table, names, request) for table in tables]
    asked = options.kinds(names, tables[0].place)
    sources = [picked(named(table, [names], request), names, request) for table in tables[:n_sources]]
    guesses: dict[str, Reading | str] = dict.fromkeys(names, Reading("number"))
    if any(isinstance(table, Table) for table in sources):
        cells = [as_typed_table(table) for table in sources]
        for position, name in enumerate(names):
            guesses[name] = guess_reading(cells, position, options.rules)
            if asked.get(name) == "number" and getattr(guesses[name], "kind", None) != "number":
                guesses[name] = as_quantity(text_of(cells[0], position).drop_null(), options.rules)
    guesses |= {name: Reading(kind) for name, kind in asked.items() if getattr(guesses[name], "kind", None) != kind}
    if lenient:
        guesses |= {name: ABSENT for table in tables[n_sources:] for name in _absent(table, names, request)}
    guesses |= {name: ABSENT for table in tables for name in getattr(table, "uncovered", ()) if name in guesses}
    typed = TypedTables(names, {}, {}, [table.place for table in tables], n_sources, options.rules)
    declared, is_given = getattr(sources[0], "declared", ()), not isinstance(tables[0].place, Path)
    for name in names:
        rule = rule_for(options.spellings, options.rules, is_declared=name in declared, is_from_program=is_given)
        typed.spelling_rules[name] = rule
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
            typed.codes.append(name)
    if not typed.readings:
        reasons = "; ".join(f'"{name}": {why}' for name, why in list(typed.left_out.items())[:4])
        raise InputError(
            f"{tables[0].place} has no column to learn from ({reasons}). "
            "Name one in data.numeric, data.categorical or data.text."
        )
    kept = [name in typed.readings and typed.readings[name].kind == "number" for name in numeric]
    numbers = [each.numbers if all(kept) else each.numbers[:, kept] for each in found]
    targets = [named(table, [names, list(typed.readings)], request) for table in tables[n_sources:]]
    typed.domains = _read_all([*sources, *targets], numbers, typed, options.date_order, request, lenient)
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
