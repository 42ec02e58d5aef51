"""What a ``data=`` option builds: transfer tasks, and a DataModule for each."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import torch

from lightning_da.core.errors import InputError
from lightning_da.core.values import are_values
from lightning_da.data.answer_files import TO_LABEL, AnswerReader
from lightning_da.data.answers import Answers, as_answers
from lightning_da.data.domain import Domain
from lightning_da.inputs.contents import Request
from lightning_da.inputs.scaling import as_steps, step_words

if TYPE_CHECKING:
    from lightning_da.training.modules import PairedDataModule

Paths: TypeAlias = str | Path | Sequence[str | Path] | None

_LONGEST_FOLDER_NAME = 255


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, Sequence) and not isinstance(value, str) else [value]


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
    """Subclasses supply ``tasks`` and ``read``.

    Args:
        answers: to_label.csv as it was filled in, or several rounds of it. A run's folder stands for each task's.
            In Python, also what :class:`PairedDataModule` takes.
        classes: New classes that the answers may name, even if they look like typos of the sources'.

    The other arguments are those of :class:`PairedDataModule`.
    """

    def __init__(
        self,
        batch_size: int | None,
        balanced: bool,
        preprocess: str | list[str] | None,
        num_workers: int,
        answers: Paths | Answers = None,
        classes: Sequence[Any] | None = None,
    ) -> None:
        are_paths = all(isinstance(each, str | os.PathLike) and each != "" for each in as_list(answers))
        self.answer_paths = [Path(str(each)).expanduser() for each in as_list(answers)] if are_paths else []
        self._given_answers, self.classes = None if are_paths else answers, as_list(classes)
        self._answers: dict[Task, tuple[Answers, list[str]]] = {}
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
        steps = ", then ".join(map(step_words, self.preprocess))
        answered = [note for _, notes in self._answers.values() for note in notes]
        return [f"Preprocessing, for the baseline too: {steps}.", *answered] if steps else answered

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

    def fingerprints(self) -> dict[str, str]:
        """Of all that the tasks read, by name."""
        names = dict.fromkeys(name for task in self.tasks() for name in (*task.sources, task.target))
        return {
            self.domain(name).name: self.domain(name).fingerprint() for name in names
        } | self._answered_fingerprints()

    def _answered_fingerprints(self) -> dict[str, str]:
        return {
            f"the answers for {task.name}": hashlib.sha256(
                repr([part.tolist() for part in answers]).encode()
            ).hexdigest()[:32]
            for task in self.tasks()
            if (answers := self.answers(task))
        }

    def answers(self, task: Task) -> Answers:
        if not self.answer_paths and self._given_answers is None:
            return Answers()
        if task not in self._answers:
            self._answers[task] = self._read_answers(task)
        return self._answers[task][0]

    def _read_answers(self, task: Task) -> tuple[Answers, list[str]]:
        are_folders = bool(self.answer_paths) and all(map(Path.is_dir, self.answer_paths))
        if len({each.target for each in self.tasks()}) > 1 and not are_folders:
            raise InputError("With several targets, data.answers must be the folder of the run that asked.")
        target, known = self.inputs(task)[0][-1], self.known_classes(task)
        classes, values = known and [*known, *self.classes], None if known else self.usual_values(task)
        if self._given_answers is not None:
            given = self._given_answers
            return as_answers(given, len(target), classes, index=target.index, ids=target.ids, source_values=values), []
        reader = AnswerReader(target, classes, self.answers_request(), values)
        paths = [
            file for path in self.answer_paths for file in (self._asked_in(path, task) if path.is_dir() else [path])
        ]
        return reader.read(paths), reader.notes

    def _asked_in(self, run: Path, task: Task) -> list[Path]:
        """The files of questions in a run's folder, the earliest first. A lone task may have had another name there."""
        folder, others = run / task.name, [path.parent for path in run.glob(f"*/{TO_LABEL}")]
        if not folder.exists() and len(others) == len(self.tasks()) == 1:
            folder = others[0]
        return sorted(folder.glob("to_label*.csv"), key=lambda path: (len(path.name), path.name)) or [folder / TO_LABEL]

    def usual_values(self, task: Task) -> np.ndarray | None:
        """For a regression, the values far from which an answer is taken for a slip, or ``None`` to take every one."""
        labels = [source.labels for source in self.inputs(task)[0][:-1]]
        return np.concatenate(labels) if labels else None

    def known_classes(self, task: Task) -> list[Any] | None:
        """``None`` for a regression."""
        labels = np.concatenate([source.labels for source in self.inputs(task)[0][:-1]])
        return None if are_values(labels) else np.unique(labels).tolist()

    def answers_request(self) -> Request:
        return Request(header=True, labels="ignored")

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
            answers=self.answers(task),
            groups="none",  # a benchmark has none, and Files has settled its own
        )

    def _datamodule_class(self) -> Any:
        from lightning_da.training.modules import PairedDataModule

        return PairedDataModule
