"""Column moments of any order."""

import itertools
from typing import Any

import torch
from torch import Tensor

from lightning_da.core.distributed import Group, global_mean, global_sum


class _PowerSums(torch.autograd.Function):
    """The gradient is one polynomial in each entry, so no power need be kept for the backward pass."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, order: int) -> Tensor:
        ctx.save_for_backward(rows)
        power, sums = rows.clone(), [rows.sum(0)]
        for _ in range(order - 1):
            sums.append(power.mul_(rows).sum(0))
        return torch.stack(sums)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        (rows,) = ctx.saved_tensors
        result = (len(gradient) * gradient[-1]).expand_as(rows)
        for n in range(len(gradient) - 1, 0, -1):  # Horner's rule
            result = torch.addcmul(n * gradient[n - 1], result, rows)
        return result, None


def power_sums(rows: Tensor, order: int) -> Tensor:
    """Each column's sums of powers 1 to ``order``, as an (order, d) float64 tensor.

    The 20th power of an ordinary ReLU output overflows float32. Values whose power would overflow
    float64 too (with room to square it) are clamped, so the result is always finite.
    """
    return _PowerSums.apply(_bounded(rows, order), order)


def _bounded(rows: Tensor, order: int) -> Tensor:
    limit = 1e150 ** (1 / order)
    return (rows if limit > torch.finfo(rows.dtype).max else rows.clamp(-limit, limit)).double()


def raw_moments(rows: Tensor, order: int, group: Group = None) -> Tensor:
    """``mean(rows ** n)`` for n = 1 to ``order`` over all ranks, of shape (order, d)."""
    return global_mean(power_sums(rows, order), len(rows), group)


def class_moments(rows: Tensor, members: Tensor, order: int, group: Group = None) -> Tensor:
    """:func:`raw_moments` with the rows weighted by each column of ``members``, of shape (classes, order, d)."""
    rows, members = _bounded(rows, order), members.double()
    sums = [members.T @ power for power in itertools.accumulate([rows] * order, torch.mul)]
    return global_sum(torch.stack(sums, dim=1), group) / global_sum(members.sum(0), group)[:, None, None]
