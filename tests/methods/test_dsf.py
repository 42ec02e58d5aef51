import numpy as np
import pytest
import torch
from pytorch_lightning.callbacks import ModelCheckpoint
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import normalize

from lightning_da import DSFModule, InputError, NearestNeighbourModule, PairedDataModule, load_model
from lightning_da.methods import neighbours
from tests.support import fit, instantiate, options, shifted_blobs

SOURCE, LABELS, TARGET, TARGET_LABELS = shifted_blobs()
ACTIVATIONS = {"soft_abs": lambda x: np.sqrt(x**2 + 1e-5), "sigmoid": expit, "tanh": np.tanh}


def full_batch(source=SOURCE, labels=LABELS, target=TARGET, **settings):
    return PairedDataModule(source, labels, target, batch_size=None, **settings)


def attached(**settings):
    data = full_batch(dtype=torch.float64)
    model = DSFModule(**{"n_components": 5, "signed": "keep"} | settings).double()
    model.attach(data)
    return model, next(iter(data.train_dataloader()))


def features(rows, weight, activation="soft_abs"):
    return normalize(normalize(ACTIVATIONS[activation](rows @ weight), axis=0), axis=1)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("reduction", "regression_target"), [("mean", "one_hot"), ("sum", "class_number")])
def test_the_losses_against_scikit_learn(activation, reduction, regression_target):
    weights = {"alpha": 0.3, "beta": 2.0, "gamma": 5.0, "ridge": 0.01}
    model, batch = attached(activation=activation, reduction=reduction, regression_target=regression_target, **weights)
    weight = (model.gain * model.weight).detach().numpy()
    source, target = features(SOURCE, weight, activation), features(TARGET, weight, activation)
    wanted = np.eye(3)[LABELS] if regression_target == "one_hot" else LABELS + 1.0
    regression = Ridge(0.01 * 60, fit_intercept=False).fit(source, wanted)
    ado = (np.sum((regression.predict(source) - wanted) ** 2) + 0.01 * 60 * np.sum(regression.coef_**2)) / 2
    expected = {
        "sparsity": np.abs(target).sum() / (45 if reduction == "mean" else 1),
        "ado": ado / (60 if reduction == "mean" else 1),
        "discrepancy": np.sum((source.mean(0) - target.mean(0)) ** 2),
    }
    expected["loss"] = 0.3 * expected["sparsity"] + 2 * expected["ado"] + 5 * expected["discrepancy"]
    assert {name: term.item() for name, term in model.objective(batch).items()} == pytest.approx(expected, rel=1e-9)


def test_the_gradient_is_exact_though_the_regression_is_held_constant():
    model, batch = attached()
    assert torch.autograd.gradcheck(lambda _: model.objective(batch)["loss"], model.weight)


def test_the_printed_gradient_is_the_papers_equation_15():
    model, batch = attached(gradient="printed", init="random", reduction="sum", use_ado=False, use_metric=False)
    model.objective(batch)["sparsity"].backward()
    projected = TARGET @ model.weight.detach().numpy()
    activations = ACTIVATIONS["soft_abs"](projected)
    columns = 1 / np.linalg.norm(activations, axis=0)
    rows = 1 / np.linalg.norm(activations * columns, axis=1, keepdims=True)
    np.testing.assert_allclose(model.weight.grad, TARGET.T @ (rows * columns * projected / activations), rtol=1e-8)


@pytest.mark.parametrize(
    ("switch", "term"), [("use_sparsity", "sparsity"), ("use_ado", "ado"), ("use_metric", "discrepancy")]
)
def test_each_switch_removes_its_loss_and_changes_training(switch, term):
    whole, reduced = (fit(DSFModule(n_components=5, **{switch: on}), full_batch(), steps=1) for on in (True, False))
    assert set(whole.terms) - set(reduced.terms) == {term}
    assert not torch.allclose(whole.weight, reduced.weight, atol=1e-5)


