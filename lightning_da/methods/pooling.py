"""Means of similar rows, to keep in place of the rows themselves."""

import torch
from torch import Tensor

from lightning_da.core.linalg import leading_axes

FEWEST_POOLED = 5


def pooled(rows: Tensor) -> Tensor:
    """Means of five to nine neighbouring rows each, found by halving along the widest direction; of fewer, one mean."""
    if len(rows) < 2 * FEWEST_POOLED:
        return rows.mean(0, keepdim=True)
    centred = rows - rows.mean(0)
    order = (centred @ leading_axes(centred, 1, 0))[:, 0].argsort(stable=True)
    half = len(rows) // (2 * FEWEST_POOLED) * FEWEST_POOLED
    return torch.cat([pooled(rows[order[:half]]), pooled(rows[order[half:]])])
