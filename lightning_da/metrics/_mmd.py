"""Maximum mean discrepancy with a mixture of Gaussian kernels (Gretton et al. 2012, Long et al. 2015)."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from lightning_da.core.distributed import Group, gather_rows
from lightning_da.core.errors import InputError, check_number
from lightning_da.core.memory import check_memory
from lightning_da.metrics.base import Discrepancy, Members, discrepancy, squared_distances

SCALES = (0.25, 0.5, 1.0, 2.0, 4.0)


def _check(scales: Sequence[float], bandwidth: float | None) -> None:
    if not isinstance(scales, Sequence) or not scales:
        raise InputError(f"scales must be a list of positive numbers, such as [0.5,1,2]; got {scales!r}.")
    for scale in scales:
        check_number("Each of scales", scale, above=0)
    if bandwidth is not None:
        check_number("bandwidth", bandwidth, above=0)


class _Gram(torch.autograd.Function):
    """``rows @ rows.T`` for :class:`_KernelSums`, whose gradient is symmetric: one product where autograd takes two."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> Tensor:
        ctx.save_for_backward(rows)
        return rows @ rows.T

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:  # type: ignore[override]
        return (gradient @ ctx.saved_tensors[0]).mul_(2)


class _KernelSums(torch.autograd.Function):
    """The squared MMD from a symmetric Gram matrix. Its gradient is built in place while the kernels are at hand."""

    @staticmethod
    def forward(ctx: Any, gram: Tensor, signs: Tensor, scales: Sequence[float], bandwidth: float | None) -> Tensor:
        norms, pairs = gram.diagonal(), len(gram) * (len(gram) - 1)
        distances = torch.add(norms, gram, alpha=-2).add_(norms[:, None]).clamp_(min=0)
        width = distances.sum() / pairs if bandwidth is None else gram.new_tensor(bandwidth)
        width = torch.where(width > 0, width, 1)
        distances /= width

        value, kernel, slopes = gram.new_zeros(()), torch.empty_like(gram), torch.zeros_like(gram)
        for wider, scale in itertools.pairwise([0.0, *sorted(scales, reverse=True)]):
            if wider == 2 * scale:
                kernel.square_()
            else:
                torch.mul(distances, -1 / scale, out=kernel).exp_()
            value += signs @ kernel @ signs
            slopes.add_(kernel, alpha=-1 / scale)
        slopes.mul_(signs).mul_(signs[:, None] / width)  # now the derivative by each squared distance
        if bandwidth is None:  # each distance also moves the mean distance
            slopes -= slopes.flatten() @ distances.flatten() / pairs
        slopes.diagonal().sub_(slopes.sum(1))  # times -2, the derivative by each inner product
        ctx.save_for_backward(slopes)
        return value

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return ctx.saved_tensors[0] * (-2 * gradient), None, None, None


def mmd_from_gram(
    gram: Tensor, n_source: int, scales: Sequence[float] = SCALES, bandwidth: float | None = None
) -> Tensor:
    """:func:`mmd` from the inner products of the stacked rows, source first."""
    n_target = len(gram) - n_source
    signs = torch.cat([gram.new_full((n_source,), 1 / n_source), gram.new_full((n_target,), -1 / n_target)])
    return _KernelSums.apply(gram, signs, scales, bandwidth).clamp(min=0)


@discrepancy
def mmd(
    source: Tensor,
    target: Tensor,
    group: Group = None,
    *,
    scales: Sequence[float] = SCALES,
    bandwidth: float | None = None,
) -> Tensor:
    """The biased estimate of the squared MMD under ``k(x, y) = sum_s exp(-||x - y||^2 / (s * bandwidth))``.

    It can be differentiated once, not twice.

    Args:
        source: Features of shape (n_source, d).
        target: Features of shape (n_target, d).
        group: The ranks whose rows together form the batch; by default, this process alone.
        scales: One kernel is used for each.
        bandwidth: By default the mean squared distance between two different rows of both domains.
            The gradient passes through it, so shrinking all features gains nothing.

    Examples:
        >>> import torch
        >>> from lightning_da.metrics import mmd
        >>> round(mmd(torch.zeros(2, 1), torch.ones(2, 1), scales=[1], bandwidth=1).item(), 3)  # 2 - 2 * exp(-1)
        1.264
    """
    _check(scales, bandwidth)
    source, target = gather_rows(source, group), gather_rows(target, group)
    return mmd_from_gram(_Gram.apply(_stacked(source, target)), len(source), scales, bandwidth)


def _stacked(source: Tensor, target: Tensor) -> Tensor:
    rows = torch.cat([source, target])
    needed = len(rows) ** 2 * 5 * rows.element_size()
    remedy = "Use a smaller batch, such as data.batch_size=256, or a metric made of sums, such as dwmd."
    check_memory(needed, f"Gaussian MMD on {len(rows):,} rows", remedy, rows.device)
    return rows - rows.detach().mean(0)  # keeps the distances accurate far from the origin


class MMD(Discrepancy):
    """Module form of :func:`mmd`."""

    default_weight, default_class_weight = 4.0, 1.0

    def __init__(self, scales: Sequence[float] = SCALES, bandwidth: float | None = None) -> None:
        super().__init__()
        _check(scales, bandwidth)
        self.scales = list(scales)
        self.bandwidth = bandwidth

    def forward(self, source: Tensor, target: Tensor, group: Group = None) -> Tensor:
        return mmd(source, target, group, scales=self.scales, bandwidth=self.bandwidth)

    def by_class(self, source: Tensor, target: Tensor, members: Members, group: Group = None) -> Tensor:
        """All classes share the kernels of the whole batch, as in LMMD (Zhu et al. 2020)."""
        source, target, ours, theirs = (gather_rows(each, group) for each in (source, target, *members))
        rows, signs = _stacked(source, target), torch.cat([ours / ours.sum(0), -theirs / theirs.sum(0)])
        distances = squared_distances(rows, rows)
        width = self.bandwidth or (distances.sum() / (len(rows) * (len(rows) - 1))).clamp(min=1e-12)
        distances = distances / width
        kernel = functools.reduce(torch.add, ((distances * (-1 / scale)).exp() for scale in self.scales))
        return (signs * (kernel @ signs)).sum(0).clamp(min=0)
