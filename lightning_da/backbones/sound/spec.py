"""Which features a sound gets, as plain data. Nothing here loads a model."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from lightning_da.backbones.spec import SOUND_FEATURES, as_options, name_or_folder, preset_name
from lightning_da.core.errors import InputError, check_flag, check_integer

SUFFIXES = frozenset({".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff"})
LOWEST_RATE, HIGHEST_RATE = 1_000, 768_000
_WAV2VEC2 = "facebook/wav2vec2-base-960h"
_BOUNDS = {"sample_rate": (LOWEST_RATE, HIGHEST_RATE), "bands": (1, 512), "segments": (1, 64), "layer": (0, 1000)}


@dataclass(frozen=True)
class SoundBackbone:
    name: str | None = None
    """A model's name on the Hugging Face hub, or a folder's absolute path. ``None`` stands for log-mel bands."""
    sample_rate: int | None = None
    """What sounds are resampled to for log-mel bands; ``None`` is the lowest rate among a job's files."""
    bands: int = 32
    segments: int = 6
    """Into how many parts a sound is cut, each of which is averaged over time."""
    layer: int | None = None
    """The model's layer that is read; ``None`` is two thirds of the way up, before it specialises."""
    digest: str | None = None
    """Of the model's weights, when a checkpoint depends on them."""
    device: str = "auto"

    def describe(self) -> dict[str, Any]:
        """Plain data that :func:`parse_sound_backbone` reads back. It leaves out what depends on the machine."""
        stored = {key: value for key, value in vars(self).items() if key != "device"}
        return {"features": "log_mel" if self.name is None else "wav2vec2", **stored}


def parse_sound_backbone(config: str | Mapping[str, Any]) -> SoundBackbone:
    """Read ``log_mel``, ``wav2vec2``, ``hf:NAME``, ``none``, a ``backbone`` config, or what a checkpoint stored."""
    own = tuple(field.name for field in fields(SoundBackbone))
    options = as_options(config, (*own, "max_tokens", "prefix"))
    preset, library, name = preset_name(options), options.get("library"), options.get("name")
    if library not in (None, "hf") or "parts" in options or (preset not in (*SOUND_FEATURES, "none")):
        raise InputError(
            f"backbone={library or options.get('features') or 'joined'} does not take sound. Use backbone=log_mel, "
            "which is the default, or wav2vec2, or hf with a model's name."
        )
    check_flag("backbone.finetune", finetune := options.get("finetune", False))
    if finetune:
        raise InputError("A sound backbone cannot be fine-tuned. Leave out backbone.finetune=true.")
    if library == "hf" and not name:
        raise InputError("backbone=hf needs a model's name or folder, such as backbone.name=openai/whisper-tiny.")
    given = {key: options[key] for key in own if options.get(key) is not None}
    for key in _BOUNDS.keys() & given.keys():
        least, most = _BOUNDS[key]
        check_integer(f"backbone.{key}", given[key], at_least=least)
        if given[key] > most:
            raise InputError(f"backbone.{key} must be at most {most:,}; got {given[key]}.")
    if library == "hf" or preset == "wav2vec2":
        given = {"segments": 1} | given | {"name": name_or_folder(name or _WAV2VEC2)}
    return SoundBackbone(**given)
