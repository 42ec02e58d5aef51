"""What a run reports about a fitted model without reading target labels."""

from typing import Any

import numpy as np
import torch

from lightning_da.data.training_data import TrainingData
from lightning_da.evaluation.embedding import embed_rows
from lightning_da.evaluation.estimate import estimate
from lightning_da.evaluation.validators import Sample, discrepancy, nuclear_norm
from lightning_da.evaluation.verdict import judge
from lightning_da.evaluation.witness import Witness
from lightning_da.methods.base import Method


@torch.no_grad()
def assess(model: Method, data: TrainingData, probabilities: np.ndarray, baseline: np.ndarray | None) -> dict[str, Any]:
    """The estimate, verdict, validators and class shares of a task's entry in results.json.

    Args:
        probabilities: The model's, for every target row.
        baseline: The baseline's, if there is one.
    """
    sample, schema = Sample.of(data), data.schema
    adapted, unadapted = probabilities.argmax(1), None if baseline is None else baseline.argmax(1)
    predicted, sizes = torch.from_numpy(adapted[sample.target_rows]), torch.cat(data.source_labels).bincount().numpy()
    source = torch.cat([embed_rows(model, *pair) for pair in zip(data.sources, sample.source_rows, strict=True)])
    target = embed_rows(model, data.target, sample.target_rows)
    witness = Witness.of(sample)
    verdict, expected = judge(witness, adapted, unadapted, sizes, schema.classes), estimate(witness, adapted)

    def shares(indices: np.ndarray) -> list[float]:
        return (np.bincount(indices, minlength=schema.n_classes) / len(indices)).round(6).tolist()

    return {
        "estimate": expected.entry(),
        "verdict": verdict.outcome,
        "evidence": verdict.evidence,
        "warnings": [*verdict.warnings, *expected.warnings],
        "validators": {
            "nuclear_norm": nuclear_norm(probabilities),
            "cluster_agreement": sample.cluster_agreement(predicted),
            "neighbour_agreement": sample.neighbour_agreement(predicted),
            "reverse_accuracy": sample.reverse_accuracy(predicted),
            "discrepancy_before": discrepancy(sample.source, sample.target),
            "discrepancy_after": discrepancy(source, target),
        },
        "class_shares": {
            "classes": schema.classes,
            "source": (sizes / sizes.sum()).round(6).tolist(),
            "baseline": None if unadapted is None else shares(unadapted),
            "predicted": shares(adapted),
        },
    }
