"""The batches of one rank.

These are plain iterables rather than DataLoaders, so Lightning puts no DistributedSampler into them:
that would pad the shards, or shard them twice.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from lightning_da.data.domain import chunk_indices, take
from lightning_da.data.prepared import PreparedRows
from lightning_da.data.sampling import PairedSampler
from lightning_da.distributed import Group, shard


class PairedBatch(NamedTuple):
    """One rank's part of a training batch. It has no place for target labels."""

    source: Tensor
    labels: Tensor
    """The source rows' class indices."""
    target: Tensor
    domains: Tensor | None = None
    """Which source each source row is from; ``None`` if there is only one."""


class PairedBatches(Dataset[PairedBatch]):
    """The batch of each step, cut to this rank's share."""

    def __init__(
        self,
        sources: Sequence[PreparedRows],
        labels: Sequence[Tensor],
        target: PreparedRows,
        sampler: PairedSampler,
        seed: int,
        group: Group,
    ) -> None:
        self.sources, self.labels, self.target, self.sampler, self.seed = sources, labels, target, sampler, seed
        source_indices, target_indices = sampler.draw(0)
        self.source_shard = shard(sum(map(len, source_indices)), group)
        self.target_shard = shard(len(target_indices), group)

    def __getitem__(self, step: int) -> PairedBatch:
        by_source, target_indices = self.sampler.draw(step)
        indices = np.concatenate(by_source)
        seeds = np.random.default_rng([self.seed, step]).integers(2**32, size=len(indices) + len(target_indices))
        source_seeds, target_seeds = seeds[: len(indices)][self.source_shard], seeds[len(indices) :][self.target_shard]
        domains = np.repeat(np.arange(len(by_source)), list(map(len, by_source)))[self.source_shard]
        indices = indices[self.source_shard]
        masks = [domains == domain for domain in range(len(by_source))]
        rows = [part.take(indices[mask], source_seeds[mask]) for part, mask in zip(self.sources, masks, strict=True)]
        return PairedBatch(
            source=rows[0] if len(rows) == 1 else torch.cat(rows),
            labels=torch.cat([labels[indices[mask]] for labels, mask in zip(self.labels, masks, strict=True)]),
            target=self.target.take(target_indices[self.target_shard], target_seeds),
            domains=torch.from_numpy(domains) if len(by_source) > 1 else None,
        )


class TargetChunks(Dataset[tuple[Tensor, Tensor | None]]):
    """The target's rows in order, raw or preprocessed. Every rank gets its unpadded share of every chunk."""

    def __init__(self, target: PreparedRows, labels: Tensor | None, raw: bool, group: Group) -> None:
        self.target, self.labels, self.raw = target, labels, raw
        self.chunks = [indices[shard(len(indices), group)] for indices in chunk_indices(target.rows)]

    def __getitem__(self, number: int) -> tuple[Tensor, Tensor | None]:
        indices = self.chunks[number]
        rows = take(self.target.rows, indices, indices) if self.raw else self.target.take(indices, indices)
        return rows, None if self.labels is None else self.labels[indices]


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
