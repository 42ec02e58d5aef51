"""A frozen backbone's features for image files, each computed once."""

import itertools
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import nn

from lightning_da.backbones.cache import FeatureCache
from lightning_da.backbones.decoding import content_key, decode, read_bytes, read_unchanged
from lightning_da.backbones.network import load_network
from lightning_da.backbones.parallel import in_threads, map_shared, on_every_rank
from lightning_da.backbones.resumable import Extraction, Features
from lightning_da.backbones.spec import Backbone, Part
from lightning_da.core.distributed import Group
from lightning_da.core.errors import InputError


def extract_features(paths: Sequence[Path], backbone: Backbone, name: str, group: Group = None) -> np.ndarray:
    """One float32 row an image, with the backbone's parts side by side.

    The ranks of ``group`` all call this with the same paths, share the work, and get the same rows.
    """
    device = choose_device(backbone.device)
    keys = map_shared(lambda path: content_key(read_bytes(path)), paths, f"{name}: reading images", group)
    files = dict(zip(keys, paths, strict=True))
    blocks = []
    for part in backbone.parts:
        rows = _part_features(files, part, device, backbone.batch_size, name, group)
        blocks.append(np.stack([rows[key] for key in keys]))
    return blocks[0] if len(blocks) == 1 else np.hstack(blocks)


def choose_device(wanted: str, option: str = "backbone.device") -> torch.device:
    """``auto`` is the current CUDA GPU if there is one. A distributed job has set that for each rank."""
    name = {"auto": "cuda" if torch.cuda.is_available() else "cpu", "gpu": "cuda"}.get(wanted, wanted)
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError):
        raise InputError(f"{option} is {wanted}, which this machine lacks. Use auto or cpu.") from None


def _part_features(
    files: dict[str, Path], part: Part, device: torch.device, batch_size: int, name: str, group: Group
) -> Features:
    on_every_rank(lambda: load_network(part).width, group)  # a download may fail on one rank alone
    network = load_network(part)

    def pixels(key: str) -> np.ndarray:
        return decode(read_unchanged(files[key], key), files[key], network.image_size, part.crop, part.bicubic)

    def batches(keys: list[str]) -> Generator[Features, None, None]:
        waiting = iter(keys)
        with on_device(network, device), closing(in_threads(pixels, keys, ahead=2 * batch_size)) as images:
            while batch := list(itertools.islice(images, batch_size)):
                with inferring(part.name, device):
                    features = network(torch.from_numpy(np.stack(batch)).to(device).permute(0, 3, 1, 2))
                # A copy, because a class token is a view that would keep all the other tokens alive.
                rows = {key: row for row, key in zip(features.float().cpu().numpy().copy(), waiting, strict=False)}
                for key, row in rows.items():
                    if not np.isfinite(row).all():
                        raise InputError(f"{part} gives NaN or infinity for {files[key]}. Check its weights.")
                yield rows

    sizing = ("crop" if part.crop else "whole") + ("-bicubic" if part.bicubic else "")
    cache = FeatureCache(f"{network.digest}-{sizing}", network.width)
    return Extraction(cache, batches, name, Path(part.name).name, group).features(files)


@contextmanager
def inferring(name: str, device: torch.device) -> Iterator[None]:
    """Full precision whatever the caller's autocast, since the cache serves every later run."""
    try:
        with torch.inference_mode(), torch.autocast(device.type, enabled=False):
            yield
    except torch.OutOfMemoryError:
        raise InputError(f"{name} ran out of memory on {device}. Lower backbone.batch_size.") from None


@contextmanager
def on_device(network: nn.Module, device: torch.device) -> Iterator[None]:
    try:
        network.to(device)
        yield
    finally:
        network.cpu()
