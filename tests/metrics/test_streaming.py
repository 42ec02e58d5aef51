import pickle

import pytest

from lightning_da import InputError, metrics
from tests.metrics.test_contract import pair
from tests.metrics.test_equations import WEIGHTS

CASES = [
    (metrics.LinearMMDMetric, metrics.linear_mmd, {}),
    (metrics.CORALMetric, metrics.coral, {}),
    (metrics.CMDMetric, metrics.cmd, {"order": 6}),
    (metrics.DWMDMetric, metrics.dwmd, {}),
    (metrics.DWMDMetric, metrics.dwmd, {"weights": WEIGHTS}),
    (metrics.SMDMetric, metrics.smd, {}),
    (metrics.SMDMetric, metrics.smd, {"weights": WEIGHTS}),
]


@pytest.mark.parametrize(("kind", "function", "settings"), CASES)
def test_batches_add_up_to_the_whole(kind, function, settings):
    source, target = pair(0, 50, 31)
    metric = kind(4, **settings)
    metric.update(*pair(1))
    metric.reset()
    metric.update(source[:7], target[:20])
    metric = pickle.loads(pickle.dumps(metric))
    metric.update(source=source[7:])
    metric.update(target=target[20:])
    assert metric.compute().item() == pytest.approx(function(source, target, **settings).item(), rel=1e-9)


def test_dwmd_settings_are_used():
    metric = metrics.DWMDMetric(4, metrics.DWMD(order=3, c=1.0))
    assert metric(*pair(0)).item() == pytest.approx(metrics.dwmd(*pair(0), order=3, c=1.0).item())


def test_a_missing_domain_and_a_wrong_width_are_named():
    metric = metrics.CORALMetric(4)
    metric.update(source=pair(0)[0])
    with pytest.raises(InputError, match=r"\[20, 0\]"):
        metric.compute()
    with pytest.raises(InputError, match=r"\(n, 4\); got \(13, 3\)"):
        metric.update(target=pair(0, width=3)[1])
