"""A job's files and DataFrames as domains, each read to match the first."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from lightning_da.core.errors import InputError
from lightning_da.core.schema import CLASSIFICATION, REGRESSION
from lightning_da.core.values import are_values
from lightning_da.data.domain import Domain, by_domain
from lightning_da.data.media_domains import MediaDomains
from lightning_da.inputs.column_steps import Selection
from lightning_da.inputs.contents import Contents, Layout, Request
from lightning_da.inputs.labels import merged_spellings
from lightning_da.inputs.options import DataOptions
from lightning_da.inputs.readers.in_memory import labels_in_memory
from lightning_da.inputs.readers.label_files import read_labels
from lightning_da.inputs.row_roles import as_groups, as_weights
from lightning_da.inputs.rules import TYPED
from lightning_da.inputs.selection import numbers_of, select
from lightning_da.inputs.spellings import rule_for
from lightning_da.inputs.tables.table import Table

_KEPT_OPTIONS = ("label", "id", "exclude", "variable", "sheet", "encoding", "decimal", "samples_in", "rules")


def selection_of(layout: Layout, request: Request, target_variable: str | None) -> Selection:
    kept = {name: getattr(request, name) for name in _KEPT_OPTIONS}
    return Selection(layout, kept | {"exclude": list(request.exclude), "variable": target_variable})


class DomainReader:
    """Reads the sources and then the targets. A table's cells are left as they are, for the pipeline to type.

    Args:
        has_media: Whether any of the job's inputs holds images or sounds. Its tables then hold the features of such.
        target_variable: In place of the request's ``variable``, for the targets and for later files.

    Attributes:
        selection: The columns of the first table or array, and how it was read.
        listed: The job's images or sounds, once they have been listed.
        notes: What was skipped or assumed.
    """

    def __init__(self, request: Request, options: DataOptions, has_media: bool, target_variable: str | None) -> None:
        self.target_variable = target_variable
        self.request, self.options, self.has_media = request, options, has_media
        self.selection: Selection | None = None
        self.notes: list[str] = []
        self.listed: MediaDomains | None = None
        self._domains: dict[str, Domain] = {}
        self._spelling = rule_for(options.spellings, options.rules)
        self._regresses, self._keeps_cells = options.task == REGRESSION, False

    def read(
        self,
        name: str,
        side: Literal["source", "target"],
        read: Callable[[Request], Contents],
        labels: Any = None,
        index: Any = None,
    ) -> Contents:
        """Add a table or an array.

        Args:
            labels: A file of them, or one for each row, if it does not hold them.
            index: That of a DataFrame.
        """
        request = dataclasses.replace(self.request, side=side, like=self.selection and self.selection.layout)
        if side == "target":
            task = REGRESSION if self._regresses else CLASSIFICATION
            request = dataclasses.replace(request, labels="optional", task=task, variable=self.target_variable)
        contents = read(request if labels is None else dataclasses.replace(request, labels="ignored"))
        if isinstance(labels, Path):
            contents.labels = read_labels(labels, contents, request)
        elif labels is not None:
            contents.labels = labels_in_memory(labels, len(contents.table), name, request, contents.notes)
        self._regresses |= are_values(contents.labels)
        if self.selection is None:
            self._select(contents)
            is_given = not isinstance(contents.table.place if labels is None else labels, Path)
            self._spelling = rule_for(
                self.options.spellings,
                self.options.rules,
                is_declared=contents.declares_classes,
                is_from_program=is_given,
            )
        domain = Domain(name, self._rows(contents, request), contents.labels, contents.ids)
        domain.index = index
        if contents.groups is not None:
            domain.groups, domain.group_column = as_groups(contents.groups, side == "source"), contents.groups.names[0]
        if contents.weights is not None and side == "source":
            domain.weights = as_weights(contents.weights, request)
        lacks_role = (request.groups and domain.groups is None) or (request.weights and domain.weights is None)
        if side == "source" and lacks_role:
            raise InputError(
                f"data.groups and data.weights name a column or a variable, and {contents.table.place} has no names. "
                "Save it as a table, or as .npz with a variable for each."
            )
        self.add(domain)
        self.notes += contents.notes
        return contents

    def _select(self, first: Contents) -> None:
        if self.request.exclude and first.layout.order is None:
            raise InputError(
                f"data.exclude is for tables, and {first.table.place} is none. Remove the columns from the file."
            )
        self.selection = selection_of(first.layout, self.request, self.target_variable)
        may_type = not self.has_media and self.options.rules >= TYPED
        self._keeps_cells = may_type and (isinstance(first.table, Table) or self.options.names_types)

    def _rows(self, contents: Contents, request: Request) -> Any:
        if not self._keeps_cells:
            return numbers_of(contents, request, contents.notes if self.options.missing == "auto" else None).matrix
        if isinstance(contents.table, Table):
            return contents.table
        return dataclasses.replace(contents.matrix, values=select(contents.table, None, None, request))

    def give_roles(self, names: Sequence[str], groups: Any, weights: Any) -> None:
        """Give these sources groups and weights that are no columns, in any form that :func:`by_domain` takes."""
        sources = [self._domains[name] for name in names]
        for source, *own in zip(sources, by_domain(groups, sources), by_domain(weights, sources), strict=True):
            self.add(source.with_roles(*own))

    def note_split(self, column: str, names: dict[str, str]) -> None:
        """Keep which domain each value of ``column`` stands for."""
        assert self.selection is not None
        layout = dataclasses.replace(self.selection.layout, domain=column, domains=names)
        self.selection = self.selection._replace(layout=layout)

    def add(self, domain: Domain) -> None:
        self._domains[domain.name] = domain

    def add_listed(self, domain: Domain, sources: Sequence[str]) -> None:
        """Add images or sounds as a source, or as a target of these ``sources``."""
        self._regresses |= not sources and are_values(domain.labels)
        if sources and domain.labels is not None:
            if self._regresses:
                is_labelled = np.isfinite(pd.to_numeric(domain.labels, errors="coerce")).all()
            else:
                classes = np.concatenate([self._domains[source].labels.astype(str) for source in sources])
                is_labelled = np.isin(domain.labels.astype(str), classes).any()
            if not is_labelled:
                domain.labels = None  # its folders are dates or cameras
                why = "its labels are no numbers" if self._regresses else "none of its labels is a class of the source"
                self.notes.append(f"{domain.name} is not scored, as {why}.")
        self.add(domain)

    def domains(self) -> dict[str, Domain]:
        """All that were read, with their labels in one form."""
        if self._regresses:
            return {name: domain.with_values() for name, domain in self._domains.items()}
        spellings, notes = merged_spellings(
            [domain.labels for domain in self._domains.values()], self._spelling, self.options.rules
        )
        for domain, labels in zip(self._domains.values(), spellings, strict=True):
            domain.labels = labels
        self.notes += notes
        return self._domains