def test_a_mini_batchs_sums_are_scaled_to_the_domain():
    model, batch = attached(reduction="sum")
    doubled = type(batch)(batch.source.repeat(2, 1), batch.labels.repeat(2), batch.target.repeat(2, 1))
    torch.testing.assert_close(model.objective(doubled), model.objective(batch))


def test_ado_separates_xor():
    corners, labels = np.array([[0.0, 1], [1, 0], [0, 0], [1, 1]]), np.array([0, 0, 1, 1])
    assert LogisticRegression(C=1e4).fit(corners, labels).score(corners, labels) < 1
    model = DSFModule(n_components=2, use_sparsity=False, use_metric=False, init="random")
    learned = fit(model, full_batch(corners, labels, corners)).transform(corners, "source")
    assert model.terms["ado"] < 0.02  # a constant guess leaves 0.25
    assert LogisticRegression().fit(learned, labels).score(learned, labels) == 1


def test_splitting_signs_tells_x_from_minus_x():
    labels = np.arange(80) % 2
    source, target = (np.random.default_rng(seed).normal(2 * labels[:, None] - 1, 0.3, (80, 6)) for seed in (0, 1))
    models = [fit(DSFModule(8, signed=signed), full_batch(source, labels, target), 2) for signed in ("auto", "keep")]
    split, kept = (np.mean(model.predict(target).labels == labels) for model in models)
    assert split == 1
    assert kept < 0.75


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
@pytest.mark.parametrize("batch_size", [None, 16])
def test_it_learns_at_any_scale_from_full_and_mini_batches(scale, batch_size):
    data = PairedDataModule(scale * SOURCE, LABELS, scale * TARGET, batch_size=batch_size)
    model = fit(DSFModule(n_components=20), data, steps=20 if batch_size else 2)
    assert np.mean(model.predict(scale * TARGET).labels == TARGET_LABELS) >= 0.95


def test_stored_column_norms_are_those_of_the_whole_domains():
    model = fit(DSFModule(5, signed="keep"), PairedDataModule(SOURCE, LABELS, TARGET, batch_size=8), steps=3)
    weight = (model.gain * model.weight).detach().numpy()
    np.testing.assert_allclose(model.transform(TARGET), features(TARGET, weight), atol=1e-5)
    np.testing.assert_allclose(model.transform(SOURCE, "source"), features(SOURCE, weight), atol=1e-5)


def test_a_checkpoint_from_lightnings_own_callback_predicts():
    saver = ModelCheckpoint("saved")
    model = fit(DSFModule(5), full_batch(), steps=2, callbacks=saver, enable_checkpointing=True)
    expected = model.predict(TARGET).probabilities
    np.testing.assert_array_equal(load_model(saver.best_model_path).predict(TARGET).probabilities, expected)


@pytest.mark.parametrize("metric", options("metric"))
def test_any_metric_takes_the_place_of_mmd(metric):
    model = fit(instantiate("model", "model=dsf", f"metric={metric}", "model.n_components=5"), full_batch(), steps=1)
    assert ("discrepancy" in model.terms) == (metric != "none")
    assert np.mean(model.predict(TARGET).labels == TARGET_LABELS) >= 0.95


def test_settings_that_cannot_work_are_refused():
    with pytest.raises(InputError, match="L-BFGS needs a full batch"):
        fit(DSFModule(optimizer="lbfgs"), PairedDataModule(SOURCE, LABELS, TARGET), steps=1)
    with pytest.raises(InputError, match="All three"):
        DSFModule(use_sparsity=False, use_ado=False, use_metric=False)


def test_nearest_neighbours_in_chunks_against_scipy(monkeypatch):
    monkeypatch.setattr(neighbours, "_BANK_CHUNK", 7)
    model = fit(NearestNeighbourModule(), full_batch(SOURCE + 1000, LABELS, TARGET + 1000))
    distances = cdist(TARGET, SOURCE)
    nearest = np.stack([distances[:, label == LABELS].min(1) for label in range(3)], axis=1)
    np.testing.assert_allclose(model.predict(TARGET + 1000).probabilities, softmax(-nearest, axis=1), atol=1e-3)
