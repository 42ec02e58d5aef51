"""The record of one training step, which is all that a term sees."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from lightning_da.core.distributed import Group, gather_rows
from lightning_da.methods.terms.shares import TargetShares, batch_shares

OUTPUT = "output"
"""Stands for the class probabilities wherever layers are numbered."""


class Shapes(NamedTuple):
    """What a term needs in order to create its parameters."""

    layers: list[int]
    """The hidden layers' widths."""
    outputs: int
    """The number of classes."""
    sources: int

    @property
    def features(self) -> int:
        return self.layers[-1]


class Side:
    """One domain's rows on their way through the network, in full precision. Each value is computed on first use."""

    def __init__(
        self,
        layers: list[Tensor],
        head: Callable[[Tensor], Tensor],
        drop: Callable[[Tensor], Tensor],
        dtype: torch.dtype,
    ) -> None:
        self._layers, self._head, self._drop, self._dtype = layers, head, drop, dtype

    @cached_property
    def layers(self) -> list[Tensor]:
        """Each hidden layer's activations before its dropout, of shape (rows, width)."""
        return [layer.to(self._dtype) for layer in self._layers]

    @property
    def features(self) -> Tensor:
        """The last of ``layers``."""
        return self.layers[-1]

    @cached_property
    def dropped(self) -> Tensor:
        """``features`` after their dropout."""
        return self._drop(self.features)

    @cached_property
    def outputs(self) -> Tensor:
        """The logits that prediction would give, of shape (rows, classes)."""
        return self._head(self.features)

    def layer(self, name: int | str) -> Tensor:
        """A hidden layer by its number from 0, or for ``"output"`` the class probabilities."""
        return self.outputs.softmax(1) if name == OUTPUT else self.layers[int(name)]


class _Gathered(Side):
    """All ranks' rows of a side."""

    def __init__(self, own: Side, group: Group) -> None:
        self._own, self._group = own, group

    @cached_property
    def layers(self) -> list[Tensor]:
        return [gather_rows(layer, self._group) for layer in self._own.layers]

    @cached_property
    def dropped(self) -> Tensor:
        return gather_rows(self._own.dropped, self._group)

    @cached_property
    def outputs(self) -> Tensor:
        return gather_rows(self._own.outputs, self._group)


@dataclass(eq=False)
class Step:
    """Both domains' activations and what is known about them. It has no place for target labels."""

    source: Side
    target: Side
    labels: Tensor
    """The source rows' class indices, or in a regression their standardised values."""
    domains: Tensor | None
    """Which source each source row is from; ``None`` if there is only one."""
    shapes: Shapes
    progress: float
    """The share of the training steps that is done."""
    ramp: float
    """The factor, rising to 1, that a term's weight is multiplied by."""
    group: Group
    """The ranks whose rows together form the batch, or ``None`` if this record holds all of it."""
    estimate: TargetShares | None = None

    @cached_property
    def shares(self) -> Tensor:
        """The class shares to expect in the target: estimated with ``label_shift``, and else the source batch's."""
        return (
            batch_shares(self.labels, self.shapes.outputs, self.group)
            if self.estimate is None
            else self.estimate.shares
        )

    def by_source(self, rows: Tensor) -> list[Tensor]:
        """``rows``, one for each source row, split by source. With ``label_shift`` each is resampled to ``shares``."""
        parts = by_source(rows, self.domains, self.shapes.sources)
        if self.estimate is None:
            return parts
        labels = by_source(self.labels, self.domains, self.shapes.sources)
        return [self.estimate.resample(*pair, self.group) for pair in zip(parts, labels, strict=True)]

    def whole(self) -> "Step":
        """The record of the global batch, on every rank."""
        if (group := self.group) is None:
            return self
        source, target = _Gathered(self.source, group), _Gathered(self.target, group)
        domains = None if self.domains is None else gather_rows(self.domains, group)
        return replace(
            self, source=source, target=target, labels=gather_rows(self.labels, group), domains=domains, group=None
        )


def by_source(rows: Tensor, domains: Tensor | None, n_sources: int) -> list[Tensor]:
    """A batch's source rows, split by the source they came from. A rank may have none of some."""
    return [rows] if domains is None else [rows[domains == index] for index in range(n_sources)]
