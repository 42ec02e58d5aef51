"""What a ``data=`` option builds: transfer tasks, and a DataModule for each."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch

from lightning_da.data.domain import Domain
from lightning_da.inputs.scaling import STEPS, as_steps

if TYPE_CHECKING:
    from lightning_da.training.modules import PairedDataModule

_LONGEST_FOLDER_NAME = 255


@dataclass(frozen=True)
class Task:
    sources: tuple[str, ...]
    target: str

    @property
    def name(self) -> str:
        """Safe as a folder name and as a logging key."""
        sources = "+".join(self.sources)
        if len(f"{sources}-{self.target}".encode()) > _LONGEST_FOLDER_NAME:
            sources = f"{len(self.sources)}_sources"
        return re.sub(r"[^\w+.-]", "_", f"{sources}-{self.target}").lstrip(".")


class TaskSet:
    """Subclasses supply ``tasks`` and ``read``. The arguments are those of :class:`PairedDataModule`."""

    def __init__(
        self, batch_size: int | None, balanced: bool, preprocess: str | list[str] | None, num_workers: int
    ) -> None:
        self.batch_size, self.balanced, self.num_workers = batch_size, balanced, num_workers
        self.preprocess = as_steps(preprocess)
        self._domains: dict[str, Domain] = {}

    def tasks(self) -> list[Task]:
        raise NotImplementedError

    def read(self, name: str) -> Domain:
        """Load a domain. In a distributed job every rank calls this for the same names in the same order."""
        raise NotImplementedError

    def origin(self) -> dict[str, Any]:
        """Plain data that a checkpoint needs in order to turn new files into rows."""
        return {}

    def notes(self) -> list[str]:
        """What a reader of the results should know about the data."""
        steps = ", then ".join(STEPS[step] for step in self.preprocess)
        return [f"Preprocessing, for the baseline too: {steps}."] if steps else []

    def warnings(self) -> list[str]:
        """What may make the results wrong, such as a column that gives the label away."""
        return []

    def columns(self) -> list[dict[str, str]]:
        """For a table, each ``column`` with its ``kind`` and, in words, its ``treatment``.

        The kinds are ``number``, ``category``, ``date``, ``text``, ``label``, ``id`` and ``unused``.
        """
        return []

    def domain(self, name: str) -> Domain:
        if name not in self._domains:
            self._domains[name] = self.read(name)
        return self._domains[name]

    def inputs(self, task: Task) -> tuple[list[Domain], list[str], dict[str, Any]]:
        """The task's domains with the target last, its preprocessing steps, and its ``origin``."""
        return [self.domain(name) for name in (*task.sources, task.target)], self.preprocess, self.origin()

    def datamodule(
        self,
        task: Task | None = None,
        seed: int | None = None,
        dtype: torch.dtype = torch.float32,
        own_labels: bool = False,
    ) -> "PairedDataModule":
        """The DataModule for ``task``, by default the first. The other arguments are the DataModule's."""
        task = task or self.tasks()[0]
        domains, preprocess, origin = self.inputs(task)
        return self._datamodule_class()(
            domains[:-1],
            target=domains[-1],
            batch_size=self.batch_size,
            balanced=self.balanced,
            preprocess=preprocess,
            num_workers=self.num_workers,
            seed=seed,
            dtype=dtype,
            origin=origin,
            own_labels=own_labels,
        )

    def _datamodule_class(self) -> Any:
        from lightning_da.training.modules import PairedDataModule

        return PairedDataModule
