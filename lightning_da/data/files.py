"""The tasks in a user's own files or DataFrames."""

import dataclasses
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from lightning_da.backbones.spec import takes_series
from lightning_da.core.errors import InputError, check_choice
from lightning_da.core.python_wording import in_python, speaking_python
from lightning_da.core.schema import NAMES_KEY, stated_shift
from lightning_da.data.answers import Answers
from lightning_da.data.domain import Domain, named_classes
from lightning_da.data.domain_reader import DomainReader
from lightning_da.data.file_arguments import Inputs, as_inputs, as_text, for_each, is_name
from lightning_da.data.media_domains import DomainFolders, MediaDomains
from lightning_da.data.naming import named_tasks, names_of_files, names_of_roles
from lightning_da.data.preparation import Features, fit_features
from lightning_da.data.series_domains import SeriesDomains
from lightning_da.data.splitting import SplitTable
from lightning_da.data.suspicions import telltale_channels, too_many_classes
from lightning_da.data.tasks import Paths, Task, TaskSet
from lightning_da.inputs.column_steps import ColumnSteps
from lightning_da.inputs.columns import name_key
from lightning_da.inputs.contents import Request
from lightning_da.inputs.media.medium import IMAGES, Medium
from lightning_da.inputs.media.reading import medium_of
from lightning_da.inputs.options import DataOptions, Names, as_names, turns_off
from lightning_da.inputs.readers.formats import check_exists, read_file
from lightning_da.inputs.readers.in_memory import InMemory
from lightning_da.inputs.rules import LATEST
from lightning_da.inputs.scaling import FEWEST_TO_ZSCORE
from lightning_da.inputs.series.arrays import as_one_input
from lightning_da.inputs.series.hints import steady_time_notes
from lightning_da.inputs.series.windowing import Windowing

_NAMES = "class names"
_NO_DOMAIN_COLUMN = "data.source_domain and data.target_domain are values of a column. Name it: data.domain=site."


@dataclass
class _Loaded:
    tasks: list[Task]
    options: DataOptions
    first: Features
    """Of the first task's sources, and of all the targets that have those."""
    notes: list[str]
    as_read: dict[str, Domain]
    """Kept only if some tasks have other sources, since cells take more memory than features."""
    as_targets: dict[str, Domain] = field(default_factory=dict)
    """Likewise, the domains that have other rows as a target than as a source."""
    latest: dict[Task, Features] = field(default_factory=dict)
    """Of the last such task that was asked for."""


