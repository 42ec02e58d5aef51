"""The tasks in a user's own files."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from lightning_da.core.errors import InputError, check_choice
from lightning_da.core.schema import CLASSIFICATION, NAMES_KEY, REGRESSION, stated_shift
from lightning_da.core.values import are_values
from lightning_da.data.domain import Domain, named_classes, read_images
from lightning_da.data.naming import names_of_files, names_of_values
from lightning_da.data.splitting import SplitTable
from lightning_da.data.tabular import Prepared, prepare_matrices, prepare_tables
from lightning_da.data.tasks import Paths, Task, TaskSet, as_list
from lightning_da.inputs.columns import listed, name_key
from lightning_da.inputs.contents import Contents, Request
from lightning_da.inputs.encoding.guess import Hints, Names, as_names
from lightning_da.inputs.filling import fills_gaps
from lightning_da.inputs.images.reading import image_origin, is_image_input
from lightning_da.inputs.labels import merged_spellings
from lightning_da.inputs.readers.formats import check_exists, read_file, read_labels
from lightning_da.inputs.scaling import FEWEST_TO_ZSCORE, as_steps
from lightning_da.inputs.selection import numbers_of, select
from lightning_da.inputs.tables.table import Table
from lightning_da.inputs.wild import fills_wild

Side: TypeAlias = Literal["source", "target"]

_NAMES = "class names"
_MANY_CLASSES, _FEW_ROWS = 20, 3
_KEPT_OPTIONS = ("label", "id", "exclude", "variable", "sheet", "encoding", "decimal", "samples_in")


class Files(TaskSet):
    """Tables, arrays or images. Nothing is read until the tasks or a domain are asked for.

    Args:
        source: The labelled file or folder, or several to use together. One file may hold both domains.
        target: The file or folder to adapt to, or several to take in turn. Its labels are only used for scoring.
        label: The label's column or variable. A column may be given by number, from 1, or from -1 at the end.
        id: The column or variable that names each row in the predictions.
        exclude: Columns that are not features.
        missing: ``auto`` fills gaps, flags them where they are common, and takes a stray word for one. Or ``refuse``
            them, or only fill each with its column's ``median`` or ``mean`` in its own domain.
        source_labels: For features without labels, such as .npy: a file of labels for each source.
        target_labels: The same for each target.
        variable: The features' variable in a MATLAB or .npz file.
        header: Whether tables have a header; by default judged from their first rows.
        sheet: The sheet, in workbooks that have several.
        encoding: The encoding of those text files that are not Unicode.
        decimal: ``point`` or ``comma``, for files whose numbers could be read either way.
        samples_in: ``rows`` or ``columns``, for matrices whose shape does not tell.
        backbone: For images or text: a name such as ``dinov2_small`` or ``minilm``, or a ``backbone`` config.
        preprocess: As for :class:`PairedDataModule`, or ``auto``, which scales columns whose scales call for it.
        numeric: Columns to take as numbers, whatever they look like. ``categorical``, ``dates`` and ``text`` do
            the same for the other types.
        date_order: ``day_first`` or ``month_first``, for dates such as 03/04/2020 that no other date settles.
        domain: A column that splits the one source file into domains.
        source_domain: The value or values of that column to learn from; by default all but the target.
        target_domain: Those to adapt to in turn; by default each that is no source.
        image_root: The folder in which to find the images that a list file names.
        wild: With ``missing="auto"``, ``fill`` takes a sentinel such as -9999, or another cell that is far from the
            rest of its column, for a gap. ``keep`` takes every number as it stands.
        shift: For ``auto``, what has moved: the ``measurement``, the ``population``, or ``unknown``.
        task: ``classification``, ``regression``, or ``auto``, which takes labels with fractions for a quantity.
        answers: This and ``classes`` are as for :class:`TaskSet`. Without a source, ``classes`` are all the names.
    """

    def __init__(
        self,
        source: Paths = None,
        target: Paths = None,
        label: str | int | None = None,
        id: str | int | None = None,
        exclude: Names = None,
        *,
        missing: str = "auto",
        source_labels: Paths = None,
        target_labels: Paths = None,
        variable: str | None = None,
        header: bool | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        decimal: str | None = None,
        samples_in: str | None = None,
        backbone: str | dict[str, Any] = "none",
        batch_size: int | None = 256,
        balanced: bool = False,
        preprocess: str | list[str] | None = "auto",
        num_workers: int = 0,
        numeric: Names = None,
        categorical: Names = None,
        dates: Names = None,
        text: Names = None,
        date_order: str | None = None,
        domain: str | None = None,
        source_domain: Names = None,
        target_domain: Names = None,
        image_root: str | Path | None = None,
        wild: str = "fill",
        shift: str = "unknown",
        task: str = "auto",
        answers: Paths = None,
        classes: Sequence[Any] | None = None,
    ) -> None:
        self._chooses_scaling = preprocess == "auto"
        super().__init__(
            batch_size, balanced, None if self._chooses_scaling else preprocess, num_workers, answers, classes
        )
        self.missing, self.backbone = missing, backbone
        self._fills_wild = fills_wild("data.wild", wild)
        self.sources, self.targets = _paths(source), _paths(target)
        if not self.sources and not (self.classes and self.targets):
            raise InputError("Name the labelled file or folder: data.source=lab.csv data.target=field.csv.")
        if (
            source_labels is None
            and self.sources
            and self.sources[0].suffix.lower() == ".npy"
            and Path(str(label)).is_file()
        ):
            source_labels, label = str(label), None
        self._label_files = [
            *_label_files("source", self.sources, source_labels),
            *_label_files("target", self.targets, target_labels),
        ]
        self._request = Request(
            label=_text(label),
            id=_text(id),
            exclude=as_names(exclude),
            variable=_text(variable),
            header=header,
            sheet=_text(sheet),
            encoding=_text(encoding),
            decimal=decimal,
            samples_in=samples_in,
            allow_missing=fills_gaps("data.missing", missing),
            task=task,
        )
        self._hints = Hints.of(numeric, categorical, dates, text, date_order, "data.")
        self._split_by, self._parts = _text(domain), (as_names(source_domain), as_names(target_domain))
        if self._split_by is None and any(self._parts):
            raise InputError(
                "data.source_domain and data.target_domain are values of a column. Name it: data.domain=site."
            )
        if self._split_by is not None and (self.targets or len(self.sources) > 1 or any(self._label_files)):
            raise InputError(
                "data.domain splits one table. Give it as data.source, with its labels and no data.target."
            )
        self._image_root = None if image_root is None else Path(str(image_root)).expanduser()
        self._tasks: list[Task] = []
        self._notes: list[str] = []
        self._origin: dict[str, Any] = stated_shift("data.shift", shift)
        self._as_read: dict[str, Domain] = {}
        self._has_images, self._regresses = False, task == REGRESSION
        self._latest: Prepared | None = None

    def tasks(self) -> list[Task]:
        if not self._tasks:
            self._load()
        return self._tasks

    def read(self, name: str) -> Domain:
        self.tasks()
        check_choice("The domain", name, self._domains)
        return self._domains[name]

    def origin(self) -> dict[str, Any]:
        self.tasks()
        return self._origin | self._first.origin

    def notes(self) -> list[str]:
        self.tasks()
        return [*dict.fromkeys([*self._notes, *self._first.notes]), *super().notes()]

    def warnings(self) -> list[str]:
        self.tasks()
        return self._first.warnings

    def columns(self) -> list[dict[str, str]]:
        self.tasks()
        layout, features = self._request.like, self._first.columns
        if layout is None or not features:
            return []
        roles = {name: {"kind": "unused", "treatment": "left out"} for name in layout.unused}
        roles |= {
            name: {"kind": "unused", "treatment": "tells the domains apart"} for name in roles if self._splits(name)
        }
        roles |= {str(layout.id): {"kind": "id", "treatment": "copied to the predictions"}}
        roles |= {str(layout.label): {"kind": "label", "treatment": "predicted"}} | features
        return [{"column": name} | roles[name] for name in layout.order or features if name in roles]

    def answers_request(self) -> Request:
        return dataclasses.replace(
            super().answers_request(), encoding=self._request.encoding, decimal=self._request.decimal
        )

    def _splits(self, name: str) -> bool:
        return self._split_by is not None and name_key(name) == name_key(self._split_by)

    def inputs(self, task: Task) -> tuple[list[Domain], list[str], dict[str, Any]]:
        """A task with other sources than the first gets its own pipeline, so that its target's labels shape none."""
        if task.sources == self.tasks()[0].sources or not self._as_read:
            return super().inputs(task)
        if self._latest is None or [domain.name for domain in self._latest.domains] != [*task.sources, task.target]:
            self._latest = self._prepare(task.sources, [task.target])
        steps = self._latest.automatic_scaling()[0] if self._chooses_scaling else self.preprocess
        return self._latest.domains, steps, self._origin | self._latest.origin

    def _load(self) -> None:
        for path in (*self.sources, *self.targets):  # before any slow read
            check_exists(path)
        if self.sources:
            tasks = self._read_files() if self._split_by is None else self._read_parts(self._split_by)
        else:
            tasks = self._read_without_source()
        if self._regresses:
            self._as_read = {name: domain.with_values() for name, domain in self._as_read.items()}
        domains = list(self._as_read.values())
        spellings, notes = merged_spellings([domain.labels for domain in domains])
        for domain, labels in zip(domains, spellings, strict=True):
            domain.labels = labels
        self._notes += notes
        self._first = self._prepare(
            tasks[0].sources, [task.target for task in tasks if task.sources == tasks[0].sources]
        )
        self._domains = {domain.name: domain for domain in self._first.domains}
        if self._chooses_scaling:
            self._choose_scaling()
        for name in dict.fromkeys(task.target for task in tasks):
            if "zscore" in self.preprocess and len(self._as_read[name]) < FEWEST_TO_ZSCORE:
                self._notes.append(
                    f"{name} has too few rows for a scale of its own, so it is z-scored as the source is."
                )
        self._first.warnings += [] if self._regresses or not self.sources else _too_many_classes(self._first.sources)
        if len({task.sources for task in tasks}) == 1:
            self._as_read = {}  # their cells take more memory than their rows
        else:
            self._notes.append(f"Each task's columns are typed and encoded anew; these notes are for {tasks[0].name}.")
        self._tasks = tasks

    def _read_files(self) -> list[Task]:
        paths, count = [*self.sources, *self.targets], len(self.sources)
        images = [is_image_input(path) for path in paths]
        no_target = "Name the file or folder to adapt to, with data.target=PATH, or split a table with data.domain."
        if not self.targets and (count > 1 or self.sources[0].suffix.lower() not in (".mat", ".npz")):
            raise InputError(no_target)
        names = names_of_files(paths, count) if self.targets else ["source", "target"]
        self._has_images = any(images)
        for index, (path, name) in enumerate(zip(paths, names, strict=False)):
            if not images[index]:
                side: Side = "source" if index < count else "target"
                contents = self._read(name, side, partial(read_file, path), self._label_files[index])
                if not self.targets and not contents.holds_both:
                    raise InputError(f"{path} holds one domain. {no_target}")
                continue
            domain = self._as_read[name] = read_images(path, self.backbone, name, index < count, self._image_root)
            sources = [self._as_read[name] for name in names[:count]] if index >= count else []
            if sources and domain.labels is not None and not any(_share_a_class(domain, each) for each in sources):
                domain.labels = None  # its folders are dates or cameras
                self._notes.append(f"{name} is not scored, as none of its labels is a class of the source.")
        if not self.targets:
            self._read("target", "target", partial(read_file, paths[0]))
        return [Task(tuple(names[:count]), name) for name in names[count:]]

    def _read_without_source(self) -> list[Task]:
        """The embeddings of the classes' names become a source of one row a class."""
        names, self._has_images = names_of_files(self.targets, 0), True
        self._as_read[_NAMES], self._origin[NAMES_KEY] = named_classes(self.classes, self.backbone, _NAMES), True
        for path, name in zip(self.targets, names, strict=True):
            if not is_image_input(path):
                raise InputError(f"Class names without data.source are for images, and {path} holds none.")
            domain = self._as_read[name] = read_images(path, self.backbone, name, False, self._image_root)
            if domain.labels is not None and not _share_a_class(domain, self._as_read[_NAMES]):
                domain.labels = None
        return [Task((_NAMES,), name) for name in names]

    def _read_parts(self, column: str) -> list[Task]:
        table = SplitTable(self.sources[0], column, self._request)
        pairs = table.pairs(*self._parts)
        sources = list(dict.fromkeys(value for values, _ in pairs for value in values))
        values = list(dict.fromkeys([*sources, *(target for _, target in pairs)]))
        names = names_of_values(values, pairs)
        for value in values:
            self._read(names[value], "source" if value in sources else "target", partial(table.read, value))
        return [Task(tuple(names[value] for value in values), names[target]) for values, target in pairs]

    def _read(
        self, name: str, side: Side, read: Callable[[Request], Contents], label_file: Path | None = None
    ) -> Contents:
        request = dataclasses.replace(self._request, side=side, labels="required" if side == "source" else "optional")
        if side == "target":
            request = dataclasses.replace(request, task=REGRESSION if self._regresses else CLASSIFICATION)
        contents = read(request if label_file is None else dataclasses.replace(request, labels="ignored"))
        if label_file is not None:
            contents.labels = read_labels(label_file, len(contents.table), request, contents.notes)
        self._regresses |= are_values(contents.labels)
        if self._request.like is None:
            if request.exclude and contents.layout.order is None:
                raise InputError(
                    f"data.exclude is for tables, and {contents.table.place} is none. Remove the columns from the file."
                )
            self._request = dataclasses.replace(self._request, like=contents.layout)
            options = {name: getattr(request, name) for name in _KEPT_OPTIONS} | {"exclude": list(request.exclude)}
            self._origin["files"] = {"layout": dataclasses.asdict(contents.layout), "options": options}
            self._is_typed = not self._has_images and (isinstance(contents.table, Table) or self._hints.names_columns)
        if self._is_typed and isinstance(table := contents.table, Table):
            self._as_read[name] = Domain(name, table, contents.labels, contents.ids)
        elif self._is_typed:
            values = select(table, None, None, request)
            matrix = dataclasses.replace(contents.matrix, values=values)
            self._as_read[name] = Domain(name, matrix, contents.labels, contents.ids)
        else:
            rows = numbers_of(contents, request, contents.notes if self.missing == "auto" else None).matrix
            self._as_read[name] = Domain(name, rows, contents.labels, contents.ids)
        self._notes += contents.notes
        return contents

    def _prepare(self, sources: Sequence[str], targets: Sequence[str]) -> Prepared:
        domains, layout = [self._as_read[name] for name in (*sources, *targets)], self._request.like
        if self._has_images or layout is None:
            for domain in domains:  # a file of features beside images
                domain.check_finite()
            return Prepared(domains, len(sources), {"backbone": image_origin(self.backbone)})
        if self._is_typed:
            options = (self.missing, self._request, self._hints, self.backbone, layout.columns is None)
            prepared = prepare_tables(domains, len(sources), layout.features, *options, self._fills_wild)
        else:
            prepared = prepare_matrices(domains, len(sources), self.missing, self._fills_wild, in_python=False)
        chosen = self.backbone.get("features") if isinstance(self.backbone, dict) else self.backbone
        if chosen not in (None, "none") and all(each["kind"] != "text" for each in prepared.columns.values()):
            prepared.notes.append("The backbone is not used, as these files hold neither images nor text.")
        return prepared

    def _choose_scaling(self) -> None:
        if self._has_images:
            self.preprocess = as_steps(self.backbone.get("preprocess") if isinstance(self.backbone, dict) else None)
            return
        self.preprocess, reason = self._first.automatic_scaling()
        if reason is not None:
            self._first.notes.append(f"The features are scaled because {reason}; data.preprocess=none turns this off.")


