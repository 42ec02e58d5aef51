"""Seeded halves and principal axes of the rows that ``auto`` works on."""

import numpy as np
import torch
from torch import Tensor

from lightning_da.models.subspaces import principal_axes

_SPARE_DIRECTIONS = 32


def folds(labels: Tensor, seed: int) -> list[tuple[Tensor, Tensor]]:
    """Masks of the known and the held rows, for each half of each class. A class's only row is always known."""
    order = torch.from_numpy(np.random.default_rng(seed).permutation(len(labels))).to(labels.device)
    mask = torch.zeros_like(labels, dtype=torch.bool)
    for label in labels.unique():
        mask[order[labels[order] == label][::2]] = True
    return [(mask, ~mask), (~mask | (labels.bincount()[labels] == 1), mask)]


def leading_axes(centred: Tensor, at_most: int, seed: int) -> Tensor:
    """Orthonormal columns along which the rows vary most; at least one. Large problems are sketched first."""
    width = at_most + _SPARE_DIRECTIONS
    if min(centred.shape) <= 2 * width:
        axes = principal_axes(centred.double(), at_most, centre=False).directions.to(centred)
        return axes if axes.shape[1] else torch.eye(centred.shape[1], 1).to(centred)
    sketch = torch.randn(centred.shape[1], width, generator=torch.Generator().manual_seed(seed)).to(centred)
    for _ in range(2):
        sketch = torch.linalg.qr(centred.T @ (centred @ sketch)).Q
    return sketch @ leading_axes(centred @ sketch, at_most, seed)
