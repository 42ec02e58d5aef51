"""The one way from raw input to a model's rows: select, encode, fill, scale."""

import itertools
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from lightning_da.core.errors import InputError
from lightning_da.core.schema import TARGET, Schema
from lightning_da.inputs.column_steps import ColumnSteps
from lightning_da.inputs.contents import Request
from lightning_da.inputs.encoding.encoding import Encoded
from lightning_da.inputs.encoding.words import Running
from lightning_da.inputs.filling import Filling
from lightning_da.inputs.later_files import LaterFile, NewRows
from lightning_da.inputs.readers.in_memory import InMemory
from lightning_da.inputs.repairs import Repairing, Repairs
from lightning_da.inputs.rows import Rows, chunk_indices, is_matrix, take
from lightning_da.inputs.scaling import FEWEST_TO_ZSCORE, ColumnScaling, new_step
from lightning_da.inputs.selection import select_rows
from lightning_da.inputs.series.windows import Windows
from lightning_da.inputs.series_features.channels import repeated
from lightning_da.inputs.tables.matrix import Matrix
from lightning_da.inputs.tables.memory import as_table
from lightning_da.inputs.wild import Limits, wild_notes


class Pipeline(nn.Module):
    """Belongs to a model, and serves the predict command, ``model.predict``, the estimator and ONNX alike.

    ``encode`` and ``read`` give the model's features as numbers, with NaN for a gap. ``forward`` fills and scales
    those. Domains are numbered with the sources first and the target last.

    Args:
        fitted: The steps before the scaling; by default, from their stored form in ``schema.origin``.

    Attributes:
        selection: Which columns of a file are features, and how the file is read.
        backbone: The network that turns images into rows.
        encoding: From typed columns to numbers; ``None`` for a table of plain numbers.
        windowing: How series become windows.
        series: From windows to features, with ``backbone=series``.
        channels: Scales the windows that a network takes as they are.
        filling: What stands in for gaps and wild cells.
        repairs: The target's columns that adapting without the source has converted or left out.
        steps: The scaling.
    """

    def __init__(self, schema: Schema, fitted: ColumnSteps | None = None) -> None:
        super().__init__()
        if schema.preprocess and len(schema.row_shape) != 1:
            raise InputError(f"Preprocessing needs rows that are vectors, not {tuple(schema.row_shape)}. Turn it off.")
        fitted = fitted or ColumnSteps.of(schema.origin)
        self.schema, self.selection, self.backbone = schema, fitted.selection, fitted.backbone
        self.encoding, self.windowing, self.series = fitted.encoding, fitted.windowing, fitted.series
        self.channels = fitted.channels if fitted.series is None else None
        self.filling = None if fitted.filling is None else Filling(fitted.filling, schema.domain_names)
        self.repairs = fitted.repairs or Repairs()
        self.repairing = None if fitted.repairs is None else Repairing(fitted.repairs, schema.n_features)
        self.steps = nn.ModuleList(
            new_step(name, schema.n_sources + 1, schema.n_features) for name in schema.preprocess
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Older pickles hold some steps only in their schema."""
        if "selection" not in state:
            fitted = ColumnSteps.of(state["schema"].origin)
            state = state | {"selection": fitted.selection, "backbone": fitted.backbone, "encoding": fitted.encoding}
        absent = {
            name: None for name in ("windowing", "series", "channels", "repairing") if name not in state["_modules"]
        }
        super().__setstate__(absent | {"repairs": Repairs()} | state)

    def fit_scaling(self, domains: Sequence[Rows]) -> Self:
        """From each domain's features."""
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
        """The model's features of a matrix, DataFrame, dict, list of records, Dataset or path.

        Args:
            names: Those of a matrix's columns.
            domain: If given, a warning names the cells that are wild in it.
        """
        if isinstance(raw, Windows) and self.windowing is not None and self.windowing.fits(raw):
            return self.encode_windows(raw, device)
        if isinstance(raw, str | Path) or self.windowing is not None:
            given = Path(raw).expanduser() if isinstance(raw, str | Path) else InMemory(place, raw)
            new = self.read(given, TARGET if domain is None else domain, device)
            for note in new.notes:
                warnings.warn(note, stacklevel=2)
            return new.rows
        request = Request(allow_missing=self.filling is not None, predicting=True, in_python=True)
        strays: list[str] | None = [] if self.takes_strays else None
        if self.encoding is None:
            rows = select_rows(raw, place, self.schema.columns, self.schema.row_shape, request, names, strays)
            encoded, numbers = Encoded(rows), Matrix(place, rows, self.schema.columns) if is_matrix(rows) else None
        else:
            typed = self.encoding.read(as_table(raw, place, names, any_cells=True), request, strays)
            encoded, numbers = self.encoding(typed.columns, place, Running(device)), typed.matrix
        wild = self.wild_notes(numbers, domain, 'fit with wild="keep"') if numbers and domain is not None else []
        for note in (strays or []) + wild:
            warnings.warn(note, stacklevel=2)
        return encoded

    def encode_windows(self, windows: Windows, device: torch.device | str = "cpu") -> Encoded:
        """The model's rows of windows that have its channels."""
        return Encoded(windows if self.series is None else self.series.encode(windows, device))

    @property
    def has_categories(self) -> bool:
        """Or dates or text: anything but numbers."""
        return self.encoding is not None and not self.encoding.only_numbers

    def limits(self, domain: int) -> Limits | None:
        """Beyond these, a domain's features are taken as gaps."""
        if self.filling is None or self.filling.limits is None:
            return None
        return self.filling.limits[domain].cpu().numpy()

    def wild_notes(self, numbers: Matrix, domain: int, remedy: str) -> list[str]:
        """A note that names the cells of new rows that count as gaps, if there are any."""
        if (limits := self.limits(domain)) is None:
            return []
        limits = limits if self.encoding is None else self.encoding.number_limits(limits)
        return wild_notes(numbers, limits, f"If the column's unit has changed, adapt to these rows; or {remedy}.")

    @property
    def takes_strays(self) -> bool:
        """Whether a stray word among numbers counts as a gap."""
        return self.filling is not None and self.filling.takes_strays

    def read(
        self, path: Path | InMemory, domain: int, device: torch.device | str, adapting: bool = False, **options: Any
    ) -> NewRows:
        """The same for a file or images. The arguments are those of :class:`LaterFile`."""
        return LaterFile(self, path, domain, str(device), adapting, **options).whole()

    def forward(self, rows: Tensor, domain: int, until: int | None = None) -> Tensor:
        if self.channels is not None:
            rows = repeated(self.channels(rows))
        given, repairing = rows, self.repairing if domain == TARGET else None
        if self.filling is not None:
            rows = self.filling(rows, domain)
        if repairing is not None:
            rows = repairing.converted(rows, given)
        for step in list(self.steps)[:until]:
            rows = step(rows, domain)
        return rows if repairing is None or until is not None else repairing.imputed(rows)

    def unscaled(self, rows: Tensor) -> Tensor:
        """Scaled rows in the first source's units. A step that mixes columns is not undone, nor any before it."""
        for step in itertools.takewhile(lambda step: isinstance(step, ColumnScaling), reversed(list(self.steps))):
            rows = rows * step.get_buffer("deviation")[0] + step.get_buffer("mean")[0]
        return rows

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Follow the model to another device, but stay in float64: rounding a large mean would swamp its column."""
        return super()._apply(lambda values: values.to(fn(values.new_zeros(0)).device), recurse)
