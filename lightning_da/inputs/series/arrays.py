"""Series in arrays: in memory, in .npy files, and among the variables of .npz and MATLAB files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lightning_da.core.errors import InputError
from lightning_da.inputs import limits
from lightning_da.inputs.contents import Request
from lightning_da.inputs.readers.variables import (
    CLASSES,
    IDS,
    Finder,
    Variable,
    array_labels,
    features_name,
    load_labels,
    texts,
    variable_a_row,
)
from lightning_da.inputs.row_roles import as_groups, as_weights
from lightning_da.inputs.series.series import Series, short_name, whole_series
from lightning_da.inputs.series.windowing import Windowing

_CHANNELS = "channels|channel_names|ch_names|columns|feature_names"
_RATES = "fs|sfreq|srate|rate|sampl(e|ing)_?(rate|frequency)"
_FEW_CHANNELS = 32
"""A last axis that is no longer than this, and a quarter of the middle one or less, is taken for the channels."""


def from_array(
    place: object,
    array: np.ndarray,
    request: Request,
    windowing: Windowing,
    channels: list[str] | None = None,
    interval: float | None = None,
    count: int | None = None,
) -> Series:
    """Steps at either end of a series that are NaN in every channel are padding.

    Args:
        array: Of shape (windows, channels, steps) or (windows, steps, channels), or the same with the windows last;
            or for one channel (windows, steps).
        count: The number of windows, if their labels tell it.
    """
    if array.dtype.kind not in "biuf" or array.ndim not in (2, 3) or array.size == 0:
        raise InputError(
            f"{place} must hold real numbers in the shape (windows, channels, steps); got {array.dtype} in the shape "
            f"{array.shape}. Pad shorter series with NaN."
        )
    if windowing.reads_logs and not request.predicting:
        raise InputError(
            f"{place} holds windows already, and data.time, data.window and data.recording are for tables with a row "
            "for each step. Leave them out."
        )
    notes = list[str]()
    if _has_windows_last(array.shape, count, request, windowing):
        notes.append(f"{short_name(place)}: the windows are taken from its last axis.")
        array = np.moveaxis(array, -1, 0)
    if array.ndim == 2:
        array = array[:, :, None]
    elif not _has_channels_last(place, array.shape, channels, request, windowing, notes):
        array = array.transpose(0, 2, 1)
    if channels is not None and len(channels) != array.shape[2]:
        raise InputError(f"{place} has {array.shape[2]} channels and names {len(channels)}. Give one name for each.")
    limits.check_steps(place, len(array) * array.shape[1], array.shape[2])
    with np.errstate(over="ignore"):  # an infinite value is refused below
        values = np.array(array, np.float32, order="C")
    is_filled = np.asarray(~np.isnan(values).all(2))
    is_inside = np.maximum.accumulate(is_filled, 1) & np.maximum.accumulate(is_filled[:, ::-1], 1)[:, ::-1]
    signal = values.reshape(-1, values.shape[2]) if is_inside.all() else values[is_inside]
    series = whole_series(place, signal, is_inside.sum(1), channels, interval, request, windowing)
    series.notes[:0] = notes
    return series


def as_one_input(given: Any, place: str) -> Any:
    """A list of 2-D arrays is one domain's series, as aeon and sktime have them, rather than several domains."""
    is_list = isinstance(given, list | tuple) and len(given) > 0
    return padded(given, place) if is_list and all(isinstance(x, np.ndarray) and x.ndim < 3 for x in given) else given


def padded(cases: Any, place: object) -> np.ndarray:
    """A list of series that may differ in length, each of shape (channels, steps) or (steps,), as one array."""
    try:
        each = [np.atleast_2d(np.asarray(case, np.float32)) for case in cases]
        if len({len(case) for case in each}) > 1:  # then the steps come first
            each = [case.T for case in each]
        array = np.full((len(each), *np.max([case.shape for case in each], axis=0)), np.nan, np.float32)
        for own, case in zip(array, each, strict=True):
            own[: case.shape[0], : case.shape[1]] = case
    except (TypeError, ValueError):
        raise InputError(
            f"{place} must be an array of shape (windows, channels, steps), a list of series, or a DataFrame."
        ) from None
    return array


