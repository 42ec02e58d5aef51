"""The fitted encoders of a table that is more than plain numbers."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from torch import Tensor

from lightning_da.inputs.columns import listed
from lightning_da.inputs.contents import Request
from lightning_da.inputs.datasets import rows_at
from lightning_da.inputs.encoding.cells import Reading, Typed, named, normalised, read_columns
from lightning_da.inputs.encoding.encoders import Categories, Dates, Encoder, Length, Numbers
from lightning_da.inputs.encoding.words import Counts, Running, Sentences, Words
from lightning_da.inputs.limits import check_values
from lightning_da.inputs.rows import Rows, take
from lightning_da.inputs.rules import TYPED
from lightning_da.inputs.tables.matrix import Matrix
from lightning_da.inputs.tables.memory import Frame
from lightning_da.inputs.tables.spectra import regridded
from lightning_da.inputs.tables.table import Table
from lightning_da.inputs.tables.typed import Column
from lightning_da.inputs.wild import UNLIMITED, Limits

_CACHED_ROWS = 2048
"""So many rows stay in the processor's cache while each column writes its features to them."""
_ENCODERS = {kind.__name__: kind for kind in (Numbers, Categories, Dates, Length, Words, Sentences)}


class Chunk(NamedTuple):
    """Some rows of :class:`Encoded`."""

    rows: Tensor
    words: "Counts | None" = None


class Encoded(NamedTuple):
    rows: Rows
    words: "Counts | None" = None
    """The texts as sparse counts, for a method that can use more of them than their part of ``rows``."""

    def take(self, indices: np.ndarray) -> Chunk:
        return Chunk(take(self.rows, indices, seeds=indices), None if self.words is None else self.words[indices])

    def part(self, indices: np.ndarray) -> "Encoded":
        return Encoded(rows_at(self.rows, indices), None if self.words is None else self.words[indices])


@dataclasses.dataclass(eq=False)
class Encoding:
    """The features are each column's block in the table's order, and then one block for all the text."""

    given: list[str]
    """All the columns that were offered as features, used or not."""
    readings: dict[str, Reading]
    encoders: dict[str, Encoder]
    text: Words | Sentences | None
    date_order: str | None
    digest: str
    """Of what it was fitted on, so that rows which it has already encoded can be recognised."""
    rules: int = TYPED
    """By which its columns were read."""

    @classmethod
    def of(cls, plain: Mapping[str, Any]) -> Self:
        def encoder(stored: Mapping[str, Any]) -> Any:
            return _ENCODERS[stored["type"]](**stored["fields"])

        readings = {name: Reading(**reading) for name, reading in plain["readings"].items()}
        encoders = {name: encoder(stored) for name, stored in plain["encoders"].items()}
        text = plain["text"] and encoder(plain["text"])
        return cls(
            plain["given"], readings, encoders, text, plain["date_order"], plain["digest"], plain.get("rules", TYPED)
        )

    def plain(self) -> dict[str, Any]:
        def stored(encoder: Encoder | Words | Sentences) -> dict[str, Any]:
            return {
                "type": type(encoder).__name__,
                "fields": {each.name: getattr(encoder, each.name) for each in dataclasses.fields(encoder)},
            }

        return vars(self) | {
            "readings": {name: dataclasses.asdict(reading) for name, reading in self.readings.items()},
            "encoders": {name: stored(encoder) for name, encoder in self.encoders.items()},
            "text": self.text and stored(self.text),
        }

    @property
    def only_numbers(self) -> bool:
        return all(reading.kind == "number" for reading in self.readings.values())

    @property
    def text_width(self) -> int:
        return 0 if self.text is None else self.text.width

    def names(self) -> list[str]:
        """The features' names."""
        blocks = [name for column, encoder in self.encoders.items() for name in encoder.names(column)]
        return blocks + [f"text, direction {number + 1}" for number in range(self.text_width)]

    def spans(self) -> dict[str, slice]:
        """Where each column's block is among the features."""
        ends = np.cumsum([0, *(len(encoder.names("")) for encoder in self.encoders.values())]).tolist()
        return dict(zip(self.encoders, map(slice, ends, ends[1:]), strict=True))

    def feature_limits(self, limits: Limits) -> Limits:
        """Those of the columns of numbers, as they apply to the features."""
        encoded = np.array([[-UNLIMITED], [UNLIMITED]]).repeat(len(self.names()), 1)
        for (position, encoder), own in zip(self._numbers(), limits.T, strict=True):
            encoded[:, position] = (own - encoder.centre) / encoder.scale
        return encoded.clip(-UNLIMITED, UNLIMITED)

    def number_limits(self, limits: Limits) -> Limits:
        """The reverse."""
        return np.array([limits[:, i] * each.scale + each.centre for i, each in self._numbers()]).reshape(-1, 2).T

    def _numbers(self) -> list[tuple[int, Numbers]]:
        pairs = zip(self.spans().values(), self.encoders.values(), strict=True)
        return [(span.start, encoder) for span, encoder in pairs if isinstance(encoder, Numbers)]

    def read(
        self, table: Table | Frame | Matrix, request: Request, strays: list[str] | None, date_order: str | None = None
    ) -> Typed:
        """The columns that are used. The other arguments are those of :func:`read_columns`."""
        request = dataclasses.replace(request, rules=self.rules)
        table = regridded(named(table, [self.given, list(self.readings)], request), list(self.readings), request)
        return read_columns(table, self.readings, request, date_order or self.date_order, strays)

    def __call__(self, columns: Sequence[Column], place: object, running: Running) -> Encoded:
        values = {column.name: column.values for column in columns}
        if isinstance(self.text, Words) and self.text.is_decomposed:
            values |= {name: normalised(cells, "NFKD") for name, kind, cells in columns if kind == "text"}
        shape = (len(columns[0].values), len(self.names()))
        check_values(f"{place}, encoded,", shape)
        rows, words = np.empty(shape, np.float64 if self.only_numbers else np.float32), None
        writers = [(span, _by_rows(self.encoders[name], values[name])) for name, span in self.spans().items()]
        with np.errstate(over="ignore"):  # only a wild value overflows
            for block in (slice(start, start + _CACHED_ROWS) for start in range(0, len(rows), _CACHED_ROWS)):
                for span, features in writers:
                    rows[block, span] = features(block)
        if self.text is not None:
            texts = [values[name] for name, reading in self.readings.items() if reading.kind == "text"]
            rows[:, -self.text.width :], words = self.text(texts, running)
        return Encoded(rows, words)

    def notes(self, columns: Sequence[Column], place: object) -> list[str]:
        """On the categories that the source lacks or spells otherwise, if there are any."""
        found, spelled = [], []
        for name, _, cells in columns:
            if isinstance(encoder := self.encoders.get(name), Categories):
                new = encoder.unknown(cells)
                found += [f'"{name}" ({listed(new, 3)})'] if new else []
                spelled += encoder.spelling_notes(name, [cells], with_source=False)
        more = f" and {len(found) - 6} more columns" if len(found) > 6 else ""
        note = f"{place} has categories that the source lacks, which count as no particular one: "
        return [f"{note}{', '.join(found[:6])}{more}.", *spelled] if found else spelled


def _by_rows(encoder: Encoder, values: Any) -> Callable[[slice], np.ndarray]:
    """A function from a run of rows to the column's features in them."""
    if not isinstance(encoder, Categories):
        return lambda rows: encoder(values[rows])
    table, codes = encoder.table, encoder.codes(values).astype(np.int32)
    return lambda rows: table.take(codes[rows], axis=0)
