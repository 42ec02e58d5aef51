"""The model that is monitored: finding it, knowing it again, and saying what it lacks."""

import hashlib
from pathlib import Path
from typing import Any

import torch

from lightning_da.core.errors import InputError
from lightning_da.methods.base import Method
from lightning_da.methods.network.own_encoder import EncoderLike
from lightning_da.storage.loading import load_method
from lightning_da.storage.predicting import checked_device, find_checkpoint


def model_in(given: Any, device: str, encoder: EncoderLike | None) -> Method:
    if isinstance(given, str | Path):
        return load_method(find_checkpoint(given), checked_device(device), encoder=encoder)
    for model in (given, getattr(given, "model_", None), getattr(given, "model", None)):
        if isinstance(model, Method):
            return model
    raise InputError(
        f"A {type(given).__name__} cannot be monitored as it is. Judge it first, and give the result: "
        'monitor(assess(model, source, target, label="species"), log, time="date").'
    )


def model_digest(model: Method) -> str:
    """The same for a model as for its checkpoint."""
    digest = hashlib.sha256(repr((model.classes, model.schema.columns)).encode())
    profile = [] if model.records is None else [model.records.target.cuts]
    for values in (*model.state_dict().values(), *profile):
        if isinstance(values, torch.Tensor):
            digest.update(values.detach().cpu().to_dense().double().numpy().tobytes())
    if model.needs_raw_rows and model.expected is not None:  # all that tells one outside model from another
        digest.update(f"{model.expected.certainty:.6g}".encode())
    return digest.hexdigest()[:16]


def lacking(model: Method) -> list[str]:
    """A note on each thing that the monitor must do without."""
    notes = []
    if model.records is None:
        notes.append(
            "This model holds no sketch of its target's columns, so none can be named as moved. Checkpoints of format "
            "1 lack one, and so do models of class names alone and those that tune a network on images or series."
        )
    if model.expected is None:
        own = (
            "the width of its intervals" if model.schema.is_regression else "its confidence, which only auto calibrates"
        )
        notes.append(
            f"This model holds no estimate from its run, as those of earlier releases do not. So the estimates go by "
            f"{own}, their ranges are too narrow, and labels raise no alarm. Fit it once more for better ones."
        )
    if not model.can_predict_anew:
        notes.append("Stored predictions cannot show which columns the model uses, so every one that moves counts.")
    return notes
