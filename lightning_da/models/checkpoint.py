"""The checkpoint format: Lightning's, holding only tensors and plain data, plus a versioned header."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from lightning_da import __version__
from lightning_da.atomic import write_atomically
from lightning_da.errors import InputError

FORMAT = 1
HEADER = "lightning_da"


def header(model: str) -> dict[str, Any]:
    return {"format": FORMAT, "version": __version__, "model": model}


def plain(value: Any) -> Any:
    """``value`` without the config containers, NumPy types and paths that ``weights_only`` refuses."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if value is None or isinstance(value, str | int | float | torch.Tensor):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, Sequence) else str(value)


def write_tensors(path: Path, content: Mapping[str, Any]) -> None:
    # Through a buffer, because torch's own file writer hides why a write failed.
    buffer = io.BytesIO()
    torch.save(content, buffer)
    write_atomically(path, buffer.getbuffer())


def read_checkpoint(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"There is no checkpoint at {path}. Give the path of a task's model.ckpt.")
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
