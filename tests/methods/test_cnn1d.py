import numpy as np
import pytest
import torch

import lightning_da as da
from lightning_da.backbones.cnn1d import CNN1D, augment_series
from lightning_da.cli.adapt import main as adapt

QUICK = {"model": "dwmd", "backbone": "cnn1d", "max_steps": 40, "labels_to_ask": 5}


def waves(count=48, steps=32, gain=1.0, seed=0):
    """Two channels whose period is the class, at a sensor's ``gain`` and an offset that goes with it."""
    random, labels = np.random.default_rng(seed), np.arange(count) % 2
    phases = random.uniform(0, 6, (count, 2, 1))
    clean = np.sin(np.arange(steps) * np.where(labels, 1.6, 0.4)[:, None, None] + phases)
    return (gain * (clean + random.normal(0, 0.1, clean.shape) + 3)).astype(np.float32), labels


def ragged(windows):
    padded = windows.copy()
    for number, window in enumerate(padded):
        window[:, 16 + number % 17 :] = np.nan
    return padded


@pytest.fixture(scope="module")
def result():
    (source, labels), (target, truth) = waves(), waves(gain=20, seed=1)
    return da.fit(ragged(source), ragged(target), labels, target_labels=truth, **QUICK)


def test_series_of_different_lengths_are_adapted_and_judged(result):
    assert result.scores["accuracy"] > 95 > 80 > result.baseline_scores["accuracy"]
    assert result.estimate.low < result.estimate.value < result.estimate.high
    assert result.setup.config["data"]["batch_size"] == 32


def test_a_saved_model_follows_another_sensor_without_its_source(result, tmp_path):
    new, truth = waves(gain=0.05, seed=2)
    np.savez("new.npz", X=ragged(new), y=truth)
    result.save("run")
    assert (da.predict_file("run", "new.npz")["prediction"] == truth).mean() < 0.8
    assert adapt(["checkpoint=run", "input=new.npz", "output_dir=next", "logger.plots=false"]) == 0
    assert da.load_result("next").scores["accuracy"] > 95
    assert (da.predict_file("next", "new.npz")["prediction"] == truth).mean() > 0.95


def test_answers_overrule_the_source_in_adapting(result):
    new, truth = waves(seed=3)
    swapped = result.model.adapted(new, dict(enumerate(1 - truth[:40])))
    assert (swapped.predict(new).labels == 1 - truth).mean() > 0.9


def test_an_amplitude_is_predicted_with_intervals_and_answers():
    (source, _), (target, _) = waves(), waves(seed=1)
    values = np.linspace(0.5, 2.5, 48)
    source, target = ((rows - 3) * values[:, None, None] for rows in (source, target))
    found = da.fit(source, target, values, answers={0: values[0]}, **QUICK | {"max_steps": 80, "baseline": False})
    assert np.corrcoef(found.predictions["prediction"], values)[0, 1] > 0.9
    assert (found.predictions["lower"] < found.predictions["upper"])[1:].all()


def test_the_estimator_takes_windows():
    (source, labels), (target, truth) = waves(), waves(gain=20, seed=1)
    estimator = da.DomainAdaptationClassifier("dwmd", backbone="cnn1d", max_steps=40).fit(source, labels, target)
    assert estimator.score(target, truth) > 0.95
    assert estimator.result_.setup.config["data"]["batch_size"] == 32


@pytest.mark.parametrize("model", ["auto", "dsf", "nn"])
def test_a_model_that_trains_no_network_says_which_to_choose(model):
    source, labels = waves()
    with pytest.raises(da.InputError, match=r'model="dwmd".*backbone="series"'):
        da.fit(source, waves(seed=1)[0], labels, model=model, backbone="cnn1d")


@pytest.mark.parametrize("steps", [1, 2, 3, 7, 97, 300, 5000])
def test_a_window_of_any_length_gives_the_same_number_of_features(steps):
    windows = augment_series(torch.randn(3, 2, steps), 1, (0,))
    assert CNN1D(2, steps)(windows).shape == (3, 64)


def test_augmentation_changes_speed_and_gain_within_its_bounds():
    ramps = torch.arange(101.0).expand(500, 2, 101)
    changed = augment_series(ramps, 1, (0, 1))
    slopes = (changed[:, :, 60] - changed[:, :, 40]).log() - np.log(20)
    # A log speed that is uniform within 0.2, and for each channel a normal log gain of deviation 0.2.
    assert slopes.std().item() == pytest.approx((0.2**2 / 3 + 0.2**2) ** 0.5, rel=0.1)
    assert slopes.diff().std().item() == pytest.approx(0.2 * 2**0.5, rel=0.1)
    assert torch.equal(changed, augment_series(ramps, 1, (0, 1)))
    assert torch.equal(augment_series(ramps, 0, (0, 1)), ramps)
