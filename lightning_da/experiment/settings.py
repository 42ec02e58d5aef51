"""A job's config as flat settings, which can be compared between jobs and between versions."""

from collections.abc import Iterator, Mapping
from typing import Any

from lightning_da.inputs.rules import LATEST, NUMBERS_ONLY, TYPED

OPERATIONAL_KEYS = (
    *("output_dir", "resume", "overwrite", "checkpoint_seconds", "logger", "strategy", "data.num_workers"),
    *(
        "data.root",
        "data.image_root",
        "trainer.accelerator",
        "trainer.devices",
        "trainer.num_nodes",
        "trainer.log_every_n_steps",
    ),
    *("backbone.device", "backbone.batch_size", "data.backbone.device", "data.backbone.batch_size"),
    *("batch_size_for", "labels_to_ask", "data.rules"),
)
"""Settings that say how a job runs and not what it computes, or whose effect shows in another."""

_TOP_LEVEL = {"labels_to_ask": 50, "keep_source_rows": True, "level": None, "encoder": None}
_ANSWERS: dict[str, Any] = {"answers": None, "classes": []}
_NETWORK = {
    **{"information_weight": 0.0, "confusion_weight": 0.0, "conditional_weight": 0.0, "label_shift": False},
    **{"terms": None, "backbone_lr": 1e-5, "min_crop": 0.5, "flip": True},
    **{"backbone_warmup": 0.0, "tuned_blocks": None, "mixed_precision": False, "unknown": False},
    **{"encoder": None, "encoder_lr": None, "batch_norm": "auto", "series_augmentation": None},
}
_ADDED: dict[str, dict[str, Any]] = {
    **{f"lightning_da.{name}Module": _NETWORK for name in ("DANN", "RTN")},
    **{f"lightning_da.{name}Module": _NETWORK | {"by_class": False} for name in ("HiddenMatching", "FineTuning")},
}
_ADDED["lightning_da.Files"] = {
    **{name: [] for name in ("numeric", "categorical", "dates", "text", "source_domain", "target_domain")},
    **dict.fromkeys(("date_order", "domain", "image_root", "groups", "weights")),
    **dict.fromkeys(("time", "window", "step", "gap", "channels_last")),
    **{"recording": [], "window_label": "auto"},
    "wild": "fill",  # the same, but for data with wild cells
    **{"spellings": "auto", "shift": "unknown", "task": "auto", **_ANSWERS},
}
_ADDED["lightning_da.NextBatch"] = {"encoder": None}
_ADDED["lightning_da.CORALModule"] = {"transport": "whiten"}
_ADDED |= {f"lightning_da.{name}": _ANSWERS for name in ("Benchmark", "Digits")}
_ADDED |= {f"lightning_da.{name}Module": {"unknown": False} for name in ("DSF", "NearestNeighbour")}
_ADDED["lightning_da.AutoModule"] = {"choose_by": "accuracy", "unknown": False, "class_names": False}
"""For each ``_target_``, the options that an older run's config may lack, with the values under which it ran."""


def completed(config: Mapping[str, Any]) -> dict[str, Any]:
    """``config`` with every option that was added since it was written."""
    nodes = {key: completed(value) if isinstance(value, Mapping) else value for key, value in config.items()}
    if config.get("_target_") == "lightning_da.Files" and config.get("missing") == "refuse":
        nodes["missing"] = "auto"  # such a run met no gap, and older ones had it as their default
    added = _TOP_LEVEL if "checkpoint_seconds" in config else _ADDED.get(str(config.get("_target_")), {})
    return nodes | {key: value for key, value in added.items() if key not in nodes}


def resumed(config: Mapping[str, Any], earlier: Mapping[str, Any]) -> dict[str, Any]:
    """``config`` for continuing the run that ``earlier`` began, whose files are then read as they were."""
    data, before = config.get("data") or {}, earlier.get("data") or {}
    if data.get("_target_") != "lightning_da.Files" or data.get("rules", LATEST) != LATEST:
        return dict(config)
    rules = before.get("rules", TYPED if "numeric" in before else NUMBERS_ONLY)
    return {**config, "data": {**data, "rules": rules}}


def settings_in(config: Mapping[str, Any]) -> dict[str, Any]:
    """The completed config by dotted key."""
    return dict(_flatten(completed(config)))


def _flatten(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, Mapping) and value:
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def without(settings: Mapping[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    """Flat ``settings`` less ``keys`` and everything under them."""
    prefixes = tuple(f"{key}." for key in keys)
    return {key: value for key, value in settings.items() if not f"{key}.".startswith(prefixes)}
