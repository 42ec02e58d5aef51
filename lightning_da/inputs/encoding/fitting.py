"""Fitting an encoder to each of a task's typed columns."""

import hashlib
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from lightning_da.core.errors import InputError
from lightning_da.inputs.columns import listed
from lightning_da.inputs.encoding.encoders import Categories, ClassLabels, Dates, Encoder, Length, Numbers
from lightning_da.inputs.encoding.encoding import Encoded, Encoding
from lightning_da.inputs.encoding.typed_tables import TypedTables
from lightning_da.inputs.encoding.words import Running, Sentences, Words
from lightning_da.inputs.rows import tamed
from lightning_da.inputs.rules import LATEST
from lightning_da.inputs.tables.typed import digest_of
from lightning_da.inputs.wild import Limits, widest

_TEXT_ALONE, _TEXT_AMONG_COLUMNS = 6.0, 2.0
"""The length of a text's dense features. Beside other columns, they weigh as much as four of those."""


def fit_encoding(
    typed: TypedTables,
    labels: ClassLabels | None,
    flag_gaps: bool,
    backbone: Mapping[str, Any] | None,
    running: Running,
    limits: Sequence[Limits] | None = None,
) -> tuple[Encoding | None, list[Encoded]]:
    """The encoding, or ``None`` if the columns are features as they stand; and each domain's rows.

    Args:
        labels: Those of the sources, if they are classes.
        backbone: A sentence encoder's identity, in place of TF-IDF.
        limits: Each domain's, for its columns of numbers.
    """
    sources, mixed = typed.source_columns(), any(reading.kind != "number" for reading in typed.readings.values())
    encoders: dict[str, Encoder] = {}
    own_shares, positions = {}, itertools.count()
    bounds = None if limits is None else widest(limits)
    for name, kind, values in sources:
        if kind == "number" and limits is not None and bounds is not None:
            position = next(positions)
            parts = [np.ascontiguousarray(each.numbers[:, position]) for each in typed.domains[: typed.n_sources]]
            values = np.concatenate([tamed(each, own[:, position]) for each, own in zip(parts, limits, strict=False)])
            encoders[name] = Numbers.fit(values, mixed, flag_gaps, bounds[:, position].tolist())
        elif kind == "number":
            encoders[name] = Numbers.fit(values, mixed, flag_gaps)
        elif kind == "category":
            encoders[name], own_shares[name] = Categories.fit(values, labels, typed.spelling_rules[name])
        elif kind == "text":
            encoders[name] = Length.fit(values)
        else:
            if np.isnan(values).all():
                raise InputError(f'{typed.places[0]}, column "{name}" holds no date. Leave it out.')
            encoders[name] = Dates.fit(values)
    has_units = typed.rules >= LATEST and any(reading.unit for reading in typed.readings.values())
    if not (
        mixed
        or has_units
        or typed.left_out
        or any(isinstance(each, Numbers) and each.flag for each in encoders.values())
    ):
        return None, [Encoded(each.numbers) for each in typed.domains]

    for position, (name, encoder) in enumerate(encoders.items()):
        if isinstance(encoder, Categories):
            later = [each.columns[position].values for each in typed.domains[typed.n_sources :]]
            for cells in later:
                encoder.adopt(cells)
            typed.notes += encoder.spelling_notes(name, later, with_source=True)
            for columns in (each.columns for each in typed.domains):
                columns[position] = columns[position]._replace(values=encoder.respelled(columns[position].values))
    digest = hashlib.sha256(repr((typed.readings, flag_gaps, backbone)).encode())
    digest.update(b"".join(part.tobytes() for part in labels or () if part is not None))
    digest.update("".join(digest_of(each.columns) for each in typed.domains).encode())
    digest.update(b"" if limits is None else np.stack(limits).tobytes())
    order = next((each.date_order for each in reversed(typed.domains) if each.date_order), None)
    text = _fit_text(typed, backbone, running)
    encoding = Encoding(typed.given, typed.readings, encoders, text, order, digest.hexdigest(), typed.rules)
    encoded = [encoding(each.columns, place, running) for each, place in zip(typed.domains, typed.places, strict=True)]
    starts = np.cumsum([len(each.numbers) for each in typed.domains[: typed.n_sources - 1]], dtype=int)
    for name, span in encoding.spans().items():
        if (shares := own_shares.get(name)) is not None:
            for source, part in zip(encoded, np.split(shares, starts), strict=False):
                source.rows[:, span.stop - part.shape[1] : span.stop] = part  # type: ignore[index]
    return encoding, encoded


def _fit_text(typed: TypedTables, backbone: Mapping[str, Any] | None, running: Running) -> Words | Sentences | None:
    texts: list[list[pa.Array]] = [
        [column.values for column in each.columns if column.kind == "text"] for each in typed.domains
    ]
    if not texts[0]:
        return None
    length = _TEXT_ALONE if len(texts[0]) == len(typed.readings) else _TEXT_AMONG_COLUMNS
    if backbone is not None:
        return Sentences.fit(texts[: typed.n_sources], length, dict(backbone), running)
    if (words := Words.fit(texts, length)) is None:
        names = [name for name, reading in typed.readings.items() if reading.kind == "text"]
        raise InputError(f"No word occurs twice in {listed(names)}. Leave that out, or give more rows.")
    return words
