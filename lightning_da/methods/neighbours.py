"""The 1-nearest-neighbour classifier that the projection methods end in."""

import itertools
from typing import Any

import torch
from torch import Tensor, nn

from lightning_da.methods.pooling import pooled

_BANK_CHUNK = 256  # with a chunk of queries, the distances stay in the processor's cache


class NeighbourBank(nn.Module):
    """Logits are minus the Euclidean distance to each class's nearest stored row."""

    rows: Tensor
    centre: Tensor
    squared_norms: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in ("rows", "centre", "squared_norms"):
            self.register_buffer(name, torch.zeros(0))
        self.class_sizes: list[int] = []

    def fill(self, features: Tensor, labels: Tensor, weights: Tensor | None = None) -> None:
        """Store ``features``. Every class index from 0 up to the largest must occur in ``labels``.

        Args:
            weights: One a row, with a mean of 1. A copy of a row would not change 1-NN, so a heavy row is stored once,
                and a lighter one with its weight as the probability. Each class keeps its heaviest row.
        """
        if weights is not None:
            kept = torch.rand(len(weights), generator=torch.Generator().manual_seed(0)) < weights
            for label in labels.unique():
                kept[torch.where(labels == label, weights, -1).argmax()] = True
            features, labels = features[kept], labels[kept]
        self.centre = features.mean(0)  # distances from inner products are accurate only near the origin
        self.rows = features[labels.argsort(stable=True).to(features.device)].sub_(self.centre)
        self.squared_norms = self.rows.square().sum(1)
        self.class_sizes = labels.bincount().tolist()

    def contents(self) -> tuple[Tensor, Tensor]:
        """What ``fill`` was given, in another order."""
        return self.rows + self.centre, torch.arange(len(self.class_sizes)).repeat_interleave(
            torch.tensor(self.class_sizes)
        )

    def add(self, features: Tensor, labels: Tensor) -> None:
        own, own_labels = self.contents()
        self.fill(torch.cat([own, features]), torch.cat([own_labels, labels.cpu()]))

    def forget_source_rows(self) -> None:
        if self.class_sizes:
            means = [pooled(rows) for rows in (self.rows + self.centre).split(self.class_sizes)]
            self.fill(torch.cat(means), torch.arange(len(means)).repeat_interleave(torch.tensor(list(map(len, means)))))

    def forward(self, features: Tensor) -> Tensor:
        features = features - self.centre
        ends = itertools.accumulate(self.class_sizes, initial=0)
        nearest = [self._least(features, start, stop) for start, stop in itertools.pairwise(ends)]
        return -(torch.stack(nearest, dim=1) + features.square().sum(1, keepdim=True)).clamp(min=0).sqrt()

    def _least(self, features: Tensor, start: int, stop: int) -> Tensor:
        """``min ||row||^2 - 2 <feature, row>`` over the stored rows from ``start`` to ``stop``."""
        parts = [slice(first, min(first + _BANK_CHUNK, stop)) for first in range(start, stop, _BANK_CHUNK)]
        least = [torch.addmm(self.squared_norms[part], features, self.rows[part].T, alpha=-2).amin(1) for part in parts]
        return torch.stack(least).amin(0)

    def get_extra_state(self) -> dict[str, Any]:
        return {"class_sizes": self.class_sizes}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.class_sizes = list(state["class_sizes"])
