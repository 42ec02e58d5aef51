"""The tasks of a published benchmark, read from the data root, downloaded, or extracted from its images."""

import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lightning_da.backbones.network import pinned
from lightning_da.backbones.spec import parse_backbone
from lightning_da.core.errors import InputError, check_choice
from lightning_da.core.locations import cache_dir, data_root
from lightning_da.data.benchmarks.catalogue import BENCHMARKS
from lightning_da.data.benchmarks.download import DownloadError, check_download, download
from lightning_da.data.benchmarks.feature_files import read_feature_file
from lightning_da.data.benchmarks.images import describe_images, download_images, find_images, list_benchmark_images
from lightning_da.data.domain import Domain
from lightning_da.data.tasks import Paths, Task, TaskSet
from lightning_da.inputs.media.images import image_rows
from lightning_da.inputs.media.listing import Listing


class Benchmark(TaskSet):
    """Transfer tasks between a benchmark's domains.

    Args:
        name: ``office31``, ``office10``, ``office_caltech10`` or ``imageclef``.
        backbone: The features: a name such as ``resnet50``, or a config from the ``backbone`` group.
            Ready features are used where they exist; otherwise they are extracted from the images.
        source: A domain, or several to use together, or ``others`` for all but the target.
            By default each domain in turn.
        target: A domain, or a list to take in turn. By default each domain that is not a source.
        root: The data root; by default ``LIGHTNING_DA_DATA``. Downloads go to the cache, never here.
    """

    def __init__(
        self,
        name: str,
        backbone: str | dict[str, Any] = "resnet50",
        source: str | Sequence[str] | None = None,
        target: str | Sequence[str] | None = None,
        root: str | Path | None = None,
        batch_size: int | None = 256,
        balanced: bool = True,
        preprocess: str | list[str] | None = None,
        num_workers: int = 0,
        answers: Paths = None,
        classes: list[str] | None = None,
    ) -> None:
        super().__init__(batch_size, balanced, preprocess, num_workers, answers, classes)
        check_choice("The benchmark", name, BENCHMARKS)
        self.name, self.entry = name, BENCHMARKS[name]
        self.backbone = parse_backbone(backbone)
        self.features = backbone if isinstance(backbone, str) else backbone.get("features")
        if self.features is None and not self.backbone.parts:
            raise InputError(f"{name} needs features. Choose them, for example with backbone=resnet50.")
        if self.backbone.finetune and not self.backbone.parts:
            raise InputError(f"{self.features} features cannot be fine-tuned. Choose a network: backbone=resnet50.")
        if self.backbone.parts:
            alone = len(self.backbone.parts) == 1 and not self.backbone.finetune
            self.features = self.backbone.parts[0].features if alone else None
        self._extracted: list[str] = []
        self.root = data_root() if root is None else Path(str(root)).expanduser()
        self._tasks = self._select(source, target)

    def tasks(self) -> list[Task]:
        return self._tasks

    def _names(self, role: str, given: str | Sequence[str] | None) -> tuple[str, ...]:
        if given is None:
            return ()
        names = tuple(given) if isinstance(given, Sequence) and not isinstance(given, str) else (given,)
        for name in names:
            check_choice(f"data.{role} for {self.name}", name, self.entry.domains)
        if not names or len(set(names)) < len(names):
            raise InputError(f"data.{role} must name at least one domain, and none twice; got {list(names)}.")
        return names

    def _select(self, source: str | Sequence[str] | None, target: str | Sequence[str] | None) -> list[Task]:
        domains = self.entry.domains
        targets = self._names("target", target)
        if source == "others":
            return [Task(tuple(other for other in domains if other != name), name) for name in targets or domains]
        sources = self._names("source", source)
        if not sources:
            pairs = self.entry.task_order or itertools.permutations(domains, 2)
            return [Task((first,), second) for first, second in pairs if not targets or second in targets]
        targets = targets or tuple(name for name in domains if name not in sources)
        if not targets or set(targets) & set(sources):
            raise InputError(f"The target must be a domain that is not a source; the sources are {', '.join(sources)}.")
        return [Task(sources, name) for name in targets]

    def origin(self) -> dict[str, Any]:
        # A preset's network is left unloaded, since ready features need neither it nor the vision extra.
        parts = tuple(part if part.features else pinned(part) for part in self.backbone.parts)
        return {"backbone": dataclasses.replace(self.backbone, parts=parts).describe()} if parts else {}

    def notes(self) -> list[str]:
        names = ", ".join(self._extracted)
        return super().notes() + ([f"Features of {names} were extracted from the images."] if names else [])

    @property
    def _needed(self) -> list[str]:
        return sorted({name for task in self._tasks for name in (*task.sources, task.target)})

    def _folder(self, root: Path, features: str) -> Path:
        return root / self.entry.folder / features

    def _find(self, domain: str, features: str) -> Path | None:
        remote = self.entry.files.get(features, {}).get(domain)
        names = [f"{domain}.npz", f"{domain}.mat", *([remote.name] if remote else [])]
        folders = [self._folder(root, features) for root in (self.root, cache_dir()) if root is not None]
        return next((folder / name for folder in folders for name in names if (folder / name).is_file()), None)

    def read(self, name: str) -> Domain:
        if self.features is not None:
            return self._read_named_features(name, self.features)
        if self.backbone.finetune:
            images = self._images(name)
            return Domain(name, image_rows(images.paths, self.backbone, name), images.labels, images.ids)
        return self._join(name)

    def _read_named_features(self, name: str, features: str) -> Domain:
        remote = self.entry.files.get(features, {}).get(name)
        if (path := self._find(name, features)) is not None:
            if remote is not None and path == self._folder(cache_dir(), features) / remote.name:
                check_download(remote, path)
            return read_feature_file(path, name)
        reason = f"no download is known for {features} features"
        if remote is not None and self._extracted:
            reason = f"published features would not match those extracted for {self._extracted[0]}"
        elif remote is not None:
            try:
                return read_feature_file(download(remote, self._folder(cache_dir(), features) / remote.name), name)
            except DownloadError as error:
                reason = str(error)
        if not self._can_extract(features):
            raise self._missing(features, reason)
        # After one failed download, a much larger one from the same host is not worth the wait.
        path, failure = self._locate_images(name, may_download=remote is None)
        if path is None:
            advice = f"\nOr let them be extracted from the images{f' ({failure})' if failure else ''}. "
            raise InputError(f"{self._missing(features, reason)}{advice}{self._image_advice()}")
        images = list_benchmark_images(path, self.entry.images[name])
        return Domain(name, self._extract(images, 0, name), images.labels, images.ids)

    def _can_extract(self, features: str) -> bool:
        """Not if another domain's file numbers its classes, since nothing says which folder each number is."""
        if not (self.backbone.parts and self.entry.images):
            return False
        paths = filter(None, (self._find(name, features) for name in self._needed))
        return all(_names_its_classes(read_feature_file(path, path.stem)) for path in paths)

    def _join(self, name: str) -> Domain:
        """Ready features serve only if they list the same images as the rest, in the same order."""
        paths = [self._find(name, part.features) if part.features else None for part in self.backbone.parts]
        ready = [read_feature_file(path, name) if path else None for path in paths]
        first = ready[0]
        if first and _names_its_classes(first) and all(_lists(each, first.ids) for each in ready):
            return Domain(name, np.hstack([each.rows for each in ready if each]), first.labels, first.ids)
        images = self._images(name)
        blocks = [
            each.rows if each and _lists(each, images.ids) else self._extract(images, index, name)
            for index, each in enumerate(ready)
        ]
        return Domain(name, np.hstack(blocks), images.labels, images.ids)

    def _extract(self, images: Listing, part: int, name: str) -> np.ndarray:
        if name not in self._extracted:
            self._extracted.append(name)
        return image_rows(images.paths, dataclasses.replace(self.backbone, parts=(self.backbone.parts[part],)), name)

    def _locate_images(self, name: str, may_download: bool) -> tuple[Path | None, str | None]:
        """The images, or else why their download failed."""
        source = self.entry.images[name]
        path = find_images(source, name, self.root)
        try:
            return path or (download_images(source, name) if may_download else None), None
        except DownloadError as error:
            return None, str(error)

    def _images(self, name: str) -> Listing:
        path, failure = self._locate_images(name, may_download=True)
        if path is None:
            reason = failure or "no download is known for them"
            raise InputError(f"Images of {self.name} are missing, and {reason}. {self._image_advice()}")
        return list_benchmark_images(path, self.entry.images[name])

    def _image_advice(self) -> str:
        sources = {name: self.entry.images[name] for name in self._needed}
        lines = [
            describe_images(each, name) for name, each in sources.items() if not find_images(each, name, self.root)
        ]
        return self._where_to_put("images", lines)

    def _missing(self, features: str, reason: str) -> InputError:
        remotes = self.entry.files.get(features, {})
        files = [
            f"  {remotes[name].name}  from {remotes[name].url}"
            if name in remotes
            else f"  {name}.npz  with the features as X and the labels as y"
            for name in self._needed
            if self._find(name, features) is None
        ]
        return InputError(
            f"Files of {self.name} are missing, and {reason}. The built-in demo, `python -m lightning_da`, needs none. "
            + self._where_to_put(features, files)
        )

    def _where_to_put(self, kind: str, lines: list[str]) -> str:
        return (
            f"Put these in {self._folder(self.root or cache_dir(), kind)}, "
            f"or set LIGHTNING_DA_DATA to a folder that has them under {self._folder(Path(), kind)}:\n"
        ) + "\n".join(lines)


def _names_its_classes(domain: Domain) -> bool:
    return domain.labels is not None and domain.labels.dtype.kind == "U"


def _lists(domain: Domain | None, ids: Any) -> bool:
    """Whether the domain's rows are of exactly these image files."""
    return domain is not None and isinstance(domain.ids[0], str) and list(domain.ids) == list(ids)