class Files(TaskSet):
    """Tables, arrays, series, images or sounds. Nothing is read until the tasks or a domain are asked for.

    Args:
        source: The labelled file, folder, DataFrame or array, or several to use together. One may hold both domains.
            With no target, a folder of ``domain/class/file`` leaves each domain out in turn.
        target: The one to adapt to, or several to take in turn. Its labels are only used for scoring.
        label: The label's column or variable, or the labels themselves. A column may be given by number, from 1, or
            from -1 at the end, and the second column of a variable as ``NAME:2``.
        id: The column or variable that names each row in the predictions.
        exclude: Columns that are not features.
        missing: ``auto`` fills gaps, flags them where they are common, and takes a stray word for one. Or ``refuse``
            them, or only fill each with its column's ``median`` or ``mean`` in its own domain.
        source_labels: For features without labels, such as .npy: a file or an array of labels for each source.
        target_labels: The same for each target.
        variable: The features' variable in a MATLAB or .npz file, or two: the sources' and the targets'.
        header: Whether tables have a header; by default judged from their first rows.
        sheet: The sheet, in workbooks that have several.
        encoding: The encoding of those text files that are not Unicode.
        decimal: ``point`` or ``comma``, for files whose numbers could be read either way.
        samples_in: ``rows`` or ``columns``, for matrices whose shape does not tell.
        backbone: For images, sounds, series or text: a name such as ``dinov2_small``, ``wav2vec2``, ``series`` or
            ``minilm``, or a ``backbone`` config.
        preprocess: As for :class:`PairedDataModule`, or ``auto``, which scales columns whose scales call for it.
        numeric: Columns to take as numbers, whatever they look like. ``categorical``, ``dates`` and ``text`` do
            the same for the other types.
        date_order: ``day_first`` or ``month_first``, for dates such as 03/04/2020 that no other date settles.
        domain: A column that splits the one source file into domains.
        source_domain: The value or values of that column to learn from; by default all but the target.
        target_domain: Those to adapt to in turn; by default each that is no source.
        image_root: The folder in which to find the images or sounds that a list file names.
        wild: With ``missing="auto"``, ``fill`` takes a sentinel such as -9999, or another cell that is far from the
            rest of its column, for a gap. ``keep`` takes every number as it stands.
        shift: For ``auto``, what has moved: the ``measurement``, the ``population``, or ``unknown``.
        task: ``classification``, ``regression``, or ``auto``, which takes labels with fractions for a quantity.
        answers: This and ``classes`` are as for :class:`TaskSet`. Without a source, ``classes`` are all the names.
        groups: The column that says what each row is of, such as a patient, so that no fold parts such rows; or a value
            for each source row. By default groups are inferred, with a note; ``none`` turns that off.
        weights: The column that says how much each source row counts, or a number for each.
        spellings: For classes and categories that differ only in letter case or spacing: ``merge`` them, ``keep`` them
            apart, or with ``auto`` merge only what a file has plainly typed in two ways.
        rules: 1 reads tables as the first release did: every feature is a number, and nothing is guessed, filled or
            merged. 2 reads them as the second release did.
        time: With a series backbone, for a table with a row for each step: the column of times, which may be numbers
            or timestamps. Without it, the rows are taken as evenly spaced.
        window: The number of steps in each window of such a table. By default each recording is one window.
        step: The steps from one window's start to the next; by default half a window.
        recording: The columns whose values tell recordings apart. By default they are those that hold text or have
            a name such as ``subject``. The columns of ``domain``, ``groups`` and ``id`` always do.
        gap: No window crosses a longer pause than this, in the unit of the times or in seconds; by default 3.5 steps.
        window_label: With ``auto`` a window has the one class of all its steps, or their mean value. Or give it the
            class of the ``majority`` of its steps, or the label of its ``last``.
        channels_last: Whether arrays are (windows, steps, channels), rather than (windows, channels, steps). By
            default it is judged from their shape.

    Examples:
        >>> import lightning_da
        >>> from sklearn.datasets import load_iris
        >>> iris = load_iris(as_frame=True).frame
        >>> lab, field = iris[::2], iris[1::2].drop(columns="target")
        >>> lab.to_csv("lab.csv", index=False)
        >>> field.to_csv("field.csv", index=False)
        >>> data = lightning_da.Files("lab.csv", "field.csv", label="target").datamodule()
        >>> data.schema.classes
        [0, 1, 2]
    """

    def __init__(
        self,
        source: Inputs = None,
        target: Inputs = None,
        label: str | int | ArrayLike | None = None,
        id: str | int | None = None,
        exclude: Names = None,
        *,
        missing: str = "auto",
        source_labels: Paths | ArrayLike = None,
        target_labels: Paths | ArrayLike = None,
        variable: str | Sequence[str] | None = None,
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
        answers: Paths | Answers = None,
        classes: Sequence[Any] | None = None,
        groups: str | int | ArrayLike | None = None,
        weights: str | int | ArrayLike | None = None,
        spellings: str = "auto",
        rules: int = LATEST,
        time: str | int | None = None,
        window: int | None = None,
        step: int | None = None,
        recording: Names = None,
        gap: float | None = None,
        window_label: str = "auto",
        channels_last: bool | None = None,
    ) -> None:
        super().__init__(
            batch_size, balanced, None if preprocess == "auto" else preprocess, num_workers, answers, classes
        )
        self.missing, self.backbone = missing, backbone
        if takes_series(backbone):
            source, target = as_one_input(source, "The source"), as_one_input(target, "The target")
        self.sources, self.targets = as_inputs("source", source), as_inputs("target", target)
        if not self.sources and not (self.classes and self.targets):
            raise InputError("Name the labelled file or folder: data.source=lab.csv data.target=field.csv.")
        is_npy = bool(self.sources) and isinstance(self.sources[0], Path) and self.sources[0].suffix.lower() == ".npy"
        if source_labels is None and (not is_name(label) or (is_npy and Path(str(label)).is_file())):
            source_labels, label = label, None  # type: ignore[assignment]
        elif not is_name(label):
            raise InputError("data.label and data.source_labels both give the source's labels. Keep one.")
        self._labels = [
            *for_each("source", self.sources, source_labels),
            *for_each("target", self.targets, target_labels),
        ]
        self._options = DataOptions(
            task=task,
            missing=missing,
            wild=wild,
            preprocess=preprocess,
            numeric=as_names(numeric),
            categorical=as_names(categorical),
            dates=as_names(dates),
            text=as_names(text),
            date_order=date_order,
            spellings=spellings,
            rules=rules,
            backbone=backbone,
            infers_groups=not turns_off(groups),
            shift=shift,
        )
        groups = None if turns_off(groups) else groups
        self._roles = [None if is_name(role) else role for role in (groups, weights)]
        variables: Sequence[str | None] = as_names(variable) or [None]
        if len(variables) > 2:
            raise InputError("data.variable takes one name, or two: the sources' and the targets'.")
        if len(variables) == 2 and not self.targets and domain is None:
            self.targets, self._labels = self.sources[:1], [*self._labels, None]
        self._target_variable = variables[-1]
        self._request = Request(
            label=as_text(label),
            id=as_text(id),
            exclude=as_names(exclude),
            groups=as_text(groups) if is_name(groups) else None,
            weights=as_text(weights) if is_name(weights) else None,
            variable=variables[0],
            header=header,
            sheet=as_text(sheet),
            encoding=as_text(encoding),
            decimal=decimal,
            samples_in=samples_in,
            allow_missing=self._options.fills_gaps,
            task=self._options.task,
            rules=rules,
        )
        self._windowing = Windowing(
            as_text(time), window, step, list(as_names(recording)), gap, window_label, channels_last, date_order
        )
        if self._windowing.reads_logs and not takes_series(backbone):
            raise InputError(
                "data.time, data.window and data.recording cut a table into windows. Add backbone=series to use them."
            )
        self._split_by, self._parts = as_text(domain), (as_names(source_domain), as_names(target_domain))
        if self._split_by is None and any(self._parts) and self.targets:
            raise InputError(_NO_DOMAIN_COLUMN)
        is_apart = any(values is not None for values in (*self._labels, *self._roles))
        if self._split_by is not None and (
            self.targets or is_apart or (len(self.sources) > 1 and not takes_series(backbone))
        ):
            raise InputError(
                "data.domain splits one table. Give it as data.source, with its labels, groups and weights as columns, "
                "and no data.target."
            )
        self._image_root = None if image_root is None else Path(str(image_root)).expanduser()
        self._positions: dict[str, np.ndarray] = {}
        self._loaded: _Loaded | None = None

    @property
    def _job(self) -> _Loaded:
        if self._loaded is None:
            with speaking_python() if self._is_in_memory else nullcontext():
                self._loaded = self._load()
            self.preprocess = self._loaded.first.preprocess
        return self._loaded

    def tasks(self) -> list[Task]:
        return self._job.tasks

    def read(self, name: str) -> Domain:
        domains = {domain.name: domain for domain in self._job.first.domains}
        check_choice("The domain", name, domains)
        return domains[name]

    def origin(self) -> dict[str, Any]:
        return self._job.first.steps.plain()

    def notes(self) -> list[str]:
        return self._worded([*dict.fromkeys([*self._job.notes, *self._job.first.notes]), *super().notes()])

    def warnings(self) -> list[str]:
        return self._worded(self._job.first.warnings)

    @property
    def _is_in_memory(self) -> bool:
        """Then the caller is no command line, and messages name arguments."""
        return any(isinstance(each, InMemory) for each in (*self.sources, *self.targets))

    def _worded(self, messages: list[str]) -> list[str]:
        return list(map(in_python, messages)) if self._is_in_memory else messages

    def columns(self) -> list[dict[str, str]]:
        first = self._job.first
        if first.steps.selection is None or not first.columns:
            return []
        layout = first.steps.selection.layout
        given = {layout.groups: "groups the rows", layout.weights: "weights the rows"}
        uses = {
            name_key(name): use for name, use in (given | {self._split_by: "tells the domains apart"}).items() if name
        }
        roles = {name: {"kind": "unused", "treatment": uses.get(name_key(name), "left out")} for name in layout.unused}
        roles |= {str(layout.id): {"kind": "id", "treatment": "copied to the predictions"}}
        roles |= {str(layout.label): {"kind": "label", "treatment": "predicted"}} | first.columns
        return [{"column": name} | roles[name] for name in layout.order or first.columns if name in roles]

    def target_positions(self, task: Task) -> np.ndarray:
        """Where each row of the task's target is in the table or array that holds it, counting from 0."""
        size = len(self.domain(task.target))
        return self._positions.get(task.target, np.arange(size))

    def answers_request(self) -> Request:
        return dataclasses.replace(
            super().answers_request(), encoding=self._request.encoding, decimal=self._request.decimal
        )

    def usual_values(self, task: Task) -> np.ndarray | None:
        return super().usual_values(task) if self._options.wild == "fill" else None

    def inputs(self, task: Task) -> tuple[list[Domain], list[str], dict[str, Any]]:
        """A task with other sources than the first gets its own pipeline, so that its target's labels shape none."""
        job = self._job
        if task.sources == job.tasks[0].sources or not job.as_read:
            return super().inputs(task)
        if task not in job.latest:
            job.latest = {task: _features(job.as_read, job.as_read | job.as_targets, [task], job.options)}
        own = job.latest[task]
        return own.domains, own.preprocess, own.steps.plain()

    def _load(self) -> _Loaded:
        inputs = [*self.sources, *self.targets]
        for path in (each for each in inputs if isinstance(each, Path)):  # before any slow read
            check_exists(path)
        media = [medium_of(each, self.backbone) if isinstance(each, Path) else None for each in inputs]
        if takes_series(self.backbone) and self.sources and not any(media):
            return self._load_series()
        if (self._request.groups or self._request.weights) and any(media[: len(self.sources) or None]):
            raise InputError(
                "data.groups and data.weights name a table's column, which images and sounds lack. Leave them out."
            )
        reader = DomainReader(self._request, self._options, any(media), self._target_variable)
        if not self.sources:
            tasks = self._read_without_source(reader, media)
        elif len(inputs) == 1 and isinstance(inputs[0], Path) and media[0] is not None:
            tasks = self._read_folders(reader, inputs[0], media[0])
        else:
            tasks = self._read_inputs(reader, media) if self._split_by is None else self._read_parts(reader)
        reader.give_roles(tasks[0].sources, *self._roles)
        domains, options, notes = reader.domains(), self._options_after(reader), reader.notes
        first = _features(domains, domains, [task for task in tasks if task.sources == tasks[0].sources], options)
        chosen = self.backbone.get("features") if isinstance(self.backbone, dict) else self.backbone
        has_text = any(column["kind"] == "text" for column in first.columns.values())
        if chosen not in (None, "none") and not (reader.has_media or has_text):
            first.notes.append("The backbone is not used, as these files hold no images, sounds or text.")
        for name in dict.fromkeys(task.target for task in tasks):
            if "zscore" in first.preprocess and len(domains[name]) < FEWEST_TO_ZSCORE:
                notes.append(f"{name} has too few rows for a scale of its own, so it is z-scored as the source is.")
        if self.sources:
            first.notes += steady_time_notes(domains[tasks[0].sources[0]].rows)
            first.warnings += too_many_classes([domains[name] for name in tasks[0].sources])
        if len({task.sources for task in tasks}) == 1:
            return _Loaded(tasks, options, first, notes, {})
        notes.append(f"Each task's columns are typed and encoded anew; these notes are for {tasks[0].name}.")
        return _Loaded(tasks, options, first, notes, domains)

    def _load_series(self) -> _Loaded:
        reader = SeriesDomains(self._request, self._options, self._windowing, self._target_variable)
        if self.targets:
            tasks = reader.read_inputs(self.sources, self.targets, self._labels)
        else:
            tasks = reader.read_parts(self.sources, self._labels, self._split_by, self._parts)
        steps = reader.finish(tasks, *self._roles)
        steps.other |= stated_shift("data.shift", self._options.shift)
        options = dataclasses.replace(self._options, origin=steps.plain(), missing="refuse")
        shared = [task for task in tasks if task.sources == tasks[0].sources]
        first = _features(reader.sources, reader.targets, shared, options)
        sources = [reader.sources[name] for name in tasks[0].sources]
        first.warnings += [*too_many_classes(sources), *telltale_channels(sources)]
        self._positions, notes = reader.positions, reader.notes
        if len(shared) == len(tasks):
            return _Loaded(tasks, options, first, notes, {})
        return _Loaded(tasks, options, first, notes, reader.sources, reader.targets)

    def _options_after(self, reader: DomainReader) -> DataOptions:
        """With the steps that reading has settled."""
        options = self._options
        steps = ColumnSteps(reader.selection, other=stated_shift("data.shift", options.shift))
        if not self.sources:
            steps.other[NAMES_KEY], options = True, dataclasses.replace(options, infers_groups=False)
        if reader.listed is None:
            return dataclasses.replace(options, origin=steps.plain())
        steps.backbone = reader.listed.backbone.origin()
        reader.notes += reader.listed.notes
        own = self.backbone.get("preprocess") if isinstance(self.backbone, dict) else None
        preprocess = own if options.preprocess == "auto" else options.preprocess
        return dataclasses.replace(options.settled(steps.plain(), preprocess), missing="refuse")

    def _read_inputs(self, reader: DomainReader, media: list[Medium | None]) -> list[Task]:
        inputs, count = [*self.sources, *self.targets], len(self.sources)
        paths = [each for each in inputs if isinstance(each, Path)]
        if any(self._parts):
            raise InputError(_NO_DOMAIN_COLUMN)
        no_target = "Name the file or folder to adapt to, with data.target=PATH, or split a table with data.domain."
        if not self.targets:
            if count > 1 or not paths or paths[0].suffix.lower() not in (".mat", ".npz"):
                raise InputError(no_target)
            if not reader.read("source", "source", partial(read_file, paths[0]), self._labels[0]).holds_both:
                raise InputError(f"{paths[0]} holds one domain. {no_target}")
            reader.read("target", "target", partial(read_file, paths[0]))
            return [Task(("source",), "target")]
        names = names_of_files(paths, count) if len(paths) == len(inputs) else names_of_roles(count, len(self.targets))
        found = [(name, given, own) for name, given, own in zip(names, inputs, media, strict=True) if own]
        if len({own for _, _, own in found}) > 1:
            shown = " and ".join({own: f"{given} holds {own.noun}s" for _, given, own in found}.values())
            raise InputError(f"{shown}. Give every domain the same kind of file.")
        files = {name: given for name, given, _ in found if isinstance(given, Path)}
        listed = self._list(reader, files, names[:count], found[0][2]) if found else None
        for index, (given, name) in enumerate(zip(inputs, names, strict=True)):
            if listed is not None and name in files:
                reader.add_listed(listed.read(name), [] if index < count else names[:count])
            else:
                side: Literal["source", "target"] = "source" if index < count else "target"
                reader.read(name, side, partial(read_file, given), self._labels[index], _index(given))
        return [Task(tuple(names[:count]), name) for name in names[count:]]

    def _read_without_source(self, reader: DomainReader, media: list[Medium | None]) -> list[Task]:
        """The embeddings of the classes' names become a source of one row a class."""
        reader.add(named_classes(self.classes, self.backbone, _NAMES))
        if others := [given for given, own in zip(self.targets, media, strict=True) if own != IMAGES]:
            raise InputError(f"Class names without data.source are for images, and {others[0]} holds none.")
        paths = [each for each in self.targets if isinstance(each, Path)]
        names = names_of_files(paths, 0)
        listed = self._list(reader, dict(zip(names, paths, strict=True)), [], IMAGES)
        for name in names:
            reader.add_listed(listed.read(name), [_NAMES])
        return [Task((_NAMES,), name) for name in names]

    def _read_folders(self, reader: DomainReader, path: Path, medium: Medium) -> list[Task]:
        folders = DomainFolders(path, medium)
        sources, names, tasks = named_tasks(folders.pairs(*self._parts))
        listed = self._list(reader, {name: folders.paths[value] for value, name in names.items()}, sources, medium)
        for name in names.values():
            reader.add_listed(listed.read(name), [] if name in sources else sources)
        return tasks

    def _list(self, reader: DomainReader, paths: dict[str, Path], sources: list[str], medium: Medium) -> MediaDomains:
        reader.listed = MediaDomains(paths, sources, medium, self.backbone, self._image_root)
        return reader.listed

    def _read_parts(self, reader: DomainReader) -> list[Task]:
        table = SplitTable(self.sources[0], str(self._split_by), self._request, self._options.spellings)
        sources, names, tasks = named_tasks(table.pairs(*self._parts))
        reader.notes += table.notes
        index = _index(self.sources[0])
        for value, name in names.items():
            rows = self._positions[name] = table.positions(value)
            own = None if index is None else index[rows]
            reader.read(name, "source" if name in sources else "target", partial(table.read, value), index=own)
        reader.note_split(table.column, names)
        return tasks


def _index(given: Path | InMemory) -> Any:
    return given.data.index if isinstance(given, InMemory) and hasattr(given.data, "iloc") else None


def _features(
    sources: dict[str, Domain], targets: dict[str, Domain], tasks: Sequence[Task], options: DataOptions
) -> Features:
    """For tasks that have the same sources."""
    return fit_features([sources[name] for name in tasks[0].sources], [targets[task.target] for task in tasks], options)
