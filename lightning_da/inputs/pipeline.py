"""The one way from raw input to a model's rows: select, encode, fill, scale."""

import dataclasses
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from lightning_da.core.errors import InputError
from lightning_da.core.schema import CLASSIFICATION, REGRESSION, TARGET, Schema
from lightning_da.inputs.contents import Contents, Layout, Request
from lightning_da.inputs.encoding.encoding import ENCODING_KEY, Encoded, Encoding
from lightning_da.inputs.encoding.words import Running
from lightning_da.inputs.filling import ORIGIN_KEY, Filling
from lightning_da.inputs.images.reading import is_image_input, load_images
from lightning_da.inputs.readers.formats import read_file
from lightning_da.inputs.rows import Rows, chunk_indices, is_matrix, take
from lightning_da.inputs.scaling import FEWEST_TO_ZSCORE, ColumnScaling, new_step
from lightning_da.inputs.selection import numbers_of, select_rows
from lightning_da.inputs.tables.matrix import Matrix
from lightning_da.inputs.tables.memory import as_table
from lightning_da.inputs.tables.roles import assign_roles
from lightning_da.inputs.tables.typed import Column
from lightning_da.inputs.wild import Limits, wild_notes


class NewRows(NamedTuple):
    rows: Encoded
    ids: np.ndarray
    notes: list[str]
    """What was skipped, assumed or will be filled in."""
    labels: Any = None
    columns: list[Column] | None = None
    """As the user has them, if they needed encoding."""
    paths: list[Path] | None = None
    first: int = 0
    """The number of rows before these. If a later piece has 0 again, the file is being read anew."""


