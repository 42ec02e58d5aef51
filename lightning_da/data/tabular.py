"""A task's tables made ready for any model, with an account of what was done to each column."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from lightning_da.backbones.sentences import text_backbone
from lightning_da.core.outcome import Classes
from lightning_da.core.values import are_values
from lightning_da.data.domain import Domain
from lightning_da.inputs.columns import listed
from lightning_da.inputs.contents import Request
from lightning_da.inputs.encoding.encoding import ENCODING_KEY, Encoding
from lightning_da.inputs.encoding.fitting import TypedTables, fit_encoding, type_tables
from lightning_da.inputs.encoding.giveaways import giveaways
from lightning_da.inputs.encoding.guess import ABSENT, EMPTY, Hints
from lightning_da.inputs.encoding.words import Running, Words
from lightning_da.inputs.filling import ORIGIN_KEY, Filling, fit_filling, hold_constants
from lightning_da.inputs.limits import check_values
from lightning_da.inputs.rows import are_sparse, is_matrix
from lightning_da.inputs.scaling import scaling_for
from lightning_da.inputs.tables.matrix import Matrix
from lightning_da.inputs.wild import Limits, fit_limits, wild_notes


@dataclass
class Prepared:
    """Domains whose rows are features, the sources first."""

    domains: list[Domain]
    n_sources: int
    origin: dict[str, Any] = field(default_factory=dict)
    """What a model's pipeline needs in order to treat new rows alike."""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    columns: dict[str, dict[str, str]] = field(default_factory=dict)
    """The ``kind`` and ``treatment`` of each column that was offered as a feature."""
    is_scaled: bool = False
    limits: list[Limits] | None = None
    """Each domain's, for its features."""
    wild: list[str] = field(default_factory=list)
    """The notes that name wild cells."""

    @property
    def sources(self) -> list[Domain]:
        return self.domains[: self.n_sources]

    def automatic_scaling(self) -> tuple[list[str], str | None]:
        """What ``preprocess=auto`` stands for, and why."""
        return ([], None) if self.is_scaled else scaling_for([domain.rows for domain in self.sources], self.limits)

    def warn(self) -> None:
        """For callers in Python, who see no run's notes."""
        for note in self.notes:
            logging.getLogger("lightning_da.data").info(note)
        for warning in (*self.wild, *self.warnings):
            warnings.warn(warning, stacklevel=3)

    def find_wild(self, numbers: Sequence[Matrix], in_python: bool) -> list[Limits]:
        """Fit the limits of each domain's columns of numbers, and name the cells beyond them."""
        self.limits = fit_limits([each.values for each in numbers], self.n_sources, _class_indices(self.sources))
        remedy = "To use such values, " + ('pass wild="keep".' if in_python else "set data.wild=keep.")
        for matrix, limits in zip(numbers, self.limits, strict=True):
            self.wild += wild_notes(matrix, limits, remedy)
        self.notes += self.wild
        return self.limits

    def fill_gaps(self, missing: str) -> None:
        """Fit the pipeline's filling."""
        names, rows = [domain.name for domain in self.domains], [domain.rows for domain in self.domains]
        fitted = fit_filling(names, rows, self.n_sources, self.domains[0].columns, missing, self.limits)
        self.origin[ORIGIN_KEY] = fitted
        filling = Filling(fitted, names)
        for index, domain in enumerate(self.domains):
            numbers = domain.rows
            if ENCODING_KEY in self.origin:
                gaps = (column.values for column in domain.typed_columns() if column.kind in ("number", "date"))
                numbers = np.array([values for values in gaps if np.isnan(values).any()]).T
            notes = filling.notes(numbers, domain.name, index)
            self.notes += notes
            if notes and missing != "auto":  # at once, as the fingerprints of such runs cover the filled rows
                check_values(f"{domain.name}, to be imputed in memory,", domain.rows.shape)
                domain.rows = filling(torch.tensor(domain.rows[:], dtype=torch.float64), index).numpy()


def prepare_matrices(domains: Sequence[Domain], n_sources: int, missing: str, wild: bool, in_python: bool) -> Prepared:
    """For rows of plain numbers. With ``wild``, ``missing="auto"`` takes wild cells for gaps."""
    prepared = Prepared(list(domains), n_sources)
    stays_sparse = any(are_sparse(each.rows) for each in prepared.sources if not isinstance(each.rows, np.ndarray))
    if wild and missing == "auto" and all(is_matrix(domain.rows) for domain in domains) and not stays_sparse:
        prepared.find_wild([domain.matrix for domain in domains], in_python)
    if missing != "refuse":
        prepared.fill_gaps(missing)
    return prepared


