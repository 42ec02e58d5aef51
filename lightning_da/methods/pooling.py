"""Means of similar rows, to keep in place of the rows themselves."""

import torch
from torch import Tensor

from lightning_da.core.linalg import leading_axes

FEWEST_POOLED = 5


def pools(rows: Tensor, fewest: int = FEWEST_POOLED) -> list[Tensor]:
    """The numbers of ``fewest`` or more neighbouring rows each, found by halving along the widest direction."""
    if len(rows) < 2 * fewest:
        return [torch.arange(len(rows), device=rows.device)]
    centred = rows - rows.mean(0)
    order = (centred @ leading_axes(centred, 1, 0))[:, 0].argsort(stable=True)
    half = len(rows) // (2 * fewest) * fewest
    return [part[pool] for part in (order[:half], order[half:]) for pool in pools(rows[part], fewest)]


def pooled(rows: Tensor) -> Tensor:
    """Means of five to nine neighbouring rows each; of fewer, one mean."""
    return torch.stack([rows[pool].mean(0) for pool in pools(rows)])
