"""Whether two samples differ by more than chance."""

from typing import NamedTuple

import torch
from torch import Tensor

from lightning_da.data.subsets import sample_indices

_ROWS = 1000
_NEIGHBOURS = 5
_PERMUTATIONS = 200
_DEVIATIONS = 4.0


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

    distances = torch.cdist(rows, rows).fill_diagonal_(torch.inf)
    nearest = distances.topk(min(_NEIGHBOURS, len(rows) - 1), largest=False).indices
    # Each domain counts equally, so chance is one half whatever their sizes.
    weights = torch.where(sides, 1 / len(parts[1]), 1 / len(parts[0]))
    same = ((sides[:, nearest] == sides[:, :, None]).float().mean(2) * weights).sum(1) - 1
    gaps = (torch.where(sides, weights, -weights) @ rows).norm(dim=1)
    found = any(value[0] > value[1:].mean() + _DEVIATIONS * value[1:].std() + 1e-6 for value in (same, gaps))
    return ShiftTest(same[0].clamp(min=0).item(), found)
