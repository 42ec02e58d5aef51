"""The features of sound files, each computed once."""

import collections
import dataclasses
from collections.abc import Generator, Sequence
from contextlib import closing, nullcontext
from pathlib import Path

import numpy as np

from lightning_da.backbones.cache import FeatureCache
from lightning_da.backbones.decoding import content_key, read_bytes, read_unchanged
from lightning_da.backbones.extraction import choose_device, on_device
from lightning_da.backbones.parallel import in_threads, map_shared, on_every_rank
from lightning_da.backbones.resumable import Extraction, Features
from lightning_da.backbones.sound.decoding import decode, sample_rate
from lightning_da.backbones.sound.log_mel import LogMel
from lightning_da.backbones.sound.pretrained import HiddenStates
from lightning_da.backbones.sound.spec import SoundBackbone
from lightning_da.core.distributed import Group
from lightning_da.core.errors import InputError

_FILES_AHEAD = 4


def pinned(backbone: SoundBackbone, paths: Sequence[Path], group: Group = None) -> tuple[SoundBackbone, list[str]]:
    """``backbone`` with all that it left open settled, for a job that has these files; and any notes on that.

    The lowest rate is taken, since bands that only some files have would tell those files from the others.
    """
    if backbone.name is not None:
        states = _hidden_states(backbone, backbone.name, group)
        return dataclasses.replace(backbone, layer=states.layer, digest=states.model.digest), []
    if backbone.sample_rate is not None:
        return backbone, []
    rates = map_shared(lambda path: sample_rate(read_bytes(path), path), paths, "reading sounds", group)
    lowest, notes = min(rates), []
    if faster := len(rates) - rates.count(lowest):
        notes.append(
            f"{faster:,} of the {len(rates):,} sounds are resampled to {lowest:,} Hz, the lowest rate among them, "
            f"which {paths[rates.index(lowest)]} has. Set backbone.sample_rate to choose another."
        )
    return dataclasses.replace(backbone, sample_rate=lowest), notes


def sound_features(
    paths: Sequence[Path], backbone: SoundBackbone, name: str, group: Group = None
) -> tuple[np.ndarray, list[str]]:
    """One float32 row a sound, and a note if any lack frequencies that the bands cover.

    The ranks of ``group`` all call this with the same paths, share the work, and get the same rows.

    Args:
        backbone: As :func:`pinned` gave it.
    """
    device = choose_device(backbone.device)
    features: LogMel | HiddenStates
    if backbone.name is None:
        assert backbone.sample_rate is not None
        features = LogMel(backbone.sample_rate, backbone.bands, backbone.segments)
    else:
        features = _hidden_states(backbone, backbone.name, group)
    keys, rates = zip(*map_shared(_key_and_rate, paths, f"{name}: reading sounds", group), strict=True)
    files = dict(zip(keys, paths, strict=True))

    def samples(key: str) -> np.ndarray:
        return decode(read_unchanged(files[key], key), files[key], features.rate)

    def one_by_one(keys: list[str]) -> Generator[Features, None, None]:
        placed = on_device(features.model, device) if isinstance(features, HiddenStates) else nullcontext()
        with placed, closing(in_threads(samples, keys, _FILES_AHEAD)) as sounds:
            for key, sound in zip(keys, sounds, strict=True):
                if not np.isfinite(row := features(sound)).all():
                    raise InputError(f"{files[key]} gives NaN or infinity with {features.name}. Check its samples.")
                yield {key: row}

    cache = FeatureCache(features.identity, features.width)
    rows = Extraction(cache, one_by_one, name, Path(features.name).name, group).features(files)
    slower = collections.Counter(rate for rate in rates if backbone.name is None and rate < features.rate)
    notes = [
        f"{name}: {count:,} sounds at {rate:,} Hz are resampled to {features.rate:,} Hz, so their bands above "
        f"{rate // 2:,} Hz are empty. A model trained with backbone.sample_rate={rate} would not use those."
        for rate, count in slower.items()
    ]
    return np.stack([rows[key] for key in keys]), notes


def _key_and_rate(path: Path) -> tuple[str, int]:
    content = read_bytes(path)
    return content_key(content), sample_rate(content, path)


def _hidden_states(backbone: SoundBackbone, name: str, group: Group) -> HiddenStates:
    on_every_rank(lambda: HiddenStates(name, backbone.layer, backbone.segments).width, group)  # a download may fail
    states = HiddenStates(name, backbone.layer, backbone.segments)
    if backbone.digest not in (None, states.model.digest):
        raise InputError(
            f"The backbone {name} no longer has the weights that this model was trained on. "
            "Restore them, or train again."
        )
    return states
