"""Models of timm, transformers and torchvision, each as a module from pixels to one vector an image.

Every library has two ways in: ``load`` fetches pretrained weights and describes the model in plain data, and
``rebuild`` makes the same module from that description without fetching anything.
"""

import inspect
import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from lightning_da.backbones.spec import Part
from lightning_da.core.errors import suggestion

_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Blueprint(NamedTuple):
    """A network without its weights. Its input is ``pixels[:, channels] * scale + offset``, for pixels in [0, 1].

    With one entry in ``scale``, it takes grey images.
    """

    library: str
    architecture: dict[str, Any]
    image_size: int
    scale: list[float]
    offset: list[float]
    channels: list[int]


class UnsuitableModel(ValueError):
    """The model was found, so neither its name nor the connection is at fault."""


class Library(NamedTuple):
    load: Callable[[Part], tuple[nn.Module, Blueprint]]
    rebuild: Callable[[dict[str, Any]], nn.Module]


def _normalisation(mean: Any, deviation: Any, n_channels: int = 3) -> tuple[list[float], list[float], list[int]]:
    if n_channels not in (1, 3):
        raise UnsuitableModel(f"it takes images of {n_channels} channels, and only RGB and grey ones can be given")
    mean, deviation = ([np.mean(each).item()] if n_channels == 1 else each for each in (mean, deviation))
    return [1 / each for each in deviation], [-m / d for m, d in zip(mean, deviation, strict=True)], [0, 1, 2]


def _load_timm(part: Part) -> tuple[nn.Module, Blueprint]:
    import timm

    name = part.name.removeprefix("hf-hub:")
    arguments: dict[str, Any] = {}
    if Path(name).is_absolute():
        arguments = json.loads((Path(name) / "config.json").read_text()).get("model_args") or {}
        name = f"local-dir:{name}"
    elif "/" in name:
        arguments = timm.models.load_model_config_from_hf(name)[2]
        name = f"hf-hub:{name}"
    elif not timm.is_model(name):
        raise ValueError(f"timm has no such model.{suggestion(name, timm.list_pretrained())}")
    model = timm.create_model(name, pretrained=True, num_classes=0)
    config = model.pretrained_cfg
    size = part.image_size or config["input_size"][-1]
    if config.get("fixed_input_size") and tuple(config["input_size"][1:]) != (size, size):
        arguments = arguments | {"img_size": size}
        model = timm.create_model(name, pretrained=True, num_classes=0, img_size=size)
    n_channels = getattr(model, "in_chans", None) or arguments.get("in_chans") or config["input_size"][0]
    arguments = arguments | ({} if n_channels == 3 else {"in_chans": n_channels})
    inputs = {"input_size": [n_channels, size, size], "fixed_input_size": bool(config.get("fixed_input_size"))}
    architecture = {"name": config["architecture"], "arguments": arguments, "inputs": inputs}
    return model, Blueprint("timm", architecture, size, *_normalisation(config["mean"], config["std"], n_channels))


def _rebuild_timm(architecture: dict[str, Any]) -> nn.Module:
    import timm

    # Not create_model, which would follow a name or an argument to a hub or a file.
    create = timm.models.model_entrypoint(architecture["name"])
    overlay = architecture["inputs"] | {"input_size": tuple(architecture["inputs"]["input_size"])}
    return create(pretrained=False, pretrained_cfg_overlay=overlay, **architecture["arguments"] | {"num_classes": 0})


