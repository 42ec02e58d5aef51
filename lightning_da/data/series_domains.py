"""A job's series as domains, each read to match the first."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from lightning_da.core.errors import InputError
from lightning_da.core.schema import CLASSIFICATION, REGRESSION
from lightning_da.core.values import are_values
from lightning_da.data.domain import Domain, Grouping, by_domain
from lightning_da.data.domain_reader import selection_of
from lightning_da.data.naming import named_tasks, names_of_files, names_of_roles
from lightning_da.data.splitting import Partition
from lightning_da.data.tasks import Task
from lightning_da.inputs.column_steps import ColumnSteps
from lightning_da.inputs.contents import Layout, Request
from lightning_da.inputs.labels import merged_spellings
from lightning_da.inputs.options import DataOptions, as_names
from lightning_da.inputs.readers.in_memory import InMemory
from lightning_da.inputs.series.cutting import no_labelled_window
from lightning_da.inputs.series.reading import files_in, read_series, read_sides
from lightning_da.inputs.series.series import Series, Side
from lightning_da.inputs.series.windowing import Windowing
from lightning_da.inputs.spellings import rule_for
from lightning_da.inputs.tables.table import Table

Input = Path | InMemory

_BLOCKS = 5
"""Where stretches are too few to hold one out, each is parted into this many blocks of time."""
_NO_TARGET = "Name the file or folder to adapt to, with data.target=PATH, or split the source with data.domain."


class SeriesDomains:
    """A log gives other windows as a source than as a target, since only a source's labels may shape them.

    Attributes:
        sources: By name. A domain that is left out in turn is among the ``targets`` too.
        positions: For the targets of a split input, where their windows are in it.
    """

    def __init__(
        self, request: Request, options: DataOptions, windowing: Windowing, target_variable: str | None
    ) -> None:
        self.request, self.options, self.target_variable = request, options, target_variable
        self.windowing = windowing.replace(
            numeric=list(as_names(options.numeric)),
            spellings=options.spellings,
            fills_holes=options.fills_gaps,
            fills_wild=options.fills_wild,
        )
        self.sources: dict[str, Domain] = {}
        self.targets: dict[str, Domain] = {}
        self.positions: dict[str, np.ndarray] = {}
        self.notes: list[str] = []
        self._layout: Layout | None = None
        self._stretches: dict[tuple[Side, str], np.ndarray] = {}
        self._regresses = options.task == REGRESSION

    def read_inputs(self, sources: Sequence[Input], targets: Sequence[Input], labels: Sequence[Any]) -> list[Task]:
        """``labels`` are as :func:`for_each` gives them, for the sources and then the targets."""
        inputs, count = [*sources, *targets], len(sources)
        paths = [each for each in inputs if isinstance(each, Path)]
        names = names_of_files(paths, count) if len(paths) == len(inputs) else names_of_roles(count, len(targets))
        for index, (given, name, own) in enumerate(zip(inputs, names, labels, strict=True)):
            self.read(name, "source" if index < count else "target", given, own)
        return [Task(tuple(names[:count]), name) for name in names[count:]]

    def read(self, name: str, side: Side, given: Input, labels: Any = None) -> None:
        self._add(name, side, self._noted(read_series(given, self._request(side), self.windowing, labels)))

    def read_parts(
        self, inputs: Sequence[Input], labels: Sequence[Any], column: str | None, wanted: Sequence[Sequence[str]]
    ) -> list[Task]:
        """Without a target: the domains are the values of ``column``, or else the files.

        Args:
            wanted: The values to use as sources, and those to use as targets.
        """
        files = [(file, own) for given, own in zip(inputs, labels, strict=True) for file in files_in(given)]
        if column is None and len(files) == 1:
            return self._read_both(*files[0])
        sides: list[list[Series]] = []
        for file, own in files:
            request = self._request("source")
            request = dataclasses.replace(request, labels="optional") if sides else request
            sides.append(read_sides(file, request, self.windowing, ("source", "target"), column, own))
            self._noted(sides[-1][0])
        if column is None:
            paths = [file for file, _ in files if isinstance(file, Path)]
            names = names_of_files(paths, len(paths)) if len(paths) == len(files) else names_of_roles(len(files), 0)
            for name, both in zip(names, sides, strict=True):
                for series in both:
                    series.domains = np.full(len(series.windows), name, object)
        return self._split(inputs[0], sides, column, wanted)

    def _read_both(self, given: Input, labels: Any) -> list[Task]:
        """A file of arrays may hold both domains."""
        if not isinstance(given, Path) or given.suffix.lower() not in (".mat", ".npz"):
            raise InputError(_NO_TARGET)
        source = self._noted(read_series(given, self._request("source"), self.windowing, labels))
        if not source.holds_both:
            raise InputError(f"{given} holds one domain. {_NO_TARGET}")
        self._add("source", "source", source)
        self.read("target", "target", given)
        return [Task(("source",), "target")]

    def _split(
        self, place: Input, sides: list[list[Series]], column: str | None, wanted: Sequence[Sequence[str]]
    ) -> list[Task]:
        """``sides`` has each file's windows as a source and as a target. The order of the files changes no task."""
        every = [both[1] for both in sides] + [both[0] for both in sides]
        cells = pa.chunked_array([pa.array(series.domains, pa.string()) for series in every])
        table = Table(place, [column or "file"], [cells], np.arange(len(cells)) + 1)
        partition = Partition(table, 0, self.options.rules, self.options.spellings)
        sources, names, tasks = named_tasks([(tuple(sorted(own)), target) for own, target in partition.pairs(*wanted)])
        values, ends = {name: value for value, name in names.items()}, np.cumsum([len(each.windows) for each in every])

        def windows_of(value: str, side: Side) -> Series:
            rows = np.split(found := partition.positions(value), found.searchsorted(ends[:-1]))
            chosen = range(len(sides)) if side == "target" else range(len(sides), len(every))
            parts = [every[i].part(rows[i] - ends[i] + len(every[i].windows)) for i in chosen if len(rows[i])]
            if side == "target" and len(sides) == 1:
                self.positions[names[value]] = rows[0]
                if parts[0].ids is None and parts[0].stretches is None:
                    parts[0].ids = rows[0]
            if not parts:
                raise no_labelled_window(value)
            return Series.joined(parts, place)

        for name in sources:
            self._add(name, "source", windows_of(values[name], "source"))
        for task in tasks:
            self._add(task.target, "target", windows_of(values[task.target], "target"))
        self.notes += partition.notes
        if column is not None and self._layout is not None:
            self._layout = dataclasses.replace(self._layout, domain=self._layout.domain or column, domains=names)
        return tasks

    def _request(self, side: Side) -> Request:
        request = dataclasses.replace(self.request, side=side, like=self._layout)
        if side == "source":
            return dataclasses.replace(request, task=REGRESSION if self._regresses else request.task)
        task = REGRESSION if self._regresses else CLASSIFICATION
        return dataclasses.replace(request, labels="optional", task=task, variable=self.target_variable)

    def _noted(self, series: Series) -> Series:
        """Keep what it has settled, and what it has to say."""
        self._regresses |= are_values(series.labels)
        self.windowing, self._layout = series.windowing, self._layout or series.layout
        self.notes += series.notes
        return series

    def _add(self, name: str, side: Side, series: Series) -> None:
        every = series.windows
        if side == "source":
            if series.stretches is not None and series.labels is not None:
                series = series.part(np.flatnonzero(series.has_label))
            self._check_source(name, series)
        has_label = series.has_label
        domain = Domain(name, series.windows, series.labels if has_label.any() else None, series.ids)
        if has_label.any() and not has_label.all():
            domain.scored = has_label
        domain.all_windows = every if len(every) > len(series.windows) else None
        domain.groups, domain.group_column = series.groups, self.request.groups
        domain.weights = series.weights if side == "source" else None
        (self.sources if side == "source" else self.targets)[name] = domain
        if series.stretches is not None:
            self._stretches[side, name] = series.stretches

    def _check_source(self, name: str, series: Series) -> None:
        if len(series.windows) == 0:
            raise no_labelled_window(name)
        if len(series.windows) == 1 and series.stretches is not None and self.windowing.window is None:
            raise InputError(f"{name} is one unbroken recording. Cut it into windows with data.window=STEPS.")
        if series.labels is None:
            fault = next((note.partition("not scored.")[2] for note in series.notes if "not scored." in note), "")
            raise InputError(
                f"{name} has no labels, and a source needs them.{fault} Give it a column or a variable of labels, or "
                "for .npy a file of them with data.source_labels; or make it the target."
            )
        if not series.has_label.all():
            raise InputError(f"{name}, series {series.has_label.argmin() + 1}: the label is missing. Fill it in.")
        if (self.request.groups and series.groups is None) or (self.request.weights and series.weights is None):
            raise InputError(
                f"data.groups and data.weights name a column or a variable, and {series.place} has no names. "
                "Save it as .npz with a variable for each."
            )

    def finish(self, tasks: Sequence[Task], groups: Any, weights: Any) -> ColumnSteps:
        """Give all the domains one length, one form of labels, and their groups.

        ``groups`` and ``weights`` are those that are no columns, in any form that :func:`by_domain` takes.
        """
        if self._stretches and (groups is not None or weights is not None):
            raise InputError("A log has a row for each step, so give its groups as a column. It takes no weights.")
        first = [self.sources[name] for name in tasks[0].sources]
        for source, *own in zip(first, by_domain(groups, first), by_domain(weights, first), strict=True):
            self.sources[source.name] = source.with_roles(*own)
        domains = [*self.sources.values(), *self.targets.values()]
        steps = max(domain.rows.steps for domain in domains)
        rule = rule_for(self.options.spellings, self.options.rules)
        labels, notes = merged_spellings([domain.labels for domain in domains], rule)
        self.notes += notes
        for domain, merged in zip(domains, labels, strict=True):
            domain.rows = domain.windows = domain.rows.with_steps(steps)
            domain.labels = merged
        if self._regresses:
            self.sources = {name: domain.with_values() for name, domain in self.sources.items()}
            self.targets = {name: domain.with_values() for name, domain in self.targets.items()}
        if len(self._stretches) == len(domains) and self.options.infers_groups and self.request.groups is None:
            self._group_by_stretch(tasks)
        self.notes = [*dict.fromkeys(self.notes), *self._scoring_notes()]
        assert self._layout is not None
        selection = selection_of(self._layout, self.request, self.target_variable)
        return ColumnSteps(selection, windowing=self.windowing.replace(steps=steps))

    def _group_by_stretch(self, tasks: Sequence[Task]) -> None:
        """Neighbouring windows are nearly alike, and may overlap."""
        scarce = {label for task in tasks for label in self._scarce_labels(task.sources)}
        grouping, unused = Grouping("unbroken stretches of a recording"), 0
        for (side, name), codes in sorted(self._stretches.items()):  # so that no task's folds depend on the others
            domains = self.sources if side == "source" else self.targets
            if side == "target":
                is_parted = np.full(len(codes), len(np.unique(codes)) < _BLOCKS)
            else:
                is_parted = np.isin(self._strata(name), list(scarce))
            codes = unused + _in_blocks(codes, is_parted)
            domains[name], unused = domains[name].grouped(codes, grouping), int(codes.max()) + 1
        self.notes.append("The windows of one unbroken stretch are a group, which stays whole when rows are held out.")
        if scarce:
            self.notes[-1] += f" Where the source has too few stretches for that, each is parted into {_BLOCKS} blocks."

    def _strata(self, source: str) -> np.ndarray:
        labels = self.sources[source].labels
        return np.zeros(len(labels), int) if self._regresses else labels

    def _scarce_labels(self, sources: Sequence[str]) -> list[Any]:
        """The classes that lie in one stretch, and could not be predicted with it held out."""
        pairs = [
            set(zip(self._strata(name).tolist(), self._stretches["source", name], strict=True)) for name in sources
        ]
        counts = Counter(label for own in pairs for label, _ in own)
        return [label for label, count in counts.items() if count < (_BLOCKS if self._regresses else 2)]

    def _scoring_notes(self) -> list[str]:
        partly = [domain for domain in self.targets.values() if domain.scored is not None]
        if not partly:
            return []
        scored, count = sum(len(domain) - len(domain.unscored) for domain in partly), sum(map(len, partly))
        names = partly[0].name if len(partly) == 1 else "the targets"
        return [f"All {count:,} windows of {names} are predicted, and the {scored:,} that have one label are scored."]


def _in_blocks(stretches: np.ndarray, is_parted: np.ndarray) -> np.ndarray:
    """Codes from 0. The windows of a stretch follow each other."""
    _, firsts, codes, sizes = np.unique(stretches, return_index=True, return_inverse=True, return_counts=True)
    blocks = (np.arange(len(codes)) - firsts[codes]) * _BLOCKS // sizes[codes]
    return np.unique(codes * _BLOCKS + blocks * is_parted, return_inverse=True)[1]
