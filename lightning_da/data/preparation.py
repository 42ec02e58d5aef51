"""From the user's domains to :class:`TrainingData`. Every pipeline is fitted here."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from lightning_da.core.errors import InputError
from lightning_da.core.outcome import Classes
from lightning_da.core.schema import TARGET, Schema, stated_shift
from lightning_da.core.values import Values, are_values
from lightning_da.data import accounts, suspicions
from lightning_da.data.answers import as_answers
from lightning_da.data.domain import Domain, Grouping, for_task
from lightning_da.data.groups import inferred_groups, named_groups
from lightning_da.data.prepared import PreparedRows
from lightning_da.data.series_rows import fit_series
from lightning_da.data.training_data import TrainingData, with_new_classes
from lightning_da.inputs.column_steps import ColumnSteps
from lightning_da.inputs.columns import listed
from lightning_da.inputs.contents import Request
from lightning_da.inputs.encoding.cells import text_columns
from lightning_da.inputs.encoding.encoders import ClassLabels
from lightning_da.inputs.encoding.giveaways import giveaways
from lightning_da.inputs.encoding.typed_tables import TypedTables, type_tables
from lightning_da.inputs.filling import Filling
from lightning_da.inputs.limits import check_values
from lightning_da.inputs.options import DataOptions
from lightning_da.inputs.pipeline import Pipeline
from lightning_da.inputs.rules import LATEST, TYPED
from lightning_da.inputs.scaling import as_steps
from lightning_da.inputs.tables.matrix import Matrix
from lightning_da.inputs.tables.typed import Column
from lightning_da.inputs.wild import Limits, wild_notes


def prepare(sources: Sequence[Domain], target: Domain, options: DataOptions, answers: Any = None) -> TrainingData:
    """Fit the pipeline to these domains, and pass their rows through it.

    Args:
        sources: The labelled domains. The first decides which columns there are.
        target: Any labels that it has are left behind.
        answers: Labels for some target rows, in any form that :func:`as_answers` takes.
    """
    features = fit_features(sources, [target], options)
    *sources, target = features.domains
    ids, target = target.ids, target.unlabelled()
    unfit = next(filter(None, (Classes.why_not(domain.labels, domain.name) for domain in sources)), None)
    kind, names = Values if are_values(sources[0].labels) else Classes, [domain.name for domain in sources]
    outcome = Classes([]) if unfit else kind.of([domain.labels for domain in sources], " and ".join(names))
    usual = np.concatenate([domain.labels for domain in sources]) if kind is Values and options.wild == "fill" else None
    classes = None if kind is Values else outcome.names
    answers = as_answers(answers, len(target), classes, index=target.index, ids=ids, source_values=usual)
    schema = Schema(
        row_shape=list(sources[0].row_shape),
        columns=sources[0].columns,
        classes=with_new_classes(outcome.names, answers, target) if kind is Classes else [],
        source_names=names,
        source_sizes=[len(domain) for domain in sources],
        target_name=target.name,
        target_size=len(target),
        preprocess=features.preprocess,
        signed=len(sources[0].row_shape) != 1,
        seed=int(options.seed),
        origin=features.steps.plain() | stated_shift("data.shift", options.shift),
        quantity=[outcome.centre, outcome.scale] if isinstance(outcome, Values) else None,
        non_negative=isinstance(outcome, Values) and outcome.non_negative and not (answers.labels < 0).any(),
    )
    pipeline = Pipeline(schema, features.steps).fit_scaling([domain.rows for domain in (*sources, target)])
    rows = [PreparedRows(each.rows, pipeline, index, options.dtype, each.words) for index, each in enumerate(sources)]
    pipeline.schema = dataclasses.replace(schema, signed=schema.signed or any(each.has_negatives() for each in rows))
    grouping, weights = sources[0].grouping or Grouping(), _weights(sources)
    return TrainingData(
        pipeline.schema,
        pipeline,
        rows,
        [torch.zeros(len(each), dtype=torch.int64) if unfit else outcome.encode(each.labels) for each in sources],
        PreparedRows(target.rows, pipeline, TARGET, options.dtype, target.words),
        unfit=unfit,
        answers=answers,
        source_groups=None if grouping.by is None else [domain.groups for domain in sources],
        target_groups=None if grouping.by is None else target.groups,
        grouped_by=grouping.by,
        groups_inferred=grouping.inferred,
        source_weights=None if weights is None else list(torch.from_numpy(weights).float().split(schema.source_sizes)),
        source_domains=sources,
        target_domain=target,
        notes=features.notes,
        warnings=features.warnings,
        columns=features.columns,
    )


@dataclass
class Features:
    """Domains whose rows are a model's features, the sources first, and the steps that made them so."""

    domains: list[Domain]
    steps: ColumnSteps
    preprocess: list[str] = field(default_factory=list)
    """The scaling that is still to be fitted, for each target in turn."""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    columns: dict[str, dict[str, str]] = field(default_factory=dict)
    """The ``kind`` and ``treatment`` of each column that was offered as a feature."""