class _Pooled(nn.Module):
    """A transformers model's trained pooler if it has one, else its class token, else the mean over positions."""

    def __init__(self, model: Any, use_pooler: bool) -> None:
        super().__init__()
        self.model, self.use_pooler = getattr(model, "vision_model", model), use_pooler
        self.has_class_token = any("cls_token" in name for name, _ in self.model.named_parameters())
        arguments = inspect.signature(self.model.forward).parameters
        self.options = {"interpolate_pos_encoding": True} if "interpolate_pos_encoding" in arguments else {}

    def _run(self, pixels: Tensor) -> Any:
        if not self.model.config.model_type.startswith("siglip2"):
            return self.model(pixel_values=pixels, **self.options)
        side = self.model.config.patch_size  # this model takes its images already cut into patches
        patches = pixels.unfold(2, side, side).unfold(3, side, side).permute(0, 2, 3, 4, 5, 1)
        grid = torch.tensor(patches.shape[1:3]).expand(len(pixels), 2)
        patches = patches.flatten(3).flatten(1, 2)
        return self.model(patches, patches.new_ones(patches.shape[:2], dtype=torch.int32), grid)

    def forward(self, pixels: Tensor) -> Tensor:
        output = self._run(pixels)
        if self.use_pooler and getattr(output, "pooler_output", None) is not None:
            return output.pooler_output.flatten(1)
        states = output.last_hidden_state
        if states.ndim == 4:
            return states.mean((2, 3))
        return states[:, 0] if self.has_class_token else states.mean(1)


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hide its report on missing weights, which is acted on here, and every bar but those of downloads."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if bars:
        from huggingface_hub.utils import enable_progress_bars

        logging.disable_progress_bar()
        enable_progress_bars()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def _load_hf(part: Part) -> tuple[nn.Module, Blueprint]:
    import transformers

    with quiet_transformers():
        config = transformers.AutoConfig.from_pretrained(part.name, trust_remote_code=False)
        if getattr(config, "mask_ratio", 0):  # a masked autoencoder would hide most of each image
            config.mask_ratio = 0.0
        model, report = transformers.AutoModel.from_pretrained(
            part.name, config=config, output_loading_info=True, trust_remote_code=False
        )
        if "pixel_values" not in inspect.signature(model.forward).parameters:
            raise UnsuitableModel(f"it is a {config.model_type} model, which takes no images")
        own_size, scale, offset, channels = _hf_preprocessing(part.name, config)
    missing = sorted(key for key in report["missing_keys"] if not key.endswith(("mask_token", "num_batches_tracked")))
    if hasattr(model, "vision_model"):  # a classifier on an image-text model is saved without the rest
        missing = [key for key in missing if key.startswith("vision_model.")]
    if needed := [key for key in missing if "pooler" not in key]:
        raise UnsuitableModel(f"its file lacks {len(needed)} of the model's weights, such as {needed[0]}")
    architecture = {"config": json.loads(config.to_json_string(use_diff=False)), "use_pooler": not missing}
    blueprint = Blueprint("hf", architecture, part.image_size or own_size, scale, offset, channels)
    return _Pooled(model.float(), use_pooler=not missing), blueprint


def _hf_preprocessing(name: str, config: Any) -> tuple[int, list[float], list[float], list[int]]:
    """Read off what the model's processor does to plain colours, since each has its own options for saying so."""
    from transformers import AutoImageProcessor

    config = getattr(config, "vision_config", config)
    size, n_channels = getattr(config, "image_size", None), getattr(config, "num_channels", 3)
    size = size if isinstance(size, int) else 224
    if Path(name).is_absolute() and not any(Path(name).glob("*processor_config.json")):
        return size, *_normalisation(*_IMAGENET, n_channels)
    processor = AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
    if config.model_type.startswith("siglip2"):
        size = math.isqrt(processor.max_num_patches) * config.patch_size
    if config.model_type.startswith("siglip2") or n_channels != 3:  # the colours could not be read off
        normalised = getattr(processor, "do_normalize", False)
        mean, deviation = (processor.image_mean, processor.image_std) if normalised else ([0] * 3, [1] * 3)
        return size, *_normalisation(mean, deviation, n_channels)
    colours = [Image.new("RGB", (224, 224), colour) for colour in ("black", "white", "red")]
    pixels = processor(colours, return_tensors="pt")["pixel_values"]
    black, white, red = pixels[:, :, pixels.shape[2] // 2, pixels.shape[3] // 2].double()
    channels = [0, 1, 2] if torch.isclose(red[0], white[0]) else [2, 1, 0]
    return min(pixels.shape[2:]), (white - black).tolist(), black.tolist(), channels


def _without_code(config: Any) -> Any:
    """A model's config without the entries that can name code or files to fetch."""
    if not isinstance(config, dict):
        return config
    named = ("_", "auto_map", "attn_implementation", "experts_implementation", "use_pretrained_backbone")
    return {key: _without_code(value) for key, value in config.items() if not key.startswith(named)}


def _rebuild_hf(architecture: dict[str, Any]) -> nn.Module:
    from transformers import AutoConfig, AutoModel

    config = AutoConfig.for_model(**_without_code(architecture["config"]))
    return _Pooled(AutoModel.from_config(config, trust_remote_code=False).float(), architecture["use_pooler"])


def _alexnet(weights: str | None) -> nn.Module:
    from torchvision.models import alexnet

    model = alexnet(weights=weights)
    model.classifier[-1] = nn.Identity()
    return model


def _load_torchvision(part: Part) -> tuple[nn.Module, Blueprint]:
    if part.name != "alexnet":
        raise ValueError("only alexnet comes from torchvision; timm has its other models")
    return _alexnet("IMAGENET1K_V1"), Blueprint("torchvision", {}, part.image_size or 224, *_normalisation(*_IMAGENET))


def _load_pixels(part: Part) -> tuple[nn.Module, Blueprint]:
    """No network, for an encoder of the user's own to take the place of."""
    return nn.Flatten(), Blueprint("pixels", {}, part.image_size or 64, [1.0] * 3, [0.0] * 3, [0, 1, 2])


LIBRARIES = {
    "timm": Library(_load_timm, _rebuild_timm),
    "hf": Library(_load_hf, _rebuild_hf),
    "torchvision": Library(_load_torchvision, lambda architecture: _alexnet(None)),
    "pixels": Library(_load_pixels, lambda architecture: nn.Flatten()),
}
