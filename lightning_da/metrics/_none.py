"""The metric that matches nothing."""

from torch import Tensor

from lightning_da.core.distributed import Group
from lightning_da.metrics.base import Discrepancy, discrepancy


@discrepancy
def none(source: Tensor, target: Tensor, group: Group = None) -> Tensor:
    """Zero, joined to the graph so that ``backward`` works and gives zero gradients."""
    return source[:0].sum() + target[:0].sum()


class NoDiscrepancy(Discrepancy):
    """Module form of :func:`none`. The package's models skip the matching term when given it."""

    default_weight = 0.0

    def forward(self, source: Tensor, target: Tensor, group: Group = None) -> Tensor:
        return none(source, target, group)
