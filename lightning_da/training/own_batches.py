"""Batches for a user's own module, as a DataLoader of its own would give them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import default_collate

from lightning_da.data.domain import Domain
from lightning_da.data.prepared import PreparedRows
from lightning_da.inputs.datasets import Items
from lightning_da.inputs.rows import fetch, row_of, stacked


@dataclass(eq=False)
class OwnBatches:
    """One domain's prepared rows with their labels.

    Args:
        indices: The class indices to give, or ``None`` for the labels as they were given.
    """

    domain: Domain
    prepared: PreparedRows
    indices: Tensor | None

    @property
    def keys(self) -> tuple[str, str] | None:
        """Those of the row and the label, if the items are dicts."""
        return self.domain.rows.keys if isinstance(self.domain.rows, Items) else None

    @cached_property
    def _labels(self) -> Tensor | None:
        """``None`` where they come with the items, so that a mask is augmented together with its image."""
        if self.indices is not None or self.domain.labels_in_items or (own := self.domain.own_labels()) is None:
            return self.indices
        labels = torch.from_numpy(np.array(own))
        dtype = self.prepared.dtype
        return labels.to(dtype) if labels.is_floating_point() and dtype.is_floating_point else labels

    def parts(self, chosen: np.ndarray, seeds: np.ndarray) -> tuple[Tensor, Any]:
        """The rows and their labels. For dict items, the second part is a dict of all the other fields."""
        if self.keys is None and self._labels is not None:
            return self.prepared.take(chosen, seeds), self._labels[chosen]
        rows = self.domain.rows
        # A rank without rows still needs the shapes.
        items = fetch(
            getattr(rows, "whole", rows.__getitem__), *((chosen, seeds) if len(chosen) else (np.arange(1), None))
        )
        if self.keys is None:
            return self._prepare([row_of(item) for item in items])[: len(chosen)], default_collate(
                [item[1] for item in items]
            )[: len(chosen)]
        row, label = self.keys
        fields = {key: default_collate([item[key] for item in items])[: len(chosen)] for key in items[0] if key != row}
        given = {} if self._labels is None else {label: self._labels[chosen]}
        return self._prepare([item[row] for item in items])[: len(chosen)], fields | given

    def pair(self, chosen: np.ndarray, seeds: np.ndarray) -> tuple[Tensor, Tensor]:
        """The rows and their labels, whatever the items are."""
        rows, rest = self.parts(chosen, seeds)
        return rows, rest if self.keys is None else rest[self.keys[1]]

    def batch(self, chosen: np.ndarray) -> Any:
        return self.joined(*self.parts(chosen, chosen))

    def joined(self, rows: Tensor, rest: Any) -> Any:
        """From ``parts`` to the form of the items."""
        return {self.keys[0]: rows, **rest} if self.keys is not None and isinstance(rest, Mapping) else (rows, rest)

    def _prepare(self, rows: list[Any]) -> Tensor:
        return self.prepared.pipeline(stacked(rows), self.prepared.domain).to(self.prepared.dtype)