def fit_features(sources: Sequence[Domain], targets: Sequence[Domain], options: DataOptions) -> Features:
    """The first half of :func:`prepare`: select, encode and fill.

    Several targets can share it, and so share a baseline. Each is then prepared with these steps as its ``origin``.
    """
    for domain in sources:
        if domain.labels is None and not domain.labels_in_items:
            raise InputError(f"{domain.name} has no labels. A source needs one for each row.")
    features = Features(for_task(options.task, sources, targets), ColumnSteps.of(options.origin))
    is_table = any(domain.awaits_encoding for domain in sources) or options.names_types
    is_new = sources[0].grouping is None  # and not part of a task that has been through here
    if is_new and options.fills_wild and options.rules >= LATEST:
        features.warnings += suspicions.wild_labels(features.domains[: len(sources)], features.steps.selection)
    if sources[0].windows is not None:
        features.domains, features.notes = fit_series(features.domains, len(sources), features.steps, options)
        _settle_groups(features, len(sources), options, [])
    elif options.rules >= TYPED and (is_table or (options.guess_types and sources[0].columns is not None)):
        _fit_tables(features, len(sources), options)
    else:
        _fit_matrices(features, len(sources), options)
    if is_new:
        features.warnings += suspicions.rows_of_the_source(features.domains, len(sources), features.steps.encoding)
    if options.preprocess != "auto" or sources[0].windows is not None:
        features.preprocess = [] if options.preprocess == "auto" else as_steps(options.preprocess)
        return features
    features.preprocess, reason = features.steps.scaling_for(
        [each.rows for each in features.domains[: len(sources)]], options
    )
    if reason is not None:
        features.notes.append(f"The features are scaled because {reason}; data.preprocess=none turns this off.")
    return features


def _fit_matrices(features: Features, n_sources: int, options: DataOptions) -> None:
    steps, first = features.steps, features.domains[0]
    allows_gaps = options.fills_gaps or steps.filling is not None
    domains = [
        each.with_columns(first.columns, first.row_shape, first.name, allows_gaps, options.rules)
        for each in features.domains
    ]
    features.domains = domains
    is_dense = all(isinstance(domain.rows, np.ndarray) for domain in domains)
    _settle_groups(features, n_sources, options, [domain.typed_columns() for domain in domains] if is_dense else [])
    if steps.filling is None and options.fills_gaps:
        rows, names = [each.rows for each in domains], [each.name for each in domains]
        classes = _class_labels(features.domains[:n_sources])
        fitted = steps.fit_matrices(rows, names, n_sources, first.columns, classes, options)
        _name_wild_cells(features, [each.matrix for each in domains], fitted.limits)
        _note_gaps(features, options)


def _fit_tables(features: Features, n_sources: int, options: DataOptions) -> None:
    typed, is_named = _typed(features.domains, n_sources, features.steps, options)
    layout = features.steps.selection and features.steps.selection.layout
    unused = [*typed.left_out, *([*layout.unused, *filter(None, [layout.id])] if layout else [])]
    _settle_groups(features, n_sources, options, [own.columns for own in typed.domains], unused)
    domains, steps = features.domains, features.steps
    names, classes = [domain.name for domain in domains], _class_labels(domains[:n_sources])
    fitted = steps.fit_tables(typed, names, classes, options)
    encoding = steps.encoding
    columns = encoding.names() if encoding else typed.given if is_named else None
    features.domains = [
        domain.encoded(rows, columns, own.columns, encoding.digest if encoding else None)
        for domain, rows, own in zip(domains, fitted.domains, typed.domains, strict=True)
    ]
    features.columns = accounts.treatments(typed, steps)
    features.notes += typed.notes
    _name_wild_cells(features, [each.matrix for each in typed.domains], fitted.limits)
    features.notes += accounts.encoding_notes(typed, encoding, names)
    _note_gaps(features, options)
    features.notes += accounts.constant_notes(typed, steps, features.domains)
    labels = _labels(domains[:n_sources], classes)
    if labels is not None and (found := giveaways(typed.source_columns(), labels)):
        fix = "drop it" if steps.selection is None else "leave it out with data.exclude"
        features.warnings.append(
            f"{'Each of ' if len(found) > 1 else ''}{listed(found)} alone gives away the source's label. "
            f"If it records the outcome or the order of the rows, {fix}."
        )


