"""The config that the command would have had for a fit in Python, so that a saved result is an ordinary run."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lightning_da.backbones.spec import check_no_module
from lightning_da.estimators.presets import Preset, job_defaults
from lightning_da.estimators.recipe import Recipe

IN_MEMORY = "<in memory>"
"""Stands in a config for what is no plain setting, such as a DataFrame."""

_PATHS = (
    "source",
    "target",
    "source_labels",
    "target_labels",
    "answers",
    "image_root",
    "source_predictions",
    "target_predictions",
)
_COLUMN_OR_VALUES = ("label", "id", "groups", "weights", "domain")


def job_config(recipe: Recipe, chosen: Preset, data: Mapping[str, Any]) -> tuple[dict[str, str | None], dict[str, Any]]:
    """The ``choices`` and the ``config`` of results.json. ``data`` are the arguments of :class:`Files`."""
    check_no_module(data.get("backbone"))
    choices, config = job_defaults(chosen, data.get("backbone", "none"))
    if not isinstance(recipe.model, dict):
        choices["model"] = type(recipe.model).__name__.removesuffix("Module").lower()
    config |= {key: getattr(recipe, key) for key in ("seed", "baseline", "labels_to_ask", "keep_source_rows", "level")}
    config["trainer"] |= {"max_steps": recipe.max_steps, "accelerator": recipe.accelerator}
    if choices["backbone"] != "none" and "device" in config["backbone"]:
        config["backbone"]["device"] = recipe.accelerator
    config["model"] = recipe.model if isinstance(recipe.model, dict) else {"_target_": IN_MEMORY}
    config["data"] |= {key: _setting(key, value) for key, value in data.items() if key != "backbone"}
    return choices, _plain(config)


def _setting(key: str, value: Any) -> Any:
    if value is None:
        return None
    if key in _COLUMN_OR_VALUES:
        return value if isinstance(value, str | int | np.integer | Path) else IN_MEMORY
    if key not in _PATHS:
        return value
    items = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(item, str | Path) and os.path.exists(os.path.expanduser(item)) for item in items):
        return IN_MEMORY
    paths = [Path(item).expanduser().absolute() for item in items]
    return paths if items is value else paths[0]


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Path):
        return str(value)
    return value if value is None or isinstance(value, str | int | float) else IN_MEMORY
