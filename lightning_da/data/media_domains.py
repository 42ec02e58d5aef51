"""A job's folders, lists and archives of images or sounds, as domains."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lightning_da.core.errors import InputError
from lightning_da.data.domain import Domain
from lightning_da.data.splitting import DomainNames
from lightning_da.inputs.media.listing import Listing, shared_depth
from lightning_da.inputs.media.medium import Medium
from lightning_da.inputs.media.reading import MediaBackbone, list_files
from lightning_da.inputs.spellings import Spellings, tidied_code


class MediaDomains:
    """Lists every domain's files before it extracts any features, so that a fault in the last shows at once.

    Args:
        paths: Where each domain is, by name.
        sources: The names of those that need labels.
        root: Where the files of a list are, if not where it says.
    """

    def __init__(
        self,
        paths: Mapping[str, Path],
        sources: Sequence[str],
        medium: Medium,
        backbone: str | Mapping[str, Any],
        root: Path | None,
    ) -> None:
        self._listings = {name: list_files(path, medium, name in sources, root) for name, path in paths.items()}
        self.backbone, self.notes = MediaBackbone(medium, backbone).settled(list(self._listings.values()))

    def read(self, name: str) -> Domain:
        listing = self._listings[name]
        rows, notes = self.backbone.rows(listing, name)
        self.notes += notes
        return Domain(name, rows, listing.labels, listing.ids).with_paths(listing.paths)


class DomainFolders(DomainNames):
    """A folder or archive of ``domain/class/file``.

    Attributes:
        paths: Each domain's folder, by name.
    """

    def __init__(self, path: Path, medium: Medium) -> None:
        self.paths = _first_folders(list_files(path, medium, need_labels=False))
        if len(self.paths) < 2:
            raise InputError(
                f"{path} holds one domain. Name the folder to adapt to with data.target=PATH, or give a folder of "
                f"domain/class/{medium.noun} to leave each domain out in turn."
            )
        found = Spellings("merge", tidied_code, {name: name for name in self.paths})
        super().__init__(list(self.paths), found, str(path), "folder")


def _first_folders(listing: Listing) -> dict[str, Path]:
    """The folders at the first level where the paths differ, if there are folders within them."""
    depth = shared_depth(listing.ids)
    below = [name.split("/")[depth:] for name in listing.ids]
    if all(len(parts) < 3 for parts in below):
        return {}
    pairs = zip(below, listing.paths, strict=True)
    return {parts[0]: path.parents[len(parts) - 2] for parts, path in pairs if len(parts) > 1}
