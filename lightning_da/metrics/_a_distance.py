"""A differentiable A-distance: how well least squares tells the domains apart.

It is reconstructed from descriptions of MASF (Han et al. 2020), whose equations were not available.
"""

import torch
from torch import Tensor

from lightning_da.core.distributed import Group, gather_rows, global_sum, mean_over, row_span
from lightning_da.core.errors import check_number
from lightning_da.metrics.base import Discrepancy, discrepancy


@discrepancy
def a_distance(source: Tensor, target: Tensor, group: Group = None, *, ridge: float = 1.0) -> Tensor:
    """``2 * (1 - error)``, from 0 for equal means up to 2 for domains that a hyperplane parts exactly.

    ``error`` is the least value of ``mean((x w + b - y)^2) + ridge * v * ||w||^2``, where ``y`` is 1 in the source
    and -1 in the target, both domains weigh the same, and ``v`` is the columns' mean variance.

    Args:
        source: Features of shape (n_source, d).
        target: Features of shape (n_target, d).
        group: The ranks whose rows together form the batch; by default, this process alone.
        ridge: Without a penalty, any d + 1 rows can be told apart.
    """
    check_number("ridge", ridge, above=0)
    source, target = source.double(), target.double()
    source_mean, target_mean = mean_over(source, group), mean_over(target, group)
    centre, gap = (source_mean + target_mean) / 2, (source_mean - target_mean) / 2
    n_source, n_target = row_span(source, group)[1], row_span(target, group)[1]
    # Weighted so that rows' rows is the covariance of the balanced mixture; the weighted labels have norm 1.
    parts = [(source - centre) / (2 * n_source) ** 0.5, (target - centre) / (2 * n_target) ** 0.5]

    if n_source + n_target >= source.shape[1]:
        rows = torch.cat(parts)
        return 2 * gap @ _ridge_solve(global_sum(rows.T @ rows, group), gap, ridge, len(gap))
    rows = torch.cat([gather_rows(part, group) for part in parts])
    labels = torch.cat(
        [rows.new_ones(n_source) / (2 * n_source) ** 0.5, -rows.new_ones(n_target) / (2 * n_target) ** 0.5]
    )
    return (2 * (rows @ gap) @ _ridge_solve(rows @ rows.T, labels, ridge, len(gap))).clamp(min=0)


def _ridge_solve(gram: Tensor, right: Tensor, ridge: float, width: int) -> Tensor:
    variance = gram.trace() / width
    penalty = ridge * torch.where(variance > 0, variance, 1)
    identity = torch.eye(len(gram), dtype=gram.dtype, device=gram.device)
    return torch.linalg.solve_ex(gram + penalty * identity, right).result


class ADistance(Discrepancy):
    """Module form of :func:`a_distance`."""

    default_weight = 0.1

    def __init__(self, ridge: float = 1.0) -> None:
        super().__init__()
        check_number("ridge", ridge, above=0)
        self.ridge = ridge

    def forward(self, source: Tensor, target: Tensor, group: Group = None) -> Tensor:
        return a_distance(source, target, group, ridge=self.ridge)
