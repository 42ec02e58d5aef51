"""A pretrained network together with its input's normalisation."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from lightning_da.backbones.libraries import LIBRARIES, Blueprint, UnsuitableModel
from lightning_da.backbones.spec import Part
from lightning_da.core.errors import InputError

_EXTRA = ("timm", "torchvision", "transformers")
_LUMINANCE = (0.299, 0.587, 0.114)
_PROBE_LENGTH = 32
_PROBE_TOLERANCE = 0.01


class Network(nn.Module):
    """Maps RGB images of shape (n, 3, height, width), as uint8 or in [0, 1], to features of shape (n, width).

    It stays in evaluation mode even while it is trained. Batch-norm statistics are then frozen and nothing is
    random, so an image's features depend on neither its batch nor its rank.
    """

    scale: Tensor
    offset: Tensor

    def __init__(self, model: nn.Module, blueprint: Blueprint) -> None:
        super().__init__()
        self.model, self.blueprint, self.image_size = model, blueprint, blueprint.image_size
        self.register_buffer("scale", torch.tensor(blueprint.scale).view(-1, 1, 1), persistent=False)
        self.register_buffer("offset", torch.tensor(blueprint.offset).view(-1, 1, 1), persistent=False)
        self.eval()
        try:
            with torch.no_grad():
                features = self(self._test_image())
        except (RuntimeError, ValueError, TypeError, AssertionError) as error:
            raise UnsuitableModel(f"it fails on an image of {self.image_size} pixels a side: {error}") from error
        if features.ndim != 2:
            raise UnsuitableModel(
                f"it gives an output of shape {tuple(features.shape[1:])}, not a vector, for an image"
            )
        self.width = features.shape[1]
        self.probe = tuple(part.sum().item() for part in features[0].tensor_split(_PROBE_LENGTH))
        """Recognises the weights across devices and library versions, as a digest would not."""

    def train(self, mode: bool = True) -> "Network":
        return super().train(False)

    def forward(self, images: Tensor) -> Tensor:
        if len(images) == 0:  # a rank without rows still needs a graph, and many models refuse an empty batch
            return self(self._test_image())[:0]
        pixels = images.to(self.scale.dtype)
        if images.dtype == torch.uint8:
            pixels = pixels / 255
        if pixels.shape[2:] != (self.image_size, self.image_size):
            pixels = interpolate(pixels, self.image_size, mode="bilinear", antialias=True)
        if self.blueprint.channels != [0, 1, 2]:
            pixels = pixels[:, self.blueprint.channels]
        if len(self.scale) == 1:
            pixels = (pixels * pixels.new_tensor(_LUMINANCE).view(3, 1, 1)).sum(1, keepdim=True)
        return self.model(torch.addcmul(self.offset, pixels, self.scale))

    def _test_image(self) -> Tensor:
        steps = torch.arange(3 * self.image_size**2, dtype=torch.float64).view(1, 3, self.image_size, -1)
        return ((steps.sqrt().sin() + 1) / 2).to(self.scale)

    def freeze_unused(self) -> None:
        """Stop training the parameters that the features do not depend on, which DDP would wait for."""
        if not (trained := [parameter for parameter in self.parameters() if parameter.requires_grad]):
            return
        with torch.enable_grad():
            gradients = torch.autograd.grad(self(self._test_image()).sum(), trained, allow_unused=True)
        for parameter, gradient in zip(trained, gradients, strict=True):
            parameter.requires_grad_(gradient is not None)

    @functools.cached_property
    def digest(self) -> str:
        """Of the architecture, the normalisation and the weights as they were when this was first read."""
        digest = hashlib.sha256(json.dumps(without_provenance(self.blueprint._asdict()), sort_keys=True).encode())
        for value in self.model.state_dict().values():
            digest.update(value.cpu().contiguous().numpy().data)
        return digest.hexdigest()[:24]


def without_provenance(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    ignored = ("_name_or_path", "transformers_version")
    return {key: without_provenance(item) for key, item in value.items() if key not in ignored}


def load_network(part: Part) -> Network:
    """The pretrained network, on the CPU. Callers share it, so must copy it before changing its weights."""
    network = _load(part, folder_state(part.name))
    if part.probe is not None:
        gap = np.linalg.norm(np.subtract(network.probe, part.probe))
        if not gap <= _PROBE_TOLERANCE * np.linalg.norm(part.probe):
            raise InputError(
                f"The backbone {part} no longer has the weights that this model was trained on. "
                "Restore them, or train again."
            )
    return network


def folder_state(name: str, also: str | None = None) -> tuple[Any, ...]:
    """Changes when a file in a model's folder does, or one that matches ``also``. Empty for a model of the hub."""
    if not (folder := Path(name)).is_absolute():
        return ()
    if not (folder / "config.json").is_file():
        raise InputError(
            f"There is no model in {folder}: a backbone's folder holds config.json and the weights. "
            "Put the model there, or correct backbone.name."
        )
    files = sorted(path for path in [*folder.iterdir(), *(folder.glob(also) if also else ())] if path.is_file())
    return tuple((path, path.stat().st_size, path.stat().st_mtime_ns) for path in files)


def pinned(part: Part) -> Part:
    """``part`` with the size and the weights that it has today."""
    network = load_network(part)
    return dataclasses.replace(part, image_size=network.image_size, probe=network.probe)


@functools.lru_cache(maxsize=4)
def _load(part: Part, state: tuple[Any, ...]) -> Network:
    advice = (
        "Check its name, backbone.image_size and the connection, "
        "or give a model's folder with backbone=timm or backbone=hf and backbone.name=<folder>."
    )
    with loading(part.name, advice):
        return Network(*LIBRARIES[part.library].load(part))


@contextmanager
def loading(name: str, advice: str, extra: str = "vision") -> Iterator[None]:
    """Turn a failure to load a pretrained model into one line, followed by ``advice``."""
    with _building(f"The backbone {name}", extra):
        try:
            yield
        except (ModuleNotFoundError, MemoryError):
            raise
        except Exception as error:  # three libraries and their hubs fail in many ways
            reason = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
            if isinstance(error, UnsuitableModel):
                advice = "Choose another model, or another backbone.image_size if that is the cause."
            raise InputError(f"The backbone {name} could not be loaded ({reason}). {advice}") from error


def rebuild_network(description: dict[str, Any]) -> Network:
    """A network with untrained weights, from ``blueprint._asdict()``. Nothing is downloaded."""
    blueprint = Blueprint(**description)
    with _building("This fine-tuned model"):
        return Network(LIBRARIES[blueprint.library].rebuild(blueprint.architecture), blueprint)


@contextmanager
def _building(what: str, extra: str = "vision") -> Iterator[None]:
    """Weights that a file lacks come out the same every time, and the caller's random numbers are untouched."""
    try:
        with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
            torch.default_generator.manual_seed(0)
            yield
    except ModuleNotFoundError as error:
        package = (error.name or "a package").partition(".")[0]
        fix = f"In your clone, add the {extra} extra: pip install '.[{extra}]'" if package in _EXTRA else "Install it"
        raise InputError(f"{what} needs {package}, which is not installed. {fix}.") from None
