"""Judge any model's predictions without the target's labels, other than the answers."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from lightning_da.core.expectation import AnyPredictions
from lightning_da.core.outcome import UNKNOWN_CLASS, OpenPredictions, Predictions
from lightning_da.core.values import ValuePredictions, Values
from lightning_da.data.answers import LeftOut
from lightning_da.data.prepared import PreparedRows
from lightning_da.data.training_data import TrainingData
from lightning_da.evaluation.answered import AnswersOutlook, answered_classes, answered_values
from lightning_da.evaluation.estimate import Estimate, far_outside
from lightning_da.evaluation.source_score import SourceScore, source_score
from lightning_da.evaluation.validators import Agreements, discrepancy, nuclear_norm
from lightning_da.evaluation.verdict import UNCLEAR, class_verdict, share_warnings, value_verdict
from lightning_da.witness.classes import ClassWitness
from lightning_da.witness.ranges import accuracy_range, error_range
from lightning_da.witness.sample import Encoder, Sample
from lightning_da.witness.source_score import source_signs
from lightning_da.witness.values import ValueWitness, value_witness

P = TypeVar("P", bound=AnyPredictions)


class ClassShares(NamedTuple):
    """Each class's share of the source's labels, of the baseline's predictions and of the model's."""

    classes: list[Any]
    source: list[float]
    baseline: list[float] | None
    predicted: list[float]


@dataclasses.dataclass(frozen=True)
class Judgement:
    """All that can be said of a model's predictions without the target's labels."""

    estimate: Estimate | None
    """Of the accuracy or the RMSE. ``None`` without a source."""
    verdict: str
    """``helped``, ``unclear`` or ``may_have_harmed``."""
    evidence: list[str]
    """The reasons for the verdict, as sentences."""
    warnings: list[str]
    validators: dict[str, float | None]
    class_shares: ClassShares | None = None
    unknown_rows: int | None = None
    """How many rows were predicted as of no class, if the model can do that."""
    answers: AnswersOutlook | None = None
    """What the answers gained, if the model says what it predicts for each when it is left out."""
    source_score: SourceScore | None = None
    """Of a model that was fitted elsewhere, if its predictions for the source are known."""


@torch.no_grad()
def judge(
    data: TrainingData,
    predictions: AnyPredictions,
    baseline: AnyPredictions | None = None,
    *,
    left_out: LeftOut | None = None,
    encoder: nn.Module | None = None,
    embed: Callable[[PreparedRows, np.ndarray], Tensor] | None = None,
) -> Judgement:
    """Estimate how good the predictions are, and whether they beat the baseline's.

    Args:
        data: What the model was fitted on.
        predictions: The model's, for every target row. Rows that it calls unknown are not judged.
        baseline: The predictions of its counterpart without adaptation, if there is one.
        left_out: What the model predicts for each answered row without that answer, if it can say.
        encoder: For rows that are no vectors, a network that the model's training has not shaped.
        embed: From a domain and row numbers to the model's features, for ``discrepancy_after``.
    """
    unknown_rows = None
    if isinstance(predictions, OpenPredictions):
        known = np.union1d(np.flatnonzero(predictions.labels != UNKNOWN_CLASS), data.answers.rows)
        unknown_rows = int((predictions.labels == UNKNOWN_CLASS).sum())
        if len(known) > len(data.answers.rows):
            data, predictions = data.with_target_rows(known), rows_of(predictions, known)
            baseline = None if baseline is None else rows_of(baseline, known)
            left_out = None if left_out is None else left_out._replace(rows=known.searchsorted(left_out.rows))
    with threadpool_limits(1):  # at this size more threads only wait for each other
        if isinstance(predictions, ValuePredictions):
            witness = value_witness(data, _on_its_device(encoder))
            sample, found = witness.sample, _judge_values(data, witness, predictions, baseline, left_out)
        else:
            sample = Sample.of(data, _on_its_device(encoder))
            found = _judge_classes(data, sample, predictions, baseline, left_out)
    discrepancies = {"discrepancy_before": discrepancy(sample.source, sample.target), "discrepancy_after": None}
    if embed is not None:
        source = [embed(part, rows) for part, rows in zip(data.sources, sample.source_rows, strict=True) if len(rows)]
        discrepancies["discrepancy_after"] = discrepancy(torch.cat(source), embed(data.target, sample.target_rows))
    return dataclasses.replace(found, validators=found.validators | discrepancies, unknown_rows=unknown_rows)


def rows_of(predictions: P, rows: np.ndarray) -> P:
    """The predictions of these rows alone."""
    return type(predictions)(*(part[rows] for part in predictions))


def _on_its_device(encoder: nn.Module | None) -> Encoder | None:
    return None if encoder is None else lambda rows: encoder(rows.to(next(encoder.parameters(), rows).device))


def _judge_classes(
    data: TrainingData,
    sample: Sample,
    predictions: Predictions | OpenPredictions,
    baseline: AnyPredictions | None,
    left_out: LeftOut | None,
) -> Judgement:
    validators: dict[str, float | None] = {"nuclear_norm": nuclear_norm(predictions.probabilities)}
    if data.schema.from_names:
        validators |= dict.fromkeys(("cluster_agreement", "neighbour_agreement", "reverse_accuracy"))
        return Judgement(None, UNCLEAR, ["Without a source there is nothing to judge or estimate by."], [], validators)
    witness, rows, classes = ClassWitness.of(sample), sample.target_rows, data.schema.classes
    probabilities = predictions.probabilities
    adapted = _class_numbers(data, predictions)
    unadapted = _class_numbers(data, baseline) if isinstance(baseline, Predictions | OpenPredictions) else None
    signs, on_source = witness.signs(adapted[rows], ~np.isin(rows, data.answers.rows)), source_signs(data, witness)
    expected = accuracy_range(signs if on_source is None else on_source.for_accuracy(signs), witness.trials())
    own_score, own_warnings = source_score(data, on_source)
    warnings, corrected, outlook = far_outside(witness.views), None, None
    if data.answers:
        expected, corrected, outlook = answered_classes(data, witness, probabilities[rows], left_out, expected)
    verdict = class_verdict(witness, adapted[rows], None if unadapted is None else unadapted[rows], corrected)

    agreements, predicted = Agreements(sample), torch.from_numpy(adapted[rows])
    validators["cluster_agreement"] = agreements.cluster_agreement(predicted)
    validators["neighbour_agreement"] = agreements.neighbour_agreement(predicted)
    validators["reverse_accuracy"] = agreements.reverse_accuracy(predicted)

    weights = None if data.source_weights is None else torch.cat(data.source_weights).numpy()
    sizes = np.bincount(torch.cat(data.source_labels), weights, len(classes))
    counts = np.bincount(adapted, minlength=len(classes))
    before = None if unadapted is None else _shares(np.bincount(unadapted, minlength=len(classes)))
    return Judgement(
        Estimate.of_accuracy(expected),
        *verdict,
        warnings=[*own_warnings, *share_warnings(counts, sizes, classes), *warnings],
        validators=validators,
        class_shares=ClassShares(classes, _shares(sizes), before, _shares(counts)),
        answers=outlook,
        source_score=own_score,
    )


def _class_numbers(data: TrainingData, predictions: Predictions | OpenPredictions) -> np.ndarray:
    """An outside model may predict another class than its likeliest, as one with a tuned threshold does."""
    if isinstance(predictions, OpenPredictions):
        return predictions.probabilities.argmax(1)
    return data.schema.outcome.encode(predictions.labels).numpy()


def _judge_values(
    data: TrainingData,
    witness: ValueWitness,
    predictions: ValuePredictions,
    baseline: AnyPredictions | None,
    left_out: LeftOut | None,
) -> Judgement:
    outcome, rows = cast(Values, data.schema.outcome), witness.sample.target_rows
    values = outcome.encode(predictions.values).numpy()[:, None]
    unadapted = outcome.encode(baseline.values).numpy()[rows, None] if isinstance(baseline, ValuePredictions) else None
    signs, on_source = witness.signs(values[rows]), source_signs(data, witness)
    expected = error_range(signs if on_source is None else on_source.for_error(signs), witness.trials(values[rows]))
    own_score, own_warnings = source_score(data, on_source)
    corrected, outlook = None, None
    if data.answers:
        expected, corrected, outlook = answered_values(data, witness, values[rows], left_out, expected)
    verdict = value_verdict(witness, values[rows], unadapted, corrected)
    estimate = Estimate.of_error(expected, outcome.scale)
    warnings = [*own_warnings, *far_outside(witness.views)]
    return Judgement(estimate, *verdict, warnings=warnings, validators={}, answers=outlook, source_score=own_score)


def _shares(counts: np.ndarray) -> list[float]:
    return (counts / counts.sum()).round(6).tolist()
