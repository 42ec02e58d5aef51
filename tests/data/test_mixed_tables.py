"""Tables with categories, dates, text and gaps, from files and DataFrames to predictions."""

import json
import pickle

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from lightning_da import (
    AutoModule,
    DomainAdaptationClassifier,
    Files,
    HiddenMatchingModule,
    InputError,
    PairedDataModule,
    export_onnx,
    load_model,
    predict_file,
)
from tests.inputs.mixed import BAD, GOOD, mixed_table, remarks
from tests.support import feature_models, fit, quiet_trainer

JOB = ("data=files", "data.source=lab.csv", "data.target=field.csv")
SOURCE, TARGET = mixed_table(), mixed_table(150, seed=1)


def save(columns=SOURCE.columns):
    SOURCE[columns].to_csv("lab.csv", index=False)
    TARGET[columns].to_csv("field.csv", index=False)


def later_rows():
    """In another order, with an extra column, a new category and another spelling."""
    rows = mixed_table(30, seed=2).drop(columns="label").iloc[:, ::-1].assign(extra="x")
    rows.loc[:1, "site"] = ["Moon", "NORTH"]
    rows.to_csv("new.csv", index=False)
    return rows


@pytest.mark.parametrize("name", feature_models())
def test_every_model_takes_every_type(name):
    estimator = DomainAdaptationClassifier(name, max_steps=8 if "dsf" in name or name == "masf" else 40, batch_size=64)
    estimator.fit(SOURCE.drop(columns="label"), SOURCE["label"], TARGET)
    probabilities = estimator.predict_proba(TARGET)
    assert np.isfinite(probabilities).all()
    assert np.ptp(probabilities[:, 0]) > 0


@pytest.mark.parametrize("name", ["auto", "dwmd"])
def test_the_command_the_loaded_model_and_the_estimator_agree_on_raw_rows(cli, name):
    save()
    outcome, new = cli(*JOB, f"model={name}", "trainer.max_steps=200"), later_rows()
    assert outcome.results["mean_accuracy"] > 75
    kinds = {column["column"]: column["kind"] for column in outcome.results["columns"]}
    assert list(kinds.values()) == ["number", "category", "number", "date", "text", "label"]

    path = outcome.folder / "lab-field/model.ckpt"
    expected = predict_file(path, "new.csv", probabilities=True).filter(like="probability_").to_numpy()
    estimator = DomainAdaptationClassifier(name, max_steps=200).fit(
        SOURCE.drop(columns="label"), SOURCE["label"], TARGET
    )
    model, estimator = load_model(path), pickle.loads(pickle.dumps(estimator))
    typed = new.astype({"site": "category"}).assign(seen=new["seen"].dt.date)
    for rows in (new, pd.read_csv("new.csv"), pd.read_csv("new.csv", dtype=str), typed):
        np.testing.assert_allclose(model.predict(rows).probabilities, expected, atol=1e-6)
        np.testing.assert_allclose(estimator.predict_proba(rows), expected, atol=1e-4)
    alone = np.concatenate([model.predict(new[row : row + 1]).probabilities for row in range(len(new))])
    np.testing.assert_allclose(alone, expected, atol=1e-5)
    by_position = pd.read_csv("new.csv")[list(kinds)[:-1]].to_numpy()
    np.testing.assert_allclose(model.predict(by_position).probabilities, expected, atol=1e-6)
    written = pd.read_csv(outcome.folder / "lab-field/predictions.csv")
    np.testing.assert_allclose(model.predict(TARGET).confidence, written["confidence"], atol=1e-4)


def test_onnx_takes_raw_numbers_and_categories():
    names = {"serviced": "features"}  # which is also an output's name
    source, target, new = (each.rename(columns=names) for each in (SOURCE, TARGET, later_rows()))
    estimator = DomainAdaptationClassifier().fit(source[["load (kW)", "site", "features"]], source["label"], target)
    session = onnxruntime.InferenceSession(export_onnx(estimator.model_, "model.onnx"))
    inputs = json.loads(session.get_modelmeta().custom_metadata_map["inputs"])
    assert inputs == {"load (kW)": "load (kW)", "site": "site", "features": "_features"}
    feed = {name: new[column].to_numpy("float32") for column, name in inputs.items() if column != "site"}
    labels, probabilities = session.run(
        ["label", "probabilities"], feed | {"site": new["site"].fillna("").to_numpy(object)}
    )
    np.testing.assert_allclose(probabilities, estimator.predict_proba(new), atol=1e-4)
    assert labels.tolist() == estimator.predict(new).tolist()


def test_onnx_keeps_its_rows_for_numbers_with_flagged_gaps_and_an_id():
    source, target = (
        each[["load (kW)", "serviced"]].astype(float).assign(row=range(len(each))) for each in (SOURCE, TARGET)
    )
    estimator = DomainAdaptationClassifier("nn").fit(source, SOURCE["label"], target)
    assert estimator.model_.schema.columns == ["load (kW)", "load (kW) is empty", "serviced"]
    session = onnxruntime.InferenceSession(export_onnx(estimator.model_, "model.onnx"))
    assert json.loads(session.get_modelmeta().custom_metadata_map["columns"]) == list(source)
    (probabilities,) = session.run(["probabilities"], {"rows": target.to_numpy("float32")})
    np.testing.assert_allclose(probabilities, estimator.predict_proba(target), atol=2e-3)


