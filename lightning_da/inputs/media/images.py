"""Images as rows: features for a frozen backbone, pixels for one that is fine-tuned."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import Dataset

from lightning_da.backbones.decoding import content_key, decode, read_bytes
from lightning_da.backbones.extraction import extract_features
from lightning_da.backbones.network import load_network, pinned
from lightning_da.backbones.parallel import map_shared
from lightning_da.backbones.spec import Backbone, parse_backbone
from lightning_da.core.distributed import Group, world_group
from lightning_da.core.errors import InputError


class ImageDataset(Dataset[Tensor]):
    """RGB images of shape (3, size, size) in [0, 1]. All are decoded once first, so a corrupt one stops no fit."""

    def __init__(self, paths: Sequence[Path], size: int, crop: bool, name: str, group: Group = None) -> None:
        self.paths, self.size, self.crop = [path.absolute() for path in paths], size, crop
        keys = map_shared(self._checked_key, self.paths, f"{name}: checking images", group)
        self._fingerprint = content_key(repr((keys, size, crop)).encode())

    def _checked_key(self, path: Path) -> str:
        content = read_bytes(path)
        decode(content, path, 1, crop=False)
        return content_key(content)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Tensor:
        path = self.paths[index]
        return torch.from_numpy(decode(read_bytes(path), path, self.size, self.crop)).permute(2, 0, 1) / 255

    def fingerprint(self) -> str:
        return self._fingerprint


def image_rows(paths: Sequence[Path], backbone: Backbone, name: str) -> Any:
    if not backbone.finetune:
        return extract_features(paths, backbone, name, world_group())
    if len({part.crop for part in backbone.parts}) > 1:
        raise InputError("Backbones that are fine-tuned together see the same pixels. Give them all the same crop.")
    size = max(part.image_size or load_network(part).image_size for part in backbone.parts)
    return ImageDataset(paths, size, backbone.parts[0].crop, name, world_group())


def image_origin(backbone: str | Mapping[str, Any]) -> dict[str, Any]:
    """What a checkpoint needs in order to read new images as these were read, and to notice other weights."""
    parsed = with_network(backbone)
    return dataclasses.replace(parsed, parts=tuple(map(pinned, parsed.parts))).describe()


def with_network(config: str | Mapping[str, Any]) -> Backbone:
    backbone = parse_backbone(config)
    if not backbone.parts:
        raise InputError(
            "Images need a network that turns them into features. Add backbone=dinov2_small, "
            "or choose resnet50, alexnet, timm, hf or joined."
        )
    return backbone
