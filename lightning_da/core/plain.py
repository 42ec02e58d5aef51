"""Settings and descriptions as data that a checkpoint can hold."""

import inspect
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch


def plain(value: Any) -> Any:
    """``value`` without the config containers, NumPy types and paths that ``weights_only`` refuses."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if value is None or isinstance(value, str | int | float | torch.Tensor):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, Sequence) else str(value)


def settings_of(owner: object, **described: Any) -> dict[str, Any]:
    """``owner``'s constructor arguments, from its attributes of the same names or else from ``described``."""
    settings = {}
    for name, parameter in inspect.signature(type(owner)).parameters.items():
        if name in described or hasattr(owner, name):
            settings[name] = plain(described[name] if name in described else getattr(owner, name))
        elif parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            message = f"{type(owner).__name__} does not keep its argument {name} in self.{name}, so it is not saved."
            warnings.warn(message, stacklevel=2)
    return settings