def prepare_tables(
    domains: Sequence[Domain],
    n_sources: int,
    names: list[str],
    missing: str,
    request: Request,
    hints: Hints,
    backbone: str | Mapping[str, Any] = "none",
    nameless: bool = False,
    wild: bool = True,
) -> Prepared:
    """Type, encode and fill the columns ``names``. Only the sources' labels are read.

    Args:
        backbone: A sentence encoder for the text, in place of TF-IDF.
        nameless: Whether ``names`` only number the columns of a table without a header.
        wild: As for :func:`prepare_matrices`.
    """
    tables = [each.rows if each.awaits_encoding else each.matrix for each in domains]
    typed = type_tables(tables, n_sources, names, hints, request, lenient=missing == "auto")
    labels = _class_indices(domains[:n_sources])
    encoder = text_backbone(backbone) if any(each.kind == "text" for each in typed.readings.values()) else None
    options = backbone if isinstance(backbone, Mapping) else {}
    running = Running(options.get("device", "auto"), options.get("batch_size", 32), shared=not request.in_python)
    prepared, limits = Prepared(list(domains), n_sources, notes=typed.notes), None
    if wild and missing == "auto" and typed.domains[0].numbers.size:
        limits = prepared.find_wild([each.matrix for each in typed.domains], request.in_python)
    encoding, encoded = fit_encoding(typed, labels, missing == "auto", encoder, running, limits)
    features = encoding.names() if encoding else None if nameless else names
    digest = encoding.digest if encoding else None
    parts = zip(domains, encoded, typed.domains, strict=True)
    prepared.domains = [domain.encoded(rows, features, own.columns, digest) for domain, rows, own in parts]
    prepared.columns = _treatments(typed, encoding)
    prepared.notes += _notes(typed, encoding, [domain.name for domain in domains], hints.prefix)
    if encoding is not None:
        prepared.origin[ENCODING_KEY], prepared.is_scaled = encoding.plain(), not encoding.only_numbers
        prepared.limits = limits and [encoding.feature_limits(own) for own in limits]
    if missing != "refuse":
        prepared.fill_gaps(missing)
    if missing == "auto" and (prepared.is_scaled or prepared.automatic_scaling()[0] == ["standardize"]):
        _hold_constants(prepared, features or names)
    if labels is not None and (found := giveaways(typed.source_columns(), labels)):
        fix = f"leave it out with {hints.prefix}exclude" if hints.prefix else "drop it"
        prepared.warnings.append(
            f"{'Each of ' if len(found) > 1 else ''}{listed(found)} alone gives away the source's label. "
            f"If it records the outcome or the order of the rows, {fix}."
        )
    return prepared


def _class_indices(sources: Sequence[Domain]) -> np.ndarray | None:
    if any(Classes.why_not(domain.labels, domain.name) or are_values(domain.labels) for domain in sources):
        return None
    every = Classes(sorted({str(name) for domain in sources for name in np.unique(domain.labels).tolist()}))
    return np.concatenate([every.encode(domain.labels).numpy() for domain in sources])


def _treatments(typed: TypedTables, encoding: Encoding | None) -> dict[str, dict[str, str]]:
    treatments = {name: {"kind": "unused", "treatment": f"left out, as {why}"} for name, why in typed.left_out.items()}
    texts = [name for name, reading in typed.readings.items() if reading.kind == "text"]
    for name, reading in typed.readings.items():
        if encoding is None:
            words = "as it is"
        elif encoding.text is not None and reading.kind == "text":
            words = f"{encoding.text.describe(texts.index(name))}, and its length"
        else:
            words = encoding.encoders[name].describe() + (f', without its "{reading.unit}"' if reading.unit else "")
        treatments[name] = {"kind": reading.kind, "treatment": words}
    return {name: treatments[name] for name in typed.given}


def _notes(typed: TypedTables, encoding: Encoding | None, names: list[str], prefix: str) -> list[str]:
    notes = []
    for why in dict.fromkeys(typed.left_out.values()):
        columns = [name for name, own in typed.left_out.items() if own == why]
        undo = (
            ""
            if why in (EMPTY, ABSENT)
            else f" To use such a column, name it in {prefix}numeric or {prefix}categorical."
        )
        notes.append(f"{listed(columns)}: left out, as {why}.{undo}")
    for name, own in list(zip(names, typed.domains, strict=True))[typed.n_sources :]:
        if empty := [column.name for column in own.columns if column.is_empty]:
            notes.append(f"{name} has no value at all in {listed(empty)}, so the source's typical one stands in.")
        notes += encoding.notes(own.columns, name) if encoding else []
    if encoding is not None and isinstance(encoding.text, Words):
        notes.append(
            "The vocabulary and the dense features of the text come from all domains' rows, for the baseline too, "
            "except that auto's baseline uses only the source's words."
        )
    return notes


def _hold_constants(prepared: Prepared, features: list[str]) -> None:
    """Only for columns with units of their own. Among counts or pixels, one that the source lacks can still help."""
    fitted, moved = prepared.origin[ORIGIN_KEY], []
    for index in hold_constants(fitted, [domain.rows for domain in prepared.sources], prepared.limits):
        if (column := prepared.columns.get(features[index])) is not None and column["kind"] == "number":
            column["treatment"] = "ignored, as it is constant in the source"
            value = fitted["values"][prepared.domains[0].name][index]
            if any(np.nansum(np.abs(domain.rows[:, index] - value)) for domain in prepared.domains):
                moved.append(features[index])
    if moved:
        prepared.notes.append(f"{listed(moved)}: ignored, as the source has only one value there.")
