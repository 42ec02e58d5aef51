"""The checkpoint format: Lightning's, holding only tensors and plain data, plus a versioned header."""

import io
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from lightning_da import __version__
from lightning_da.core.atomic import write_atomically
from lightning_da.core.errors import InputError
from lightning_da.core.integrity import is_damaged_zip
from lightning_da.methods.base import Method
from lightning_da.methods.state import FORMAT

HEADER = "lightning_da"


METHODS = {
    "AssessedModule": "outside.assessed:Assessed",
    "AutoModule": "auto.auto:Auto",
    "CAPLSModule": "subspace.capls:CAPLS",
    "CORALModule": "subspace.coral:CORAL",
    "DANNModule": "network.presets:DANN",
    "DSFModule": "dsf.dsf:DSF",
    "FineTuningModule": "network.presets:FineTuning",
    "GFKModule": "subspace.gfk:GFK",
    "GSMAXModule": "gsmax:GSMAX",
    "HiddenMatchingModule": "network.network:Network",
    "JDAModule": "subspace.jda:JDA",
    "NearestNeighbourModule": "nearest_neighbour:NearestNeighbour",
    "RTNModule": "network.presets:RTN",
    "SPLModule": "subspace.spl:SPL",
    "TCAModule": "subspace.tca:TCA",
}
"""A checkpoint names a model by its public class. These are the methods inside them, under ``lightning_da.methods``."""


def description(model: Method) -> dict[str, Any]:
    """What a checkpoint holds beside the model's state."""
    model.check_storable()
    kind = type(model)
    names = {f"lightning_da.methods.{place}": name for name, place in METHODS.items()}
    name = names.get(f"{kind.__module__}:{kind.__name__}", kind.__name__)
    return {HEADER: {"format": FORMAT, "version": __version__, "model": name}, "hyper_parameters": model.settings()}


def state_of(model: Method) -> dict[str, Any]:
    """A checkpoint that lacks only its :func:`description`."""
    state = {key: value.cpu() if isinstance(value, Tensor) else value for key, value in model.state_dict().items()}
    return {"state_dict": state, "pytorch-lightning_version": metadata.version("pytorch-lightning")}


def write_model(model: Method, path: Path) -> None:
    write_tensors(path, description(model) | state_of(model))


def write_tensors(path: Path, content: Mapping[str, Any]) -> None:
    # Through a buffer, because torch's own file writer hides why a write failed.
    buffer = io.BytesIO()
    torch.save(content, buffer)
    write_atomically(path, buffer.getbuffer())


def check_intact(path: Path) -> None:
    if is_damaged_zip(path):
        raise InputError(
            f"{path} cannot be read as a checkpoint: it is cut off or damaged, and fails its checksums. "
            "Copy it again from the run that wrote it."
        )


def is_sound(path: Path) -> bool:
    """Whether :func:`read_checkpoint` takes it."""
    try:
        return bool(read_checkpoint(path))
    except InputError:
        return False


def read_checkpoint(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"There is no checkpoint at {path}. Give the path of a task's model.ckpt.")
    check_intact(path)
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except PermissionError:
        raise
    except Exception as error:  # a damaged archive fails in many ways
        raise InputError(
            f"{path} cannot be read as a checkpoint ({type(error).__name__}): it is cut off, damaged, or holds "
            "more than tensors and plain data. Copy it again from the run that wrote it."
        ) from None
    found = checkpoint.get(HEADER) if isinstance(checkpoint, dict) else None
    if not isinstance(found, dict) or not isinstance(found.get("format"), int):
        raise InputError(f"{path} was not written by lightning_da. Give the path of a task's model.ckpt.")
    if found["format"] > FORMAT:
        raise InputError(
            f"{path} has checkpoint format {found['format']}, and this version reads up to {FORMAT}. "
            f"Upgrade lightning_da to {found.get('version', 'the version that wrote it')} or later."
        )
    return checkpoint
