"""What auto learns from answers."""

import dataclasses

import numpy as np
import pytest
import torch
from scipy.stats import rankdata, zscore
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import balanced_accuracy_score, root_mean_squared_error
from sklearn.metrics.pairwise import rbf_kernel

from lightning_da import AutoModule, PairedDataModule, load_model
from lightning_da.core.geometry import ColumnScores, column_importances
from lightning_da.data.answers import Answers
from lightning_da.evaluation.questions import rows_to_ask
from lightning_da.methods.auto import gaussian_processes
from lightning_da.methods.auto.gaussian_processes import fit_regression
from lightning_da.methods.self_training.labelled_rows import SelfTraining
from tests.methods.problems import clusters, score

SOURCE, TARGET = np.random.default_rng(0).normal(size=(2, 400, 3))


def answered(labels, truth, count, target=TARGET, **settings):
    return AutoModule(**settings).fit(PairedDataModule(SOURCE, labels, target, answers=dict(enumerate(truth[:count]))))


def regressed(probabilities, truth, count, rows=TARGET):
    """The fit to the first ``count`` answers, and its probabilities for all rows."""
    rows, readings = torch.tensor(rows), torch.tensor(probabilities).log()[None]
    answers = torch.eye(probabilities.shape[1]).double()[truth[:count]]
    fit = fit_regression(rows, readings, torch.arange(count), answers, torch.zeros_like(answers[0]), seed=0)
    return fit, fit.regression(readings, rows).softmax(1).numpy()


def test_column_scores_lie_between_ranks_and_z_scores_in_any_unit():
    rows = np.stack([TARGET[:, 0], 1e6 * TARGET[:, 1] - 5, np.full(400, 3.0), TARGET[:, 2] > 2.3], 1)
    scores = ColumnScores().fit(torch.tensor(rows))(torch.tensor(rows)).numpy()
    np.testing.assert_allclose(
        scores[:, :2], (zscore(rows[:, :2]) + zscore(rankdata(rows[:, :2], axis=0))) / 2, atol=0.1
    )
    assert not scores[:, 2].any()
    assert scores[:, 3].max() == 2


def test_importances_find_the_column_that_a_model_uses():
    rows = torch.tensor(TARGET)
    assert column_importances(rows, rows[:, 1:2].tanh(), 0)[1] > 2.5
    assert column_importances(rows, torch.ones(400, 2).double() / 2, 0).tolist() == pytest.approx([1, 1, 1])


def test_the_regression_and_its_left_out_values_are_a_mixture_of_kernel_ridge_fits(monkeypatch):
    monkeypatch.setattr(gaussian_processes, "_LENGTHS", (0.5,))
    monkeypatch.setattr(gaussian_processes, "_AMPLITUDES", (4.0,))
    rows, guess = TARGET[:, :1], np.tanh(TARGET[:, :1])
    values = guess + 0.3 * np.sin(3 * rows) + 0.3 * TARGET[:, 1:2]
    given = torch.tensor(rows), torch.tensor(guess)[None]
    fit = fit_regression(*given, torch.arange(30), torch.tensor(values[:30]), torch.zeros(1).double(), seed=0)
    scores = fit.regression.scores(given[0]).numpy()

    def ridge(mean, known):
        centred = mean - mean.mean()
        kernel = (rbf_kernel(scores, gamma=2 / scores.var()) + 0.3 * (1 + centred @ centred.T))[:, known]
        return mean + KernelRidge(0.25, kernel="precomputed").fit(kernel[known], (values - mean)[known]).predict(kernel)

    def members(known):
        return np.stack([guess, ridge(guess, known), ridge(0 * guess, known)])[..., 0]

    assert fit.shares.min() > 0.01
    np.testing.assert_allclose(fit.regression(given[1], given[0])[:, 0], fit.shares.numpy() @ members(np.arange(30)))
    left_out = np.stack([members(np.delete(np.arange(30), row))[:, row] for row in range(30)], 1)
    weights = np.array([2, 1, 1]) * np.square(left_out - values[:30, 0])[:, 1:].sum(1) ** (-30 / 4)
    assert fit.left_out[0, 0].item() == pytest.approx(weights @ left_out[:, 0] / weights.sum())


def test_answers_overrule_a_source_that_is_wrong():
    truth = TARGET[:, 1] > 0
    model = answered(SOURCE[:, 0] > 0, truth, 50)
    assert score(model, TARGET[50:], truth[50:]) > 90
    rows, before, after = model.left_out
    assert rows.tolist() == list(range(50))
    assert np.mean(before.argmax(1) == truth[:50]) < 0.7 < 0.8 < np.mean(after.argmax(1) == truth[:50])


@pytest.mark.parametrize("count", [10, 50])
def test_noisy_answers_cost_a_model_that_is_right_next_to_nothing(count):
    chance = 1 / (1 + np.exp(-1.5 * TARGET[:, 0]))
    best, losses = np.maximum(chance, 1 - chance).mean(), []
    for seed in range(40):
        truth = (np.random.default_rng(seed).random(400) < chance).astype(int)
        _, found = regressed(np.stack([1 - chance, chance], 1), truth, count)
        losses.append(best - np.where(found.argmax(1), chance, 1 - chance).mean())
    assert np.mean(losses) < 0.01