class Pipeline(nn.Module):
    """Belongs to a model, and serves the predict command, ``model.predict``, the estimator and ONNX alike.

    ``encode`` and ``read`` give the model's features as numbers, with NaN for a gap. ``forward`` fills and scales
    those. Domains are numbered with the sources first and the target last.
    """

    encoding: Encoding | None = None  # as for a table of plain numbers

    def __init__(self, schema: Schema) -> None:
        super().__init__()
        self.schema = schema
        if schema.preprocess and len(schema.row_shape) != 1:
            raise InputError(f"Preprocessing needs rows that are vectors, not {tuple(schema.row_shape)}. Turn it off.")
        self.filling = Filling(schema.origin[ORIGIN_KEY], schema.domain_names) if ORIGIN_KEY in schema.origin else None
        if ENCODING_KEY in schema.origin:
            self.encoding = Encoding.of(schema.origin[ENCODING_KEY])
        self.steps = nn.ModuleList(
            new_step(name, schema.n_sources + 1, schema.n_features) for name in schema.preprocess
        )

    def fit(self, domains: Sequence[Rows]) -> Self:
        """Fit the scaling to each domain's selected rows."""
        for position, (name, step) in enumerate(zip(self.schema.preprocess, self.steps, strict=True)):
            if isinstance(step, ColumnScaling):
                step.fit(name, partial(self._chunks, domains, position), self.schema.target_size)
        return self

    def for_target(self, schema: Schema, rows: Rows) -> "Pipeline":
        """A copy for ``schema``, which differs only in its target. That has these selected rows."""
        new = Pipeline(schema)
        new.load_state_dict(self.state_dict())
        for position, (name, step) in enumerate(zip(schema.preprocess, new.steps, strict=True)):
            if name == "zscore" and isinstance(step, ColumnScaling) and schema.target_size >= FEWEST_TO_ZSCORE:
                step.fit_target(new._chunks([rows], position, TARGET))
        return new

    def _chunks(self, domains: Sequence[Rows], position: int, domain: int) -> Iterator[Tensor]:
        for indices in chunk_indices(domains[domain]):
            yield self(take(domains[domain], indices, seeds=indices).double(), domain, until=position)

    def encode(
        self,
        raw: Any,
        place: str = "The input",
        names: list[str] | None = None,
        device: str = "cpu",
        domain: int | None = None,
    ) -> Encoded:
        """The model's features of a matrix, DataFrame or Dataset.

        Args:
            names: Those of a matrix's columns.
            domain: If given, a warning names the cells that are wild in it.
        """
        request = Request(allow_missing=self.filling is not None, predicting=True, in_python=True)
        strays = self._strays()
        if self.encoding is None:
            rows = select_rows(raw, place, self.schema.columns, self.schema.row_shape, request, names, strays)
            encoded, numbers = Encoded(rows), Matrix(place, rows, self.schema.columns) if is_matrix(rows) else None
        else:
            typed = self.encoding.read(as_table(raw, place, names, any_cells=True), request, strays)
            encoded, numbers = self.encoding(typed.columns, place, Running(device)), typed.matrix
        wild = self._wild_notes(numbers, domain, 'fit with wild="keep"') if numbers and domain is not None else []
        for note in (strays or []) + wild:
            warnings.warn(note, stacklevel=2)
        return encoded

    @property
    def has_categories(self) -> bool:
        """Or dates or text: anything but numbers."""
        return self.encoding is not None and not self.encoding.only_numbers

    def limits(self, domain: int) -> Limits | None:
        """Beyond these, a domain's features are taken as gaps."""
        if self.filling is None or self.filling.limits is None:
            return None
        return self.filling.limits[domain].cpu().numpy()

    def _wild_notes(self, numbers: Matrix, domain: int, remedy: str) -> list[str]:
        if (limits := self.limits(domain)) is None:
            return []
        limits = limits if self.encoding is None else self.encoding.number_limits(limits)
        return wild_notes(numbers, limits, f"If the column's unit has changed, adapt to these rows; or {remedy}.")

    def _strays(self) -> list[str] | None:
        return [] if self.filling is not None and self.filling.takes_strays else None

    def read(
        self,
        path: Path,
        domain: int,
        device: torch.device,
        date_order: str | None = None,
        image_root: str | Path | None = None,
        adapting: bool = False,
        each: Callable[[NewRows], None] | None = None,
        **options: Any,
    ) -> NewRows:
        """The same for a file or images, read as those of training were, unless ``options`` say otherwise.

        Args:
            adapting: Also read any labels, and leave gaps and wild cells to be judged anew.
            each: Takes all pieces of a long text table but the last, so that the whole is never held.
        """
        schema = self.schema
        if is_image_input(path):
            if "backbone" not in schema.origin:
                raise InputError(
                    f"{path} holds images, but this model was trained on features. Give it a file of those."
                )
            root = None if image_root is None else Path(image_root).expanduser()
            backbone = schema.origin["backbone"] | {"device": str(device)}
            rows, listing = load_images(path, backbone, str(path), False, root)
            return NewRows(Encoded(rows), np.asarray(listing.ids), [], listing.labels, None, listing.paths)
        if len(schema.row_shape) != 1:
            raise InputError(
                f"This model takes images, and {path} holds none. Give an image, or a folder or list of them."
            )

        kept, given = schema.origin.get("files", {}), self.encoding.given if self.encoding else schema.columns
        request = Request(
            **kept.get("options", {}) | {"id": None} | options,
            like=Layout(**kept["layout"])
            if kept
            else Layout(len(given), given)
            if given
            else Layout(schema.n_features),
            allow_missing=self.filling is not None,
            labels="optional" if adapting else "ignored",
            task=REGRESSION if schema.is_regression else CLASSIFICATION,
            side="target" if domain == TARGET else "source",
            predicting=True,
        )
        done = [0, 0]  # the rows that have been handed on, and the last one's number in the file

        def new_rows(contents: Contents) -> NewRows:
            numbers = contents.table.row_numbers
            first = done[0] if numbers is not None and len(numbers) and numbers[0] > done[1] else 0
            found = self._new_rows(contents, path, request, domain, device, date_order, first)
            done[:] = first + len(found.ids), 0 if numbers is None else numbers[-1]
            return found

        spill = None if each is None else lambda piece: each(new_rows(assign_roles(piece, request)))
        return new_rows(read_file(path, dataclasses.replace(request, spill=spill)))

    def _new_rows(
        self,
        contents: Contents,
        path: Path,
        request: Request,
        domain: int,
        device: torch.device,
        date_order: str | None,
        first: int,
    ) -> NewRows:
        strays, columns, adapting = self._strays(), None, request.labels != "ignored"
        if self.encoding is None:
            numbers = numbers_of(contents, request, strays).matrix
            encoded = Encoded(numbers.values)
        else:
            typed = self.encoding.read(contents.table, request, strays, date_order)
            numbers, encoded = typed.matrix, self.encoding(typed.columns, path, Running(str(device)))
            contents.notes += self.encoding.notes(columns := typed.columns, path.name)
        gaps = [] if self.filling is None else self.filling.notes(numbers.values, path.name, domain)
        gaps += self._wild_notes(numbers, domain, "train with data.wild=keep")
        ids = first + np.arange(len(numbers)) if contents.ids is None else contents.ids
        notes = contents.notes + (strays or []) + ([] if adapting else gaps)
        return NewRows(encoded, ids, notes, contents.labels, columns, None, first)

    def forward(self, rows: Tensor, domain: int, until: int | None = None) -> Tensor:
        if self.filling is not None:
            rows = self.filling(rows, domain)
        for step in list(self.steps)[:until]:
            rows = step(rows, domain)
        return rows

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Follow the model to another device, but stay in float64: rounding a large mean would swamp its column."""
        return super()._apply(lambda values: values.to(fn(values.new_zeros(0)).device), recurse)
