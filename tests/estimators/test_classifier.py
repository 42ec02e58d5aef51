import pickle
import signal

import hydra
import numpy as np
import pytest
import scipy.sparse
import sklearn
import torch
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from lightning_da import (
    DomainAdaptationClassifier,
    DSFModule,
    HiddenMatchingModule,
    InputError,
    adaptation_pipeline,
    load_model,
)
from lightning_da.metrics import MMD
from tests.inputs.support import PRESETS
from tests.samples import COLUMNS
from tests.support import shifted_blobs

X, Y, TARGET, TRUTH = shifted_blobs()


@pytest.mark.parametrize("preset", PRESETS)
def test_every_model_clones_fits_and_pickles(frames, preset):
    source, target = frames
    estimator = clone(DomainAdaptationClassifier(preset, max_steps=2))
    assert estimator.fit(source[COLUMNS], source["species"], X_target=target) is estimator
    probabilities = estimator.predict_proba(target[COLUMNS])
    assert estimator.classes_.tolist() == ["oak", "pine tree", "érable"]
    assert estimator.predict(target).tolist() == estimator.model_.predict(target[COLUMNS]).labels.tolist()
    np.testing.assert_allclose(probabilities.sum(1), 1, rtol=1e-5)
    assert estimator.transform(target).shape == (45, len(estimator.get_feature_names_out()))
    restored = pickle.loads(pickle.dumps(estimator))
    np.testing.assert_array_equal(restored.predict_proba(target.iloc[:, ::-1]), probabilities)


@pytest.mark.parametrize("preset", [None, "dsf"])
def test_it_fits_the_model_that_the_command_line_does(cli, job, frames, preset):
    source, target = frames
    folder = cli(
        *job, *([f"model={preset}"] if preset else []), "trainer.max_steps=3", "baseline=false", "seed=4"
    ).folder
    estimator = DomainAdaptationClassifier(preset, max_steps=3, random_state=4)
    estimator.fit(source[COLUMNS], source["species"], target)
    expected = load_model(folder / "lab-field/model.ckpt").predict(target[COLUMNS])
    np.testing.assert_allclose(estimator.predict_proba(target), expected.probabilities, atol=1e-5)


def test_the_pipeline_passes_the_target_through_earlier_steps():
    source, target = X * 1000, TARGET * 1000
    classifier = DomainAdaptationClassifier("dsf", preprocess="none", max_steps=1)
    pipeline = clone(adaptation_pipeline(StandardScaler(), PCA(4), classifier)).fit(source, Y, X_target=target)
    earlier = make_pipeline(StandardScaler(), PCA(4)).fit(source)
    by_hand = clone(classifier).fit(earlier.transform(source), Y, earlier.transform(target))
    restored = pickle.loads(pickle.dumps(pipeline))
    np.testing.assert_allclose(
        restored.predict_proba(target), by_hand.predict_proba(earlier.transform(target)), atol=1e-3
    )
    assert not sklearn.get_config()["enable_metadata_routing"]


def test_a_plain_pipeline_would_leave_the_target_unscaled():
    def target_mean(pipeline):
        return pipeline[-1].transform(pipeline[0].transform(TARGET + 50)).mean()

    steps = StandardScaler(), DomainAdaptationClassifier("nn", preprocess="zscore")
    assert target_mean(adaptation_pipeline(*steps).fit(X, Y, X_target=TARGET + 50)) == pytest.approx(0, abs=1e-5)
    assert abs(target_mean(make_pipeline(*steps).fit(X, Y, domainadaptationclassifier__X_target=TARGET + 50))) > 0.5


def test_a_grid_search_over_a_pipeline():
    pipeline = adaptation_pipeline(StandardScaler(), DomainAdaptationClassifier("nn"))
    grid = {"domainadaptationclassifier__preprocess": ["none", "zscore"]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, Y, X_target=TARGET)
    assert search.score(TARGET, TRUTH) > 0.9


