"""Finding a benchmark's images, under the data root or by download."""

from pathlib import Path, PurePosixPath

from lightning_da.core.errors import InputError
from lightning_da.core.locations import cache_dir
from lightning_da.data.benchmarks.catalogue import ImageSource
from lightning_da.data.benchmarks.download import download
from lightning_da.inputs.media.listing import Listing, shared_depth
from lightning_da.inputs.media.medium import IMAGES
from lightning_da.inputs.media.reading import list_files

# The Office-Caltech10 copies in circulation spell two classes in their own way.
_SPELLINGS = {"backpack": "back_pack", "laptop": "laptop_computer"}


def find_images(source: ImageSource, domain: str, root: Path | None) -> Path | None:
    names = [*([source.list_file, f"list/{source.list_file}"] if source.list_file else []), domain, f"{domain}.zip"]
    folders = [base / folder / "images" for base in (root, cache_dir()) if base for folder in source.folders]
    return next((folder / name for folder in folders for name in names if (folder / name).exists()), None)


def download_images(source: ImageSource, domain: str) -> Path | None:
    """The archive, or ``None`` if none is published."""
    if source.remote is None:
        return None
    return download(source.remote, cache_dir() / source.folders[-1] / "images" / f"{domain}.zip")


def describe_images(source: ImageSource, domain: str) -> str:
    """One line on what to supply by hand."""
    if source.list_file:
        return f"  {source.list_file}  and the images that it lists"
    return f"  {domain}/  with one folder for each class" + (f", or {source.remote.url}" if source.remote else "")


def list_benchmark_images(path: Path, source: ImageSource) -> Listing:
    """The benchmark's classes alone, with the ids of its ready features: ``<class>/<file>``."""
    listing = list_files(path, IMAGES, need_labels=True)
    if path.name == source.list_file:
        return listing
    labels = [_SPELLINGS.get(str(label), str(label)) for label in listing.labels or ()]
    if lacking := sorted(set(source.classes) - set(labels)):
        raise InputError(f"{path} has no images of {', '.join(lacking)}. Add a folder for each of those classes.")
    kept = [row for row, label in enumerate(labels) if not source.classes or label in source.classes]
    depth = shared_depth(listing.ids)
    return Listing(
        paths=[listing.paths[row] for row in kept],
        ids=["/".join(PurePosixPath(listing.ids[row]).parts[depth:]) for row in kept],
        labels=[labels[row] for row in kept],
    )
