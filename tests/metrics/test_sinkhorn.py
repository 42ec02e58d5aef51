import numpy as np
import ot
import pytest
import torch
from scipy.spatial.distance import cdist, pdist
from scipy.special import rel_entr

from lightning_da.metrics import sinkhorn
from tests.metrics.test_contract import pair


@pytest.mark.parametrize("epsilon", [0.1, 1.0])
def test_it_is_the_primal_cost_of_pots_plans_in_the_log_domain(epsilon):
    source, target = (rows.numpy() for rows in pair(0))
    unit = pdist(np.vstack([source, target]), "sqeuclidean").mean()

    def cost(first, second):
        costs = cdist(first, second, "sqeuclidean") / unit
        plan = ot.sinkhorn([], [], costs, epsilon, "sinkhorn_log", warn=False)
        return (plan * costs).sum() + epsilon * rel_entr(plan, 1 / plan.size).sum()

    expected = cost(source, target) - (cost(source, source) + cost(target, target)) / 2
    assert sinkhorn(*pair(0), epsilon=epsilon).item() == pytest.approx(expected, rel=1e-4)


def test_far_rows_do_not_underflow_the_kernel():
    source, target = pair(1, 200, 200)
    source[:2] += 1e4
    target[0] += 1e4
    value = sinkhorn(source.requires_grad_(), target, epsilon=0.05)
    value.backward()
    unit = pdist(torch.cat([source, target]).detach(), "sqeuclidean").mean()
    assert value.item() == pytest.approx(
        ot.emd2([], [], cdist(source.detach(), target, "sqeuclidean") / unit), rel=0.05
    )
    assert source.grad.isfinite().all()
