"""A job's series as domains, each read to match the first."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from lightning_da.core.errors import InputError
from lightning_da.core.schema import CLASSIFICATION, REGRESSION
from lightning_da.core.values import are_values
from lightning_da.data.domain import Domain, by_domain
from lightning_da.data.domain_reader import selection_of
from lightning_da.data.naming import names_of_files, names_of_roles
from lightning_da.data.tasks import Task
from lightning_da.inputs.column_steps import ColumnSteps, Selection
from lightning_da.inputs.contents import Contents, Request
from lightning_da.inputs.labels import merged_spellings
from lightning_da.inputs.options import DataOptions
from lightning_da.inputs.readers.in_memory import InMemory
from lightning_da.inputs.readers.label_files import read_labels
from lightning_da.inputs.series.arrays import give_labels
from lightning_da.inputs.series.reading import read_series
from lightning_da.inputs.series.series import Series
from lightning_da.inputs.series.windowing import Windowing
from lightning_da.inputs.spellings import rule_for
from lightning_da.inputs.tables.matrix import Matrix

Side = Literal["source", "target"]


class SeriesDomains:
    """A log gives other windows as a source than as a target, since only a source's labels may shape them.

    Attributes:
        sources: By name. A domain that is left out in turn is among the ``targets`` too.
        positions: For the domains of a split input, where their windows are in it.
    """

    def __init__(self, request: Request, options: DataOptions, windowing: Windowing, target_variable: str | None):
        self.request, self.options, self.target_variable = request, options, target_variable
        self.windowing = windowing
        self.selection: Selection | None = None
        self.sources: dict[str, Domain] = {}
        self.targets: dict[str, Domain] = {}
        self.positions: dict[str, np.ndarray] = {}
        self.notes: list[str] = []
        self._regresses, self._n_stretches = options.task == REGRESSION, 0

    def read_inputs(
        self, sources: Sequence[Path | InMemory], targets: Sequence[Path | InMemory], labels: Sequence[Any]
    ) -> list[Task]:
        """``labels`` are as :func:`for_each` gives them, for the sources and then the targets."""
        inputs, count = [*sources, *targets], len(sources)
        paths = [each for each in inputs if isinstance(each, Path)]
        names = names_of_files(paths, count) if len(paths) == len(inputs) else names_of_roles(count, len(targets))
        for index, (given, name, own) in enumerate(zip(inputs, names, labels, strict=True)):
            side: Side = "source" if index < count else "target"
            self._add(name, side, self._read(given, side, own))
        return [Task(tuple(names[:count]), name) for name in names[count:]]

    def _read(self, given: Path | InMemory, side: Side, labels: Any = None, domain: str | None = None) -> Series:
        request = dataclasses.replace(self.request, side=side, like=self.selection and self.selection.layout)
        if side == "target":
            task = REGRESSION if self._regresses else CLASSIFICATION
            request = dataclasses.replace(request, labels="optional", task=task, variable=self.target_variable)
        reading = request if labels is None else dataclasses.replace(request, labels="ignored")
        series = read_series(given, reading, self.windowing, domain)
        if isinstance(labels, Path):
            rows = Matrix(series.place, np.empty((len(series.windows), 0)))
            series.labels = read_labels(
                labels, Contents(rows, series.layout, ids=series.ids, notes=series.notes), request
            )
        elif labels is not None:
            give_labels(series, np.asarray(labels), f"The labels of {series.place}", request)
        self._regresses |= are_values(series.labels)
        self.windowing = series.windowing
        self.selection = self.selection or selection_of(series.layout, self.request, self.target_variable)
        self.notes += series.notes
        return series

    def _add(self, name: str, side: Side, series: Series) -> None:
        if side == "source" and series.labels is None:
            raise InputError(f"{name} has no labels. Give one for each window with data.source_labels.")
        if side == "source" and series.scored is not None and not series.scored.all():
            raise InputError(f"{name}, series {series.scored.argmin() + 1}: the label is missing. Fill it in.")
        has_labels = series.scored is None or series.scored.any()
        domain = Domain(name, series.windows, series.labels if has_labels else None, series.ids)
        domain.scored = series.scored if side == "target" and has_labels else None
        domain.groups, domain.group_column = series.groups, self.request.groups
        domain.weights = series.weights if side == "source" else None
        (self.sources if side == "source" else self.targets)[name] = domain

    def finish(self, tasks: Sequence[Task], groups: Any, weights: Any) -> ColumnSteps:
        """Give all the domains one length and one form of labels. The roles are as for :func:`by_domain`."""
        first = [self.sources[name] for name in tasks[0].sources]
        for source, *own in zip(first, by_domain(groups, first), by_domain(weights, first), strict=True):
            self.sources[source.name] = source.with_roles(*own)
        domains = [*self.sources.values(), *self.targets.values()]
        steps = max(domain.rows.steps for domain in domains)
        labels, notes = merged_spellings(
            [domain.labels for domain in domains], rule_for(self.options.spellings, self.options.rules)
        )
        self.notes += notes
        for domain, own in zip(domains, labels, strict=True):
            domain.rows = domain.windows = domain.rows.with_steps(steps)
            domain.labels = own
        if self._regresses:
            self.sources = {name: domain.with_values() for name, domain in self.sources.items()}
        return ColumnSteps(self.selection, windowing=self.windowing.replace(steps=steps))
