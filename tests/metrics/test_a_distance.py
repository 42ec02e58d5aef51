import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge

from lightning_da import InputError
from lightning_da.metrics import ADistance, a_distance
from tests.support import shifted_blobs


def domains(width):
    source, _, target, _ = shifted_blobs(14, 9, width)
    return torch.tensor(source), torch.tensor(target)


@pytest.mark.parametrize("width", [4, 40], ids=["primal", "dual"])
def test_it_is_the_error_of_a_ridge_regression_on_the_domain(width):
    source, target = domains(width)
    rows, labels = torch.cat([source, target]).numpy(), np.repeat([1.0, -1.0], [14, 9])
    weights = np.repeat([1 / 28, 1 / 18], [14, 9])
    penalty = 0.3 * np.cov(rows.T, aweights=weights, bias=True).diagonal().mean()
    ridge = Ridge(penalty).fit(rows, labels, sample_weight=weights)
    error = weights @ (ridge.predict(rows) - labels) ** 2 + penalty * ridge.coef_ @ ridge.coef_
    assert ADistance(0.3)(source, target).item() == pytest.approx(2 * (1 - error))


@pytest.mark.parametrize("width", [4, 25])
def test_the_gradient_is_exact(width):
    assert torch.autograd.gradcheck(a_distance, [rows.requires_grad_() for rows in domains(width)], fast_mode=True)


@pytest.mark.parametrize("width", [4, 40])
def test_range_and_invariance(width):
    source, target = domains(width)
    assert a_distance(source, source) == 0
    assert a_distance(source, source + 1e4, ridge=1e-6).item() == pytest.approx(2, abs=1e-4)
    assert a_distance(1e3 * target + 5, 1e3 * source + 5).item() == pytest.approx(a_distance(source, target).item())
    constant = torch.ones(3, width, requires_grad=True)
    a_distance(constant, constant[:1]).backward()
    assert constant.grad.isfinite().all()


def test_the_ridge_must_be_positive():
    with pytest.raises(InputError, match="ridge"):
        ADistance(0)
