"""Column moments of any order."""

import torch
from torch import Tensor

from lightning_da.distributed import Group, global_mean


def power_sums(rows: Tensor, order: int) -> Tensor:
    """Each column's sums of powers 1 to ``order``, as an (order, d) float64 tensor.

    The 20th power of an ordinary ReLU output overflows float32. Values whose power would overflow
    float64 too (with room to square it) are clamped, so the result is always finite.
    """
    limit = 1e150 ** (1 / order)
    power = base = rows.double() if limit > torch.finfo(rows.dtype).max else rows.double().clamp(-limit, limit)
    sums = [power.sum(0)]
    for _ in range(order - 1):
        power = power * base
        sums.append(power.sum(0))
    return torch.stack(sums)


def raw_moments(rows: Tensor, order: int, group: Group = None) -> Tensor:
    """``mean(rows ** n)`` for n = 1 to ``order`` over all ranks, of shape (order, d)."""
    return global_mean(power_sums(rows, order), len(rows), group)
