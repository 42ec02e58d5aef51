"""The bounded sample of both domains on which predictions are judged."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from lightning_da.data.prepared import PreparedRows
from lightning_da.data.subsets import read_rows, sample_indices, source_indices
from lightning_da.data.training_data import TrainingData

_ROWS = 2000
_MOST_ANSWERS = 500
_CELLS = 2**24
_MOST_TRIALS, _FEWEST_FOR_A_TRIAL = 4, 30

Encoder = Callable[[Tensor], Tensor]
"""From rows that are no vectors, on the CPU, to features."""


@dataclasses.dataclass(frozen=True)
class Sample:
    """Seeded rows as the pipeline prepares them, which no model has shaped."""

    source_rows: list[np.ndarray]
    """The row numbers in each source."""
    target_rows: np.ndarray
    source: Tensor
    labels: Tensor
    """Class numbers, or standardised values."""
    strata: np.ndarray
    """The classes; or for values, ranges that stand in for them."""
    weights: np.ndarray
    groups: np.ndarray | None
    target: Tensor
    target_groups: np.ndarray | None
    n_classes: int
    seed: int

    @classmethod
    def of(cls, data: TrainingData, encoder: Encoder | None = None) -> "Sample":
        """With an ``encoder``, its features stand for the rows: pixels say too little of the classes."""
        schema, read = data.schema, read_rows if encoder is None else partial(_encoded, encoder)
        size = max(10, min(_ROWS, _CELLS // math.prod(schema.row_shape))) if encoder is None else _ROWS
        chosen = source_indices(data.strata, size, schema.seed)
        if data.source_weights is not None:
            chosen = [rows[own.numpy()[rows] > 0] for own, rows in zip(data.source_weights, chosen, strict=True)]
        answered = data.answers.rows[sample_indices(len(data.answers.rows), _MOST_ANSWERS, schema.seed)]
        others = data.answers.others(len(data.target))
        target_rows = np.union1d(others[sample_indices(len(others), size, schema.seed)], answered)

        def picked(parts: Sequence[Tensor] | Sequence[np.ndarray]) -> np.ndarray:
            return np.concatenate([np.asarray(part)[rows] for part, rows in zip(parts, chosen, strict=True)])

        labels = picked(data.source_labels)
        weights = np.ones(len(labels)) if data.source_weights is None else picked(data.source_weights).astype(float)
        return cls(
            source_rows=chosen,
            target_rows=target_rows,
            source=torch.cat([read(part, rows) for part, rows in zip(data.sources, chosen, strict=True) if len(rows)]),
            labels=torch.from_numpy(labels),
            strata=picked(data.strata),
            weights=weights / weights.mean(),
            groups=None if data.source_groups is None else picked(data.source_groups),
            target=read(data.target, target_rows),
            target_groups=None if data.target_groups is None else data.target_groups[target_rows],
            n_classes=schema.n_classes,
            seed=schema.seed,
        )

    def trials(self, source: np.ndarray) -> Iterator[tuple["Sample", np.ndarray]]:
        """For each of the largest few sources, a sample in which it is the target of the others, and its labels.

        Args:
            source: The rows to use in place of ``self.source``, which may have fewer columns.
        """
        sizes = np.array([len(rows) for rows in self.source_rows])
        domains, rows = np.repeat(np.arange(len(sizes)), sizes), torch.from_numpy(source)
        for domain in np.argsort(-sizes, kind="stable")[:_MOST_TRIALS]:
            held = domains == domain
            known = ~held if self.groups is None else ~np.isin(self.groups, self.groups[held])
            if min(held.sum(), known.sum()) < _FEWEST_FOR_A_TRIAL:
                continue
            kept = torch.from_numpy(known)
            trial = dataclasses.replace(
                self,
                source_rows=[np.flatnonzero(known)],
                target_rows=np.flatnonzero(held),
                source=rows[kept],
                labels=self.labels[kept],
                strata=self.strata[known],
                weights=self.weights[known] / self.weights[known].mean(),
                groups=None if self.groups is None else self.groups[known],
                target=rows[held],
                target_groups=None if self.groups is None else self.groups[held],
            )
            yield trial, self.labels[held].numpy()


@torch.no_grad()
def _encoded(encoder: Encoder, rows: PreparedRows, chosen: np.ndarray) -> Tensor:
    return torch.cat([encoder(chunk).cpu() for _, chunk in rows.chunks(chosen)])
