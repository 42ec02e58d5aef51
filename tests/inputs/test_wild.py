"""Sentinels and wild cells are gaps; long tails, changed units and real groups are not."""

import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from lightning_da import DomainAdaptationClassifier, Files, PairedDataModule, export_onnx, load_model, predict_file
from lightning_da.cli.predict import main as predict
from lightning_da.inputs.rows import is_wild
from lightning_da.inputs.wild import fit_limits
from tests.inputs.support import read_output
from tests.support import shifted_blobs

JOB = ("data=files", "data.source=lab.csv", "data.target=field.csv")
SIZE = 2000


def wild_rows(source, target=None, labels=None):
    """Of one column, in the source and in the target."""
    domains = [np.asarray(values, float)[:, None] for values in (source, source if target is None else target)]
    pairs = zip(domains, fit_limits(domains, 1, labels), strict=True)
    return [np.flatnonzero(is_wild(rows, limits)).tolist() for rows, limits in pairs]


def normal(mean=50, deviation=5, seed=0):
    return np.random.default_rng(seed).normal(mean, deviation, SIZE)


@pytest.mark.parametrize(
    ("value", "count"), [(-9999, 1), (-999, 600), (-99, 5), (999, 3), (9.96921e36, 40), (65535, 2), (5e4, 1), (-7e3, 9)]
)
def test_sentinels_and_far_cells_are_found_in_either_domain(value, count):
    spoiled = np.where(np.arange(SIZE) < count, value, normal())
    assert wild_rows(spoiled, normal(seed=1)) == [list(range(count)), []]
    assert wild_rows(normal(seed=1), spoiled) == [[], list(range(count))]


@pytest.mark.parametrize(
    "draw",
    [
        lambda random: random.lognormal(0, 2.5, SIZE),
        lambda random: random.pareto(1, SIZE),
        lambda random: random.standard_t(2, SIZE),
        lambda random: random.integers(0, 1000, SIZE),
        lambda random: random.random(SIZE) < 0.002,
        lambda random: np.where(random.random(SIZE) < 0.92, 0, random.lognormal(8.7, 1.2, SIZE).clip(0, 99999)),
        lambda random: np.where(random.random(SIZE) < 0.9, 999, random.integers(0, 20, SIZE)),
    ],
    ids=["lognormal", "pareto", "student", "up to 999", "rare flag", "capped gains", "999 for never"],
)
def test_honest_tails_are_kept(draw):
    for seed in range(10):
        random = np.random.default_rng(seed)
        assert wild_rows(draw(random), draw(random)) == [[], []]


@pytest.mark.parametrize("factor", [1e-3, 1e3, 1e6])
def test_a_column_in_another_unit_is_kept_and_has_limits_of_its_own(factor):
    target = factor * normal(seed=1)
    assert wild_rows(normal(), target) == [[], []]
    target[7] = 1e5 * max(factor, 1)
    assert wild_rows(normal(), target) == [[], [7]]


def test_far_values_that_mark_a_class_are_kept():
    marked = np.arange(SIZE) < 30
    values = normal() + 5000 * marked
    assert wild_rows(values, labels=marked.astype(int)) == [[], []]
    assert wild_rows(values, labels=np.arange(SIZE) % 2)[0] == list(range(30))


def tables(mixed=False):
    source, labels, target, truth = shifted_blobs(120, 90, width=4)
    frames = [pd.DataFrame(rows.round(3), columns=[*"abcd"]) for rows in (source, target)]
    extra = [{"site": np.resize(["north", "south"], len(frame))} if mixed else {} for frame in frames]
    return frames[0].assign(**extra[0], label=labels), frames[1].assign(**extra[1], label=truth)


def save(source, target):
    source.to_csv("lab.csv", index=False)
    target.to_csv("field.csv", index=False)


@pytest.mark.parametrize("mixed", [False, True])
def test_a_run_names_the_cells_and_predicts_as_if_they_were_empty(cli, mixed):
    source, target = tables(mixed)
    outputs = []
    for name, sentinel, slip in (("empty", np.nan, np.nan), ("wild", -9999, 4e5)):
        source.loc[4, "b"], target.loc[9, "c"] = sentinel, slip
        save(source, target)
        outcome = cli(*JOB, "model=coral", folder=name)
        outputs.append(pd.read_csv(outcome.folder / "lab-field/predictions.csv"))
    pd.testing.assert_frame_equal(*outputs, atol=1e-5)
    for words in ('lab.csv, row 6, column "b": -9999 is far', 'field.csv, row 11, column "c": 400000 is far'):
        assert words in " ".join(outcome.results["notes"])
        assert words in " ".join(outcome.out.split())


def test_wild_keep_takes_every_number_as_it_stands():
    source, target = tables()
    source.loc[4, "b"] = -9999
    save(source, target)
    for wild, lowest in (("keep", -9999), ("fill", source.drop(4)[[*"abcd"]].min(axis=None))):
        files = Files("lab.csv", "field.csv", preprocess=None, wild=wild)
        assert files.datamodule().sources[0].all().min() == pytest.approx(lowest)
        assert any("-9999" in note for note in files.notes()) == (wild == "fill")
    rows = PairedDataModule(source[[*"abcd"]], source["label"], target, wild="keep").sources[0].all()
    assert rows[4, 1] == -9999
    with pytest.warns(UserWarning, match='row 5, column "b": -9999 .* wild="keep"'):
        rows = PairedDataModule(source[[*"abcd"]], source["label"], target).sources[0].all()
    assert rows[4, 1] == pytest.approx(source.drop(4)["b"].median())


@pytest.mark.parametrize("mixed", [False, True])
def test_a_later_sentinel_is_a_gap_for_the_command_the_model_the_estimator_and_onnx(mixed):
    source, target = tables(mixed)
    source.loc[:11, "a"] = np.nan  # so that gaps there are flagged
    estimator = DomainAdaptationClassifier("dwmd", max_steps=30)
    estimator.fit(source.drop(columns="label"), source["label"], target).model_.save("model.ckpt")
    new = target.drop(columns="label")[:6].copy()
    new.loc[2, "a"] = new.loc[4, "d"] = np.nan
    expected = estimator.predict_proba(new)
    new = new.fillna({"a": -9999, "d": 1e7})
    new.to_csv("new.csv", index=False)

    assert predict(["checkpoint=model.ckpt", "input=new.csv", "probabilities=true"]) == 0
    notes = predict_file("model.ckpt", "new.csv").attrs["notes"]
    assert 'new.csv, row 4, column "a": -9999; row 6, column "d": 10000000.' in notes[-1]
    found = [read_output("predictions.csv").filter(like="probability_")]
    for method in (estimator.predict_proba, lambda rows: load_model("model.ckpt").predict(rows).probabilities):
        with pytest.warns(UserWarning, match='row 3, column "a": -9999'):
            found.append(method(new))
    session = onnxruntime.InferenceSession(export_onnx("model.ckpt", "model.onnx"))
    if mixed:
        names = json.loads(session.get_modelmeta().custom_metadata_map["inputs"])
        feed = {name: new[name].to_numpy(object if name == "site" else "float32") for name in names}
    else:
        feed = {"rows": new.to_numpy("float32")}
    for probabilities in (*found, session.run(["probabilities"], feed)[0]):
        np.testing.assert_allclose(probabilities, expected, atol=1e-4)
