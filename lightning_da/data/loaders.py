"""The batches of one rank.

These are plain iterables rather than DataLoaders, so Lightning puts no DistributedSampler into them:
that would pad the shards, or shard them twice.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from lightning_da.core.distributed import Group, shard
from lightning_da.data.prepared import PreparedRows
from lightning_da.data.sampling import PairedSampler


class PairedBatch(NamedTuple):
    """One rank's part of a training batch. It has no place for target labels."""

    source: Tensor
    labels: Tensor
    """The source rows' indices in ``schema.classes``, unless a user's module is given its own labels."""
    target: Tensor
    domains: Tensor | None = None
    """Which source each source row is from; ``None`` if there is only one."""

    @property
    def weights(self) -> None:
        """Every source row counts the same. Otherwise the batch is a :class:`WeightedBatch`."""


class WeightedBatch(NamedTuple):
    """A :class:`PairedBatch` from data that has row weights."""

    source: Tensor
    labels: Tensor
    target: Tensor
    domains: Tensor | None
    weights: Tensor
    """One for each source row. Their mean over all the sources' rows is 1."""


Batch: TypeAlias = PairedBatch | WeightedBatch
Labelled: TypeAlias = Callable[[np.ndarray, np.ndarray], tuple[Tensor, Any]]
"""From row numbers and their seeds to those rows and their labels."""


def with_indices(rows: PreparedRows, labels: Tensor) -> Labelled:
    return partial(_indexed, rows, labels)


def _indexed(rows: PreparedRows, labels: Tensor, indices: np.ndarray, seeds: np.ndarray) -> tuple[Tensor, Tensor]:
    return rows.take(indices, seeds), labels[indices]


class PairedBatches(Dataset[Batch]):
    """The batch of each step, cut to this rank's share."""

    def __init__(
        self,
        sources: Sequence[Labelled],
        target: PreparedRows,
        sampler: PairedSampler,
        seed: int,
        group: Group,
        weights: Sequence[Tensor] | None = None,
    ) -> None:
        self.weights = weights
        self.sources, self.target, self.sampler, self.seed = sources, target, sampler, seed
        source_indices, target_indices = sampler.draw(0)
        self.source_shard = shard(sum(map(len, source_indices)), group)
        self.target_shard = shard(len(target_indices), group)

    def __getitem__(self, step: int) -> Batch:
        by_source, target_indices = self.sampler.draw(step)
        count = sum(map(len, by_source))
        seeds = np.random.default_rng([self.seed, step]).integers(2**32, size=count + len(target_indices))
        target = self.target.take(target_indices[self.target_shard], seeds[count:][self.target_shard])
        if not by_source:
            return PairedBatch(target[:0], torch.zeros(0, dtype=torch.int64), target)
        indices, seeds = np.concatenate(by_source)[self.source_shard], seeds[:count][self.source_shard]
        domains = np.repeat(np.arange(len(by_source)), list(map(len, by_source)))[self.source_shard]
        parts = [take(indices[domains == index], seeds[domains == index]) for index, take in enumerate(self.sources)]
        rows, labels = map(_joined, zip(*parts, strict=True))
        batch = PairedBatch(rows, labels, target, torch.from_numpy(domains) if len(by_source) > 1 else None)
        if self.weights is None:
            return batch
        weights = torch.cat([each[drawn] for each, drawn in zip(self.weights, by_source, strict=True)])
        return WeightedBatch(*batch, weights[self.source_shard])


def _joined(parts: Sequence[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], Mapping):
        return {key: _joined([part[key] for part in parts]) for key in parts[0]}
    return torch.cat(list(parts)) if isinstance(parts[0], Tensor) else [value for part in parts for value in part]


class Chunks(Dataset[Any]):
    """``make(row numbers)`` for each pair of a function and row numbers. Every rank gets its unpadded share."""

    def __init__(self, chunks: Iterable[tuple[Callable[[np.ndarray], Any], np.ndarray]], group: Group) -> None:
        self.chunks = [(make, indices[shard(len(indices), group)]) for make, indices in chunks]

    def __len__(self) -> int:
        return len(self.chunks)

    def __getitem__(self, number: int) -> Any:
        make, indices = self.chunks[number]
        return make(indices)


def _unchanged(batch: Any) -> Any:
    return batch


class Loader:
    """``length`` whole batches in order, from the one that ``first()`` names when iteration begins."""

    def __init__(
        self, batches: Dataset[Any], length: int, num_workers: int, first: Callable[[], int] = int, same: bool = False
    ) -> None:
        self.batches, self.length, self.num_workers, self.first = batches, length, num_workers, first
        self._only_batch = batches[0] if same else None

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Any]:
        start = self.first()
        numbers = range(start, start + self.length)
        if self._only_batch is not None:
            yield from (self._only_batch for _ in numbers)
        elif self.num_workers == 0:
            yield from (self.batches[number] for number in numbers)
        else:
            yield from DataLoader(
                self.batches, batch_size=None, sampler=numbers, num_workers=self.num_workers, collate_fn=_unchanged
            )
