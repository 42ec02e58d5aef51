"""The posteriors behind auto's use of answers, against scikit-learn's."""

import numpy as np
import pytest
import torch
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from lightning_da import AutoModule, PairedDataModule
from lightning_da.methods.auto.adapters import posteriors
from tests.methods.problems import clusters, score

ROWS = np.random.default_rng(0).normal(size=(25, 2))


def test_the_evidence_for_two_classes_is_that_of_a_logistic_process_of_twice_the_variance():
    labels = (ROWS[:, 0] > 0.2).astype(int)
    theirs = GaussianProcessClassifier(4 * RBF(), optimizer=None).fit(ROWS, labels)
    kernel = torch.from_numpy(2 * RBF()(ROWS))
    duals, evidence = posteriors.for_classes(kernel[None], torch.zeros(25, 2).double(), torch.from_numpy(labels))
    assert evidence.item() == pytest.approx(theirs.log_marginal_likelihood_value_, abs=0.02)
    np.testing.assert_allclose(
        (kernel @ duals[0]).diff()[:, 0], (4 * RBF())(ROWS) @ (labels - theirs.base_estimator_.pi_), atol=0.01
    )


def test_the_evidence_for_values_and_their_left_out_residuals():
    values, reference = np.sin(ROWS[:, 0]), GaussianProcessRegressor(RBF(), alpha=0.1, optimizer=None)
    kernel = torch.from_numpy(RBF()(ROWS) + 0.1 * np.eye(25))
    _, evidence, left_out = posteriors.for_values(kernel[None], torch.from_numpy(values))
    expected = reference.fit(ROWS, values).log_marginal_likelihood_value_ + 12.5 * np.log(2 * np.pi)
    assert evidence.item() == pytest.approx(expected)
    assert left_out[0, 0].item() == pytest.approx(values[0] - reference.fit(ROWS[1:], values[1:]).predict(ROWS[:1])[0])


@pytest.mark.parametrize("cut", [0, 1])
def test_answers_settle_whether_the_instrument_moved(cut):
    source, target = np.random.default_rng(0).normal(size=(2, 400, 3))
    truth = target[:, 0] + 1 > cut
    model = AutoModule().fit(
        PairedDataModule(source, source[:, 0] > 0, target + 1, answers=dict(enumerate(truth[:30])))
    )
    assert score(model, target + 1, truth) > 92
    assert model.warnings == []


def test_answers_that_agree_leave_a_good_model_good():
    source, labels, target, truth = clusters(width=70, drift=0.42)
    answers = np.where(np.arange(160) < 12, truth, -1)
    model = AutoModule().fit(PairedDataModule(source, labels, target, answers=answers))
    assert model.adapters == ["self_training", "answers"]
    assert score(model, target, truth) >= 99
