"""Spectra from an instrument with another grid of wavelengths."""

import dataclasses
import warnings
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import pyarrow as pa

from lightning_da.inputs.columns import ColumnIndex, number_in
from lightning_da.inputs.contents import Request
from lightning_da.inputs.rules import NUMBERS_ONLY
from lightning_da.inputs.tables.matrix import Matrix
from lightning_da.inputs.tables.memory import Frame, as_column
from lightning_da.inputs.tables.numbers import as_numbers
from lightning_da.inputs.tables.table import Table

T = TypeVar("T", bound=Table | Frame | Matrix)

_FEWEST_WAVELENGTHS = 10
_SMOOTH = 0.3
"""In a spectrum, the squared steps between neighbours are at most this share of the variance along it."""


def _grid(names: Sequence[str]) -> dict[int, float]:
    """The wavelength at each position that has one. Columns that are merely numbered from 0 or 1 have none."""
    found = {position: number[0] for position, name in enumerate(names) if (number := number_in(name))}
    is_grid = len(set(found.values())) == len(found) >= _FEWEST_WAVELENGTHS
    return found if is_grid and sorted(found.values())[:2] not in ([0, 1], [1, 2]) else {}


def regridded(table: T, wanted: Sequence[str], request: Request) -> T | Table:
    """``table`` with its spectrum interpolated linearly to the wavelengths among ``wanted``, if it has others.

    Those more than one step outside its range are left out, and listed in ``uncovered``.
    """
    if (
        request.rules == NUMBERS_ONLY
        or table.names is None
        or set(wanted) <= set(table.names)
        or getattr(table, "uncovered", None)
    ):
        return table
    own, theirs, index = _grid(table.names), _grid(wanted), ColumnIndex(table.names, table.place)
    if not own or not theirs or len({*(i for each in theirs for i in index.matches(wanted[each]))}) == len(theirs):
        return table
    whole = _as_table(table)
    order = sorted(own, key=own.__getitem__)
    grid, values = np.array([own[each] for each in order]), as_numbers(whole.pick(order), request)
    step = np.median(np.diff(grid))
    covered = {wanted[each]: at for each, at in theirs.items() if grid[0] - step <= at <= grid[-1] + step}
    if 4 * len(covered) < len(theirs) or np.nanmean(np.diff(values) ** 2) > _SMOOTH * np.nanvar(values, 1).mean():
        return table
    below, share = np.divmod(np.interp(list(covered.values()), grid, np.arange(len(grid))), 1)
    left, right = (values[:, np.minimum(below.astype(int) + side, len(grid) - 1)] for side in (0, 1))
    rest = whole.pick([position for position in range(len(whole.names)) if position not in own])
    note = (
        f"{whole.file_name} has {len(grid)} wavelengths from {grid[0]:g} to {grid[-1]:g}. They are interpolated to "
        f"{len(covered)} of the {len(theirs)} that {request.owner} has."
    )
    if request.in_python:
        warnings.warn(note, stacklevel=2)
    return dataclasses.replace(
        rest,
        names=[*rest.names, *covered],
        columns=[*rest.columns, *(pa.chunked_array([column]) for column in (left + share * (right - left)).T)],
        shown=[*rest.shown_names, *covered],
        notes=[*whole.notes, note],
        uncovered=frozenset(wanted[each] for each in theirs).difference(covered),
    )


def _as_table(table: Table | Frame | Matrix) -> Table:
    if isinstance(table, Table):
        return table
    cells = [column for _, column in table.frame.items()] if isinstance(table, Frame) else list(table.values.T)
    return Table(table.place, table.names or [], list(map(as_column, cells)), np.arange(len(table)) + 1)
