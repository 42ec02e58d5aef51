"""Correlation alignment (Sun and Saenko 2016)."""

from torch import Tensor

from lightning_da.core.distributed import Group, global_sum, mean_over
from lightning_da.metrics.base import Discrepancy, discrepancy


def covariance(rows: Tensor, group: Group = None) -> Tensor:
    """The sample covariance (divided by n - 1), or zero for a single row."""
    centred = rows - mean_over(rows, group)
    count = global_sum(rows.new_tensor(len(rows)), group)
    return global_sum(centred.T @ centred, group) / (count - 1).clamp(min=1)


def covariance_gap(source: Tensor, target: Tensor) -> Tensor:
    return (source - target).square().mean() / 4


@discrepancy
def coral(source: Tensor, target: Tensor, group: Group = None) -> Tensor:
    """``||cov(source) - cov(target)||_F^2 / (4 d^2)`` for features of shape (n, d)."""
    return covariance_gap(covariance(source, group), covariance(target, group))


class CORAL(Discrepancy):
    """Module form of :func:`coral`."""

    default_weight = 7000.0

    def forward(self, source: Tensor, target: Tensor, group: Group = None) -> Tensor:
        return coral(source, target, group)
