"""Images as rows: features for a frozen backbone, pixels for one that is fine-tuned."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import Dataset

from lightning_da.backbones.decoding import SUFFIXES, content_key, decode, read_bytes
from lightning_da.backbones.extraction import extract_features
from lightning_da.backbones.network import load_network, pinned
from lightning_da.backbones.parallel import map_shared
from lightning_da.backbones.spec import Backbone, parse_backbone
from lightning_da.core.distributed import Group, world_group
from lightning_da.core.errors import InputError
from lightning_da.inputs.images.archives import holds_images, is_archive, unpack
from lightning_da.inputs.images.listing import Listing, is_list_file, is_picture, list_file, list_folder, pictures_in
from lightning_da.inputs.rows import Rows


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


def is_image_input(path: Path) -> bool:
    """Whether ``path`` is an image, or a folder, list file or archive of them."""
    if path.is_dir():
        return next(pictures_in(path), None) is not None
    if not path.is_file():
        return False
    return is_picture(path.name) or is_list_file(path) or (is_archive(path) and holds_images(path))


def list_images(path: Path, need_labels: bool, root: Path | None = None) -> Listing:
    if path.is_dir():
        return list_folder(path, path, need_labels)
    if not path.is_file():
        raise InputError(f"There are no images at {path}. Give a folder, a list file, an archive or one image.")
    if is_archive(path):
        return list_folder(unpack(path), path, need_labels)
    if not is_picture(path.name):
        return list_file(path, need_labels, root)
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path} is in a format that cannot be read. Convert it to JPEG or PNG.")
    if need_labels:
        raise InputError(f"{path} is one image, without a label. Give a folder with one folder for each class.")
    return Listing([path], [path.name], None)


def load_images(
    path: Path, backbone: str | Mapping[str, Any], name: str, need_labels: bool, root: Path | None = None
) -> tuple[Rows, Listing]:
    """The images at ``path``. In a distributed job every rank calls this, and they share the work.

    Args:
        backbone: A ``backbone`` config or what :func:`image_origin` gave, to which a ``device`` may be added.
        name: The domain's name.
        need_labels: Refuse images without labels. Otherwise labels are read if every image has one.
        root: Where the images of a list file are, if not where it says. Other inputs do not use it.
    """
    parsed = _with_network(backbone)
    listing = list_images(path, need_labels, root)
    return image_rows(listing.paths, parsed, name), listing


def image_rows(paths: Sequence[Path], backbone: Backbone, name: str) -> Any:
    if not backbone.finetune:
        return extract_features(paths, backbone, name, world_group())
    if len({part.crop for part in backbone.parts}) > 1:
        raise InputError("Backbones that are fine-tuned together see the same pixels. Give them all the same crop.")
    size = max(part.image_size or load_network(part).image_size for part in backbone.parts)
    return ImageDataset(paths, size, backbone.parts[0].crop, name, world_group())


def image_origin(backbone: str | Mapping[str, Any]) -> dict[str, Any]:
    """What a checkpoint needs in order to read new images as these were read, and to notice other weights."""
    parsed = _with_network(backbone)
    return dataclasses.replace(parsed, parts=tuple(map(pinned, parsed.parts))).describe()


def _with_network(config: str | Mapping[str, Any]) -> Backbone:
    backbone = parse_backbone(config)
    if not backbone.parts:
        raise InputError(
            "Images need a network that turns them into features. Add backbone=dinov2_small, "
            "or choose resnet50, alexnet, timm, hf or joined."
        )
    return backbone
