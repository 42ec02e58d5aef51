"""No adaptation: 1-NN on the preprocessed features."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from lightning_da.core.errors import check_flag, check_integer
from lightning_da.core.memory import check_memory
from lightning_da.core.schema import TARGET
from lightning_da.data.subsets import stratified_sample
from lightning_da.data.training_data import TrainingData
from lightning_da.methods.base import Method
from lightning_da.methods.neighbours import NeighbourBank


def source_bank(model: Method, data: TrainingData, max_rows: int | None) -> tuple[Tensor, Tensor, Tensor | None]:
    """The features, labels and any weights of all source rows, or of about ``max_rows``; and of the answered rows."""
    labels = torch.cat(data.source_labels)
    chosen = stratified_sample(torch.cat(data.strata).numpy(), max_rows, data.schema.seed)
    starts = np.cumsum([0, *map(len, data.sources)])
    features = [
        model.embed(rows.to(model.device, model.dtype), index)
        for index, source in enumerate(data.sources)
        for _, rows in source.chunks(chosen[(starts[index] <= chosen) & (chosen < starts[index + 1])] - starts[index])
    ]
    labels = labels[chosen]
    weights = None if data.source_weights is None else torch.cat(data.source_weights)[chosen]
    if data.answers:
        features.append(model.embed(data.answered_rows.to(model.device, model.dtype), TARGET))
        labels = torch.cat([labels, data.answered_labels])
        weights = None if weights is None else pad(weights, (0, len(labels) - len(weights)), value=1.0)
    return torch.cat(features), labels, weights


class NearestNeighbour(Method):
    """Gives each row the label of the nearest source row. It is the baseline of the projection methods.

    Args:
        max_bank_rows: Keep a random sample of about this many source rows, with each class's share.
            By default all are kept.
        unknown: A row may be predicted as ``unknown``.
    """

    takes_answers = True
    takes_weights = True

    def __init__(self, max_bank_rows: int | None = None, unknown: bool = False) -> None:
        super().__init__()
        check_flag("unknown", unknown)
        self.unknown = unknown
        if max_bank_rows is not None:
            check_integer("max_bank_rows", max_bank_rows)
        self.max_bank_rows = max_bank_rows

    def build(self) -> None:
        self.bank = NeighbourBank()

    def solve(self, data: TrainingData) -> None:
        rows = min(sum(data.schema.source_sizes), self.max_bank_rows or math.inf)
        needed = 3 * rows * math.prod(data.schema.row_shape) * self.dtype.itemsize
        check_memory(needed, f"1-NN on {rows:,} source rows", "Set model.max_bank_rows=10000.", self.device)
        self.bank.fill(*source_bank(self, data, self.max_bank_rows))

    def embed(self, rows: Tensor, domain: int) -> Tensor:
        return rows.flatten(1)

    def classify(self, features: Tensor) -> Tensor:
        return self.bank(features)

    def baseline(self) -> None:
        return None
