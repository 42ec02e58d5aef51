"""Judge any model's predictions without the target's labels, other than the answers."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from lightning_da.core.outcome import UNKNOWN_CLASS, OpenPredictions, Predictions
from lightning_da.core.values import ValuePredictions, Values
from lightning_da.data.prepared import PreparedRows
from lightning_da.data.training_data import TrainingData
from lightning_da.evaluation import verdict as verdicts
from lightning_da.evaluation.answered import ANSWERS_A_CLASS, Posterior, answered_estimate, answered_verdict
from lightning_da.evaluation.estimate import Estimate, estimate
from lightning_da.evaluation.validators import Sample, discrepancy, nuclear_norm
from lightning_da.evaluation.value_witness import ValueWitness
from lightning_da.evaluation.verdict import UNCLEAR, Verdict
from lightning_da.evaluation.witness import Witness

AnyPredictions = Predictions | OpenPredictions | ValuePredictions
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


@torch.no_grad()
def judge(
    data: TrainingData,
    predictions: AnyPredictions,
    baseline: AnyPredictions | None = None,
    *,
    encoder: nn.Module | None = None,
    embed: Callable[[PreparedRows, np.ndarray], Tensor] | None = None,
) -> Judgement:
    """Estimate how good the predictions are, and whether they beat the baseline's.

    Args:
        data: What the model was fitted on.
        predictions: The model's, for every target row. Rows that it calls unknown are not judged.
        baseline: The predictions of its counterpart without adaptation, if there is one.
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
    expected: Estimate | None
    validators: dict[str, float | None]
    sample, outcome, shares = Sample.of(data, encoder), data.schema.outcome, None
    if isinstance(outcome, Values):
        verdict, expected = _judge_values(sample, data, outcome, predictions, baseline)
        validators = {}
    elif data.schema.from_names:
        verdict, expected = Verdict(UNCLEAR, ["Without a source there is nothing to judge or estimate by."], []), None
        validators = {"nuclear_norm": nuclear_norm(predictions.probabilities)}
        validators |= dict.fromkeys(("cluster_agreement", "neighbour_agreement", "reverse_accuracy"))
    else:
        adapted, unadapted = predictions.probabilities.argmax(1), baseline and baseline.probabilities.argmax(1)
        verdict, expected = judge_classes(sample, data, adapted, unadapted)
        validators = {"nuclear_norm": nuclear_norm(predictions.probabilities)} | _agreements(sample, adapted)
        shares = _class_shares(data, adapted, unadapted)
    validators["discrepancy_before"], validators["discrepancy_after"] = discrepancy(sample.source, sample.target), None
    if embed is not None:
        source = torch.cat([embed(*pair) for pair in zip(data.sources, sample.source_rows, strict=True)])
        validators["discrepancy_after"] = discrepancy(source, embed(data.target, sample.target_rows))
    warnings = [*verdict.warnings, *(expected.warnings if expected else [])]
    return Judgement(expected, verdict.outcome, verdict.evidence, warnings, validators, shares, unknown_rows)


def rows_of(predictions: P, rows: np.ndarray) -> P:
    """The predictions of these rows alone."""
    return predictions._make(part[rows] for part in predictions)  # type: ignore[return-value]


def judge_classes(
    sample: Sample, data: TrainingData, adapted: np.ndarray, baseline: np.ndarray | None
) -> tuple[Verdict, Estimate]:
    witness = Witness.of(sample)
    verdict = verdicts.judge(witness, adapted, baseline, _source_sizes(data), data.schema.classes)
    expected, too_few = estimate(witness, adapted), len(data.answers.rows) < ANSWERS_A_CLASS * data.schema.n_classes
    if too_few or np.isin(witness.rows, data.answers.rows).all():
        return verdict, expected
    posterior = Posterior(witness, data.answers.rows, data.answered_labels.numpy(), sample.seed)
    verdict = verdict if baseline is None else answered_verdict(posterior, adapted, baseline, verdict)
    return verdict, answered_estimate(posterior, adapted, expected)


def _judge_values(
    sample: Sample, data: TrainingData, outcome: Values, predictions: Any, baseline: Any | None
) -> tuple[Verdict, Estimate]:
    witness = ValueWitness.of(sample)
    if data.answers and not np.isin(witness.rows, data.answers.rows).all():
        witness = witness.answered(data.answers.rows, data.answered_labels.numpy())
    adapted, unadapted = (
        outcome.encode(predictions.values).numpy(),
        baseline and outcome.encode(baseline.values).numpy(),
    )
    return witness.verdict(adapted, unadapted), witness.estimate(adapted, outcome.scale)


def _agreements(sample: Sample, adapted: np.ndarray) -> dict[str, float]:
    predicted = torch.from_numpy(adapted[sample.target_rows])
    return {
        "cluster_agreement": sample.cluster_agreement(predicted),
        "neighbour_agreement": sample.neighbour_agreement(predicted),
        "reverse_accuracy": sample.reverse_accuracy(predicted),
    }


def _source_sizes(data: TrainingData) -> np.ndarray:
    return torch.cat(data.source_labels).bincount(minlength=data.schema.n_classes).numpy()


def _class_shares(data: TrainingData, adapted: np.ndarray, baseline: np.ndarray | None) -> ClassShares:
    def shares(counts: np.ndarray) -> list[float]:
        return (counts / counts.sum()).round(6).tolist()

    def predicted(indices: np.ndarray | None) -> list[float] | None:
        return None if indices is None else shares(np.bincount(indices, minlength=data.schema.n_classes))

    return ClassShares(data.schema.classes, shares(_source_sizes(data)), predicted(baseline), predicted(adapted))
