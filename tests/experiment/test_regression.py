"""Predicting a quantity, from the files to ONNX."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.signal import savgol_filter
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

import lightning_da as da
from lightning_da.cli.adapt import main as adapt
from lightning_da.cli.report import main as report
from lightning_da.inputs.scaling import new_step
from lightning_da.methods.auto.values.linear import pls_path

FILES = ("data=files", "data.source=lab.csv", "data.target=field.csv")


def table(seed, growth=1.0, size=300):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(random.normal(size=(size, 3)), columns=["a", "b", "c"])
    return rows.assign(label=growth * (500 + 80 * rows["a"] + 40 * rows["b"].abs() + random.normal(0, 15, size)))


def spectra(seed, grid, instrument=0.0):
    random = np.random.default_rng(seed)
    amounts = random.uniform(1, 2, (50, 3))
    bands = np.exp(-(((grid - np.array([[1200], [1450], [1700]])) / 90) ** 2))
    rows = amounts @ bands + instrument * np.sin(grid / 130) + random.normal(0, 0.002, (50, len(grid)))
    return pd.DataFrame(rows, columns=[f"{each:g}" for each in grid]).assign(label=10 * amounts[:, 1])


@pytest.fixture(autouse=True)
def _files():
    table(0).to_csv("lab.csv", index=False)
    table(1).to_csv("field.csv", index=False)


@pytest.mark.parametrize("model", ["auto", "dsf", "dwmd"])
def test_scores_intervals_checkpoints_and_onnx(cli, model):
    outcome = cli(*FILES, f"model={model}", *["model.lr=0.01", "trainer.max_steps=150"] * (model == "dwmd"))
    (run,), target = outcome.results["runs"], table(1)
    found, truth = pd.read_csv(outcome.folder / run["predictions"]), target["label"]
    assert list(found) == ["id", "prediction", "lower", "upper"]
    for key, function in {"r2": r2_score, "rmse": root_mean_squared_error, "mae": mean_absolute_error}.items():
        assert run["scores"][key] == pytest.approx(function(truth, found["prediction"]))
    assert min(run["scores"]["r2"], run["baseline_scores"]["r2"]) > 0.7
    assert truth.between(found["lower"], found["upper"]).mean() > 0.8
    assert run["scores"]["interval_width"] < 2.2 * truth.std()
    assert run["estimate"]["low"] < run["scores"]["rmse"] < run["estimate"]["high"]
    assert "R2" in outcome.out
    assert "Estimated RMSE" in outcome.out
    pd.testing.assert_frame_equal(da.predict_file(outcome.folder, "field.csv"), found, rtol=1e-5)
    path = da.export_onnx(outcome.folder / run["checkpoint"], "model.onnx")
    session = pytest.importorskip("onnxruntime").InferenceSession(path)
    given = session.run(["prediction", "lower", "upper"], {"rows": target.iloc[:, :3].to_numpy(np.float32)})
    np.testing.assert_allclose(np.transpose(given), found.iloc[:, 1:], rtol=1e-3)


def test_answers_the_adapt_command_the_page_and_wandb(cli, capfd):
    (target := table(1, growth=1.5)).to_csv("field.csv", index=False)
    (first,) = cli(*FILES, "labels_to_ask=20", "logger=wandb", "logger.plots=true", folder="one").results["runs"]
    asked = pd.read_csv(Path("one", first["to_label"]))
    asked.assign(label=target["label"][asked["id"]].to_numpy()).to_csv("answers.csv", index=False, sep=";", decimal=",")
    (second,) = cli(*FILES, "data.answers=answers.csv", folder="two").results["runs"]
    assert (
        adapt(
            ["checkpoint=one", "input=field.csv", "data.answers=answers.csv", "output_dir=three", "logger.plots=false"]
        )
        == 0
    )
    (third,) = json.loads(Path("three/results.json").read_text())["runs"]
    assert first["r2"] < 0
    assert third["verdict"] == "helped"
    for run in (second, third):
        assert run["r2"] > 0.85
        assert run["scores"]["coverage"] > 80
        assert run["estimate"]["low"] < run["scores"]["rmse"] < run["estimate"]["high"]
    assert report(["three", "--format", "html"]) == report(["one", "two"]) == 0
    assert "Predicted against true" in Path("three/report.html").read_text()
    assert f"{first['r2']:.3f}" in capfd.readouterr().out.split("R2, mean")[1]


def test_the_interval_widens_with_the_shift():
    source, target = table(0), table(1).iloc[:, :3]
    near, far = (
        da.AutoModule().fit(da.PairedDataModule(source.iloc[:, :3], source["label"], rows)).predict(rows)
        for rows in (target, target + 2)
    )
    assert np.mean(far.upper - far.lower) > 1.5 * np.mean(near.upper - near.lower)


def test_whole_numbers_are_classes_with_a_hint_until_the_task_is_set(cli):
    for name in ("lab", "field"):
        pd.read_csv(f"{name}.csv").round({"label": -1}).to_csv(f"{name}.csv", index=False)
    assert "set data.task=regression" in cli(*FILES, "model=nn").out
    assert cli(*FILES, "data.task=regression", folder="values").results["mean_r2"] > 0.85


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("high", 'row 9, column "label": the label "high" is not a finite number'),
        ("inf", 'row 9, column "label": the label "inf" is not a finite number'),
        ("", 'row 9, column "label": the label is missing'),
        (None, "has the label 2.5, so there is nothing to learn"),
    ],
)
def test_a_bad_label_is_named(cell, message):
    source = table(0).astype({"label": object})
    source.loc[slice(None) if cell is None else 7, "label"] = 2.5 if cell is None else cell
    source.to_csv("lab.csv", index=False)
    with pytest.raises(da.InputError, match=message):
        da.Files("lab.csv", "field.csv").datamodule()


@pytest.mark.parametrize("model", ["spl", "rtn", "dwmd model.information_weight=1"])
def test_a_method_that_cannot_regress_names_those_that_can(cli, model):
    assert "choose the model auto, dsf, or a network" in cli(*FILES, *f"model={model}".split(), check=False).err


def test_another_instrument_on_another_grid(cli):
    spectra(0, np.arange(1100, 1800, 5)).to_csv("lab.csv", index=False)
    (target := spectra(1, np.arange(1790, 1130, -3.3), instrument=0.5)).to_csv("field.csv", index=False)
    outcome = cli(*FILES, "data.preprocess=savgol_w5")
    (run,) = outcome.results["runs"]
    assert "are interpolated to" in outcome.out
    assert run["r2"] > 0.8 > 0 > run["baseline_r2"]
    expected = pd.read_csv(outcome.folder / run["predictions"])["prediction"]
    np.testing.assert_allclose(da.predict_file(outcome.folder, "field.csv")["prediction"], expected, rtol=1e-4)
    with pytest.warns(UserWarning, match="interpolated"):
        np.testing.assert_allclose(
            da.load_model(outcome.folder / run["checkpoint"]).predict(target).values, expected, rtol=1e-4
        )


def test_a_population_that_moved_is_not_centred_and_any_regressor_can_be_the_learner():
    whole = table(0, size=600).sort_values("a")
    source, target = whole[:400], whole[400:]
    fitted = da.DomainAdaptationRegressor(model_params={"learner": Ridge()}).fit(
        source.iloc[:, :3], source["label"], target
    )
    assert "alignment" not in fitted.model_.adapters
    assert fitted.score(target, target["label"]) > 0.5
    assert (np.diff(fitted.predict_interval(target)) > 0).all()


@pytest.mark.parametrize(
    ("name", "window", "derivative"), [("savgol", 11, 0), ("savgol_d1_w7", 7, 1), ("savgol_d2", 11, 2)]
)
def test_savitzky_golay_is_scipys(name, window, derivative):
    rows = np.random.default_rng(0).normal(size=(3, 30))
    np.testing.assert_allclose(
        new_step(name, 2, 30)(torch.from_numpy(rows), 0), savgol_filter(rows, window, 2, derivative), atol=1e-10
    )


def test_snv_and_pls_are_the_usual_ones():
    rows = np.random.default_rng(0).normal(size=(40, 8))
    expected = (rows - rows.mean(1, keepdims=True)) / rows.std(1, ddof=1, keepdims=True)
    np.testing.assert_allclose(new_step("snv", 2, 8)(torch.from_numpy(rows), 0), expected)
    rows, values = rows - rows.mean(0), np.sin(rows[:, 0]) - np.sin(rows[:, 0]).mean()
    theirs = PLSRegression(3, scale=False).fit(rows, values).coef_[0]
    np.testing.assert_allclose(pls_path(torch.from_numpy(rows), torch.from_numpy(values))[:, 2], theirs, atol=1e-8)


def test_invariant_pls_avoids_a_direction_in_which_only_the_target_varies():
    source, target = torch.randn(2, 200, 3, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    source, target = source[:, :1] * torch.tensor([1, 1, 0]) + 0.3 * source, target * torch.tensor([1, 5, 1])
    plain, invariant = (pls_path(source, source[:, 0], rows)[:, 0] for rows in (None, target))
    assert invariant[1] / invariant[0] < 0.9 * plain[1] / plain[0]