def test_a_module_is_copied_and_gets_its_presets_batch():
    module = DSFModule(n_components=6, optimizer="lbfgs")  # which refuses mini-batches
    estimator = DomainAdaptationClassifier(module, max_steps=1).fit(X, Y, TARGET)
    assert estimator.transform(TARGET).shape == (45, 6)
    assert not list(module.parameters())


@pytest.mark.parametrize("metric", ["mmd", MMD()])
def test_a_presets_metric_and_settings_can_be_replaced(metric):
    estimator = DomainAdaptationClassifier("dwmd", metric=metric, model_params={"hidden": [5]}, max_steps=1)
    estimator.fit(X, Y, TARGET)
    assert isinstance(estimator.model_.matching.metric, MMD)
    assert estimator.transform(TARGET).shape == (45, 5)


def test_several_sources_each_get_their_own_statistics():
    names = np.array(["lab", "ward"] * 30)
    rows = X + 100 * (names == "ward")[:, None]
    features = DomainAdaptationClassifier("nn", preprocess="zscore").fit_transform(rows, Y, TARGET, domains=names)
    np.testing.assert_allclose(features[1::2], StandardScaler().fit_transform(X[1::2]), atol=1e-5)


def test_sparse_rows_and_float_labels():
    estimator = DomainAdaptationClassifier("nn").fit(scipy.sparse.csr_array(X), Y * 4.0 - 1, TARGET)
    predicted = estimator.predict(scipy.sparse.csr_array(X))
    assert predicted.dtype == float
    assert predicted.tolist() == (Y * 4 - 1).tolist()


def test_it_leaves_the_callers_hydra_and_random_state_alone():
    state = torch.get_rng_state()
    with hydra.initialize(version_base="1.3"):
        DomainAdaptationClassifier("dwmd", max_steps=1).fit(X, Y, TARGET)
        assert hydra.compose(overrides=["+own=1"]) == {"own": 1}
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "dfs"}, "Did you mean dsf"),
        ({"model": "nn", "metric": "mmd"}, "would do nothing"),
        ({"model": "source_only", "metric": "mmd"}, "would do nothing"),
        ({"model": "dsf", "model_params": {"alpah": 1}}, "Try alpha"),
        ({"model": DSFModule(), "model_params": {"alpha": 1}}, "pass them to the module"),
    ],
)
def test_mistaken_settings(options, message):
    with pytest.raises(InputError, match=message):
        DomainAdaptationClassifier(**options).fit(X, Y, TARGET)


def test_mistaken_data(frames):
    estimator, (source, target) = DomainAdaptationClassifier("nn"), frames
    with pytest.raises(NotFittedError):
        estimator.predict(X)
    with pytest.raises(ValueError, match="continuous"):
        estimator.fit(X, X[:, 0], TARGET)
    with pytest.raises(InputError, match=r"X_target.*7 features"):
        estimator.fit(X, Y, TARGET[:, 1:])
    with pytest.raises(InputError, match=r'X_target lacks columns.*"pH"'):
        estimator.fit(source[COLUMNS], source["species"], target.drop(columns="pH"))
    with pytest.warns(UserWarning, match="nothing is adapted"):
        estimator.fit(X, Y)


class Signalled(HiddenMatchingModule):
    number = signal.SIGINT

    def on_train_batch_end(self, *arguments):
        signal.raise_signal(self.number)


def test_signals_end_a_subclass_fit_as_they_end_any_other(monkeypatch):
    estimator, handler = DomainAdaptationClassifier(Signalled(), max_steps=5), signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        estimator.fit(X, Y, TARGET)
    assert signal.getsignal(signal.SIGINT) is handler
    monkeypatch.setattr(Signalled, "number", signal.SIGTERM)
    with pytest.raises(SystemExit, match="143"):
        estimator.fit(X, Y, TARGET)