def _typed(
    domains: Sequence[Domain], n_sources: int, steps: ColumnSteps, options: DataOptions
) -> tuple[TypedTables, bool]:
    """The features' columns, each read as its type; and whether the user named them."""
    if steps.selection is not None:
        layout = steps.selection.layout
        request = Request(**steps.selection.options, like=layout, allow_missing=options.fills_gaps)
        names, is_named = layout.features, layout.columns is not None
    else:
        first = domains[0]
        request = Request(allow_missing=options.fills_gaps, in_python=True, rules=options.rules)
        names, is_named = first.columns or list(map(str, range(first.row_shape[0]))), first.columns is not None
    return type_tables([domain.table for domain in domains], n_sources, names, options, request), is_named


def _settle_groups(
    features: Features,
    n_sources: int,
    options: DataOptions,
    columns: Sequence[Iterable[Column]],
    unused: Sequence[str] = (),
) -> None:
    """``columns`` are each domain's features, if its rows are a dense table. ``unused`` names its other columns."""
    domains, sources = features.domains, features.domains[:n_sources]
    if all(source.grouping is not None for source in sources):  # of a task that was prepared before
        if any(source.groups is None for source in sources):
            features.domains = [domain.grouped(None, Grouping()) for domain in domains]
        return
    found = named_groups(domains, n_sources)
    if found is None and options.infers_groups and options.rules >= LATEST and columns:
        labels = _labels(sources, _class_labels(sources))
        others = [text_columns(domain.table, unused) for domain in domains]
        found = inferred_groups(list(map(list, columns)), others, n_sources, labels)
    codes, grouping = found or ([None] * len(domains), Grouping())
    features.domains = [domain.grouped(own, grouping) for domain, own in zip(domains, codes, strict=True)]
    if found is not None:
        features.notes.append(accounts.group_note(features.domains[:n_sources], grouping))


def _name_wild_cells(features: Features, numbers: Sequence[Matrix], limits: Sequence[Limits] | None) -> None:
    """Without files there may be no run whose notes the user reads, so there they are warnings."""
    found = features.warnings if features.steps.selection is None else features.notes
    for matrix, own in zip(numbers, limits or (), strict=False):
        found += wild_notes(matrix, own, "To use such values, set data.wild=keep.")


def _note_gaps(features: Features, options: DataOptions) -> None:
    steps = features.steps
    if steps.filling is None:
        return
    filling = Filling(steps.filling, [domain.name for domain in features.domains])
    for index, domain in enumerate(features.domains):
        notes = accounts.gap_notes(domain, index, filling, steps.encoding is not None)
        features.notes += notes
        # Filled at once, as the fingerprints of such runs cover the filled rows. Without files a memory map stays one.
        if notes and options.missing != "auto" and (steps.selection is not None or type(domain.rows) is np.ndarray):
            check_values(f"{domain.name}, to be imputed in memory,", domain.rows.shape)
            filled = filling(torch.tensor(domain.rows[:], dtype=torch.float64), index).numpy()
            features.domains[index] = domain.with_rows(filled)


def _class_labels(sources: Sequence[Domain]) -> ClassLabels | None:
    if any(Classes.why_not(domain.labels, domain.name) or are_values(domain.labels) for domain in sources):
        return None
    every = Classes(sorted({str(name) for domain in sources for name in np.unique(domain.labels).tolist()}))
    indices = np.concatenate([every.encode(domain.labels).numpy() for domain in sources])
    groups = None if sources[0].groups is None else np.concatenate([domain.groups for domain in sources])
    return ClassLabels(indices, groups, _weights(sources))


def _labels(sources: Sequence[Domain], classes: ClassLabels | None) -> np.ndarray | None:
    """The class index, or as a float the value, of each row of all the sources."""
    if classes is not None:
        return classes.indices
    return (
        np.concatenate([each.labels for each in sources]) if all(are_values(each.labels) for each in sources) else None
    )


def _weights(sources: Sequence[Domain]) -> np.ndarray | None:
    """Of all the sources' rows, with a mean of 1; or ``None`` if all count the same."""
    if all(source.weights is None for source in sources):
        return None
    if lacking := [source.name for source in sources if source.weights is None]:
        raise InputError(f"{lacking[0]} has no weights, and another source has. Give every source its weights.")
    weights = np.concatenate([source.weights for source in sources])
    return weights / weights.mean() if np.ptp(weights) else None
