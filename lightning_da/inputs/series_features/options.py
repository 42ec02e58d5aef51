"""The options of ``backbone=series``."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from lightning_da.core.errors import InputError, check_integer, suggestion
from lightning_da.inputs.series_features.kernels import N_KERNELS

_MOST_FEATURES = 100_000


class SeriesOptions(NamedTuple):
    kernels: int = 2016
    """About how many features each of the two views of kernels has."""
    device: str = "auto"


def series_options(backbone: str | Mapping[str, Any]) -> SeriesOptions | None:
    """``None`` for any other backbone."""
    given = dict(backbone) if isinstance(backbone, Mapping) else {"features": backbone}
    if "series" not in (given.pop("features", None), given.pop("library", None)):
        return None
    given.pop("preprocess", None)
    for key in given:
        if key not in SeriesOptions._fields:
            raise InputError(f"backbone=series has no option backbone.{key}.{suggestion(key, SeriesOptions._fields)}")
    options = SeriesOptions(**given)
    check_integer("backbone.kernels", options.kernels, at_least=N_KERNELS)
    if options.kernels > _MOST_FEATURES:
        raise InputError(f"backbone.kernels must be at most {_MOST_FEATURES:,}; got {options.kernels:,}.")
    return options
