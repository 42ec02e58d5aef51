"""A table of several batches: each row gets its own batch's correction, and corrected columns keep their names."""

import numpy as np
import pandas as pd
import pytest

import lightning_da as da
from lightning_da.cli.predict import main as predict

NUMBERS = ["mass", "length", "price"]
CENTRE, SCALE = np.array([50, 200, 1500]), np.array([5, 20, 200])


def batches(offsets, size=100):
    """The table as it was measured, and its numbers without the batches' offsets."""
    random = np.random.default_rng(0)
    labels, batch = random.integers(0, 2, size * len(offsets)), np.tile(list(offsets), size)
    clean = (random.normal(size=(len(labels), 3)) + 2.5 * labels[:, None]) * SCALE + CENTRE
    measured = clean + np.array([offsets[name] for name in batch])[:, None] * SCALE
    colours = random.choice(["red", "dark grey"], len(labels))
    return pd.DataFrame(measured, columns=NUMBERS).assign(colour=colours, label=labels, batch=batch), clean


TABLE, CLEAN = batches({"b1": 0, "b2": 0, "b3": 4})


@pytest.fixture(scope="module")
def model():
    options = {"domain": "batch", "target_domain": "b3", "shift": "measurement", "baseline": False}
    return da.fit(TABLE, label="label", **options).model


def worst_batch(predicted, table=TABLE):
    return (np.asarray(predicted) == table["label"]).groupby(table["batch"]).mean().min()


def test_a_frame_is_predicted_by_its_column_of_domains(model):
    assert worst_batch(model.predict(TABLE).labels) > 0.93
    assert worst_batch(model.predict(TABLE, "target").labels) < 0.65
    rows = TABLE.drop(columns="batch")
    assert worst_batch(model.predict(rows).labels) < 0.65
    np.testing.assert_array_equal(model.predict(rows, TABLE["batch"]).labels, model.predict(TABLE).labels)
    own = TABLE["batch"] == "b2"
    np.testing.assert_array_equal(model.transform(TABLE)[own], model.transform(rows[own], "b2"))
    with pytest.raises(da.InputError, match="2 names for 300 rows"):
        model.predict(rows, ["b1", "b3"])


def test_a_streamed_file_is_predicted_as_the_frame(model):
    table = pd.concat([TABLE] * 250, ignore_index=True).assign(padding="x" * 100)
    table.to_csv("long.csv", index=False)
    predicted = da.predict_file(model, "long.csv")
    assert "First seen" in predicted.attrs["notes"][-1]
    np.testing.assert_array_equal(predicted["prediction"], np.tile(model.predict(TABLE).labels, 250))


def test_a_new_domain_is_treated_as_the_target_with_a_note(model):
    table = TABLE.replace({"batch": {"b3": "b4"}})
    with pytest.warns(UserWarning, match='the domain "b4".* its target, "b3"'):
        assert worst_batch(model.predict(table).labels) > 0.93
    table.to_csv("new.csv", index=False)
    assert any('the domain "b4"' in note for note in da.predict_file(model, "new.csv").attrs["notes"])


def test_source_stands_for_each_rows_own_of_several_or_else_the_first():
    table, _ = batches({"b1": 0, "b2": -4, "b3": 4})
    table = table.drop(columns="colour")
    options = {"domain": "batch", "target_domain": "b3", "preprocess": "zscore", "model": "nn"}
    model = da.fit(table, label="label", **options).model
    table.to_csv("all.csv", index=False)
    expected = model.predict(table, table["batch"].replace("b3", "b1")).labels
    predicted = da.predict_file(model, "all.csv", domain="source")
    assert predicted["prediction"].tolist() == expected.tolist() == model.predict(table, "source").labels.tolist()
    assert 'as the first one\'s, "b1"' in predicted.attrs["notes"][0]
    assert worst_batch(expected[table["batch"] != "b3"], table[table["batch"] != "b3"]) == 1


def test_corrected_columns_keep_their_names_and_units(model):
    corrected = model.correct(TABLE.set_axis(TABLE.index + 7))
    assert corrected.index[0] == 7
    assert corrected.drop(columns=NUMBERS).to_dict("list") == TABLE.drop(columns=NUMBERS).to_dict("list")
    errors = np.abs(corrected[NUMBERS].to_numpy() - CLEAN) / SCALE
    assert errors[TABLE["batch"] != "b3"].max() < 1e-4
    assert errors[TABLE["batch"] == "b3"].mean() < 0.4

    model.save("model.ckpt")
    TABLE.to_csv("all.csv", index=False)
    assert predict(["checkpoint=model.ckpt", "input=all.csv", "features=corrected.csv"]) == 0
    written = pd.read_csv("corrected.csv", index_col="id")
    pd.testing.assert_frame_equal(written, model.correct(TABLE)[list(written)], check_dtype=False, check_names=False)
    assert list(written) == [*NUMBERS, "colour"]


def test_an_estimator_goes_by_the_column_that_named_its_sources():
    source, target = TABLE[TABLE["batch"] != "b3"], TABLE[TABLE["batch"] == "b3"]
    estimator = da.DomainAdaptationClassifier(shift="measurement")
    estimator.fit(source[NUMBERS], source["label"], target[NUMBERS], domains=source["batch"])
    assert worst_batch(estimator.predict(TABLE)) > 0.93
    assert worst_batch(estimator.predict(TABLE[NUMBERS], domain=TABLE["batch"])) > 0.93
    assert worst_batch(estimator.predict(TABLE[NUMBERS])) < 0.65
    assert np.abs((estimator.correct(TABLE)[NUMBERS] - CLEAN) / SCALE).to_numpy().mean() < 0.15
    assert list(estimator.set_output(transform="pandas").transform(TABLE)) == NUMBERS
