"""Deep joint distribution optimal transport (Damodaran et al. 2018)."""

import torch
from torch import Tensor

from lightning_da.core.errors import check_number
from lightning_da.core.memory import check_memory
from lightning_da.methods.terms.base import Term
from lightning_da.methods.terms.step import Step
from lightning_da.metrics.base import squared_distances

_MAX_PIVOTS = 10**8


def transport_cost(costs: Tensor) -> Tensor:
    """The least mean cost of moving the rows, evenly weighted, onto the columns. The plan carries no gradient."""
    import ot

    if not costs.isfinite().all():  # the solver might not end; this lets training report its divergence
        return costs.mean()
    plan = ot.emd([], [], costs.detach().double().cpu().numpy(), numItermax=_MAX_PIVOTS)
    return (torch.from_numpy(plan).to(costs) * costs).sum()


class JointTransport(Term):
    """The cost of the best transport of source rows onto target rows, averaged over the sources.

    A pair costs ``distance_weight * ||h_source - h_target||^2 + cross_entropy(target's output, source's label)``.
    Every source row is moved, so it presumes the source batch's class shares unless ``label_shift`` is set.

    Args:
        weight: The paper's lambda.
        distance_weight: The paper's alpha over its lambda.
    """

    needs_classes = True

    def __init__(self, weight: float = 0.5, distance_weight: float = 0.1) -> None:
        super().__init__(weight)
        check_number("distance_weight", distance_weight, at_least=0)
        self.distance_weight = distance_weight

    def forward(self, step: Step) -> Tensor:
        target, logs = step.target.features, step.target.outputs.log_softmax(1)
        needed, remedy = 48 * len(step.labels) * len(target), "Use a smaller batch, such as data.batch_size=256."
        check_memory(needed, f"Optimal transport onto {len(target):,} rows", remedy, target.device)
        costs = [
            transport_cost(self.distance_weight * squared_distances(source, target) - logs.T[labels])
            for source, labels in zip(step.by_source(step.source.features), step.by_source(step.labels), strict=True)
        ]
        return torch.stack(costs).mean()
