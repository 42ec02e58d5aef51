"""What a run reports about a fitted model without reading target labels, other than the answers."""

from typing import Any

import numpy as np
import torch

from lightning_da.core.outcome import UNKNOWN_CLASS, OpenPredictions
from lightning_da.core.values import Values
from lightning_da.data.training_data import TrainingData
from lightning_da.evaluation.answered import ANSWERS_A_CLASS, Posterior, answered_estimate, answered_verdict
from lightning_da.evaluation.embedding import embed_rows
from lightning_da.evaluation.estimate import Estimate, estimate
from lightning_da.evaluation.validators import Sample, discrepancy, nuclear_norm
from lightning_da.evaluation.value_witness import ValueWitness
from lightning_da.evaluation.verdict import UNCLEAR, Verdict, judge
from lightning_da.evaluation.witness import Witness
from lightning_da.methods.auto import limits
from lightning_da.methods.base import Method
from lightning_da.methods.companions.novelty import LARGE_GROUP, novelty_of

_FEWEST_FOR_A_GROUP, _WIDEST_FOR_A_GROUP = 50, 10_000


@torch.no_grad()
def assess(model: Method, data: TrainingData, predictions: Any, baseline: Any | None) -> dict[str, Any]:
    """The estimate, verdict, validators and class shares of a task's entry in results.json.

    Args:
        predictions: The model's, for every target row. Those that it calls unknown are not judged.
        baseline: The baseline's, if there is one.
    """
    entry, warnings = dict[str, Any](), _unknown_group(model, data)
    if isinstance(predictions, OpenPredictions):
        known = np.union1d(np.flatnonzero(predictions.labels != UNKNOWN_CLASS), data.answers.rows)
        entry["unknown_rows"] = int((predictions.labels == UNKNOWN_CLASS).sum())
        if len(known) > len(data.answers.rows):
            data, predictions, baseline = (
                data.with_target_rows(known),
                rows_of(predictions, known),
                baseline and rows_of(baseline, known),
            )
    expected: Estimate | None
    validators: dict[str, Any]
    sample, outcome = Sample.of(data, model.untuned_encoder()), data.schema.outcome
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
        entry["class_shares"] = _class_shares(data, adapted, unadapted)
    source = torch.cat([embed_rows(model, *pair) for pair in zip(data.sources, sample.source_rows, strict=True)])
    validators["discrepancy_before"] = discrepancy(sample.source, sample.target)
    validators["discrepancy_after"] = discrepancy(source, embed_rows(model, data.target, sample.target_rows))
    return {
        "estimate": expected and expected.entry(),
        "verdict": verdict.outcome,
        "evidence": verdict.evidence,
        "warnings": [*verdict.warnings, *(expected.warnings if expected else []), *warnings],
        "validators": validators,
    } | entry


def rows_of(predictions: Any, rows: np.ndarray) -> Any:
    return predictions._make(part[rows] for part in predictions)


def judge_classes(
    sample: Sample, data: TrainingData, adapted: np.ndarray, baseline: np.ndarray | None
) -> tuple[Verdict, Estimate]:
    witness = Witness.of(sample)
    verdict = judge(witness, adapted, baseline, _source_sizes(data), data.schema.classes)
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


def _class_shares(data: TrainingData, adapted: np.ndarray, baseline: np.ndarray | None) -> dict[str, Any]:
    def shares(counts: np.ndarray) -> list[float]:
        return (counts / counts.sum()).round(6).tolist()

    def predicted(indices: np.ndarray | None) -> list[float] | None:
        return None if indices is None else shares(np.bincount(indices, minlength=data.schema.n_classes))

    sides = {"source": shares(_source_sizes(data)), "baseline": predicted(baseline), "predicted": predicted(adapted)}
    return {"classes": data.schema.classes} | sides


def _unknown_group(model: Method, data: TrainingData) -> list[str]:
    """Only where classes are clusters can a group of rows be seen to lie outside them all."""
    if model.unknown or model.records is None or len(data.target) < _FEWEST_FOR_A_GROUP:
        return []
    width = data.schema.n_features
    if width > _WIDEST_FOR_A_GROUP or not limits.are_clusters(model.records.source.clustering, width):
        return []
    if (share := novelty_of(data).misfits) < LARGE_GROUP:
        return []
    return [
        f"Unknown classes: {share:.0%} of the target's rows fit none of the classes well. If it has classes that the "
        "source lacks, set model.unknown=true, or name them in to_label.csv."
    ]
