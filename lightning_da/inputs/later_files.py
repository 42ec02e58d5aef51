"""New files for a fitted pipeline, read as the training files were."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from lightning_da.backbones.spec import prefers_sound
from lightning_da.core.errors import InputError
from lightning_da.core.schema import CLASSIFICATION, REGRESSION, TARGET
from lightning_da.inputs.columns import ColumnIndex
from lightning_da.inputs.contents import Contents, Layout, Request
from lightning_da.inputs.encoding.cells import Reading
from lightning_da.inputs.encoding.date_cells import shown_order
from lightning_da.inputs.encoding.encoding import Encoded
from lightning_da.inputs.encoding.quantities import without_units
from lightning_da.inputs.encoding.words import Running
from lightning_da.inputs.media.medium import IMAGES, SOUNDS
from lightning_da.inputs.media.reading import MediaBackbone, list_files, medium_of
from lightning_da.inputs.readers.formats import read_file, read_pieces
from lightning_da.inputs.readers.in_memory import InMemory
from lightning_da.inputs.row_domains import RowDomains
from lightning_da.inputs.rules import TYPED
from lightning_da.inputs.selection import numbers_of, picked
from lightning_da.inputs.series.later import read_later_series
from lightning_da.inputs.series.windowing import Windowing
from lightning_da.inputs.series.windows import Windows
from lightning_da.inputs.tables.numbers import shown_decimal
from lightning_da.inputs.tables.table import Table
from lightning_da.inputs.tables.typed import Column

if TYPE_CHECKING:
    from lightning_da.inputs.pipeline import Pipeline

_PIECE_WINDOWS = 1024


class NewRows(NamedTuple):
    rows: Encoded
    ids: np.ndarray
    notes: list[str]
    """What was skipped, assumed or will be filled in."""
    labels: np.ndarray | list[str] | list[int] | list[float] | None = None
    columns: list[Column] | None = None
    """As the user has them, if they needed encoding."""
    paths: list[Path] | None = None
    first: int = 0
    """The number of rows before these in their file."""
    is_last: bool = True
    domains: RowDomains | None = None
    """Each row's domain by name, if the file has the column that told the domains apart in training."""
    table: Table | None = None
    """With all the columns, as they were read."""
    windows: Windows | None = None
    scored: np.ndarray | None = None
    """These two are as in a :class:`Domain`."""


