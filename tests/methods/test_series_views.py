"""``backbone=series`` from the windows to a result, a checkpoint and the next batch."""

import pickle
from unittest import mock

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge

import lightning_da
from lightning_da.core.errors import InputError
from lightning_da.inputs.series_features.features import SeriesFeatures
from lightning_da.methods.auto.learners.views import ViewVote
from tests.experiment.outputs import assert_same_predictions
from tests.pages import quickly, run_page

SMALL = {"features": "series", "kernels": 168}


def waves(seed, classes=(0, 1, 2), size=60, hum=0.0, channels=2, steps=48):
    """Each class has its own frequency. A hum at the highest of them makes the others look like it."""
    random, labels = np.random.default_rng(seed), np.resize(classes, size)

    def wave(frequencies):
        return np.sin(frequencies * np.arange(steps) + random.uniform(0, 7, (size, channels, 1)))

    windows = wave(np.array([0.3, 0.7, 1.5])[labels, None, None]) + hum * wave(1.5)
    return (windows + 0.3 * random.normal(size=windows.shape)).astype(np.float32), labels


def fit(source, target, **options):
    return lightning_da.fit(source[0], target[0], source[1], target_labels=target[1], backbone=SMALL, **options)


@pytest.fixture(scope="module")
def humming():
    with mock.patch.object(SeriesFeatures, "encode", autospec=True, side_effect=SeriesFeatures.encode) as encode:
        result = fit(waves(0), waves(1, hum=2.5))
        assert len(result.to_label)
        assert result.estimate.low < result.estimate.high
    assert encode.call_count == 2  # once for each domain
    return result


def test_the_views_undo_a_hum(humming):
    assert humming.model.adapters == ["alignment", "self_training"]
    assert humming.baseline_scores["accuracy"] < 70
    assert humming.scores["accuracy"] > 90
    assert any("If some classes really are rare" in warning for warning in humming.warnings)
    windows, labels = waves(2, hum=2.5)
    assert (humming.model.predict(windows).labels == labels).mean() > 0.9


def test_a_stored_model_predicts_a_lone_window_as_in_a_batch(humming, tmp_path):
    windows = waves(2, hum=2.5, size=4)[0]
    for model in (humming.model, humming.baseline):
        model.save(tmp_path / "model.ckpt")
        together = model.predict(windows).probabilities
        for again in (lightning_da.load_model(tmp_path / "model.ckpt"), pickle.loads(pickle.dumps(model))):
            np.testing.assert_allclose(again.predict(windows[2:3]).probabilities, together[2:3], atol=1e-4)
    assert all(each.dtype != torch.int16 for each in model.buffers())  # which a user's DDP could not broadcast
    with pytest.raises(InputError, match="backbone=series cannot be exported"):
        lightning_da.export_onnx(humming.model, tmp_path / "model.onnx")


@pytest.mark.parametrize("classes", [(1,), (0, 2)])
def test_a_target_with_few_of_the_classes_is_not_spread_over_all(classes):
    result = fit(waves(0), waves(1, classes, hum=0.3))
    assert result.scores["accuracy"] > 95
    assert any("other class shares" in reason for reason in result.model.reasons)


def test_the_users_word_decides_on_alignment():
    assert "alignment" not in fit(waves(0), waves(1, hum=2.5), shift="population").model.adapters
    assert not fit(waves(0), waves(1)).model.adapters


def test_a_model_adapts_to_a_hum_without_its_source(humming):
    windows, labels = waves(3, hum=2.5)
    old = humming.baseline
    before, after = ((each.predict(windows).labels == labels).mean() for each in (old, old.adapted(windows)))
    assert before < 0.7
    assert after > 0.9


def test_answers_can_name_a_new_class():
    target = waves(1)
    result = fit(waves(0, (0, 1)), target, answers=dict(enumerate(target[1][:12])))
    assert result.scores["accuracy"] > 90


def test_values_are_predicted_from_several_sources():
    def loud(seed):
        gains = np.random.default_rng(seed).uniform(1, 3, 40)
        return waves(seed, size=40)[0] * gains[:, None, None], gains

    sources = list(zip(loud(0), loud(1), strict=True))
    assert fit(list(map(list, sources)), loud(2)).scores["rmse"] < 0.15


@pytest.mark.parametrize("model", ["dwmd", "coral"])
def test_other_methods_take_the_features(model):
    assert fit(waves(0), waves(1, hum=0.3), model=model, max_steps=20, baseline=False).scores["accuracy"] > 90


@pytest.mark.parametrize(
    "shape", [{"size": 3}, {"size": 12, "channels": 100, "steps": 8}, {"size": 12, "channels": 1, "steps": 2}]
)
def test_extreme_shapes_give_predictions(shape):
    source = waves(0, **shape)
    result = fit(source, (2 * waves(1, **shape)[0], source[1]), channels_last=False)
    assert len(result.predictions) == shape["size"]
    assert (result.baseline.predict(source[0], "source").labels == source[1]).mean() > 0.9


def test_a_source_that_never_changes_is_refused():
    windows, labels = waves(0)
    with pytest.raises(InputError, match=r"No channel of source ever changes"):
        fit((0 * windows, labels), waves(1))


@pytest.mark.parametrize("n_rows", [8, 40])
def test_each_view_is_scikit_learns_weighted_ridge(n_rows):
    rows, weights = torch.randn(n_rows, 30, generator=torch.Generator().manual_seed(0)), torch.linspace(1, 3, n_rows)
    labels, learner = torch.arange(n_rows) % 3, ViewVote([slice(0, 10), slice(10, 30)])
    learner.learn(rows, labels, 0, weights)
    ridge = Ridge(0.1 * 20).fit(rows[:, 10:], np.eye(3)[labels], weights / weights.mean())
    np.testing.assert_allclose(learner.weight[10:].T, ridge.coef_, atol=1e-5)
    np.testing.assert_allclose(learner.bias[1], ridge.intercept_, atol=1e-5)


@pytest.fixture
def files():
    for name, (windows, labels) in (("lab", waves(0, size=30)), ("field", waves(1, size=30, hum=0.3))):
        np.savez(name, X=windows, y=labels)
    return "data=files", "data.source=lab.npz", "data.target=field.npz", "backbone=series"


def test_two_ranks_predict_what_one_does(cli, files):
    job = *files, "backbone.kernels=84", "model=dwmd", "trainer.max_steps=3", "baseline=false"
    assert_same_predictions(cli(*job, "strategy=ddp", "trainer.devices=2", folder="two").folder, cli(*job).folder)


def test_the_guide_runs(files):
    made = run_page("series-features.md", adjust=lambda *command: [*quickly(*command), "baseline=false"])
    assert made["result"].scores["accuracy"] > 90
    assert list(made["views"]) == ["kernels", "shapes", "summaries", "spectrograms"]
    assert made["features"].shape == (30, 2 * 2016 + 2 * (42 + 128))
