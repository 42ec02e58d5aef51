"""Maximum mean discrepancy with a linear kernel."""

from torch import Tensor

from lightning_da.core.distributed import Group, mean_over
from lightning_da.metrics.base import Discrepancy, Members, discrepancy
from lightning_da.metrics.moments import class_moments


@discrepancy
def linear_mmd(source: Tensor, target: Tensor, group: Group = None) -> Tensor:
    """``||mean(source) - mean(target)||^2``.

    Args:
        source: Features of shape (n_source, d).
        target: Features of shape (n_target, d).
        group: The ranks whose rows together form the batch; by default, this process alone.
    """
    gap = mean_over(source, group) - mean_over(target, group)
    return gap.dot(gap)


class LinearMMD(Discrepancy):
    """Module form of :func:`linear_mmd`."""

    default_weight = 0.1

    def forward(self, source: Tensor, target: Tensor, group: Group = None) -> Tensor:
        return linear_mmd(source, target, group)

    def by_class(self, source: Tensor, target: Tensor, members: Members, group: Group = None) -> Tensor:
        gaps = class_moments(source, members.source, 1, group) - class_moments(target, members.target, 1, group)
        return gaps.square().sum((1, 2)).to(source.dtype)