def _has_windows_last(shape: tuple[int, ...], count: int | None, request: Request, windowing: Windowing) -> bool:
    """As the number of labels shows; or else the sizes of the first source's windows; or else the option."""
    if shape[0] != shape[-1] and count in (shape[0], shape[-1]):
        return count == shape[-1]
    known = {windowing.n_channels, windowing.steps}
    first, last = len(known & set(shape[1:])), len(known & set(shape[:-1]))
    if first != last and max(first, last) == len(shape) - 1:
        return last > first
    return request.samples_in == "columns"


def _has_channels_last(
    place: object,
    shape: tuple[int, ...],
    names: list[str] | None,
    request: Request,
    windowing: Windowing,
    notes: list[str],
) -> bool:
    """The number of channels settles it, where that is known."""
    _, middle, last = shape
    if windowing.channels_last is not None and windowing.n_channels is None:
        return windowing.channels_last
    known = windowing.n_channels if names is None else len(names)
    if middle != last and known in (middle, last):
        return known == last
    if windowing.channels_last is not None:
        return windowing.channels_last
    is_last = last <= min(_FEW_CHANNELS, middle / 4)
    if middle > last:
        channels, steps = (last, middle) if is_last else (middle, last)
        notes.append(
            f"{short_name(place)} is read as having {channels} channels of {steps} steps. "
            f"If it is the other way round, set data.channels_last={str(not is_last).lower()}."
        )
    return is_last


def from_series_variables(
    path: Path,
    variables: Mapping[str, Variable],
    request: Request,
    matlab: bool,
    windowing: Windowing,
    domain: str | None,
) -> Series:
    """``domain`` names the variable that tells the domains apart, if any does."""
    others = {name: each for name, each in variables.items() if name != domain}
    finder, notes = Finder(path, others, request.side), list[str]()
    name = features_name(finder, request)
    array = finder.load(name)
    array = array.squeeze() if array.ndim > 3 else array
    found = None if request.labels == "ignored" else load_labels(finder, name, array.shape, request, notes)
    count = found and next((size for size in found[1].shape if size > 1 and size in array.shape), None)
    channels = next((texts(finder.load(each)) for each in finder.named(_CHANNELS, shared=True)), None)
    series = from_array(
        path, array, request, windowing, channels if array.ndim == 3 else None, _interval(finder), count
    )
    count, series.holds_both = len(series.windows), finder.holds_both
    series.notes += notes
    if found is not None:
        names = None if matlab else next((texts(finder.load(n)) for n in finder.named(CLASSES, shared=True)), None)
        give_labels(series, found[1], f"{path}, variable {found[0]}", request, names)
    if ids := finder.named(IDS) if request.id is None else finder.given(request.id):
        series.ids = np.array(texts(finder.load(ids[0])), object)
        if len(series.ids) != count:
            raise InputError(f"{path} has {count} windows but {len(series.ids)} ids. Give one for each.")
    elif request.id is not None and request.side == "target":
        raise finder.choose(f'id "{request.id}"', request.option("id"), [])
    finder = Finder(path, variables, request.side)
    if (column := variable_a_row(finder, domain, "domain", count, not request.predicting)) is not None:
        series.domains = as_groups(column, required=not request.predicting)
    if not request.predicting:
        if (column := variable_a_row(finder, request.groups, "groups", count)) is not None:
            series.groups = as_groups(column, required=request.side == "source")
        if (column := variable_a_row(finder, request.weights, "weights", count)) is not None:
            series.weights = as_weights(column, request)
    return series


def give_labels(
    series: Series, labels: np.ndarray, place: str, request: Request, names: list[str] | None = None
) -> None:
    """A window whose label is NaN or empty has none."""
    count = len(series.windows)
    if labels.size == count:
        labels = labels.ravel()
        scored = ~np.isin(texts(labels), ["", "nan", "None", "?"])
        if scored.any() and not scored.all():
            series.scored, labels = scored, np.where(scored, labels, labels[scored][0])
    series.labels = array_labels(labels, count, place, request, series.notes, names)


def _interval(finder: Finder) -> float | None:
    """From a variable that holds the sampling rate."""
    for name in finder.named(_RATES, shared=True):
        if finder.variables[name].numeric and not finder.variables[name].sizes:
            rate = float(finder.load(name).item())
            if not 0 < rate < np.inf:
                raise InputError(f"{finder.path}, variable {name}: a sampling rate must be above 0; got {rate}.")
            return 1 / rate
    return None