def _text(value: object) -> str | None:
    return None if value is None else str(value)


def _paths(given: Paths) -> list[Path]:
    if "" in as_list(given):
        raise InputError("A path is empty. Give each file or folder after its = sign, with no space between.")
    paths = [Path(str(item)).expanduser() for item in as_list(given)]
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError(f"A path occurs twice in {listed(paths)}. List each once.")
    return paths


def _label_files(side: str, paths: list[Path], given: Paths) -> Sequence[Path | None]:
    files = [Path(str(item)).expanduser() for item in as_list(given)]
    if files and len(files) != len(paths):
        raise InputError(f"data.{side}_labels must name one file for each of data.{side}: {len(paths)} in all.")
    return files or [None] * len(paths)


def _share_a_class(first: Domain, second: Domain) -> bool:
    return bool(np.isin(first.labels.astype(str), second.labels.astype(str)).any())


def _too_many_classes(sources: Sequence[Domain]) -> list[str]:
    labels = np.concatenate([domain.labels.ravel() for domain in sources])
    sizes, are_numbers = np.unique(labels, return_counts=True)[1], labels.dtype.kind in "iu"
    hint = "If they are a quantity, set data.task=regression."
    if len(labels) >= 20 and 2 * (alone := int((sizes == 1).sum())) > len(labels):
        return [
            f"The label looks like an id: {alone:,} of the {len(labels):,} source rows are alone in their class, "
            "so no score on held-out rows means anything. Name the column of classes with data.label."
            + f" {hint}"
            * are_numbers
        ]
    if are_numbers and len(sizes) >= _MANY_CLASSES and sizes.min() < _FEW_ROWS:
        return [f"The labels are {len(sizes):,} different whole numbers, and each is taken as a class. {hint}"]
    return []
