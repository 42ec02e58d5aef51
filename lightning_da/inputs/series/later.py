"""New series for a fitted model, which become windows as its training inputs did."""

import dataclasses
from pathlib import Path

from lightning_da.inputs.contents import Request
from lightning_da.inputs.readers.in_memory import InMemory
from lightning_da.inputs.series.reading import read_series
from lightning_da.inputs.series.series import Series, short_name
from lightning_da.inputs.series.windowing import Windowing


def read_later_series(given: Path | InMemory, request: Request, windowing: Windowing) -> Series:
    """With the model's channels, sampling rate and number of steps."""
    request = dataclasses.replace(request, allow_missing=windowing.fills_holes, side="target")
    series = read_series(given, request, windowing)
    steps = windowing.steps or series.windows.steps
    if longer := int((series.windows.lengths > steps).sum()):
        series.notes.append(
            f"{short_name(given)}: series that are longer than any in training ({longer:,}) are predicted from "
            f"their first {steps:,} steps."
        )
    series.windows = series.windows.with_steps(steps)
    return series
