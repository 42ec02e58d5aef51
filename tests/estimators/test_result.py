"""The estimators' Result, groups, weights and labels."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError

import lightning_da as da
from lightning_da.estimators.job import Job
from tests.estimators.test_fit import assert_same, domains
from tests.methods.problems import clusters
from tests.support import shifted_blobs

X, Y, TARGET, TRUTH = shifted_blobs()


@pytest.mark.parametrize(
    ("kind", "estimator"),
    [("classes", da.DomainAdaptationClassifier("coral")), ("values", da.DomainAdaptationRegressor("dsf", max_steps=2))],
)
def test_an_estimators_result_is_that_of_fit(kind, estimator):
    source, target, truth = domains(kind)
    rows, labels = source.iloc[:, :-1], source.iloc[:, -1]
    result = estimator.fit(rows, labels, target).result_
    assert result.model is estimator.model_
    assert result.predictions.index.equals(target.index)
    assert result.predictions["prediction"].tolist() == estimator.predict(target).tolist()
    assert_same(result, da.fit(source, target, labels.name, model=estimator.model, max_steps=estimator.max_steps))
    result.save("run", plots=False)
    again = da.load_result("run", source=rows, target=target, label=labels)
    assert_same(again.answer(truth[:9]), result.answer(truth[:9]))


def test_it_is_worked_out_once_when_asked_for_and_is_no_part_of_a_pickle(monkeypatch):
    calls, result = [], Job.result
    monkeypatch.setattr(Job, "result", lambda *arguments: calls.append(1) or result(*arguments))
    estimator = da.DomainAdaptationClassifier("nn")
    with pytest.raises(NotFittedError):
        _ = estimator.result_
    stored = pickle.dumps(estimator.fit(X, Y, np.tile(TARGET, (200, 1))))
    estimator._repr_html_()
    assert not calls
    assert len(stored) < TARGET.nbytes * 200 / 4
    first = estimator.fit(X, Y, TARGET).result_
    assert estimator.result_ is first
    assert len(calls) == 1
    restored = pickle.loads(pickle.dumps(estimator))
    assert restored.predict(TARGET).tolist() == estimator.predict(TARGET).tolist()
    with pytest.raises(AttributeError, match="a pickle or a copy leaves out"):
        _ = restored.result_
    assert len(estimator.fit(X, Y, TARGET[:20]).result_.predictions) == 20


def test_groups_and_weights_reach_the_rows_of_each_source():
    names, groups, weights = np.array(["ward", "lab"] * 30), np.arange(60) // 6, np.arange(60.0)
    estimator = da.DomainAdaptationClassifier("source_only", max_steps=1)
    data = estimator.fit(X, Y, TARGET, names, groups=groups, sample_weight=weights).result_.contents.data.training
    order = np.argsort(names, kind="stable")
    codes = np.concatenate(data.source_groups)
    assert ((codes[:, None] == codes) == (groups[order, None] == groups[order])).all()
    np.testing.assert_allclose(np.concatenate(data.source_weights), weights[order] / weights.mean(), rtol=1e-6)


def test_weights_decide_between_rows_that_disagree():
    rows, labels = np.vstack([X, X]), np.concatenate([Y, (Y + 1) % 3])
    estimator = da.DomainAdaptationClassifier("source_only", max_steps=60, model_params={"lr": 0.03})
    for half, expected in (([9, 1], Y), ([1, 9], (Y + 1) % 3)):
        pipeline = da.adaptation_pipeline(PCA(), clone(estimator))
        pipeline.fit(rows, labels, X_target=X, sample_weight=np.repeat(half, 60))
        assert pipeline.score(X, expected) > 0.9
    with pytest.raises(da.InputError, match=r"cannot use row weights\. Leave sample_weight out"):
        da.DomainAdaptationClassifier("gfk").fit(X, Y, TARGET, sample_weight=np.arange(60))


def test_labels_that_are_partly_numbers_and_partly_their_text_are_one_set_of_classes():
    mixed = pd.Series([str(label) if row % 2 else int(label) for row, label in enumerate(Y)])
    for rows in (X, pd.DataFrame(X).add_prefix("x")):
        estimator = da.DomainAdaptationClassifier("nn").fit(rows, mixed, rows)
        assert estimator.classes_.tolist() == [0, 1, 2]
        assert estimator.score(rows, mixed) == 1


def test_integer_classes_are_scored_with_unknown_rows():
    source, labels, target, truth = clusters(160, 120, classes=8, width=70, drift=0.1)
    estimator = da.DomainAdaptationClassifier("nn", model_params={"unknown": True})
    predicted = estimator.fit(source[labels < 6], labels[labels < 6], target).predict(target)
    right = [found == (label if label < 6 else "unknown") for found, label in zip(predicted, truth, strict=True)]
    assert "unknown" in predicted.tolist()
    assert estimator.score(target, truth) == np.mean(right) > 0.8
    assert estimator.score(target, truth, truth >= 6) == pytest.approx(np.mean(predicted[truth >= 6] == "unknown"))


def test_whole_number_prices_get_only_the_products_own_warning():
    source, target = (pd.DataFrame(rows).add_prefix("x") for rows in (X, TARGET))
    prices, truth = ((100 * rows["x0"]).round().astype(int) for rows in (source, target))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        da.DomainAdaptationClassifier("nn").fit(source, prices, target)
        da.fit(source.assign(price=prices), target.assign(price=truth), "price", model="nn")
    assert [warning.message for warning in caught if "sklearn" in warning.filename] == []
    assert any('task="regression"' in str(warning.message) for warning in caught)
