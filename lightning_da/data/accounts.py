"""What was done to a task's columns, in words for the user."""

from collections.abc import Sequence

import numpy as np

from lightning_da.data.domain import Domain, Grouping
from lightning_da.inputs.column_steps import ColumnSteps
from lightning_da.inputs.columns import listed
from lightning_da.inputs.encoding.encoding import Encoding
from lightning_da.inputs.encoding.guess import ABSENT, COUNTER, EMPTY, IDS
from lightning_da.inputs.encoding.quantities import HOURS, MINUTES
from lightning_da.inputs.encoding.typed_tables import TypedTables
from lightning_da.inputs.encoding.words import Words
from lightning_da.inputs.filling import Filling

_NO_GUESSES = " With data.rules=1 every column is a number, as in the first release."


def treatments(typed: TypedTables, steps: ColumnSteps) -> dict[str, dict[str, str]]:
    """The ``kind`` and ``treatment`` of each column that was offered as a feature."""
    found = {name: {"kind": "unused", "treatment": f"left out, as {why}"} for name, why in typed.left_out.items()}
    texts = [name for name, reading in typed.readings.items() if reading.kind == "text"]
    encoding, constant = steps.encoding, _constant_numbers(typed, steps)
    for name, reading in typed.readings.items():
        if name in constant:
            words = "ignored, as it is constant in the source"
        elif encoding is None:
            words = "as it is"
        elif encoding.text is not None and reading.kind == "text":
            words = f"{encoding.text.describe(texts.index(name))}, and its length"
        else:
            unit = "as a duration in seconds" if reading.unit in (HOURS, MINUTES) else f'without its "{reading.unit}"'
            words = encoding.encoders[name].describe() + (f", {unit}" if reading.unit else "")
        found[name] = {"kind": reading.kind, "treatment": words}
    return {name: found[name] for name in typed.given}


def encoding_notes(typed: TypedTables, encoding: Encoding | None, names: Sequence[str]) -> list[str]:
    """On the columns that are left out, and on what the targets lack or add. ``names`` are the domains'."""
    notes = []
    for why in dict.fromkeys(typed.left_out.values()):
        columns = [name for name, own in typed.left_out.items() if own == why]
        undo = "" if why in (EMPTY, ABSENT) else " To use such a column, name it in data.numeric or data.categorical."
        notes.append(f"{listed(columns)}: left out, as {why}.{undo}{_NO_GUESSES if why in (COUNTER, IDS) else ''}")
    if typed.codes:
        notes.append(
            f"{listed(typed.codes)}: taken as a category, as its name says that the numbers are ids. "
            f"To keep it a number, name it in data.numeric.{_NO_GUESSES}"
        )
    for name, own in list(zip(names, typed.domains, strict=True))[typed.n_sources :]:
        if empty := [column.name for column in own.columns if column.is_empty]:
            notes.append(f"{name} has no value at all in {listed(empty)}, so the source's typical one stands in.")
        notes += encoding.notes(own.columns, name) if encoding else []
    if encoding is not None and isinstance(encoding.text, Words):
        notes.append(
            "The vocabulary and the dense features of the text come from all domains' rows, for the baseline too, "
            "except that auto's baseline uses only the source's words."
        )
    return notes


def group_note(sources: Sequence[Domain], grouping: Grouping) -> str:
    count = len(np.unique(np.concatenate([source.groups for source in sources])))
    kept = f"grouped by {grouping.by}, and each of the {count:,} groups stays whole when rows are held out"
    if not grouping.inferred:
        return f"The source's rows are {kept}."
    return (
        f"The source's rows do not look independent, so they are {kept}. "
        "Name the right column with data.groups, or set data.groups=none."
    )


def gap_notes(domain: Domain, index: int, filling: Filling, is_encoded: bool) -> list[str]:
    """A sentence if the domain has gaps among its numbers or dates."""
    numbers = domain.rows
    if is_encoded:  # a date's gap is one cell, however many features it becomes
        columns = (column.values for column in domain.typed_columns() if column.kind in ("number", "date"))
        numbers = np.array([values for values in columns if np.isnan(values).any()]).T
    return filling.notes(numbers, domain.name, index)


def constant_notes(typed: TypedTables, steps: ColumnSteps, domains: Sequence[Domain]) -> list[str]:
    """On the columns that are constant in the sources, but have other values elsewhere."""
    moved = [
        name
        for name, (index, value) in _constant_numbers(typed, steps).items()
        if any(np.nansum(np.abs(domain.rows[:, index] - value)) for domain in domains)
    ]
    return [f"{listed(moved)}: ignored, as the source has only one value there."] if moved else []


def _constant_numbers(typed: TypedTables, steps: ColumnSteps) -> dict[str, tuple[int, float]]:
    """The position among the features, and the value, of each column of numbers that the filling holds constant."""
    if steps.filling is None or not steps.filling.held:
        return {}
    features = steps.encoding.names() if steps.encoding else typed.given
    numbers = {name for name, reading in typed.readings.items() if reading.kind == "number"}
    values = next(iter(steps.filling.values.values()))
    return {features[index]: (index, values[index]) for index in steps.filling.held if features[index] in numbers}
