"""Series as the DataModule and the estimators are given them."""

from collections.abc import Sequence
from typing import Any

from lightning_da.data.domain import Domain
from lightning_da.inputs.column_steps import ColumnSteps, Selection
from lightning_da.inputs.contents import Layout, Request
from lightning_da.inputs.readers.in_memory import InMemory
from lightning_da.inputs.series.reading import read_series
from lightning_da.inputs.series.windowing import Windowing
from lightning_da.inputs.series.windows import Windows


def as_windows(
    names: Sequence[str], given: Sequence[Any], missing: str | None, wild: str
) -> tuple[list[Any], dict[str, Any], list[str]]:
    """Each of ``given`` with windows for rows, all like the first; the ``origin`` that says how; and notes.

    Args:
        given: Domains, which stay Domains; or arrays, lists of series or DataFrames with a row for each series.
        missing: This and ``wild`` are the options of :class:`Files`.
    """
    fills = missing in (None, "auto")
    windowing = Windowing(fills_holes=missing != "refuse", fills_wild=fills and wild == "fill")
    layout: Layout | None = None
    found, notes = list[Windows](), list[str]()
    for name, each in zip(names, given, strict=True):
        request = Request(labels="ignored", like=layout, allow_missing=windowing.fills_holes, in_python=True)
        rows = each.windows or each.rows if isinstance(each, Domain) else each
        series = read_series(InMemory(name, rows), request, windowing)
        windowing, layout = series.windowing, series.layout
        found.append(series.windows)
        notes += series.notes
    steps = max(windows.steps for windows in found)
    padded = (windows.with_steps(steps) for windows in found)
    converted = [
        each.with_windows(windows) if isinstance(each, Domain) else windows
        for each, windows in zip(given, padded, strict=True)
    ]
    assert layout is not None
    return converted, ColumnSteps(Selection(layout, {}), windowing=windowing.replace(steps=steps)).plain(), notes
