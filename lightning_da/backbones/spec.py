"""Which networks turn images or texts into features, as plain data. Nothing here loads a model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from lightning_da.core.errors import InputError, check_choice, check_flag, check_integer, suggestion

_MAX_IMAGE_SIZE = 4096
_KEYS = ("features", "preprocess", "library", "name", "parts", "image_size", "crop", "probe", "bicubic")
_RUN_KEYS = ("finetune", "device", "batch_size")
_TEXT_KEYS = ("max_tokens", "prefix")
SOUND_KEYS = ("sample_rate", "bands", "segments", "layer", "digest")
SOUND_FEATURES = ("log-mel", "wav2vec2")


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
    bicubic: bool = False
    """Whether images are resized so for extraction, rather than bilinearly."""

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
    "dinov2-base": Part("hf", "facebook/dinov2-base", 224),
    "siglip-base": Part("hf", "google/siglip-base-patch16-224", 224, bicubic=True),
    "pixels": Part("pixels", "pixels", 64),
}


@dataclass(frozen=True)
class TextBackbone:
    """One pretrained text encoder, and how texts are given to it."""

    name: str
    """The model's name on the Hugging Face hub, or a folder's absolute path."""
    prefix: str = ""
    """Put before every text."""
    max_tokens: int | None = None
    """How much of a text is read; ``None`` is the model's own limit."""


_E5_NAME, _E5_PREFIX = re.compile(r"(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?", re.I), "query: "
"""These models were trained with a prefix, and their cards ask for this one when the features feed a classifier."""

