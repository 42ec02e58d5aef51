"""The one differentiable all-reduce, and what is built on it.

Every function takes ``group``, the ranks whose rows together form the batch. With ``None`` nothing
is communicated. A loss built only from these reductions is the same number on every rank, and after
DDP has averaged the gradients they are those of one process on the whole batch: the sum in the
backward pass cancels that average, so no loss needs scaling by the number of ranks.

Every rank must make the same calls in the same order, a rank with no rows included.
"""

from typing import Any, TypeAlias

import torch
import torch.distributed as dist
from torch import Tensor

Group: TypeAlias = "dist.ProcessGroup | None"


class _AllReduceSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, value: Tensor, group: "dist.ProcessGroup") -> Tensor:
        ctx.group = group
        total = value.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total, group=group)
        return total

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        return _AllReduceSum.apply(gradient, ctx.group), None


def global_sum(value: Tensor, group: Group = None) -> Tensor:
    """The elementwise sum of ``value`` over the ranks."""
    return value if group is None else _AllReduceSum.apply(value, group)


def global_mean(total: Tensor, count: int, group: Group = None) -> Tensor:
    """The mean over all ranks' rows, given this rank's ``total`` over its ``count`` rows."""
    if group is None:
        return total / count
    packed = global_sum(torch.cat([total.reshape(-1), total.new_full((1,), count)]), group)
    return (packed[:-1] / packed[-1].detach()).reshape(total.shape)


def mean_over(rows: Tensor, group: Group = None) -> Tensor:
    """The mean along the first dimension, over all ranks' rows."""
    return global_mean(rows.sum(0), len(rows), group)


def row_span(rows: Tensor, group: Group = None) -> tuple[int, int]:
    """Where this rank's rows start in the global batch, and that batch's length."""
    if group is None:
        return 0, len(rows)
    counts = torch.zeros(group.size(), dtype=torch.int64, device=rows.device)
    counts[group.rank()] = len(rows)
    sizes = global_sum(counts, group).tolist()
    return sum(sizes[: group.rank()]), sum(sizes)


def gather_rows(rows: Tensor, group: Group = None) -> Tensor:
    """All ranks' rows in rank order. Shards may be uneven or empty."""
    if group is None:
        return rows
    start, total = row_span(rows, group)
    before = rows.new_zeros((start, *rows.shape[1:]))
    after = rows.new_zeros((total - start - len(rows), *rows.shape[1:]))
    return global_sum(torch.cat([before, rows, after]), group)


def shard(length: int, group: Group = None) -> slice:
    """This rank's contiguous, unpadded part of ``length`` rows."""
    if group is None:
        return slice(0, length)
    rank, size = group.rank(), group.size()
    return slice(length * rank // size, length * (rank + 1) // size)


def world_group() -> Group:
    """All ranks of the running job, or ``None`` outside a distributed one."""
    return dist.group.WORLD if dist.is_available() and dist.is_initialized() else None
