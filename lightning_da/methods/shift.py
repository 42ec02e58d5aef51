"""Whether two samples differ by more than chance."""

from typing import NamedTuple

import torch
from torch import Tensor

from lightning_da.data.subsets import sample_indices

_ROWS = 1000
_NEIGHBOURS = 5
_PERMUTATIONS = 200
_DEVIATIONS = 4.0
_BLOCK = 128


class ShiftTest(NamedTuple):
    separation: float
    """0 if a row's neighbours come from both domains alike, 1 if only from its own."""
    found: bool


def measure_shift(source: Tensor, target: Tensor, seed: int = 0) -> ShiftTest:
    """Permutation tests of the neighbours' domains (Schilling 1986) and of the gap between the means."""
    parts = [rows[sample_indices(len(rows), _ROWS, seed)] for rows in (source, target)]
    rows = torch.cat(parts).double()
    rows = rows - rows.mean(0)
    rows = (rows / rows.abs().max().clamp(min=1e-300)).float()
    generator = torch.Generator().manual_seed(seed)
    shuffle = torch.randperm(len(rows), generator=generator).to(rows.device)  # so that ties favour neither domain
    rows, in_target = rows[shuffle], shuffle >= len(parts[0])
    orders = torch.rand(_PERMUTATIONS, len(rows), generator=generator).argsort(1).to(rows.device)
    sides = torch.cat([in_target[None], in_target[orders]])

    nearest = _nearest(rows, min(_NEIGHBOURS, len(rows) - 1))
    # Each domain counts equally, so chance is one half whatever their sizes.
    weights = torch.where(sides, 1 / len(parts[1]), 1 / len(parts[0]))
    by_row = sides.T.contiguous()
    alike = sum((by_row[column] == by_row).byte() for column in nearest.T)
    same = (alike.T * weights).sum(1) / nearest.shape[1] - 1  # type: ignore[union-attr]
    gaps = (torch.where(sides, weights, -weights) @ rows).norm(dim=1)
    found = any(value[0] > value[1:].mean() + _DEVIATIONS * value[1:].std() + 1e-6 for value in (same, gaps))
    return ShiftTest(same[0].clamp(min=0).item(), found)


def _nearest(rows: Tensor, count: int) -> Tensor:
    """Each row's nearest other rows, a block at a time, so that the distances stay in the processor's cache."""
    squares, found = rows.square().sum(1), []
    for start in range(0, len(rows), _BLOCK):
        distances = torch.addmm(squares, rows[start : start + _BLOCK], rows.T, alpha=-2)
        distances.diagonal(start).fill_(torch.inf)
        found.append(distances.topk(count, largest=False, sorted=False).indices)
    return torch.cat(found)
