"""Central moment discrepancy (Zellinger et al. 2017)."""

import torch
from torch import Tensor

from lightning_da.core.distributed import Group, mean_over
from lightning_da.core.errors import check_integer
from lightning_da.metrics.base import Discrepancy, discrepancy
from lightning_da.metrics.moments import raw_moments


def _mean_and_central_moments(rows: Tensor, order: int, group: Group) -> Tensor:
    mean = mean_over(rows.double(), group)
    return torch.cat([mean[None], raw_moments(rows - mean, order, group)[1:]])


def summed_gaps(source: Tensor, target: Tensor) -> Tensor:
    return torch.linalg.vector_norm(source - target, dim=1).sum()


@discrepancy
def cmd(source: Tensor, target: Tensor, group: Group = None, *, order: int = 5) -> Tensor:
    """The L2 gap of the means plus those of the central moments 2 to ``order``.

    No term is rescaled by the features' range, so it suits activations within [0, 1].
    """
    check_integer("order", order)
    return summed_gaps(_mean_and_central_moments(source, order, group), _mean_and_central_moments(target, order, group))


class CMD(Discrepancy):
    """Module form of :func:`cmd`."""

    default_weight = 0.4

    def __init__(self, order: int = 5) -> None:
        super().__init__()
        check_integer("order", order)
        self.order = order

    def forward(self, source: Tensor, target: Tensor, group: Group = None) -> Tensor:
        return cmd(source, target, group, order=self.order)
