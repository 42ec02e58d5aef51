"""The names and forms of an exported graph's inputs."""

import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from lightning_da import DomainAdaptationClassifier, DomainAdaptationRegressor, export_onnx
from tests.support import shifted_blobs

ROWS, LABELS, _, _ = shifted_blobs(width=2)
TABLE = pd.DataFrame(ROWS, columns=["a", "b"])


def exported(estimator, table, labels):
    estimator.fit(table, labels, X_target=table)
    session = onnxruntime.InferenceSession(export_onnx(estimator.model_, "model.onnx"))
    return session, {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}


def test_a_table_of_numbers_with_a_category_among_them_takes_rows_or_its_columns():
    table = TABLE.rename(columns={"b": "rows"}).assign(week=range(1, 61), sensor_id=np.arange(60) // 2 % 6 + 1)
    estimator = DomainAdaptationClassifier("source_only", max_steps=20, categorical=["sensor_id"])
    session, metadata = exported(estimator, table, LABELS)
    new = table[:8].assign(sensor_id=[1, 2, 3, 4, 5, 6, 99, np.nan])
    expected = estimator.predict_proba(new)

    assert metadata["columns"] == list(table)
    by_column = {name: new[column].to_numpy("float32") for column, name in metadata["inputs"].items()}
    by_column["sensor_id"] = np.array(["1", "2", "3", "4", "5", "6", "99", ""], object)
    for feed in ({"rows": new.to_numpy("float32")}, by_column):
        _, probabilities, _ = session.run(None, feed)
        np.testing.assert_allclose(probabilities, expected, atol=1e-5)


def test_ids_that_float32_cannot_tell_apart_are_taken_only_as_text():
    table = TABLE.assign(sensor_id=10**9 + np.arange(60) % 3)
    session, _ = exported(DomainAdaptationClassifier("nn", categorical=["sensor_id"]), table, LABELS)
    assert [each.name for each in session.get_inputs()] == ["a", "b", "sensor_id"]


@pytest.mark.parametrize(
    ("estimator", "labels", "names"),
    [
        (DomainAdaptationRegressor("source_only", max_steps=2), ROWS[:, 0], ["upper", "prediction"]),
        (DomainAdaptationClassifier("nn", model_params={"unknown": True}), LABELS, ["unknown_score", "label"]),
    ],
)
def test_a_column_may_have_the_name_of_any_output(estimator, labels, names):
    table = TABLE.set_axis(names, axis=1).assign(site=np.array(["north", "south"])[np.arange(60) % 2])
    session, metadata = exported(estimator, table, labels)
    assert metadata["inputs"] == {name: f"_{name}" for name in names} | {"site": "site"}
    feed = {f"_{name}": table[name].to_numpy("float32") for name in names} | {"site": table["site"].to_numpy(object)}
    np.testing.assert_allclose(session.run(names[:1], feed)[0], estimator.model_.predict(table)[-1], atol=1e-4)


def test_categories_that_differ_only_in_case_stay_apart():
    chords = pd.Categorical(np.array(["Cm", "CM", "G"])[np.arange(60) // 2 % 3])
    estimator = DomainAdaptationClassifier("source_only", max_steps=20)
    session, _ = exported(estimator, TABLE.assign(chord=chords), LABELS)
    new = TABLE.iloc[[0] * 5].assign(chord=["Cm", "CM", "G", "g", "cm"])
    feed = {name: new[name].to_numpy(object if name == "chord" else "float32") for name in new}
    (probabilities,) = session.run(["probabilities"], feed)
    np.testing.assert_allclose(probabilities, estimator.predict_proba(new), atol=1e-5)
    assert np.abs(probabilities[0] - probabilities[1]).max() > 1e-4
