"""Central moment discrepancy (Zellinger et al. 2017)."""

import math
from typing import Any

import torch
from torch import Tensor

from lightning_da.core.distributed import Group, mean_over
from lightning_da.core.errors import check_integer
from lightning_da.metrics.base import Discrepancy, Members, discrepancy
from lightning_da.metrics.moments import class_moments, raw_moments


def _mean_and_central_moments(rows: Tensor, order: int, group: Group) -> Tensor:
    mean = mean_over(rows.double(), group)
    return torch.cat([mean[None], raw_moments(rows - mean, order, group)[1:]])


def _by_class(rows: Tensor, members: Tensor, order: int, group: Group) -> Tensor:
    """The same for each class, by the binomial expansion of its moments about the mean of all rows."""
    centre = mean_over(rows.detach().double(), group)
    raw: list[Any] = [1, *class_moments(rows - centre, members, order, group).unbind(1)]
    shifts = [(-raw[1]) ** n for n in range(order + 1)]
    terms = ([math.comb(n, k) * raw[k] * shifts[n - k] for k in range(n + 1)] for n in range(2, order + 1))
    central = [torch.stack(each).sum(0) for each in terms]
    return torch.stack([raw[1] + centre, *central], dim=1)


def summed_gaps(source: Tensor, target: Tensor) -> Tensor:
    return torch.linalg.vector_norm(source - target, dim=-1).sum(-1)


@discrepancy
def cmd(source: Tensor, target: Tensor, group: Group = None, *, order: int = 5) -> Tensor:
    """The L2 gap of the means plus those of the central moments 2 to ``order``.

    No term is rescaled by the features' range, so it suits activations within [0, 1].
    """
    check_integer("order", order)
    return summed_gaps(_mean_and_central_moments(source, order, group), _mean_and_central_moments(target, order, group))


class CMD(Discrepancy):
    """Module form of :func:`cmd`."""

    default_weight, default_class_weight = 0.4, 0.5

    def __init__(self, order: int = 5) -> None:
        super().__init__()
        check_integer("order", order)
        self.order = order

    def forward(self, source: Tensor, target: Tensor, group: Group = None) -> Tensor:
        return cmd(source, target, group, order=self.order)

    def by_class(self, source: Tensor, target: Tensor, members: Members, group: Group = None) -> Tensor:
        moments = (_by_class(rows, own, self.order, group) for rows, own in zip((source, target), members, strict=True))
        return summed_gaps(*moments).to(source.dtype)
