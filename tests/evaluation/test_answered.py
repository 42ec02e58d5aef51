"""The estimate with answers, against the truth of the rows that were not answered."""

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern

from lightning_da import AutoModule, PairedDataModule
from lightning_da.core.outcome import Predictions
from lightning_da.core.values import ValuePredictions
from lightning_da.evaluation.judgement import judge
from lightning_da.witness import answers
from lightning_da.witness.sample import Sample
from lightning_da.witness.views import Views

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def with_answers(source, labels, target, truth, asked):
    return PairedDataModule(source, labels, target, answers={int(row): truth[row] for row in asked}).training


def estimates(source, labels, target, truth, predicted, asked):
    """Of a model that gives no left-out predictions: without answers, with them, and the other rows' accuracy."""
    predictions = Predictions(predicted, np.ones(len(predicted)), np.eye(labels.max() + 1)[predicted])
    both = (with_answers(source, labels, target, truth, rows) for rows in ([], asked))
    before, after = (judge(data, predictions).estimate for data in both)
    return before, after, 100 * np.delete(predicted == truth, asked).mean()


def noisy(seed, boundary=0.0):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(600, 4))
    return rows, (rows[:, 0] + 0.5 * random.normal(size=600) > boundary).astype(np.int64)


def test_answers_show_labels_that_moved_while_the_rows_did_not():
    target, truth = noisy(1, boundary=1.2)
    before, after, accuracy = estimates(*noisy(0), target, truth, (target[:, 0] > 0).astype(np.int64), np.arange(50))
    assert after.low < accuracy < after.high < before.low


def test_doubtful_answers_do_not_drag_the_estimate_to_their_own_accuracy():
    target, truth = noisy(1)
    predicted, asked = (target[:, 0] > 0).astype(np.int64), np.abs(target[:, 0]).argsort()[:200:2]
    target[:, 1:] += 4
    _, after, accuracy = estimates(*noisy(0), target, truth, predicted, asked)
    assert 100 * np.mean((predicted == truth)[asked]) + 10 < after.value
    assert after.low < accuracy < after.high


def test_a_model_that_only_remembers_its_answers_is_not_flattered():
    target, truth = noisy(1)
    predicted, asked = (target[:, 1] > 0).astype(np.int64), np.arange(50)
    predicted[asked] = truth[asked]
    _, after, accuracy = estimates(*noisy(0), target, truth, predicted, asked)
    assert after.low < accuracy < after.high
    assert after.value < 62


@pytest.mark.parametrize("n_classes", [6, 30])
def test_a_few_exceptions_to_clean_clusters_do_not_sink_the_estimate(n_classes):
    random = np.random.default_rng(0)
    centres, labels = 3 * random.normal(size=(n_classes, 20)), np.arange(900) % n_classes
    source, target = (centres[labels] + random.normal(size=(900, 20)) for _ in range(2))
    truth, asked = labels.copy(), np.arange(50)
    truth[:3] = (truth[:3] + 1) % n_classes
    _, after, accuracy = estimates(source, labels, target, truth, labels, asked)
    assert accuracy == 100
    assert after.value > 90


def judged_auto(source, labels, target, truth):
    data = with_answers(source, labels, target, truth, np.arange(50))
    model = AutoModule().fit(data)
    predictions = model.predict(target)
    return judge(data, predictions, left_out=model.left_out), predictions


@pytest.mark.parametrize(("n_classes", "renamed"), [(2, True), (12, True), (2, False)])
def test_answers_that_overrule_the_source_are_credited(n_classes, renamed):
    random = np.random.default_rng(0)
    centres, labels = 1.5 * random.normal(size=(n_classes, 8)), np.arange(480) % n_classes
    source, target = (centres[labels] + random.normal(size=(480, 8)) for _ in range(2))
    truth = (labels + renamed) % n_classes
    found, predictions = judged_auto(source, labels, target, truth)
    accuracy = 100 * np.mean((predictions.labels == truth)[50:])
    assert found.estimate.low < accuracy <= found.estimate.high < found.estimate.low + 30
    assert (found.answers.after > found.answers.before + 50) == renamed
    assert found.answers.more_would_pay == renamed


@pytest.mark.parametrize("growth", [1.0, 2.0])
def test_the_rmse_from_answers_with_and_without_left_out_predictions(growth):
    random = np.random.default_rng(0)
    source, target = random.normal(size=(2, 400, 3))
    labels, truth = (
        scale * (50 + 10 * rows[:, 0] + random.normal(0, 3, 400)) for scale, rows in ((1, source), (growth, target))
    )
    found, predictions = judged_auto(source, labels, target, truth)
    assert (
        found.estimate.low < np.std((predictions.values - truth)[50:]) < found.estimate.high < 2.2 * found.estimate.low
    )
    assert (found.answers.after < found.answers.before / 2) == (growth > 1) == found.answers.more_would_pay

    unmoved = 50 + 10 * target[:, 0]
    other = judge(with_answers(source, labels, target, truth, np.arange(50)), ValuePredictions(*[unmoved] * 3))
    assert other.estimate.low < np.sqrt(np.mean((unmoved - truth)[50:] ** 2)) < other.estimate.high
    assert other.answers is None


@pytest.mark.parametrize("count", [1, 2, 40])
def test_one_answer_or_all_of_them(count):
    (source, labels), (target, truth) = noisy(0), (part[:40] for part in noisy(1))
    predictions = Predictions(truth, np.ones(40), np.eye(2)[truth])
    found = judge(with_answers(source, labels, target, truth, np.arange(count)), predictions).estimate
    assert 0 <= found.low <= found.value <= found.high <= 100


def test_the_correction_is_scikit_learns_gaussian_process(monkeypatch):
    """With readings of zero and one amplitude, every process is the same."""
    monkeypatch.setattr(answers, "_AMPLITUDES", (2.0,))
    views = Views.of(Sample.of(PairedDataModule(*noisy(0), noisy(1)[0][:60]).training))
    rows, asked = views.realigned.astype(float), np.arange(12)
    truth = np.sin(rows[asked, :1])
    found = answers.corrected(views, [np.zeros((60, 1))], asked, truth)
    length = np.median(np.linalg.norm(rows[:, None] - rows[asked], axis=2))
    theirs = GaussianProcessRegressor(Matern(length, nu=0.5) + ConstantKernel(0.1), alpha=0.5, optimizer=None)
    np.testing.assert_allclose(found.rows[:, 0], theirs.fit(rows[asked], truth).predict(rows), atol=1e-6)
    np.testing.assert_allclose(found.left_out[0], theirs.fit(rows[1:12], truth[1:]).predict(rows[:1]), atol=1e-6)
