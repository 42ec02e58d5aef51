"""What must hold for every metric in conf/metric."""

import pickle

import pytest
import torch

from lightning_da import InputError, metrics
from tests.support import instantiate, options

SEEDS = range(8)


@pytest.fixture(scope="module", params=options("metric"))
def name(request):
    return request.param


@pytest.fixture(scope="module")
def metric(name):
    return instantiate("metric", f"metric={name}").eval()


def pair(seed, n_source=20, n_target=13, width=4):
    generator = torch.Generator().manual_seed(seed)
    source, target = (torch.rand(n, width, generator=generator, dtype=torch.float64) for n in (n_source, n_target))
    return source, target**2 + 0.1


def test_the_module_the_function_and_the_config_agree(name, metric):
    source, target = pair(0)
    expected = getattr(metrics, name)(source, target)
    assert expected.shape == ()
    assert (expected > 0) == (name != "none")
    assert metric(source, target) == expected
    assert type(metric)()(source, target) == expected
    assert pickle.loads(pickle.dumps(metric))(source, target) == expected


def test_zero_on_equal_inputs_with_a_finite_gradient(metric):
    for seed in SEEDS:
        rows = pair(seed)[0].requires_grad_()
        value = metric(rows, rows.detach().clone())
        value.backward()
        assert value.item() == pytest.approx(0, abs=1e-12)
        assert rows.grad.isfinite().all()


def test_symmetric_and_blind_to_row_order(metric):
    for seed in SEEDS:
        source, target = pair(seed)
        expected = pytest.approx(metric(source, target).item(), rel=1e-9)
        assert metric(target, source).item() == expected
        assert metric(source.flip(0), target.roll(3, 0)).item() == expected


def test_gradcheck(metric):
    source, target = (rows.requires_grad_() for rows in pair(1, 7, 5, 3))
    if isinstance(metric, metrics.DWMD):  # its weights carry no gradient, so hold them still
        metric = type(metric)(refresh_every=10**6)
    assert torch.autograd.gradcheck(metric, (source, target))


@pytest.mark.parametrize("sizes", [(64, 128), (8, 5), (1, 7), (1, 1)])
@pytest.mark.parametrize("scale", [0, 1e-3, 1, 1e3])
def test_unequal_batches_constant_columns_and_any_scale(metric, sizes, scale):
    source, target = (rows.float() * scale for rows in pair(2, *sizes))
    source[:, 0] = target[:, 0] = 0.3 * scale
    value = metric(source.requires_grad_(), target.requires_grad_())
    value.backward()
    assert value.dtype == torch.float32
    assert 0 <= value < torch.inf
    assert source.grad.isfinite().all()
    assert target.grad.isfinite().all()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_does_not_lower_the_precision(metric, dtype):
    source, target = (rows.to(dtype) for rows in pair(3))
    with torch.autocast("cpu", dtype):
        value = metric(source, target)
    assert value == metric(source.float(), target.float())


@pytest.mark.parametrize(
    ("shapes", "message"),
    [(((4, 3), (4, 2)), r"\(4, 3\) and \(4, 2\)"), (((4,), (4,)), "matrices"), (((0, 3), (4, 3)), "0 source")],
)
def test_bad_shapes_are_named(metric, shapes, message):
    with pytest.raises(InputError, match=message):
        metric(*map(torch.ones, shapes))


def test_descending_it_brings_two_sets_together(name, metric):
    if name == "none":
        assert metric.default_weight == 0
        return
    source, target = pair(4, 40, 40)
    before = metric(source, target.requires_grad_()).item()
    optimizer = torch.optim.Adam([target], lr=0.01, eps=1e-15)
    for _ in range(30):
        optimizer.zero_grad()
        metric(source, target).backward()
        optimizer.step()
    assert metric(source, target) < 0.7 * before
