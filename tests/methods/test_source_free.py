"""Adapting a fitted model in Python, without its source."""

import copy
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch

import lightning_da as da
from tests.methods.problems import clusters, score
from tests.released.frozen import RELEASES


def table(seed, size=200):
    """Rows and their values. The mass goes with the length, and has gaps enough to be flagged."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(size, 4))
    x[:, 1] = 0.8 * x[:, 0] + 0.6 * x[:, 1]
    rows = pd.DataFrame(x * [5, 20, 2, 200] + [50, 200, 20, 1500], columns=["mass", "length", "temp", "price"])
    rows["mass"] = rows["mass"].mask(random.random(size) < 0.08)
    values = 100 + x @ [10, 1, 5, 0] + random.normal(size=size)
    return rows.assign(colour=random.choice(["red", "blue"], size)), values


(SOURCE, VALUES), (FIRST, _), (LATER, TRUTH) = table(0, 300), table(1), table(2)
GRAMS = LATER.assign(mass=LATER["mass"] * 1000)


@cache
def fitted(model="auto", has_values=True):
    kind = da.DomainAdaptationRegressor if has_values else da.DomainAdaptationClassifier
    steps = {"auto": None, "dsf": 2, "dwmd": 60}[model]
    return kind(model, max_steps=steps).fit(SOURCE, VALUES if has_values else VALUES > 100, FIRST).model_


def rmse(model, rows):
    return np.sqrt(np.mean(np.square(model.predict(rows).values - TRUTH)))


def assert_predicts_as_before(old, new, rows):
    now, then = new.predict(rows), old.predict(LATER)
    if old.classes:
        np.testing.assert_allclose(now.probabilities, then.probabilities, atol=0.02)
    else:
        np.testing.assert_allclose(now, then, rtol=1e-3)


@pytest.mark.parametrize("has_values", [True, False])
@pytest.mark.parametrize("model", ["auto", "dsf", "dwmd"])
def test_every_model_predicts_grams_as_it_did_kilograms(model, has_values):
    old = fitted(model, has_values)
    old.adapted(GRAMS).save("new.ckpt")
    assert_predicts_as_before(old, da.load_model("new.ckpt"), GRAMS)


@pytest.mark.parametrize(
    ("name", "gain", "offset", "sentence"),
    [
        ("mass", 0.001, 0, "multiplied by 1000."),
        ("mass", 2.20462262, 0, "multiplied by 0.453592."),
        ("temp", 1.8, 32, "multiplied by 0.555556 and moved by -17.7778."),
        ("temp", 1, 273.15, "moved by -273.15."),
    ],
)
def test_a_known_unit_is_converted_exactly(name, gain, offset, sentence):
    rows = LATER.assign(**{name: LATER[name] * gain + offset})
    new = fitted().adapted(rows)
    assert new.reasons[0] == f'"{name}" is in another unit, so it is {sentence}'
    assert_predicts_as_before(fitted(), new, rows)
    np.testing.assert_allclose(new.correct(rows)[name][LATER[name].notna()], LATER[name].dropna(), rtol=1e-3)


@pytest.mark.filterwarnings("ignore:.*taken as gaps")
@pytest.mark.parametrize("change", [lambda mass: 7.3 * mass + 11, lambda mass: 0 * mass, lambda mass: mass * np.nan])
def test_another_unit_or_a_dead_column_costs_no_more_than_in_a_fresh_run(change):
    rows = LATER.assign(mass=change(LATER["mass"]))
    fresh = da.DomainAdaptationRegressor().fit(SOURCE, VALUES, rows).model_
    assert rmse(fitted().adapted(rows), rows) < min(1.1 * rmse(fresh, rows), 0.8 * rmse(fitted(), rows))


@pytest.mark.filterwarnings("ignore:.*taken as gaps")
@pytest.mark.parametrize("shift", ["unknown", "measurement"])
def test_half_a_column_in_another_unit_stays_gaps(shift):
    rows = LATER.assign(mass=LATER["mass"].where(LATER.index % 2 == 0, GRAMS["mass"]))
    assert rmse(fitted().adapted(rows, shift=shift), rows) < 1.05 * rmse(fitted(), rows)


def test_repairs_follow_the_months_and_leave_the_source_alone():
    model, stuck = fitted(), LATER.assign(mass=0.0)
    for rows in (GRAMS, GRAMS[:5], GRAMS, stuck, GRAMS, LATER):
        model = pickle.loads(pickle.dumps(model.adapted(rows)))
        assert ("left out" in model.reasons[0]) == (rows is stuck)
        np.testing.assert_array_equal(model.predict(SOURCE, "source").values, fitted().predict(SOURCE, "source").values)
        if rows is not stuck:
            np.testing.assert_allclose(
                model.predict(rows).values, fitted().predict(LATER).values[: len(rows)], rtol=1e-3
            )
    assert "repairs" not in model.schema.origin


def test_a_unit_that_the_fit_converted_may_change_back():
    old = da.DomainAdaptationRegressor().fit(SOURCE, VALUES, FIRST.assign(temp=FIRST["temp"] * 1000)).model_
    assert rmse(old, LATER) > 5 * rmse(fitted(), LATER) > 4 * rmse(old.adapted(LATER), LATER)


def test_a_population_is_not_converted():
    rows = LATER.assign(price=LATER["price"] * 2)
    assert fitted().adapted(rows).adapters == ["alignment"]
    assert fitted().adapted(rows, shift="population").adapters == []


def test_answers_gain_as_much_as_in_a_fresh_run():
    truth = TRUTH + 2 * (LATER["temp"] - 15)
    fresh = da.DomainAdaptationRegressor().fit(SOURCE, VALUES, LATER, y_target=truth[:40]).model_
    frozen, adapted, refitted = (
        np.sqrt(np.square(model.predict(rows).values - truth)[40:].mean())
        for model, rows in ((fitted(), LATER), (fitted().adapted(GRAMS, truth[:40]), GRAMS), (fresh, LATER))
    )
    assert adapted < min(frozen / 2, 1.1 * refitted)


def test_onnx_holds_the_repairs():
    runtime = pytest.importorskip("onnxruntime")
    numbers = LATER.columns[:4]
    rows = GRAMS[numbers].assign(temp=0.0)
    model = da.DomainAdaptationRegressor("source_only", max_steps=2).fit(SOURCE[numbers], VALUES, FIRST[numbers]).model_
    session = runtime.InferenceSession(da.export_onnx(model := model.adapted(rows), "model.onnx"))
    assert (list(model.pipeline.repairs.units), list(model.pipeline.repairs.left_out)) == ([0], [3])
    (predicted,) = session.run(["prediction"], {"rows": rows.to_numpy(np.float32)})
    np.testing.assert_allclose(predicted, model.predict(rows).values, rtol=1e-4)


def test_a_checkpoint_of_format_2_converts_by_its_last_target():
    old = da.load_model(next((RELEASES["eefdb7a"] / "runs" / "values").glob("*/model.ckpt")))
    rows = pd.read_csv(RELEASES["eefdb7a"] / "values" / "field.csv")
    name = old.schema.columns[0]
    changed = rows.assign(**{name: rows[name] * 1000})
    assert old.records.source_columns is None
    np.testing.assert_allclose(
        old.adapted(changed).predict(changed).values, old.adapted(rows).predict(rows).values, rtol=1e-3
    )


def test_an_instruments_offset_is_undone_as_in_a_fresh_run():
    source, labels, target, truth = clusters(width=70, drift=0)
    old = da.AutoModule(adapt=False).fit(da.PairedDataModule(source, labels, source))
    target = target + 3 * np.random.default_rng(0).normal(size=70)
    new = old.adapted(target)
    assert "alignment" in new.adapters
    assert score(old, target, truth) + 15 < 97 < score(new, target, truth)


def test_a_self_trained_model_is_kept_for_rows_like_its_own():
    source, labels, target, _ = clusters(width=70, drift=0.42)
    old = da.AutoModule().fit(da.PairedDataModule(source, labels, target))
    assert "self_training" in old.adapters
    np.testing.assert_array_equal(old.adapted(target[:80]).predict(target)[2], old.predict(target)[2])


def test_the_summary_has_the_sources_moments_and_none_of_its_rows():
    model = copy.deepcopy(fitted(has_values=False)).forget_source_rows()
    summary, rows = model.records.source, torch.from_numpy(model.transform(SOURCE, "source"))
    drawn, labels = summary.stand_in(0)
    assert summary.sizes.min() >= 5
    assert torch.cdist(torch.cat([summary.means, drawn]), rows).min() > 0.01
    assert labels.float().mean() == pytest.approx(np.mean(VALUES > 100))
    np.testing.assert_allclose(drawn.mean(0), rows.mean(0), atol=1e-4)
    np.testing.assert_allclose(drawn.T.cov(), rows.T.cov(), atol=0.15)


@pytest.mark.parametrize("width", [3, 80])
def test_narrow_and_wide_arrays_are_repaired_too(width):
    source, first, later = np.random.default_rng(0).normal(20, 2, (3, 200, width))
    old = da.DomainAdaptationRegressor(model_params={"learner": "ridge"}).fit(source, source[:, 0], first).model_
    for changed in (np.column_stack([later[:, 0] * 1.8 + 32, later[:, 1:]]), later * 1000):
        np.testing.assert_allclose(old.adapted(changed).predict(changed).values, old.predict(later).values, rtol=1e-4)
    copies = later[[0] * 60]
    np.testing.assert_array_equal(old.adapted(copies).predict(copies).values, old.predict(copies).values)


def test_a_spectrum_is_centred_as_a_whole():
    random, grid = np.random.default_rng(0), np.linspace(0, 1, 80)
    amounts = random.normal(size=(3, 40, 2))
    spectra = amounts @ np.stack([0.02 + grid, np.sin(9 * grid) * grid]) + 0.01 * random.normal(size=(3, 40, 80))
    source, first, later = (pd.DataFrame(each).add_prefix("nm") for each in spectra)
    old = da.DomainAdaptationRegressor(preprocess="none").fit(source, amounts[0, :, 0], first).model_
    new = old.adapted(later + 1.5)
    assert np.ptp(new.correct(later + 1.5) - later, axis=0).max() < 1e-5
    centred = later - later.mean() + source.mean()
    np.testing.assert_allclose(new.predict(later + 1.5).values, old.predict(centred).values, atol=0.01)


def test_a_column_that_never_varied_in_the_source_shows_no_instrument():
    source, first, later = np.random.default_rng(0).normal(size=(3, 200, 5)) * [1, 1, 1, 1, 0] + 0.3
    old = da.DomainAdaptationRegressor(model_params={"learner": "ridge"}).fit(source, source[:, 0], first).model_
    assert old.adapted(later + np.linspace(0.5, 1, 200)[:, None]).adapters == []
