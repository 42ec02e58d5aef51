"""Each metric against its slow reference, and the properties that only some have."""

import numpy as np
import pytest
import torch

from lightning_da import InputError
from lightning_da.metrics import CMD, DWMD, MMD, cmd, coral, dwmd, dwmd_weights, linear_mmd, mmd, smd
from lightning_da.metrics.moments import power_sums
from tests.metrics import references
from tests.metrics.test_contract import SEEDS, pair

WEIGHTS = torch.tensor([1.0, 0.6, 0.3, 0.05], dtype=torch.float64)


@pytest.mark.parametrize("sizes", [(20, 13), (1, 7)])
@pytest.mark.parametrize(
    ("function", "settings"),
    [
        (linear_mmd, {}),
        (coral, {}),
        (cmd, {}),
        (cmd, {"order": 1}),
        (cmd, {"order": 9}),
        (mmd, {}),
        (mmd, {"scales": [1, 3], "bandwidth": 0.7}),
    ],
)
def test_against_the_reference(function, settings, sizes):
    source, target = pair(0, *sizes)
    expected = getattr(references, function.__name__)(source.numpy(), target.numpy(), **settings)
    assert function(source, target, **settings).item() == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("settings", [{}, {"order": 1}, {"order": 20, "psi": 1.0, "c": 0.5}, {"beta": 0.5}])
def test_dwmd_and_smd_against_the_reference(settings):
    source, target = pair(0)
    source = 3 * source - 1
    columns = references.dwmd_columns(source.numpy(), target.numpy(), WEIGHTS.tolist(), **settings)
    for reduction, expected in {"mean": columns.mean(), "sum": columns.sum(), "l2": np.linalg.norm(columns)}.items():
        value = dwmd(source, target, weights=WEIGHTS, reduction=reduction, **settings)
        assert value.item() == pytest.approx(expected, rel=1e-10)
    flat = references.dwmd_columns(source.numpy(), target.numpy(), [0.4875] * 4, **settings)
    assert smd(source, target, weights=WEIGHTS, **settings).item() == pytest.approx(flat.mean(), rel=1e-10)


@pytest.mark.parametrize(
    "distance",
    [
        lambda a, b: dwmd(a, b, weights=WEIGHTS),
        lambda a, b: dwmd(a, b, weights=WEIGHTS, beta=0.5, reduction="l2"),
        lambda a, b: smd(a, b, weights=WEIGHTS),
        cmd,
        lambda a, b: linear_mmd(a, b).sqrt(),
        lambda a, b: coral(a, b).sqrt(),
        lambda a, b: mmd(a, b, bandwidth=1.0).sqrt(),
    ],
)
def test_triangle_inequality(distance):
    for seed in SEEDS:
        a, c = pair(seed, 13, 13)
        for b in (pair(100 + seed)[0], (a + c) / 2, 0.99 * a + 0.01 * c):  # points in between make it tight
            assert distance(a, c) <= distance(a, b) + distance(b, c) + 1e-12


@pytest.mark.parametrize("psi", [0.1, 1.0])
@pytest.mark.parametrize("order", [1, 5, 10])
def test_dwmd_truncation_bound(psi, order):
    bound = (torch.exp(-psi * (order + 1) / WEIGHTS) / (1 - torch.exp(-psi / WEIGHTS))).sum()
    for seed in SEEDS:
        source, target = pair(seed)
        short, long = (
            dwmd(source + 1, target, weights=WEIGHTS, order=n, psi=psi, reduction="sum") for n in (order, 80)
        )
        assert 0.9 * bound < long - short <= bound  # the gaps are large here, so the bound is nearly met


@pytest.mark.parametrize("scale", [100, 1e30])
def test_dwmd_at_order_20_survives_large_relu_outputs(scale):
    source, target = ((scale * (rows - 0.5)).relu().float().requires_grad_() for rows in pair(0))
    value = dwmd(source, target, order=20)
    value.backward()
    assert 0 < value < 20
    assert source.grad.isfinite().all()


def test_dwmd_with_beta_below_one_has_a_gradient_at_zero_gap():
    source, target = pair(0, 10, 10)
    target[:, 0] = source[:, 0]
    dwmd(source.requires_grad_(), target, beta=0.5).backward()
    assert (source.grad[:, 0] == 0).all()
    assert source.grad.isfinite().all()
    assert torch.autograd.gradcheck(lambda rows: dwmd(rows, target + 0.1, weights=WEIGHTS, beta=0.5), source)


def test_mmd_is_accurate_far_from_the_origin():
    source, target = pair(0)
    assert mmd(source.float() + 1000, target.float() + 1000).item() == pytest.approx(mmd(source, target).item(), 1e-2)


def test_dwmd_keeps_its_weights_between_refreshes_and_in_its_state():
    metric = DWMD(refresh_every=3)
    values = [metric(*pair(seed)) for seed in range(2)]
    metric.eval()(*pair(7))
    restored = DWMD(refresh_every=3)
    restored.load_state_dict(metric.state_dict())
    values += [restored(*pair(seed)) for seed in (2, 3)]
    expected = [dwmd(*pair(seed), weights=dwmd_weights(*pair(seed // 3 * 3))) for seed in range(4)]
    assert values == expected
    assert values[1] != dwmd(*pair(1))


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        (DWMD, {"c": 0}, "c must be a finite number, above 0"),
        (DWMD, {"beta": 2}, "at most 1"),
        (DWMD, {"weighting": "trimmed"}, "Did you mean trimmed_mean"),
        (CMD, {"order": 2.5}, "whole number"),
        (MMD, {"scales": []}, "list of positive numbers"),
    ],
)
def test_bad_settings_are_named(kind, settings, message):
    with pytest.raises(InputError, match=message):
        kind(**settings)


@pytest.mark.parametrize("order", [1, 2, 7])
def test_the_hand_written_backward_of_the_power_sums_against_autograd(order):
    rows = (pair(0)[0] - 0.5).requires_grad_()
    cotangent = torch.linspace(-1, 2, order * 4, dtype=torch.float64).reshape(order, 4)
    plain, fused = torch.stack([(rows**n).sum(0) for n in range(1, order + 1)]), power_sums(rows, order)
    torch.testing.assert_close(*((sums, *torch.autograd.grad(sums, rows, cotangent)) for sums in (fused, plain)))
    assert torch.autograd.gradgradcheck(lambda rows: power_sums(rows, order).square(), rows)


@pytest.mark.parametrize("bandwidth", [None, 0.7])
def test_the_hand_written_backward_of_mmd_against_autograd(bandwidth):
    rows = torch.cat(pair(0)).requires_grad_()
    squares = (rows[:, None] - rows).square().sum(2)
    kernel = sum(torch.exp(-squares / (scale * (bandwidth or squares.sum() / (33 * 32)))) for scale in (0.5, 3))
    plain = kernel[:20, :20].mean() + kernel[20:, 20:].mean() - 2 * kernel[:20, 20:].mean()
    fused = mmd(rows[:20], rows[20:], scales=(0.5, 3), bandwidth=bandwidth)
    gradients = (torch.autograd.grad(3 * value, rows) for value in (fused, plain))
    torch.testing.assert_close(*gradients, rtol=0, atol=1e-12)
