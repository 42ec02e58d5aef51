"""Which of the user's own columns differ between the sources and the target. No label is read."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from lightning_da.data.domain import Domain
from lightning_da.data.subsets import sample_indices
from lightning_da.evaluation.category_shift import CategoryShift
from lightning_da.evaluation.channel_shift import compare_channels
from lightning_da.evaluation.column_effects import Predictor, column_effects
from lightning_da.evaluation.column_shift import RELEVANT, ColumnShift
from lightning_da.evaluation.number_shift import DateShift, NumberShift
from lightning_da.evaluation.text_shift import TextShift
from lightning_da.inputs.drift_effects import LEAST_EFFECT
from lightning_da.inputs.pipeline import Pipeline
from lightning_da.inputs.tables.typed import Column

HISTOGRAMS, WINDOWS = "histograms.json", "windows.json"
"""In a task's folder."""

_MOST_ROWS, _FEWEST_ROWS, _CELLS = 20_000, 500, 1_000_000
_MOST_LISTED = 100
_MOST_DRAWN = 12


@dataclasses.dataclass(frozen=True)
class ShiftedColumns:
    entries: list[dict[str, Any]]
    """The ``column``, ``size`` and ``note`` of those that shifted most, largest first.

    With a predictor each also has its ``effect`` (see :func:`column_effects`) and whether it ``matters``. Those that
    do come first, by their effect times their size.
    """
    counts: dict[str, int]
    """How many columns were ``compared``, and how many of them ``shifted``."""
    histograms: dict[str, dict[str, Any]]
    """Of the first entries, by column."""
    windows: dict[str, Any] = dataclasses.field(default_factory=dict)
    """For series, whose columns are their channels: a few of each domain, as :func:`drawn_windows` gives them."""


def shifted_columns(
    sources: Sequence[Domain], target: Domain, predict: Predictor | None = None, pipeline: Pipeline | None = None
) -> ShiftedColumns:
    """The columns that differ by a relevant amount, and by more than chance would make any of them.

    The domains have the same columns in the same order. The sources are pooled.

    Args:
        predict: A fitted model's ``predict``, to learn which of the columns matter to it.
        pipeline: The one that encoded the domains. It is needed with ``predict``.
    """
    if target.windows is not None:
        moved, histograms, windows = compare_channels(sources, target)
        counts = {"compared": target.windows.shape[1], "shifted": len(moved)}
        return ShiftedColumns(moved[:_MOST_LISTED], counts, histograms, windows)
    width = min(sum(1 for _ in domain.typed_columns()) for domain in (sources[0], target))
    size = min(_MOST_ROWS, max(_FEWEST_ROWS, _CELLS // max(width, 1)))
    starts = np.cumsum([0, *map(len, sources)])
    pooled = sample_indices(starts[-1], size, seed=0)
    rows = [
        part - start for part, start in zip(np.split(pooled, pooled.searchsorted(starts[1:-1])), starts, strict=False)
    ]
    rows.append(sample_indices(len(target), size, seed=1))

    found = []
    for columns in zip(*(domain.typed_columns() for domain in (*sources, target)), strict=False):
        shift = _compare(columns, rows)
        if shift.distance.size >= RELEVANT and shift.is_beyond_chance(width):
            found.append((columns[0].name, shift))
    found.sort(key=lambda pair: -pair[1].distance.size)
    entries: list[dict[str, Any]] = [
        {"column": name, "size": round(shift.distance.size, 4), "note": shift.note()}
        for name, shift in found[:_MOST_LISTED]
    ]
    if predict is not None and pipeline is not None:
        effects = column_effects(predict, pipeline, sources, target, [name for name, _ in found[:_MOST_LISTED]])
        for entry, effect in zip(entries, effects.values(), strict=False):
            entry |= {"effect": round(effect, 4), "matters": effect >= LEAST_EFFECT}
        entries.sort(key=lambda entry: -entry["effect"] * entry["size"] if entry.get("matters") else 0)
    shifts = dict(found)
    drawn = [entry["column"] for entry in entries[:_MOST_DRAWN]]
    histograms = {name: dataclasses.asdict(shifts[name].histogram()) for name in drawn}
    return ShiftedColumns(entries, {"compared": width, "shifted": len(found)}, histograms)


def _compare(columns: Sequence[Column], rows: list[np.ndarray]) -> ColumnShift:
    """One column of each source and, last, of the target, with the rows to take from each."""
    kind = columns[0].kind
    if kind in ("number", "date"):
        *sources, target = (np.asarray(column.values)[chosen] for column, chosen in zip(columns, rows, strict=True))
        return (NumberShift if kind == "number" else DateShift)(
            np.concatenate(sources, dtype=float), target.astype(float)
        )
    *sources, target = (
        column.values.take(chosen).cast(pa.large_string())  # type: ignore[union-attr]
        for column, chosen in zip(columns, rows, strict=True)
    )
    if kind == "text":
        return TextShift(pa.concat_arrays(sources), target)
    whole = [column.values.cast(pa.large_string()) for column in columns]  # type: ignore[union-attr]
    return CategoryShift(
        pa.concat_arrays(sources), target, (pa.chunked_array(whole[:-1]), pa.chunked_array(whole[-1:]))
    )
