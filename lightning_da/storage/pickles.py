"""Models that a release pickled."""

import dataclasses
import inspect
from typing import Any

import torch
from torch import nn

from lightning_da.core.plain import plain
from lightning_da.methods.auto.auto import Auto
from lightning_da.methods.auto.stages import Stages
from lightning_da.methods.base import Method
from lightning_da.methods.buffers import load_resized
from lightning_da.methods.heads.registry import Heads
from lightning_da.storage.upgrades import heads_of_format_2

_EXTRA_ATTRIBUTES = ("choice", "reasons")


def is_format_1(attributes: dict[str, Any]) -> bool:
    return "_like" not in attributes


def revive(model: Method, attributes: dict[str, Any]) -> None:
    """Construct ``model`` anew from a pickle's attributes, and load its weights as a checkpoint's are."""
    old = nn.Module()
    vars(old).update(attributes)
    parts, schema = attributes["_modules"], attributes["_schema"]
    given = attributes | {"terms": None} | ({"metric": parts["matching"].metric} if "matching" in parts else {})
    arguments = {name: given[name] for name in inspect.signature(type(model)).parameters if name in given}
    type(model).__init__(model, **arguments)
    if schema is not None:
        extra = {"schema": plain(dataclasses.asdict(schema)), "float64": attributes["_dtype"] == torch.float64}
        extra |= {name: attributes[name] for name in _EXTRA_ATTRIBUTES if name in attributes}
        if "encoder" in parts:
            extra["networks"] = [network.blueprint._asdict() for network in parts["encoder"]]
        model.load_state_dict(old.state_dict() | {"_extra_state": extra})
    known = {name for name in attributes if name.startswith("_") or hasattr(type(model), name)}
    vars(model).update({name: value for name, value in attributes.items() if name not in known})  # a user's own too
    model.train(attributes["training"])


def with_heads(attributes: dict[str, Any]) -> dict[str, Any]:
    """A pickle's attributes. Those of format 2 had one module called ``doubt``, or none, in place of the heads."""
    if "heads" in (parts := attributes["_modules"]):
        return attributes
    doubt = parts.pop("doubt", None)
    names, state = heads_of_format_2({} if doubt is None else doubt.state_dict())
    parts["heads"] = Heads(names).to(attributes["_like"]).train(attributes["training"])
    load_resized(parts["heads"], state)
    return {name: value for name, value in attributes.items() if name != "doubt"} | {"_unrecorded": None}


def gather_stages(model: Method) -> None:
    """An ``auto`` of format 2 had its parts side by side, with three predictors of which it used one."""
    if not isinstance(model, Auto) or "classifier" not in model._modules:
        return
    names = ("classifier", "labelled_rows", "linear", "calibration", "corrections")
    parts: dict[str, Any] = {name: model._modules.pop(name) for name in names if name in model._modules}
    buffers: dict[str, Any] = {name: model._buffers.pop(name) for name in ("scale", "gain", "offset", "other")}
    used = "linear" if "linear" in parts else "labelled_rows" if "self_training" in model.adapters else "classifier"
    model.stages = Stages(parts[used], buffers["scale"]).replace(
        calibration=parts["calibration"], corrections=parts["corrections"], **buffers
    )
