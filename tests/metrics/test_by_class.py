"""Each metric within classes, against the same metric on each class's own rows."""

import pytest
import torch
from torch.nn.functional import one_hot

from lightning_da import metrics
from lightning_da.metrics.base import Members, as_discrepancy
from tests.metrics.test_contract import pair

SOURCE, TARGET = pair(0)
OURS, THEIRS = torch.arange(len(SOURCE)) % 3, torch.arange(len(TARGET)) % 3
WEIGHTS = metrics.dwmd_weights(SOURCE, TARGET)
WEIGHTED = {
    "dwmd": (metrics.DWMD(), lambda *rows: metrics.dwmd(*rows, weights=WEIGHTS, c=0.05 * 3**0.5)),
    "cmd": (metrics.CMD(), metrics.cmd),
    "linear_mmd": (metrics.LinearMMD(), metrics.linear_mmd),
    "mmd": (metrics.MMD(bandwidth=0.7), metrics.MMD(bandwidth=0.7)),
}


@pytest.mark.parametrize("name", WEIGHTED)
def test_a_weight_is_a_number_of_copies(name):
    metric, reference = WEIGHTED[name]
    copies = torch.randint(4, (len(TARGET), 3), generator=torch.Generator().manual_seed(0))
    source, target = SOURCE.clone().requires_grad_(), TARGET.clone().requires_grad_()
    found = metric.by_class(source, target, Members(one_hot(OURS).double(), copies.double() / 7))
    expected = torch.stack([reference(source[k == OURS], target.repeat_interleave(copies[:, k], 0)) for k in range(3)])
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each.sum(), [source, target]) for each in (found, expected)))


def test_mmds_bandwidth_is_that_of_the_whole_batch():
    members = Members(*(torch.ones(len(rows), 1).double() for rows in (SOURCE, TARGET)))
    torch.testing.assert_close(metrics.MMD().by_class(SOURCE, TARGET, members)[0], metrics.mmd(SOURCE, TARGET))


@pytest.mark.parametrize("metric", [metrics.CORAL(), metrics.Sinkhorn(), as_discrepancy(metrics.cmd)])
def test_any_other_metric_gets_the_rows_that_mostly_belong_to_a_class(metric):
    guesses = torch.tensor([[0.6, 0.2, 0.2], [0.1, 0.8, 0.1], [0.3, 0.3, 0.4]]).double()[THEIRS]
    expected = [*(metric(SOURCE[k == OURS], TARGET[k == THEIRS]).item() for k in (0, 1)), 0]
    assert metric.by_class(SOURCE, TARGET, Members(one_hot(OURS).double(), guesses)).tolist() == expected