TEXT_PRESETS = {
    "minilm": TextBackbone("sentence-transformers/all-MiniLM-L6-v2"),
    "mpnet": TextBackbone("sentence-transformers/all-mpnet-base-v2"),
    "e5-small": TextBackbone("intfloat/e5-small-v2", prefix=_E5_PREFIX),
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
        for part in parts:
            if not part["bicubic"]:  # as in the checkpoints of earlier releases
                del part["bicubic"]
        return {"parts": parts, "finetune": self.finetune}


def check_no_module(backbone: object) -> None:
    if callable(backbone):
        raise InputError(
            "backbone names one of the package's networks. A module of your own is the encoder of a model such as "
            "dwmd: give it as model.encoder=MODULE."
        )


def takes_series(config: str | Mapping[str, Any]) -> bool:
    """Whether this backbone's rows are windows of shape (channels, steps)."""
    names = (config.get("features"), config.get("library")) if isinstance(config, Mapping) else (config,)
    return any(name in ("series", "cnn1d") for name in names)


def prefers_sound(config: str | Mapping[str, Any]) -> bool:
    """Whether this is a backbone for sound, or none at all, which images cannot do without."""
    options = {"features": config} if isinstance(config, str) else dict(config)
    return preset_name(options) in (*SOUND_FEATURES, "none") and not {"library", "parts"} & options.keys()


def parse_backbone(config: str | Mapping[str, Any]) -> Backbone:
    """Read a preset's name, ``timm:NAME``, ``hf:NAME``, a ``backbone`` config, or what a checkpoint stored."""
    options = _image_options(config)
    finetune, batch_size = options.get("finetune", False), options.get("batch_size", Backbone.batch_size)
    check_flag("backbone.finetune", finetune)
    check_integer("backbone.batch_size", batch_size)
    parts = _joined_parts(options) if "parts" in options else tuple(filter(None, [_part(options)]))
    return Backbone(parts, finetune, str(options.get("device", "auto")), batch_size)


def parse_text_backbone(config: str | Mapping[str, Any]) -> TextBackbone | None:
    """Read a text preset's name, ``hf:NAME`` or a ``backbone`` config. ``None`` stands for no backbone."""
    options = as_options(config, _TEXT_KEYS + SOUND_KEYS)
    library, preset = options.get("library"), preset_name(options)
    if library == "hf":
        if not options.get("name"):
            raise InputError("backbone=hf needs a model's name or folder, such as backbone.name=intfloat/e5-base-v2.")
        name = name_or_folder(options["name"])
        backbone = TextBackbone(name, _E5_PREFIX if _E5_NAME.fullmatch(Path(name).name) else "")
    elif library is None and preset in TEXT_PRESETS:
        backbone = TEXT_PRESETS[preset]
    elif library is None and "parts" not in options and options.get("features") in (None, "none"):
        return None
    else:
        given = library or options.get("features") or "joined"
        is_known = given in ("timm", "torchvision", "joined", "surf", "decaf6") or preset in PRESETS
        use = "is for images" if is_known else "is for sound" if preset in SOUND_FEATURES else "is unknown"
        raise InputError(
            f"backbone={given} {use}. For text, use minilm, mpnet, "
            f"e5_small or hf, or none for TF-IDF.{suggestion(given, (name.replace('-', '_') for name in TEXT_PRESETS))}"
        )
    finetune, limit, prefix = options.get("finetune", False), options.get("max_tokens"), options.get("prefix")
    check_flag("backbone.finetune", finetune)
    if finetune:
        raise InputError("A text backbone cannot be fine-tuned. Leave out backbone.finetune=true.")
    if limit is not None:
        check_integer("backbone.max_tokens", limit, at_least=8)
    return replace(backbone, max_tokens=limit and int(limit), prefix=backbone.prefix if prefix is None else str(prefix))


def preset_name(options: dict[str, Any]) -> str:
    return str(options.get("features") or "none").replace("_", "-")


def _image_options(config: str | Mapping[str, Any]) -> dict[str, Any]:
    preset = preset_name(options := as_options(config, _TEXT_KEYS + SOUND_KEYS))
    if preset in (*TEXT_PRESETS, *SOUND_FEATURES):
        use = "sound" if preset in SOUND_FEATURES else "the text in a table"
        raise InputError(
            f"backbone={options['features']} is for {use}. For images, use backbone=dinov2_small, "
            "or choose siglip_base, dinov2_base, resnet50, alexnet, timm, hf or joined."
        )
    return as_options(config)


def as_options(config: str | Mapping[str, Any], more_keys: tuple[str, ...] = ()) -> dict[str, Any]:
    if isinstance(config, str):
        library, colon, name = config.partition(":")
        return {"library": library, "name": name} if colon else {"features": config}
    if not isinstance(config, Mapping):
        raise InputError(f"A backbone must be a name, such as dinov2_small, or a dict of options; got {config!r}.")
    known = _KEYS + _RUN_KEYS + more_keys
    for key in config:
        if key not in known:
            raise InputError(f"There is no option backbone.{key}.{suggestion(key, known)}")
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
        if (part := _part(shared | _image_options(entry))) is None:
            raise InputError(
                "Each of backbone.parts must be a preset, such as resnet50 or dinov2_small, timm:NAME or hf:NAME; "
                f"got {entry!r}.{suggestion(entry, PRESETS)}"
            )
        parts.append(part)
    return tuple(parts)


def _part(options: dict[str, Any]) -> Part | None:
    if "library" in options:
        part = _named_part(options["library"], options.get("name"))
    elif (features := preset_name(options)) in PRESETS:
        part = PRESETS[features]
    else:
        return None
    size, crop, probe = options.get("image_size"), options.get("crop", False), options.get("probe")
    bicubic = options.get("bicubic", part.bicubic)
    check_flag("backbone.crop", crop)
    check_flag("backbone.bicubic", bicubic)
    if size is not None:
        check_integer("backbone.image_size", size, at_least=8)
        if size > _MAX_IMAGE_SIZE:
            raise InputError(f"backbone.image_size must be at most {_MAX_IMAGE_SIZE}; got {size}.")
    probe = tuple(probe) if probe else None
    return replace(part, image_size=size or part.image_size, crop=crop, probe=probe, bicubic=bicubic)


def _named_part(library: str, name: Any) -> Part:
    check_choice("The backbone's library", library, ("timm", "hf", "torchvision", "pixels"))
    if not name:
        example = "resnet18.a1_in1k" if library == "timm" else "facebook/dinov2-base"
        raise InputError(f"backbone={library} needs a model's name or folder, such as backbone.name={example}.")
    return Part(library, name_or_folder(name))


def name_or_folder(name: Any) -> str:
    folder = Path(str(name)).expanduser()
    # A folder that only shares a model's name must not hide that model.
    is_folder = folder.is_absolute() or str(name).startswith(".") or (folder / "config.json").is_file()
    return str(folder.resolve() if is_folder else name)