@pytest.mark.parametrize(("column", "kind"), [("remark", "text"), ("seen", "date")])
def test_export_names_what_a_graph_cannot_hold(column, kind):
    estimator = DomainAdaptationClassifier("nn").fit(SOURCE[["site", column]], SOURCE["label"], TARGET)
    with pytest.raises(InputError, match=f'cannot encode the {kind} in "{column}". Deploy the checkpoint'):
        export_onnx(estimator.model_, "model.onnx")


def test_integer_column_names_are_matched_by_name():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 3)), columns=[400, 500, 600])
    labels = rows.to_numpy().argmax(1)
    estimator = DomainAdaptationClassifier("nn").fit(rows, labels, rows[[600, 400, 500]])
    assert estimator.predict(rows[[500, 600, 400]]).tolist() == labels.tolist()


@pytest.mark.parametrize("model", [AutoModule, HiddenMatchingModule])
def test_a_trainer_fits_validates_and_predicts_on_dataframes(model):
    held = mixed_table(40, seed=3)
    data = PairedDataModule(
        SOURCE.drop(columns="label"), SOURCE["label"], TARGET, TARGET["label"], validation=(held, held["label"])
    )
    model, trainer = fit(model(), data, steps=200), quiet_trainer()
    predicted = np.concatenate([part.labels for part in trainer.predict(model, data)])
    assert predicted.tolist() == model.predict(TARGET).labels.tolist()
    assert (predicted == TARGET["label"]).mean() > 0.75
    score = trainer.validate(model, data, verbose=False)[0]["val_accuracy"]
    assert score == pytest.approx(100 * (model.predict(held, "source").labels == held["label"]).mean(), abs=1e-3)


def test_self_training_learns_words_that_only_the_target_has():
    rng = np.random.default_rng(0)
    labels, truth = rng.random(300) < 0.5, rng.random(400) < 0.5
    source = pd.DataFrame({"remark": remarks(labels, rng)})
    target = pd.DataFrame({"remark": remarks(truth, rng, [*GOOD[:1], "great", "super"], [*BAD[:1], "awful", "rusty"])})
    data = PairedDataModule(source, labels, target)
    unadapted, adapted = (AutoModule(adapt=adapt).fit(data) for adapt in (False, True))
    assert (unadapted.predict(target).labels == truth).mean() < 0.85
    assert (adapted.predict(target).labels == truth).mean() > 0.95

    other = AutoModule(adapt=False).fit(PairedDataModule(source, labels, target[:50]))
    assert (other.predict(target).labels == unadapted.predict(target).labels).mean() > 0.98


def test_the_validators_that_refit_work_on_text(cli):
    save()
    assert cli(*JOB, "validators=all").results["runs"][0]["validators"]["source_holdout"] > 70


@pytest.fixture
def sites():
    parts = {"A": SOURCE, "B, east": TARGET, "3": mixed_table(100, seed=4)}
    table = pd.concat([part.assign(plant=name) for name, part in parts.items()]).sample(frac=1, random_state=0)
    table.drop(columns="remark").to_csv("all.csv", index=False)
    return table.reset_index(drop=True).drop(columns="remark")


def test_a_table_split_by_a_column_gives_what_two_files_do(cli, sites):
    for name, path in (("A", "lab.csv"), ("B, east", "field.csv")):
        sites[sites["plant"] == name].drop(columns="plant").to_csv(path, index=False)
    split = (
        "data=files",
        "data.source=all.csv",
        "data.domain=plant",
        "data.source_domain=a",
        "data.target_domain=B, east",
    )
    own, two = (next(cli(*job, folder=job[1][12:15]).folder.glob("*/predictions.csv")) for job in (split, JOB))
    own, two = pd.read_csv(own), pd.read_csv(two)
    assert own["id"].tolist() == sites.index[sites["plant"] == "B, east"].tolist()
    pd.testing.assert_frame_equal(own.drop(columns="id"), two.drop(columns="id"))


def test_each_domain_is_left_out_in_turn_and_its_labels_shape_nothing(sites):
    def inputs(table):
        table.assign(part=[f"p{n % 60}" for n in range(len(table))]).to_csv("all.csv", index=False)
        job = Files("all.csv", domain="plant")
        assert {task.target: len(task.sources) for task in job.tasks()} == {"A": 2, "B, east": 2, "3": 2}
        return {task.target: job.datamodule(task).target.all() for task in job.tasks()}

    before = inputs(sites)
    for name in before:
        flipped = (
            sites["label"].map({"faulty": "sound", "sound": "faulty"}).where(sites["plant"] == name, sites["label"])
        )
        after = inputs(sites.assign(label=flipped))
        assert [each for each in after if after[each].equal(before[each])] == [name]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"domain": "plnt"}, 'no column "plnt" for data.domain. Did you mean'),
        ({"domain": "plant", "target_domain": "C"}, 'has no value "C" for data.target_domain'),
        ({"domain": "plant", "source_domain": "A", "target_domain": "A"}, "is in both"),
        ({"domain": "site"}, "the domain is missing"),
        ({"source_domain": "A"}, "Name it: data.domain"),
        ({"domain": "plant", "target": "all.csv"}, "data.domain splits one table"),
    ],
)
def test_a_wrong_split_is_refused(sites, options, message):
    with pytest.raises(InputError, match=message):
        Files("all.csv", **options).tasks()