def test_answers_on_doubtful_rows_do_not_unsettle_the_sure_ones():
    random = np.random.default_rng(0)
    truth, probabilities = random.integers(20, size=400), np.full((400, 20), 0.001)
    probabilities[np.arange(400), truth] = 1
    probabilities[:40] = random.dirichlet(np.full(20, 0.2), 40) + 1e-3
    _, found = regressed(probabilities / probabilities.sum(1, keepdims=True), truth, 40)
    assert (found.argmax(1) == truth)[40:].all()


def test_of_many_answers_a_bounded_sample_is_used(monkeypatch):
    monkeypatch.setattr(gaussian_processes, "_MOST_COMPARED", 40)
    monkeypatch.setattr(gaussian_processes, "_MOST_ANSWERS", 200)
    truth = (TARGET[:, 0] * TARGET[:, 1] > 0).astype(int)
    fit, found = regressed(np.full((400, 2), 0.5), truth, 300)
    assert len(fit.regression.anchors) == len(fit.taken.unique()) == 200
    assert np.mean(found.argmax(1)[300:] == truth[300:]) > 0.85


@pytest.mark.parametrize("cut", [0, 1])
def test_answers_settle_whether_the_instrument_moved(cut):
    truth = TARGET[:, 0] + 1 > cut
    model = answered(SOURCE[:, 0] > 0, truth, 30, TARGET + 1)
    assert score(model, TARGET + 1, truth) > 92
    assert model.warnings == []


def test_answers_that_agree_leave_a_good_model_good():
    source, labels, target, truth = clusters(width=70, drift=0.42)
    answers = np.where(np.arange(160) < 12, truth, -1)
    model = AutoModule().fit(PairedDataModule(source, labels, target, answers=answers))
    assert model.adapters == ["self_training", "answers"]
    assert score(model, target, truth) >= 99


def test_answers_that_side_with_the_classifier_end_self_training(monkeypatch):
    source, labels, target, truth = clusters(width=70, drift=0.42)
    monkeypatch.setattr(SelfTraining, "votes", torch.eye(4)[(truth + 1) % 4])
    model = AutoModule().fit(PairedDataModule(source, labels, target, answers=dict(enumerate(truth[:20]))))
    assert "self_training" not in model.adapters
    assert "self-training is dropped" in " ".join(model.reasons)
    assert score(model, target, truth) > 95


def test_answers_keep_a_rare_class_favoured_for_balanced_accuracy():
    noise = np.random.default_rng(1).normal(size=(2, 400))
    labels, truth = SOURCE[:, 0] + noise[0] > 1.8, TARGET[:, 0] + noise[1] > 1.8
    found = answered(labels, truth, 150, choose_by="balanced_accuracy").predict(TARGET).labels
    assert balanced_accuracy_score(truth[150:], found[150:]) > 0.72


def test_a_value_without_its_last_digit_is_named_and_does_no_harm():
    labels, truth = (100 + 10 * rows[:, 0] + rows[:, 1] ** 2 for rows in (SOURCE, TARGET))
    typed = truth + 5
    typed[7] /= 10
    model = answered(labels, typed, 40)
    assert root_mean_squared_error(truth[40:] + 5, model.predict(TARGET[40:]).values) < 1
    assert ["for row 8 of the target is far from" in warning for warning in model.warnings] == [True]
    assert model.left_out.rows.tolist() == [row for row in range(40) if row != 7]
    assert root_mean_squared_error(typed[model.left_out.rows], model.left_out.after) < 1


def test_answers_may_be_in_another_unit_than_the_source():
    truth = 1000 * TARGET[:, 0] + 50_000
    assert root_mean_squared_error(truth, answered(SOURCE[:, 0], truth, 30).predict(TARGET).values) < 150


def test_a_checkpoint_holds_each_batch_of_answers(tmp_path):
    first = answered(SOURCE[:, 0] > 0, TARGET[:, 1] > 0, 40)
    truth = np.where(SOURCE[:, 2] > 0.5, "other", SOURCE[:, 1] > 0)
    second = first.adapted(SOURCE, dict(enumerate(truth[:60])))
    assert np.mean(second.predict(SOURCE).labels.astype(str) == truth) > 0.85
    second.save(tmp_path / "model.ckpt")
    loaded = load_model(tmp_path / "model.ckpt")
    np.testing.assert_array_equal(loaded.predict(TARGET).probabilities, second.predict(TARGET).probabilities)
    np.testing.assert_array_equal(loaded.left_out.after, second.left_out.after)


class TestQuestions:
    @staticmethod
    def asked(target, count, **changes):
        data = PairedDataModule(SOURCE, SOURCE[:, 0] > 0, target)
        model = AutoModule(adapt=False, learner="blend").fit(data)
        return rows_to_ask(model, dataclasses.replace(data.training, **changes), model.predict(target), count)

    def test_no_row_is_a_copy_of_another_or_of_an_answered_one(self):
        target = TARGET[np.arange(400) % 8]
        assert sorted(self.asked(target, 50) % 8) == list(range(8))
        assert sorted(self.asked(target, 50, answers=Answers.of({9: True, 2: False})) % 8) == [0, 3, 4, 5, 6, 7]

    @pytest.mark.parametrize(("n_groups", "each"), [(10, 2), (40, 1)])
    def test_they_are_spread_over_the_groups(self, n_groups, each):
        groups = rankdata(TARGET[:, 0], "ordinal").astype(int) % 400 * n_groups // 400
        assert np.bincount(groups[self.asked(TARGET, 20, target_groups=groups)]).max() == each

    def test_they_lean_toward_the_border_between_classes(self):
        assert np.abs(TARGET[self.asked(TARGET, 20), 0]).mean() < 0.85 * np.abs(TARGET[:, 0]).mean()
