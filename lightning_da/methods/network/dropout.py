"""Dropout that does not depend on how the batch is split over ranks."""

import itertools

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import dropout

from lightning_da.core.distributed import Group, row_span
from lightning_da.methods.network.replacing import Replacing


def global_dropout(rows: Tensor, rate: float, key: tuple[int, ...], group: Group = None) -> Tensor:
    """Draw the mask of the whole batch from ``key`` (such as seed, step and layer), and use this rank's part."""
    if rate == 0:
        return rows
    start, total = row_span(rows, group)
    return _masked(rows, rate, key, slice(start, start + len(rows)), total)


def dropout_by_row(key: tuple[int, ...], positions: np.ndarray, total: int) -> Replacing:
    """The same for an encoder's own ``nn.Dropout``, on rows that have these positions in a batch of ``total``."""
    calls = itertools.count()

    def replacement(rows: Tensor, p: float, training: bool, inplace: bool) -> Tensor:
        if training and 0 < p < 1 and rows.shape[:1] == positions.shape:
            return _masked(rows, p, (*key, next(calls)), positions.tolist(), total)
        return dropout(rows, p, training, inplace)

    return Replacing(dropout, replacement)


def _masked(rows: Tensor, rate: float, key: tuple[int, ...], own: slice | list[int], total: int) -> Tensor:
    generator = torch.Generator(rows.device).manual_seed(int(np.random.SeedSequence(key).generate_state(1)[0]))
    noise = torch.rand((total, *rows.shape[1:]), generator=generator, device=rows.device, dtype=torch.float32)
    return rows * (noise[own].ge_(rate).to(rows.dtype) / (1 - rate))
