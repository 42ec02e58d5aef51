"""Which networks turn images into features, as plain data. Nothing here loads a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from lightning_da.core.errors import InputError, check_choice, check_flag, check_integer, suggestion

_MAX_IMAGE_SIZE = 4096
_KEYS = ("features", "preprocess", "library", "name", "parts", "image_size", "crop", "probe")
_RUN_KEYS = ("finetune", "device", "batch_size")


@dataclass(frozen=True)
class Part:
    """One pretrained network, and how images are sized for it."""

    library: str
    name: str
    """The model's name in its library, or a folder's absolute path."""
    image_size: int | None = None
    """The side of the square input; ``None`` is the model's own."""
    crop: bool = False
    """Whether to use an image's central square, rather than squeeze all of it into one."""
    probe: tuple[float, ...] | None = field(default=None, compare=False)
    """What the network must give for a test image, when a checkpoint depends on its weights."""

    @property
    def features(self) -> str | None:
        """The name of the benchmarks' ready features that this part reproduces, if any."""
        return next((name for name, preset in PRESETS.items() if preset == self), None)

    def __str__(self) -> str:
        return self.name


PRESETS = {
    "resnet50": Part("timm", "resnet50.tv_in1k", 224),
    "alexnet": Part("torchvision", "alexnet", 224),
    "dinov2-small": Part("hf", "facebook/dinov2-small", 224),
}


@dataclass(frozen=True)
class Backbone:
    parts: tuple[Part, ...]
    """Their features are joined in this order. Empty for features that no network here computes, such as SURF."""
    finetune: bool = False
    device: str = "auto"
    batch_size: int = 32

    def describe(self) -> dict[str, Any]:
        """Plain data that :func:`parse_backbone` reads back. It leaves out what depends on the machine."""
        parts = [vars(part) | {"probe": part.probe and list(part.probe)} for part in self.parts]
        return {"parts": parts, "finetune": self.finetune}


def parse_backbone(config: str | Mapping[str, Any]) -> Backbone:
    """Read a preset's name, ``timm:NAME``, ``hf:NAME``, a ``backbone`` config, or what a checkpoint stored."""
    options = _as_options(config)
    finetune, batch_size = options.get("finetune", False), options.get("batch_size", Backbone.batch_size)
    check_flag("backbone.finetune", finetune)
    check_integer("backbone.batch_size", batch_size)
    parts = _joined_parts(options) if "parts" in options else tuple(filter(None, [_part(options)]))
    return Backbone(parts, finetune, str(options.get("device", "auto")), batch_size)


def _as_options(config: str | Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(config, str):
        library, colon, name = config.partition(":")
        return {"library": library, "name": name} if colon else {"features": config}
    if not isinstance(config, Mapping):
        raise InputError(f"A backbone must be a name, such as dinov2_small, or a dict of options; got {config!r}.")
    for key in config:
        if key not in _KEYS + _RUN_KEYS:
            raise InputError(f"There is no option backbone.{key}.{suggestion(key, _KEYS + _RUN_KEYS)}")
    return dict(config)


def _joined_parts(options: dict[str, Any]) -> tuple[Part, ...]:
    given = options["parts"]
    if not isinstance(given, Sequence) or isinstance(given, str) or not given:
        raise InputError(
            f"backbone.parts must list the backbones to join, such as [resnet50,dinov2_small]; got {given!r}."
        )
    shared = {key: options[key] for key in ("image_size", "crop") if key in options}
    parts = []
    for entry in given:
        if (part := _part(shared | _as_options(entry))) is None:
            raise InputError(
                "Each of backbone.parts must be resnet50, alexnet, dinov2_small, timm:NAME or hf:NAME; "
                f"got {entry!r}.{suggestion(entry, PRESETS)}"
            )
        parts.append(part)
    return tuple(parts)


def _part(options: dict[str, Any]) -> Part | None:
    if "library" in options:
        part = _named_part(options["library"], options.get("name"))
    elif (features := str(options.get("features")).replace("_", "-")) in PRESETS:
        part = PRESETS[features]
    else:
        return None
    size, crop, probe = options.get("image_size"), options.get("crop", False), options.get("probe")
    check_flag("backbone.crop", crop)
    if size is not None:
        check_integer("backbone.image_size", size, at_least=8)
        if size > _MAX_IMAGE_SIZE:
            raise InputError(f"backbone.image_size must be at most {_MAX_IMAGE_SIZE}; got {size}.")
    return replace(part, image_size=size or part.image_size, crop=crop, probe=tuple(probe) if probe else None)


def _named_part(library: str, name: Any) -> Part:
    check_choice("The backbone's library", library, ("timm", "hf", "torchvision"))
    if not name:
        example = "resnet18.a1_in1k" if library == "timm" else "facebook/dinov2-base"
        raise InputError(f"backbone={library} needs a model's name or folder, such as backbone.name={example}.")
    folder = Path(str(name)).expanduser()
    # A folder that only shares a model's name must not hide that model.
    is_folder = folder.is_absolute() or str(name).startswith(".") or (folder / "config.json").is_file()
    return Part(library, str(folder.resolve() if is_folder else name))
