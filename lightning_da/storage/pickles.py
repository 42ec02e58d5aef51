"""Models that were pickled before they had a pipeline, a head and a list of terms."""

import dataclasses
import inspect
from typing import Any

import torch
from torch import nn

from lightning_da.core.plain import plain
from lightning_da.methods.base import Method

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
