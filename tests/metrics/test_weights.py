"""DWMD's column weights, and the batched one-class SVM behind them, against scikit-learn and SciPy."""

import numpy as np
import pytest
import torch
from scipy.stats import trim_mean

from lightning_da.metrics import dwmd, dwmd_weights
from lightning_da.metrics.robust_means import one_class_means
from tests.metrics import references


def by_predict(svm, column):
    """Rows on the boundary fall to either side by the solver's rounding, all tied rows together."""
    return svm.predict(column) == 1


def by_decision(svm, column):
    """Rows on the boundary, to within the solver's tolerance, are normal."""
    return svm.decision_function(column) >= -svm.tol


def by_dual(svm, column):
    kept = np.ones(len(column))
    kept[svm.support_] -= svm.dual_coef_[0]
    return kept


def layer_inputs(width=48):
    random = np.random.default_rng(0)
    source = random.standard_t(6, (400, width)) * random.uniform(0.5, 2, width) + random.normal(0, 1, width)
    target = random.standard_t(6, (300, width)) * random.uniform(0.5, 2, width) + random.normal(0, 1, width)
    return torch.tensor(source), torch.tensor(target)


def correlation(source, target, keep):
    tau = np.abs(references.one_class_means(source.numpy(), keep) - references.one_class_means(target.numpy(), keep))
    return np.corrcoef(tau, dwmd_weights(source, target, floor=1e-9))[0, 1]


@pytest.mark.parametrize(
    ("activation", "keep"), [(torch.sigmoid, by_predict), (torch.sigmoid, by_decision), (torch.relu, by_decision)]
)
def test_tau_agrees_with_scikit_learn(activation, keep):
    assert correlation(*map(activation, layer_inputs()), keep) >= 0.99


@pytest.mark.parametrize("activation", [torch.sigmoid, torch.relu])
def test_tau_agrees_with_scikit_learn_on_real_features(real_data, activation):
    torch.manual_seed(0)
    layer = torch.nn.Linear(2048, 48).double().requires_grad_(False)
    files = [real_data(f"office31/resnet50/{name}.npz") for name in ("amazon", "webcam")]
    rows = [np.random.default_rng(0).permutation(np.load(file)["X"])[:512] for file in files]
    assert correlation(*(activation(layer(torch.tensor(part).double())) for part in rows), by_decision) >= 0.99


def test_the_solver_finds_the_svm_solution_where_trimming_does_not():
    random = np.random.default_rng(0)
    rows = random.normal(0, 1, (500, 12))
    rows[:30] = random.uniform(2.5, 6, (30, 12))  # outliers on one side only
    expected = references.one_class_means(rows, by_dual)
    error = np.abs(one_class_means(torch.tensor(rows), 0.1).numpy() - expected).max()
    assert error < 0.01
    assert np.abs(trim_mean(rows, 0.05) - expected).max() > 5 * error


def test_the_trimmed_mean_option():
    source, target = layer_inputs()
    tau = np.abs(trim_mean(source.numpy(), 0.05) - trim_mean(target.numpy(), 0.05))
    weights = dwmd_weights(source, target, weighting="trimmed_mean")
    np.testing.assert_allclose(weights, np.maximum(tau / tau.max(), 0.05))


def test_a_column_with_equal_means_still_counts():
    spread = torch.linspace(-1, 1, 101, dtype=torch.float64)[:, None]
    source, target = torch.cat([spread, spread], 1), torch.cat([3 * spread, spread + 1], 1).requires_grad_()
    weights = dwmd_weights(source, target)
    assert weights.tolist() == [0.05, 1]
    assert not weights.requires_grad
    dwmd(source, target).backward()
    assert target.grad[:, 0].abs().sum() > 0


@pytest.mark.parametrize("rows", [torch.zeros(9, 3), torch.full((9, 3), 0.1), torch.eye(3).repeat(5, 1)])
def test_weights_are_one_when_no_column_has_a_gap(rows):
    assert dwmd_weights(rows, rows.flip(0)).tolist() == [1, 1, 1]
