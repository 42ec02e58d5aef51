"""The one way from raw input to a model's rows: select, encode, fill, scale."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from lightning_da.core.errors import InputError
from lightning_da.core.schema import TARGET, Schema
from lightning_da.inputs.contents import Layout, Request
from lightning_da.inputs.filling import ORIGIN_KEY, Filling
from lightning_da.inputs.images.reading import is_image_input, load_images
from lightning_da.inputs.readers.formats import read_file
from lightning_da.inputs.rows import Rows, chunk_indices, take
from lightning_da.inputs.scaling import ColumnScaling, RowScaling
from lightning_da.inputs.selection import numbers_of, select_rows


class NewRows(NamedTuple):
    rows: Rows
    ids: np.ndarray
    notes: list[str]
    """What was skipped, assumed or will be filled in."""


class Pipeline(nn.Module):
    """Belongs to a model, and serves the predict command, ``model.predict``, the estimator and ONNX alike.

    ``select`` and ``read`` give numbers in the model's columns, with NaN for a gap. ``forward`` fills and scales
    those, and is the part that ONNX holds. Domains are numbered with the sources first and the target last.
    """

    def __init__(self, schema: Schema) -> None:
        super().__init__()
        self.schema = schema
        if schema.preprocess and len(schema.row_shape) != 1:
            raise InputError(f"Preprocessing needs rows that are vectors, not {tuple(schema.row_shape)}. Turn it off.")
        self.filling = Filling(schema.origin[ORIGIN_KEY], schema.domain_names) if ORIGIN_KEY in schema.origin else None
        self.steps = nn.ModuleList(
            RowScaling(2 if name == "l2" else 1)
            if name in ("l2", "row_sum")
            else ColumnScaling(schema.n_sources + 1, schema.row_shape[0])
            for name in schema.preprocess
        )

    def fit(self, domains: Sequence[Rows]) -> Self:
        """Fit the scaling to each domain's selected rows."""

        def chunks(position: int, domain: int) -> Iterator[Tensor]:
            for indices in chunk_indices(domains[domain]):
                yield self(take(domains[domain], indices, seeds=indices).double(), domain, until=position)

        for position, (name, step) in enumerate(zip(self.schema.preprocess, self.steps, strict=True)):
            if isinstance(step, ColumnScaling):
                step.fit(name, partial(chunks, position))
        return self

    def select(self, raw: Any, place: str = "The input", names: list[str] | None = None) -> Rows:
        """The model's columns of a matrix, DataFrame or Dataset. ``names`` are those of a matrix's columns."""
        request = Request(allow_missing=self.filling is not None, predicting=True, in_python=True)
        return select_rows(raw, place, self.schema.columns, self.schema.row_shape, request, names)

    def read(self, path: Path, domain: int, device: torch.device, **options: Any) -> NewRows:
        """The same for a file or images, read as those of training were, unless ``options`` say otherwise."""
        schema = self.schema
        if is_image_input(path):
            if "backbone" not in schema.origin:
                raise InputError(
                    f"{path} holds images, but this model was trained on features. Give it a file of those."
                )
            rows, listing = load_images(path, schema.origin["backbone"] | {"device": str(device)}, str(path), False)
            return NewRows(rows, np.asarray(listing.ids), [])
        if len(schema.row_shape) != 1:
            raise InputError(
                f"This model takes images, and {path} holds none. Give an image, or a folder or list of them."
            )

        kept = schema.origin.get("files", {})
        request = Request(
            **kept.get("options", {}) | {"id": None} | options,
            like=Layout(**kept["layout"]) if kept else Layout(schema.n_features, schema.columns),
            allow_missing=self.filling is not None,
            labels="ignored",
            side="target" if domain == TARGET else "source",
            predicting=True,
        )
        contents = numbers_of(read_file(path, request), request)
        gaps = [] if self.filling is None else self.filling.notes(contents.rows, path.name, domain)
        ids = np.arange(len(contents.rows)) if contents.ids is None else contents.ids
        return NewRows(contents.rows, ids, contents.notes + gaps)

    def forward(self, rows: Tensor, domain: int, until: int | None = None) -> Tensor:
        if self.filling is not None:
            rows = self.filling(rows, domain)
        for step in list(self.steps)[:until]:
            rows = step(rows, domain)
        return rows

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Follow the model to another device, but stay in float64: rounding a large mean would swamp its column."""
        return super()._apply(lambda values: values.to(fn(values.new_zeros(0)).device), recurse)
