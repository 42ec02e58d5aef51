"""From a checkpoint back to a model."""

import pkgutil
from collections.abc import Callable
from pathlib import Path

import torch

from lightning_da.core.errors import InputError
from lightning_da.methods.base import Method
from lightning_da.methods.network.own_encoder import EncoderLike
from lightning_da.storage.checkpoint import HEADER, METHODS, read_checkpoint
from lightning_da.storage.upgrades import upgraded


def method_class(name: str) -> type[Method]:
    return pkgutil.resolve_name(f"lightning_da.methods.{METHODS[name]}")


def load_method(
    path: str | Path,
    device: str | torch.device = "cpu",
    class_of: Callable[[str], type[Method]] = method_class,
    encoder: EncoderLike | None = None,
) -> Method:
    """Any of the package's methods, ready to predict. Nothing is unpickled, and no outside class is imported.

    Args:
        class_of: From the name in the checkpoint to the class to make. By default that is the plain method.
        encoder: The user's own, if the model was trained with one.
    """
    checkpoint = read_checkpoint(Path(path).expanduser())
    name = checkpoint[HEADER].get("model")
    if not isinstance(name, str) or name not in METHODS:
        raise InputError(
            f"{path} holds a {name}, which this version of lightning_da does not have. "
            f"Upgrade it, or if the class is your own, use {name}.load_from_checkpoint."
        )
    try:
        settings = checkpoint["hyper_parameters"]
        if encoder is not None and not settings.get("encoder"):
            raise InputError(f"{path} was not trained with an encoder of your own. Leave encoder out.")
        model = class_of(name)(**settings | ({} if encoder is None else {"encoder": encoder}))
        model.load_state_dict(upgraded(checkpoint["state_dict"]))
    except (KeyError, TypeError, RuntimeError) as error:
        if encoder is not None and isinstance(error, RuntimeError):
            raise InputError(
                f"The weights in {path} do not fit the given encoder. Give the one that it was trained with, "
                f"{settings['encoder']['not_saved']}, with the same arguments. {' '.join(str(error).split())[:500]}"
            ) from None
        raise InputError(f"{path} is damaged: its contents do not make a {name} ({error}).") from None
    return model.to(device).eval()
