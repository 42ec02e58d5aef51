"""The command line's presets as plain data, read from the same YAML files. A test holds them equal to Hydra's."""

import copy
import functools
import pkgutil
from collections.abc import Mapping
from typing import Any, NamedTuple

import yaml

from lightning_da.core.errors import check_choice, check_options
from lightning_da.core.locations import config_dir
from lightning_da.data.training_data import TrainingData

_FOLLOWS_METRIC = "${metric}"


class Preset(NamedTuple):
    """What ``data=files model=NAME`` chooses."""

    model: dict[str, Any]
    takes_metric: bool
    """Whether its metric follows ``metric=``, which that of ``source_only`` does not."""
    batch_size: int | None
    balanced: bool
    choices: dict[str, str]
    """The model's name and the metric's."""


def preset_names(group: str) -> list[str]:
    return sorted(path.stem for path in (config_dir() / group).glob("*.yaml") if not path.stem.startswith("_"))


def preset(model: str | None = None, metric: str | None = None) -> Preset:
    """By default the model that ``data=files`` chooses, and the metric that the model does."""
    files = _read("data", "files")
    model = files["choices"]["model"] if model is None else model
    check_choice("model", model, preset_names("model"))
    config = _read("model", model)
    metric = config["choices"].get("metric", "none") if metric is None else metric
    check_choice("metric", metric, preset_names("metric"))
    if takes_metric := config["model"].get("metric") == _FOLLOWS_METRIC:
        config["model"]["metric"] = _read("metric", metric)["metric"]
    if "encoder" in config["model"]:  # which on the command line follows +encoder=
        config["model"]["encoder"] = None
    batch_size = config.get("batch_size_for", {}).get("finetune_False", TrainingData.batch_size)
    data: dict[str, Any] = {"batch_size": batch_size} | config["data"] | files["data"]
    return Preset(
        config["model"], takes_metric, data["batch_size"], data["balanced"], {"model": model, "metric": metric}
    )


def job_defaults(chosen: Preset, backbone: str | Mapping[str, Any]) -> tuple[dict[str, str | None], dict[str, Any]]:
    """The choices and the config that ``data=files`` composes with that model and that backbone's name or config."""
    is_preset = isinstance(backbone, str) and backbone in preset_names("backbone")
    choices = {"data": "files", **chosen.choices, "backbone": str(backbone) if is_preset else "none"}
    choices |= {"logger": "csv", "strategy": "auto", "trainer": "default"}
    config = _yaml("_job") | {group: _read(group, name)[group] for group, name in choices.items()}
    root, model = _yaml("config"), _read("model", chosen.choices["model"])
    config["batch_size_for"] = root["batch_size_for"] | model.get("batch_size_for", {})
    config["backbone"], batch_size = config["backbone"] if is_preset else backbone, chosen.batch_size
    if isinstance(config["backbone"], Mapping):
        config["backbone"] = dict(config["backbone"]) | model.get("backbone", {})
        batch_size = config["batch_size_for"]["finetune_True"] if config["backbone"].get("finetune") else batch_size
    config["data"] = root["data"] | config["data"] | {"batch_size": batch_size, "backbone": config["backbone"]}
    del config["hydra"]
    return dict(choices), config | {"model": chosen.model}


@functools.cache
def _parsed(name: str) -> dict[str, Any]:
    return yaml.safe_load((config_dir() / f"{name}.yaml").read_text())


def _yaml(name: str) -> dict[str, Any]:
    return copy.deepcopy(_parsed(name))


def _read(group: str, name: str) -> dict[str, dict[str, Any]]:
    """An option's settings by group, over those of the files that it extends, and under ``choices`` what it picks."""
    text = (config_dir() / group / f"{name}.yaml").read_text()
    own, merged = _yaml(f"{group}/{name}"), {group: {}, "data": {}, "choices": {}}  # type: ignore[var-annotated]
    layers = []
    for entry in own.pop("defaults", []):
        if isinstance(entry, dict):
            layers.append({"choices": {key.removeprefix("override /"): value for key, value in entry.items()}})
        elif entry != "_self_":
            layers.append(_read(group, entry))
    for layer in [*layers, own if text.startswith("# @package _global_") else {group: own}]:
        for key, values in layer.items():
            merged[key] = merged.get(key, {}) | values
    return merged


def instantiate(node: Any, key: str) -> Any:
    """Call each ``_target_`` in ``node``, the innermost first. ``key`` is what messages call it."""
    if isinstance(node, list):
        return [instantiate(item, key) for item in node]
    if not isinstance(node, dict):
        return node
    values = {name: instantiate(value, name) for name, value in node.items() if name not in ("_target_", "_convert_")}
    if "_target_" not in node:
        return values
    target = pkgutil.resolve_name(node["_target_"])
    check_options(key, target, values)
    return target(**values)
