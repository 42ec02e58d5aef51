"""What must hold for every preset in conf/model."""

import pickle

import numpy as np
import pytest
import torch

from lightning_da import Domain, InputError, PairedDataModule, load_model
from tests.support import compose, feature_models, fit, instantiate, quiet_trainer, shifted_blobs

SOURCE, INDICES, TARGET, TARGET_INDICES = shifted_blobs()
NAMES = np.array(["cat", "dog", "eel"])


def train(name, target_labels=NAMES[TARGET_INDICES], seed=0, source=SOURCE, target=TARGET, labels=NAMES[INDICES]):
    batch_size = compose(f"model={name}").data.batch_size and 16
    data = PairedDataModule(
        source, labels, target, target_labels, batch_size=batch_size, seed=seed, preprocess="zscore"
    )
    return fit(instantiate("model", f"model={name}"), data, steps=3), data


@pytest.fixture(scope="module", params=feature_models())
def name(request):
    return request.param


@pytest.fixture(scope="module")
def trained(name):
    return train(name)


def tensors(model):
    return {key: value for key, value in model.state_dict().items() if isinstance(value, torch.Tensor)}


@pytest.mark.parametrize("labels", [NAMES[np.random.default_rng(0).permutation(TARGET_INDICES)], None])
def test_the_same_seed_repeats_exactly_whatever_the_target_labels(name, trained, labels):
    torch.manual_seed(123)
    other, _ = train(name, labels)
    torch.testing.assert_close(tensors(other), tensors(trained[0]), rtol=0, atol=0)
    np.testing.assert_array_equal(other.predict(TARGET).probabilities, trained[0].predict(TARGET).probabilities)


def test_a_checkpoint_or_a_pickle_is_the_whole_model(trained):
    model, _ = trained
    model.save("model.ckpt")
    torch.load("model.ckpt", weights_only=True)
    copies = load_model("model.ckpt"), type(model).load_from_checkpoint("model.ckpt"), pickle.loads(pickle.dumps(model))
    for copy in copies:
        assert copy.settings() == model.settings()
        for domain in ("target", "source"):
            expected = model.predict(TARGET, domain).probabilities
            np.testing.assert_array_equal(copy.cpu().predict(TARGET, domain).probabilities, expected)


def test_a_row_alone_gets_the_prediction_it_gets_in_a_batch(trained):
    model, _ = trained
    together = model.predict(TARGET)
    assert set(together.labels) <= set(NAMES)
    np.testing.assert_array_equal(together.confidence, together.probabilities.max(1))
    alone = [model.predict(row[None]).probabilities[0] for row in TARGET[:5]]
    np.testing.assert_allclose(alone, together.probabilities[:5], atol=1e-4)


def test_the_trainer_scores_and_predicts_as_the_model_does(trained):
    model, data = trained
    expected = model.predict(TARGET).labels
    (scores,) = quiet_trainer().test(model, data, verbose=False)
    assert scores["target_accuracy"] == pytest.approx(100 * np.mean(expected == NAMES[TARGET_INDICES]))
    assert [label for part in quiet_trainer().predict(model, data) for label in part.labels] == list(expected)


def test_the_baseline_sees_no_target_row(trained):
    model, _ = trained
    states = []
    for target in (TARGET, -3 * TARGET[:7]):
        baseline = model.baseline() or type(model)(**model.settings())
        states.append(tensors(fit(baseline, PairedDataModule(SOURCE, INDICES, target, batch_size=16), steps=3)))
    torch.testing.assert_close(*states, rtol=0, atol=0)


def test_more_columns_than_rows_with_duplicates_and_constants(name):
    source, labels, target, _ = shifted_blobs(20, 20, width=800)
    for rows in (source, target):
        rows[:, :50], rows[:, 50:100], rows[3] = 1, rows[:, 100:150], rows[0]
    model, _ = train(name, None, source=source, target=target, labels=np.array([1, 5, 9])[labels][:, None])
    predictions = model.predict(target)
    assert np.isfinite(predictions.probabilities).all()
    assert set(predictions.labels.tolist()) <= {1, 5, 9}


def test_several_sources_of_unequal_size_one_lacking_a_class(name):
    rows, labels, _, _ = shifted_blobs(245)
    small = np.flatnonzero(labels < 2)[:10]
    sources = [Domain("a", rows[small], labels[small]), Domain("b", rows[10:210], labels[10:210])]
    sources.append(Domain("c", rows[210:], labels[210:]))
    model, _ = train(name, None, source=sources, labels=None)
    assert model.predict(rows, domain="b").probabilities.shape == (245, 3)
    assert model.predict(rows, domain="source").probabilities.shape == (245, 3)
    with pytest.raises(InputError, match=r"a, b, c, .*target"):
        model.predict(rows, domain="d")


def test_bad_rows_and_an_unfitted_model_are_refused(name, trained):
    with pytest.raises(InputError, match="has 5 features a row, but the model has 8"):
        trained[0].predict(TARGET[:, :5])
    with pytest.raises(InputError, match="not fitted"):
        instantiate("model", f"model={name}").predict(TARGET)


@pytest.mark.parametrize("name", ["dwmd", "dsf", "nn"])
def test_a_preset_has_the_defaults_of_its_class(name):
    model = instantiate("model", f"model={name}")
    assert model.settings() == type(model)().settings()
