"""Dropout that does not depend on how the batch is split over ranks."""

import numpy as np
import torch
from torch import Tensor

from lightning_da.core.distributed import Group, row_span


def global_dropout(rows: Tensor, rate: float, key: tuple[int, ...], group: Group = None) -> Tensor:
    """Draw the mask of the whole batch from ``key`` (such as seed, step and layer), and use this rank's part."""
    if rate == 0:
        return rows
    start, total = row_span(rows, group)
    generator = torch.Generator(rows.device).manual_seed(int(np.random.SeedSequence(key).generate_state(1)[0]))
    noise = torch.rand((total, *rows.shape[1:]), generator=generator, device=rows.device, dtype=torch.float32)
    return rows * (noise[start : start + len(rows)].ge_(rate).to(rows.dtype) / (1 - rate))
