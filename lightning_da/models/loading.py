"""From a checkpoint back to a model."""

from pathlib import Path

import torch

import lightning_da
from lightning_da.errors import InputError
from lightning_da.models.base import AdaptationModule
from lightning_da.models.checkpoint import HEADER, read_checkpoint


def load_model(path: str | Path, device: str | torch.device = "cpu") -> AdaptationModule:
    """Any of the package's models, ready to predict. Nothing is unpickled, and no outside class is imported."""
    checkpoint = read_checkpoint(Path(path).expanduser())
    name = checkpoint[HEADER].get("model")
    kind = getattr(lightning_da, name) if name in lightning_da.__all__ else None
    if not (isinstance(kind, type) and issubclass(kind, AdaptationModule)):
        raise InputError(
            f"{path} holds a {name}, which this version of lightning_da does not have. "
            f"Upgrade it, or if the class is your own, use {name}.load_from_checkpoint."
        )
    try:
        model = kind(**checkpoint["hyper_parameters"])
        model.load_state_dict(checkpoint["state_dict"])
    except (KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"{path} is damaged: its contents do not make a {name} ({error}).") from None
    return model.to(device).eval()
