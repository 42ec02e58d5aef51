"""The Sinkhorn divergence (Genevay et al. 2018, Feydy et al. 2019)."""

import math

import torch
from torch import Tensor

from lightning_da.core.distributed import Group, gather_rows
from lightning_da.core.errors import check_number
from lightning_da.core.memory import check_memory
from lightning_da.metrics.base import Discrepancy, discrepancy, squared_distances

EPSILON = 0.2
_MAX_ITERATIONS, _TOLERANCE = 500, 1e-8
_LARGEST_EXPONENT, _COOLING = 50.0, 4.0


def _potentials(costs: Tensor) -> Tensor:
    """The columns' dual variables. Where the kernel would underflow, the costs are let in by stages."""
    import ot

    potentials = costs.new_zeros(costs.shape[1])
    stages = math.ceil(math.log(max(1, costs.max().item() / _LARGEST_EXPONENT), _COOLING))
    for stage in range(stages, -1, -1):
        reduced, heat = costs - potentials, _COOLING**stage
        scaled = ((reduced - reduced.amin(1, keepdim=True)) / heat).cpu().numpy()
        _, found = ot.sinkhorn([], [], scaled, 1, numItermax=_MAX_ITERATIONS, stopThr=_TOLERANCE, log=True, warn=False)
        potentials += heat * torch.from_numpy(found["v"]).to(costs).log()
    return potentials


def _entropic_cost(costs: Tensor) -> Tensor:
    """``min <P, costs> + KL(P || uniform)``, as the dual's value, whose gradient needs none through the solver."""
    potentials = _potentials(costs.detach().nan_to_num(0, 0))
    return potentials.mean() - (potentials - costs).logsumexp(1).mean() + math.log(len(potentials))


@discrepancy
def sinkhorn(source: Tensor, target: Tensor, group: Group = None, *, epsilon: float = EPSILON) -> Tensor:
    """``OT(source, target) - (OT(source, source) + OT(target, target)) / 2``, with entropic optimal transport.

    The cost is the squared distance over its mean between two different rows of both domains. The gradient passes
    through that mean, so shrinking all features gains nothing.

    Args:
        source: Features of shape (n_source, d).
        target: Features of shape (n_target, d).
        group: The ranks whose rows together form the batch; by default, this process alone.
        epsilon: The entropy's weight, in units of that mean. The smaller it is, the slower the solver.
    """
    check_number("epsilon", epsilon, above=0)
    source, target = gather_rows(source, group).double(), gather_rows(target, group).double()
    rows, remedy = torch.cat([source, target]), "Use a smaller batch, such as data.batch_size=256."
    check_memory(32 * len(rows) ** 2, f"The Sinkhorn divergence of {len(rows):,} rows", remedy, rows.device)
    centre, unit = rows.detach().mean(0), 2 * rows.var(0).sum()
    source, target, unit = source - centre, target - centre, epsilon * torch.where(unit > 0, unit, 1)
    pairs = (source, target), (source, source), (target, target)
    across, *within = (_entropic_cost(squared_distances(*pair) / unit) for pair in pairs)
    return epsilon * (across - sum(within) / 2).clamp(min=0)


class Sinkhorn(Discrepancy):
    """Module form of :func:`sinkhorn`."""

    default_weight = 1.0

    def __init__(self, epsilon: float = EPSILON) -> None:
        super().__init__()
        check_number("epsilon", epsilon, above=0)
        self.epsilon = epsilon

    def forward(self, source: Tensor, target: Tensor, group: Group = None) -> Tensor:
        return sinkhorn(source, target, group, epsilon=self.epsilon)
