"""auto with a learner other than its default."""

import pickle

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from lightning_da import AutoModule, DomainAdaptationClassifier, InputError, PairedDataModule, export_onnx
from tests.methods.problems import score, solved
from tests.methods.test_auto import PROBLEMS


def test_without_adaptation_the_model_is_the_learner():
    source, labels, target, _ = (part.astype(np.float32) for part in PROBLEMS["self_training"])
    expected = RandomForestClassifier(10, random_state=3).fit(source, labels).predict_proba(target)
    model = solved(source, labels, target, learner=RandomForestClassifier(10, random_state=3), adapt=False)
    np.testing.assert_allclose(model.predict(target).probabilities, expected, atol=1e-6)


@pytest.mark.parametrize("learner", [GaussianNB(), RandomForestClassifier(20)], ids=str)
@pytest.mark.parametrize("name", ["alignment", "self_training"])
def test_any_learner_is_adapted_repeatably_and_left_unfitted(learner, name):
    source, labels, target, truth = PROBLEMS[name]
    model, again = (solved(source, labels, target, learner=learner) for _ in range(2))
    assert model.choice != "no_adaptation"
    assert (
        score(model, target, truth)
        >= 97
        > score(solved(source, labels, target, learner=learner, adapt=False), target, truth)
    )
    assert f"classifier is {type(learner).__name__}" in model.reasons[0]
    np.testing.assert_array_equal(again.predict(target).probabilities, model.predict(target).probabilities)
    assert model.baseline().learner is learner
    assert not hasattr(learner, "classes_")


def test_it_pickles_and_says_that_it_cannot_be_saved(tmp_path):
    source, labels, target, _ = PROBLEMS["alignment"]
    estimator = DomainAdaptationClassifier(model_params={"learner": GaussianNB()}).fit(source, labels, target)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(estimator)).predict_proba(target), estimator.predict_proba(target)
    )
    for store in (estimator.model_.save, lambda path: export_onnx(estimator.model_, path)):
        with pytest.raises(InputError, match="cannot hold this model's learner, GaussianNB"):
            store("model")
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("learner", "message"),
    [(LinearSVC(), "predict_proba"), (GaussianNB, "predict_proba"), ("blnd", "Did you mean blend")],
)
def test_what_is_no_learner_is_named(learner, message):
    with pytest.raises(InputError, match=message):
        AutoModule(learner=learner)


def test_a_frozen_learner_is_refused():
    source, labels, target, _ = PROBLEMS["no_adaptation"]
    with pytest.raises(InputError, match="The learner is frozen"):
        solved(source, labels, target, learner=FrozenEstimator(GaussianNB().fit(source, labels)))


def test_a_learner_gets_the_row_weights_or_says_that_it_takes_none():
    source, labels, target, _ = PROBLEMS["no_adaptation"]
    data = PairedDataModule(source, labels, target, weights=1 + 3 * (labels == 0))
    model = AutoModule(learner=make_pipeline(StandardScaler(), GaussianNB())).fit(data)
    np.testing.assert_allclose(model.stages.predictor.estimator[-1].class_prior_, np.array([4, 1, 1, 1]) / 7, atol=1e-6)
    with pytest.raises(InputError, match="KNeighborsClassifier takes no row weights"):
        AutoModule(learner=KNeighborsClassifier()).fit(data)