class LaterFile:
    """A table, an array file, images or sounds.

    Args:
        domain: The index of the domain whose gaps and wild cells the notes go by.
        device: Where a backbone runs.
        adapting: Also read any labels, and leave gaps and wild cells to be judged anew.
        date_order: This and the remaining options are those of :class:`Files`. By default they are as in training.
    """

    def __init__(
        self,
        pipeline: "Pipeline",
        path: Path | InMemory,
        domain: int,
        device: str,
        adapting: bool = False,
        date_order: str | None = None,
        image_root: str | Path | None = None,
        **options: Any,
    ) -> None:
        self.pipeline, self.path, self.domain, self.device, self.adapting = pipeline, path, domain, device, adapting
        self.date_order, self.image_root = date_order, None if image_root is None else Path(image_root).expanduser()
        schema, encoding = pipeline.schema, pipeline.encoding
        self.medium = medium_of(path, pipeline.backbone or "none") if isinstance(path, Path) else None
        own = None if pipeline.backbone is None else SOUNDS if prefers_sound(pipeline.backbone) else IMAGES
        if self.medium is not None and self.medium != own:
            raise InputError(
                f"{path} holds {self.medium.noun}s, but this model was trained on {own.noun if own else 'feature'}s. "
                "Give it a file of those."
            )
        if self.medium is None and pipeline.windowing is None and len(schema.row_shape) != 1:
            raise InputError(
                f"This model takes images, and {path} holds none. Give an image, or a folder or list of them."
            )
        names = encoding.given if encoding else schema.columns
        layout, kept = pipeline.selection or (Layout(len(names) if names else schema.row_shape[0], names), {})
        reading: dict[str, Any] = {"rules": TYPED, **kept, "id": None, **options}
        self.request = Request(
            **reading,
            like=layout,
            allow_missing=pipeline.filling is not None,
            labels="optional" if adapting else "ignored",
            task=REGRESSION if schema.is_regression else CLASSIFICATION,
            side="target" if domain == TARGET else "source",
            predicting=True,
        )
        self._readings = encoding.readings if encoding else dict.fromkeys(layout.features, Reading("number"))

    def whole(self) -> NewRows:
        if self.pipeline.windowing is not None:
            return next(self._series(self.pipeline.windowing, None))
        if self.medium is None or isinstance(self.path, InMemory):
            return self._encoded(read_file(self.path, self.request), 0)
        backbone = MediaBackbone(self.medium, {**(self.pipeline.backbone or {}), "device": self.device})
        listing = list_files(self.path, self.medium, False, self.image_root)
        rows, notes = backbone.rows(listing, str(self.path))
        return NewRows(Encoded(rows), np.asarray(listing.ids), notes, listing.labels, None, listing.paths)

    def pieces(self) -> Iterator[NewRows]:
        """The same rows as :meth:`whole`, but those of a long delimited file some thousands at a time."""
        if self.pipeline.windowing is not None:
            yield from self._series(self.pipeline.windowing, _PIECE_WINDOWS)
            return
        if self.medium is not None:
            yield self.whole()
            return
        first, decimal, date_order = 0, None, None
        for contents in read_pieces(self.path, self.request):
            if isinstance(table := contents.table, Table):
                if table.has_first_row and not table.has_last_row:
                    decimal, date_order = self._conventions()
                table.decimal, table.date_order = decimal, date_order
            yield (new := self._encoded(contents, first))
            first += len(new.ids)

    def _series(self, windowing: Windowing, size: int | None) -> Iterator[NewRows]:
        """The signal is held whole, and the far larger features for ``size`` windows at a time."""
        windowing = windowing.replace(date_order=self.date_order or windowing.date_order)
        series = read_later_series(self.path, self.request, windowing)
        count = len(series.windows)
        series.ids = np.arange(count) if series.ids is None else series.ids
        for first in range(0, count, size or count):
            part = series.part(np.arange(first, min(first + (size or count), count)))
            assert part.ids is not None
            yield NewRows(
                self.pipeline.encode_windows(part.windows, self.device),
                part.ids,
                series.notes if first == 0 else [],
                part.labels if part.has_label.any() else None,
                first=first,
                is_last=first + len(part.ids) == count,
                domains=None
                if part.domains is None
                else RowDomains.of(pa.array(part.domains, pa.string()), self.pipeline),
                windows=part.windows,
                scored=None if part.has_label.all() or not part.has_label.any() else part.scored,
            )

    def _conventions(self) -> tuple[str | None, str | None]:
        """The decimal mark and the order of day and month, from as much of the file as it takes to show them."""
        numbers = {name: reading.unit for name, reading in self._readings.items() if reading.kind == "number"}
        dates = [name for name, reading in self._readings.items() if reading.kind == "date"]
        decimal = order = None
        for contents in read_pieces(self.path, self.request):
            if numbers and decimal is None:
                decimal = shown_decimal(without_units(self._columns(contents, list(numbers)), list(numbers.values())))
            if dates and order is None:
                order = shown_order(self._columns(contents, dates))
            if (decimal or not numbers) and (order or not dates):
                break
        return decimal, order

    def _columns(self, contents: Contents, names: list[str]) -> Table:
        table = picked(contents.table, names, self.request)
        assert isinstance(table, Table)
        return table

    def _domains(self, contents: Contents) -> RowDomains | None:
        layout, table = contents.layout, contents.table
        if layout.domain is None or not isinstance(table, Table):
            return None
        position = ColumnIndex(table.names, table.place).find(layout.domain)
        return None if position is None else RowDomains.of(table.text(position), self.pipeline)

    def _encoded(self, contents: Contents, first: int) -> NewRows:
        pipeline, name, columns = self.pipeline, self.path.name, None
        is_last = not isinstance(contents.table, Table) or contents.table.has_last_row
        domains, table = self._domains(contents), contents.table if isinstance(contents.table, Table) else None
        strays: list[str] | None = [] if pipeline.takes_strays else None
        if pipeline.encoding is None:
            numbers = numbers_of(contents, self.request, strays).matrix
            encoded = Encoded(numbers.values)
        else:
            typed = pipeline.encoding.read(contents.table, self.request, strays, self.date_order)
            numbers, columns = typed.matrix, typed.columns
            encoded = pipeline.encoding(columns, self.path, Running(self.device))
            contents.notes += pipeline.encoding.notes(columns, name)
        notes = contents.notes + (strays or [])
        if pipeline.filling is not None and not self.adapting:
            notes += pipeline.filling.notes(numbers.values, name, self.domain)
            notes += pipeline.wild_notes(numbers, self.domain, "train with data.wild=keep")
        ids = first + np.arange(len(numbers)) if contents.ids is None else contents.ids
        return NewRows(encoded, ids, notes, contents.labels, columns, None, first, is_last, domains, table)
