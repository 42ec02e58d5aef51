"""The tasks of a published benchmark, read from the data root or downloaded."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lightning_da.data.catalogue import BENCHMARKS
from lightning_da.data.domain import Domain
from lightning_da.data.download import DownloadError, download
from lightning_da.data.feature_files import read_feature_file
from lightning_da.data.tasks import Task, TaskSet
from lightning_da.errors import InputError, check_choice
from lightning_da.locations import cache_dir, data_root


class Benchmark(TaskSet):
    """Transfer tasks between a benchmark's domains.

    Args:
        name: ``office31``, ``office10``, ``office_caltech10`` or ``imageclef``.
        backbone: The features: a name such as ``resnet50``, or a config from the ``backbone`` group.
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
    ) -> None:
        super().__init__(batch_size, balanced, preprocess, num_workers)
        check_choice("The benchmark", name, BENCHMARKS)
        self.name, self.entry = name, BENCHMARKS[name]
        self.features = backbone if isinstance(backbone, str) else backbone["features"]
        if self.features is None:
            raise InputError(f"{name} needs features. Choose them, for example with backbone=resnet50.")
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

    def _folder(self, root: Path) -> Path:
        return root / self.entry.folder / self.features

    def _find(self, domain: str) -> Path | None:
        remote = self.entry.files.get(self.features, {}).get(domain)
        names = [f"{domain}.npz", f"{domain}.mat", *([remote.name] if remote else [])]
        folders = [self._folder(root) for root in (self.root, cache_dir()) if root is not None]
        return next((folder / name for folder in folders for name in names if (folder / name).is_file()), None)

    def read(self, name: str) -> Domain:
        path = self._find(name)
        if path is None:
            remote = self.entry.files.get(self.features, {}).get(name)
            if remote is None:
                raise self._missing(f"no download is known for {self.features} features")
            try:
                path = download(remote, self._folder(cache_dir()) / remote.name)
            except DownloadError as error:
                raise self._missing(str(error)) from None
        return read_feature_file(path, name)

    def _missing(self, reason: str) -> InputError:
        needed = {name for task in self._tasks for name in (*task.sources, task.target)}
        remotes = self.entry.files.get(self.features, {})
        files = [
            f"  {remotes[name].name}  from {remotes[name].url}"
            if name in remotes
            else f"  {name}.npz  with the features as X and the labels as y"
            for name in sorted(needed)
            if self._find(name) is None
        ]
        return InputError(
            f"Files of {self.name} are missing, and {reason}. Put these in {self._folder(self.root or cache_dir())}, "
            f"or set LIGHTNING_DA_DATA to a folder that has them under {self._folder(Path())}:\n" + "\n".join(files)
        )
