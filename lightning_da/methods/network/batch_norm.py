"""Batch normalisation by domain (Li et al. 2017), for any encoder, and exact across ranks."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm
from torch.nn.modules.batchnorm import _BatchNorm

from lightning_da.core.distributed import Group, global_sum
from lightning_da.data.prepared import PreparedRows
from lightning_da.data.training_data import TrainingData
from lightning_da.methods.chunks import evaluating
from lightning_da.methods.network.replacing import Replacing

BATCH_NORMS = ("auto", BY_DOMAIN := "by_domain", SHARED := "shared", FROZEN := "frozen")
FEWEST_MEASURED = 16
"""Fewer rows get no statistics of their own: theirs would say which classes they are of, and not which domain."""
_MOST_MEASURED, _BATCHES_AT_ONCE = 2048, 4

_Normalise: TypeAlias = Callable[[Tensor, slice, Tensor | None, Tensor | None, float], Tensor]
"""From a layer's input, the place of its channels among all layers', and its weight, bias and epsilon."""


class Pooling(NamedTuple):
    """Which domains have statistics of their own. By default all share theirs."""

    target_apart: bool = False
    sources_apart: bool = False

    @classmethod
    def by_domain(cls, data: TrainingData) -> Self:
        """As far as the rows allow. Many sources have a few rows each in a batch, and then count as one."""
        sizes = data.schema.source_sizes
        fewest = min(sizes) if data.batch_size is None else min(*sizes, data.batch_size // len(sizes))
        target_apart = data.schema.target_size >= FEWEST_MEASURED
        return cls(target_apart, target_apart and fewest >= FEWEST_MEASURED)

    def sizes(self, by_source: list[int], n_target: int | None) -> list[int]:
        """The rows in each pass, given each source's and the target's; ``None`` if the step has no target rows."""
        sizes = [*(by_source if self.sources_apart else [sum(by_source)]), *([] if n_target is None else [n_target])]
        return sizes if self.target_apart else [sum(sizes)]


def batch_norm_layers(encoder: nn.Module) -> list[Any]:
    return [layer for layer in encoder.modules() if isinstance(layer, _BatchNorm)]


def global_batch_norm(
    rows: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float, group: Group, counts: bool = True
) -> Tensor:
    """``(rows - mean) / sqrt(variance + eps) * weight + bias``, with each channel's statistics over all ranks' rows.

    Args:
        rows: Of shape (n, channels, ...).
        counts: ``False`` if these rows only stand in for those of a rank that has none.
    """
    if group is None and counts and rows.numel() > rows.shape[1]:
        return batch_norm(rows, None, None, weight, bias, True, 0.0, eps)
    values = rows.to(torch.promote_types(rows.dtype, torch.float32)).movedim(1, -1)
    counted = (values if counts else values[:0]).flatten(0, -2)
    sums = global_sum(torch.cat([counted.sum(0), counted.new_full((1,), len(counted))]), group)
    count = sums[-1].detach().clamp(min=1)
    mean = sums[:-1] / count
    variance = global_sum((counted - mean).square().sum(0), group) / count
    values = (values - mean) * (variance + eps).rsqrt()
    values = values if weight is None else values * weight
    return (values if bias is None else values + bias).movedim(-1, 1).to(rows.dtype)


class DomainStatistics(nn.Module):
    """What an encoder's batch-norm layers use for each domain in prediction. The target's come last.

    Training keeps no running average. The statistics are measured once the weights have settled.
    """

    means: Tensor
    variances: Tensor

    def __init__(self, encoder: nn.Module, n_domains: int) -> None:
        super().__init__()
        layers = batch_norm_layers(encoder)
        ends = itertools.accumulate(layer.num_features for layer in layers)
        self._places = [(layer, slice(end - layer.num_features, end)) for layer, end in zip(layers, ends, strict=True)]
        self.register_buffer("means", torch.cat([layer.running_mean for layer in layers]).repeat(n_domains, 1))
        self.register_buffer("variances", torch.cat([layer.running_var for layer in layers]).repeat(n_domains, 1))

    def of_the_batch(self, group: Group, counts: bool) -> Replacing:
        """Within it, the encoder normalises as :func:`global_batch_norm` does."""
        return self._normalising(
            lambda rows, _, weight, bias, eps: global_batch_norm(rows, weight, bias, eps, group, counts)
        )

    def of_domain(self, domain: int) -> Replacing:
        """Within it, the encoder uses that domain's stored statistics."""

        def normalise(rows: Tensor, own: slice, weight: Tensor | None, bias: Tensor | None, eps: float) -> Tensor:
            return batch_norm(rows, self.means[domain, own], self.variances[domain, own], weight, bias, False, 0.0, eps)

        return self._normalising(normalise)

    def measure_all(self, encoder: nn.Module, data: TrainingData, pooling: Pooling, with_target: bool) -> None:
        """``with_target`` says whether the target's rows count where it has no statistics of its own."""
        sources = [[rows] for rows in data.sources] if pooling.sources_apart else [data.sources]
        if not pooling.target_apart:
            pooled = [*data.sources, data.target] if with_target else data.sources
            self.measure(encoder, list(range(len(self.means))), pooled, data)
            return
        for parts in filter(None, [*sources, [data.target]]):
            self.measure(encoder, [rows.domain for rows in parts], parts, data)

    def measure(self, encoder: nn.Module, domains: list[int], parts: list[PreparedRows], data: TrainingData) -> None:
        """Give ``domains`` the statistics of the rows of ``parts``. The layers' own buffers then get the target's.

        Every rank measures all the rows, so none waits for another.
        """
        means, variances, calls = self.means[domains[0]].clone(), self.variances[domains[0]].clone(), Counter[int]()

        def normalise(rows: Tensor, own: slice, weight: Tensor | None, bias: Tensor | None, eps: float) -> Tensor:
            calls[own.start] += 1
            has_spread = rows.numel() > rows.shape[1]
            return batch_norm(rows, means[own], variances[own], weight, bias, has_spread, 1 / calls[own.start], eps)

        with evaluating(encoder), torch.autocast(means.device.type, enabled=False):
            for rows in _shuffled_batches(parts, data.batch_size, data.schema.seed):
                with self._normalising(normalise):
                    encoder(rows.to(means))
        self.means[domains], self.variances[domains] = means, variances
        for layer, own in self._places:
            layer.running_mean.copy_(self.means[-1, own])
            layer.running_var.copy_(self.variances[-1, own])

    def _normalising(self, normalise: _Normalise) -> Replacing:
        places = {id(layer.running_mean): own for layer, own in self._places}

        def replacement(rows: Tensor, mean: Tensor | None, variance: Tensor | None, **options: Any) -> Tensor:
            if id(mean) not in places:  # some convolutions standardise their weights with this function
                return batch_norm(rows, mean, variance, **options)
            return normalise(rows, places[id(mean)], options["weight"], options["bias"], options["eps"])

        return Replacing(batch_norm, replacement)


def _shuffled_batches(parts: Sequence[PreparedRows], batch_size: int | None, seed: int) -> Iterator[Tensor]:
    """A sample of the rows of all ``parts``, in batches that take no more memory than a training step does."""
    sizes = np.array([len(part) for part in parts])
    total, starts = int(sizes.sum()), sizes.cumsum() - sizes
    chosen = np.random.default_rng(seed).choice(total, min(total, _MOST_MEASURED), replace=False)
    for batch in np.array_split(chosen, -(-len(chosen) // (_BATCHES_AT_ONCE * (batch_size or total)))):
        own = [
            batch[(start <= batch) & (batch < start + size)] - start for start, size in zip(starts, sizes, strict=True)
        ]
        yield torch.cat([part.take(rows, seeds=rows) for part, rows in zip(parts, own, strict=True)])
