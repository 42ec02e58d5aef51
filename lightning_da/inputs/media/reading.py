"""A folder, list file or archive of images or sounds, as rows."""

import dataclasses
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from lightning_da.backbones.sound.spec import parse_sound_backbone
from lightning_da.backbones.spec import prefers_sound
from lightning_da.core.distributed import world_group
from lightning_da.core.errors import InputError
from lightning_da.inputs.media.archives import holds, is_archive, unpack
from lightning_da.inputs.media.images import image_origin, image_rows, with_network
from lightning_da.inputs.media.listing import Listing, files_in, is_list_file, list_file, list_folder, unreadable
from lightning_da.inputs.media.medium import IMAGES, SOUNDS, Medium
from lightning_da.inputs.rows import Rows


def medium_of(path: Path, backbone: str | Mapping[str, Any]) -> Medium | None:
    """What ``path`` is, or is a folder, list file or archive of. Where it has both, the backbone decides."""
    media = (SOUNDS, IMAGES) if prefers_sound(backbone) else (IMAGES, SOUNDS)
    return next((medium for medium in media if _has(path, medium)), None)


def _has(path: Path, medium: Medium) -> bool:
    if path.is_dir():
        return next(files_in(path, medium), None) is not None
    if not path.is_file():
        return False
    return medium.includes(path.name) or is_list_file(path, medium) or (is_archive(path) and holds(path, medium))


def list_files(path: Path, medium: Medium, need_labels: bool, root: Path | None = None) -> Listing:
    """The files at ``path``.

    Args:
        need_labels: Refuse files without labels. Otherwise labels are read if every file has one.
        root: Where the files of a list are, if not where it says. Other inputs do not use it.
    """
    if path.is_dir():
        return list_folder(path, medium, path, need_labels)
    if not path.is_file():
        raise InputError(f"There are no {medium.noun}s at {path}. Give a folder, a list file, an archive or one file.")
    if is_archive(path):
        return list_folder(unpack(path, medium), medium, path, need_labels)
    if not medium.includes(path.name):
        listing = list_file(path, medium, need_labels, root)
        return _with_quantities(listing) if medium == SOUNDS else listing  # released lists of images name classes
    if path.suffix.lower() not in medium.suffixes:
        raise unreadable(path, medium)
    if need_labels:
        raise InputError(f"{path} is one {medium.noun}, without a label. Give a folder with one folder for each class.")
    return Listing([path], [path.name], None)


def _with_quantities(listing: Listing) -> Listing:
    """As in a table, labels with fractions are a quantity."""
    with suppress(ValueError):
        values = [float(label) for label in listing.labels or ()]
        if not all(value.is_integer() for value in values):
            return dataclasses.replace(listing, labels=values)
    return listing


class MediaBackbone(NamedTuple):
    """What turns a job's images or sounds into rows.

    Attributes:
        config: A ``backbone`` config or what :meth:`origin` gave, to which a ``device`` may be added.
    """

    medium: Medium
    config: str | Mapping[str, Any]

    def settled(self, listings: Sequence[Listing]) -> tuple["MediaBackbone", list[str]]:
        """For a job that has these files; and notes on what they decided."""
        if self.medium == IMAGES:
            return self, []
        from lightning_da.backbones.sound.extraction import pinned  # scipy.signal is slow to import

        paths = [path for listing in listings for path in listing.paths]
        backbone, notes = pinned(parse_sound_backbone(self.config), paths, world_group())
        return MediaBackbone(SOUNDS, backbone.describe() | {"device": backbone.device}), notes

    def rows(self, listing: Listing, name: str) -> tuple[Rows, list[str]]:
        """The rows of the domain ``name``, and notes on them. In a distributed job, the ranks share this work."""
        if self.medium == IMAGES:
            return image_rows(listing.paths, with_network(self.config), name), []
        from lightning_da.backbones.sound.extraction import sound_features

        return sound_features(listing.paths, parse_sound_backbone(self.config), name, world_group())

    def origin(self) -> dict[str, Any]:
        """What a checkpoint needs in order to read new files as these were read, and to notice other weights."""
        return image_origin(self.config) if self.medium == IMAGES else parse_sound_backbone(self.config).describe()
