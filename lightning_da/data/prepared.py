"""A domain's rows as a model sees them in training."""

import copy
import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lightning_da.core.memory import check_memory
from lightning_da.inputs.datasets import rows_at
from lightning_da.inputs.encoding.words import Counts
from lightning_da.inputs.pipeline import Pipeline
from lightning_da.inputs.rows import Rows, are_sparse, chunk_indices, count_gaps, take
from lightning_da.inputs.series.windows import Windows
from lightning_da.inputs.tables.sparse import SparseRows

_SMALL = 2**24


class PreparedRows:
    """Preprocessed rows by index.

    Arrays are converted once; memory maps, Datasets, and large sparse matrices or windows as they are read.
    """

    def __init__(
        self, rows: Rows, pipeline: Pipeline, domain: int, dtype: torch.dtype, words: "Counts | None" = None
    ) -> None:
        self.rows, self.pipeline, self.domain, self.dtype = rows, pipeline, domain, dtype
        self.words = words
        self._converted: Tensor | None = None
        is_small = isinstance(rows, SparseRows | Windows) and math.prod(rows.shape) <= _SMALL
        if is_small or (isinstance(rows, np.ndarray) and not isinstance(rows, np.memmap)):
            self._converted = self.all()

    def __len__(self) -> int:
        return len(self.rows)  # type: ignore[arg-type]

    @cached_property
    def is_sparse(self) -> bool:
        """Whether these are sparse rows or counts, mostly zero both as given and as prepared."""
        encoding, limits = self.pipeline.encoding, self.pipeline.limits(self.domain)
        if not (encoding is None or encoding.only_numbers) or not are_sparse(self.rows, limits):
            return False
        return not self.pipeline(torch.zeros(1, *self.pipeline.schema.row_shape), self.domain).any()

    @cached_property
    def stored(self) -> Any:
        """The CSR matrix of these rows, if they are held as one and the pipeline changes nothing in it."""
        pipeline = self.pipeline
        if not isinstance(self.rows, SparseRows) or pipeline.steps or count_gaps(self.rows):
            return None
        is_tamed = pipeline.filling is not None and (pipeline.filling.limits is not None or pipeline.filling.held.any())
        return None if is_tamed else self.rows.matrix

    def has_negatives(self) -> bool:
        if self.stored is not None:
            return bool(self.stored.min() < 0)
        return any(bool(chunk.min() < 0) for _, chunk in self.chunks())

    def part(self, indices: np.ndarray) -> "PreparedRows":
        words = None if self.words is None else self.words[indices]
        return PreparedRows(rows_at(self.rows, indices), self.pipeline, self.domain, self.dtype, words)

    def holding(self, prepared: Tensor) -> "PreparedRows":
        """Rows of this domain that have passed the pipeline already."""
        held = copy.copy(self)
        held.rows, held._converted, held.words = prepared.flatten(1).numpy(), prepared, None
        vars(held).update(is_sparse=False, stored=None)
        return held

    def take(self, indices: np.ndarray, seeds: np.ndarray | None = None) -> Tensor:
        if self._converted is not None:
            return self._converted.index_select(0, torch.from_numpy(indices))
        return self.pipeline(take(self.rows, indices, seeds), self.domain).to(self.dtype)

    def chunks(self, chosen: np.ndarray | None = None) -> Iterator[tuple[np.ndarray, Tensor]]:
        """All rows, or those ``chosen``, as pairs of row numbers and rows. The caller must not change them."""
        for positions in chunk_indices(self.rows):
            indices = positions if chosen is None else chosen[positions[0] : positions[-1] + 1]
            if len(indices) == 0:
                return
            if chosen is None and self._converted is not None:
                yield indices, self._converted[indices[0] : indices[-1] + 1]
            else:
                yield indices, self.take(indices, seeds=indices)

    def all(self) -> Tensor:
        """Every row in one tensor, which the caller must not change."""
        if self._converted is not None:
            return self._converted
        if isinstance(self.rows, SparseRows):
            what = f"This model takes dense rows. Making {len(self):,} sparse ones dense"
            check_memory(self.rows.size * self.dtype.itemsize, what, "Use model=auto, which keeps them sparse.")
        whole = torch.empty(len(self), *self.take(np.arange(1)).shape[1:], dtype=self.dtype)
        for indices, rows in self.chunks():
            whole[indices[0] : indices[-1] + 1] = rows
        return whole
