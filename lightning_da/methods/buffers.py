"""Loading buffers whose shapes are known only after fitting."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import nn


def resize_buffers(module: nn.Module, state: Mapping[str, Any], prefix: str = "") -> None:
    """Give every buffer under ``module`` the shape that it has in ``state``, so that ``state`` can be loaded."""
    for name, buffer in module.named_buffers():
        if (saved := state.get(prefix + name, buffer)).shape != buffer.shape:
            owner, _, attribute = name.rpartition(".")
            # With the saved memory layout too, so that products round as they did before saving.
            resized = torch.empty_like(saved, dtype=buffer.dtype, device=buffer.device)
            setattr(module.get_submodule(owner), attribute, resized)


def load_resized(module: nn.Module, state: Mapping[str, Any]) -> None:
    resize_buffers(module, state)
    module.load_state_dict(state)
