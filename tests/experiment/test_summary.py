"""What a job says and saves about its scores, its baseline and its columns."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from lightning_da import Files, predict_file
from lightning_da.cli.predict import main as predict
from lightning_da.evaluation import assessment
from lightning_da.evaluation.judgement import judge
from lightning_da.evaluation.wording import measured_effect
from lightning_da.experiment.entries import results_in
from lightning_da.experiment.summary import baseline_command
from tests.methods.problems import clusters

FILES = ["data=files", "data.source=lab.csv", "data.target=field.csv"]


def write(source, labels, target, truth=None):
    pd.DataFrame(source).add_prefix("x").assign(label=labels).to_csv("lab.csv", index=False)
    pd.DataFrame(target).add_prefix("x").assign(**{} if truth is None else {"label": truth}).to_csv(
        "field.csv", index=False
    )


@pytest.mark.parametrize("model", ["auto", "dwmd", "dsf", "rtn", "coral"])
def test_the_saved_baseline_gives_the_saved_predictions_and_scores(cli, small, tmp_path, model):
    outcome = cli(*small, f"model={model}", "data.source=amazon", "data.preprocess=zscore", "trainer.max_steps=5")
    for run in outcome.results["runs"]:  # both share one fitted baseline, each with its own target's statistics
        path = tmp_path / "data/office31/resnet50" / f"{run['target']}.npz"
        truth = np.load(path)["y"]
        for side in ("", "baseline_"):
            table = predict_file(outcome.folder / run[f"{side}checkpoint"], path, probabilities=True)
            saved = pd.read_csv(outcome.folder / run[f"{side}predictions"])
            pd.testing.assert_frame_equal(saved, table[list(saved)], check_dtype=False, rtol=0, atol=1e-5)
            probabilities = table.filter(like="probability_")
            expected = {
                "accuracy": 100 * metrics.accuracy_score(truth, saved["prediction"]),
                "macro_f1": 100 * metrics.f1_score(truth, saved["prediction"], average="macro"),
                "auc": 100 * metrics.roc_auc_score(truth, probabilities, multi_class="ovr"),
            }
            assert {name: run[f"{side}scores"][name] for name in expected} == pytest.approx(expected)
            assert run[f"{side}accuracy"] == pytest.approx(expected["accuracy"])
    mean = np.mean([run["scores"]["auc"] for run in outcome.results["runs"]])
    assert re.search(rf"AUC +\S+ +{mean:.2f} ", outcome.out)


def test_a_model_that_does_not_adapt_is_its_own_baseline_and_a_replaced_one_is_removed(cli, one_task):
    assert list(cli(*one_task).folder.glob("*/baseline*"))
    outcome = cli(*one_task, "model=nn", "overwrite=true")
    keys = ("scores", "class_scores", "predictions", "checkpoint")
    (run,) = outcome.results["runs"]
    assert [run[f"baseline_{key}"] for key in keys] == [run[key] for key in keys]
    assert not list(outcome.folder.glob("*/baseline*"))
    (run,) = cli(*one_task, "baseline=false", "overwrite=true").results["runs"]
    assert [run[f"baseline_{key}"] for key in keys] == [None] * 4


def test_a_model_that_predicts_no_positives_is_shown_up(cli):
    rows, labels = np.random.default_rng(0).normal(size=(2000, 3)), (np.arange(1000) % 100 == 0).astype(int)
    write(rows[:1000], labels, rows[1000:], labels)
    outcome = cli(*FILES, "model=dwmd", "trainer.max_steps=30")
    scores = outcome.results["runs"][0]["scores"]
    assert (scores["accuracy"], scores["balanced_accuracy"]) == (99, 50)
    assert re.search(r"Balanced accuracy +\S+ +50.00", outcome.out)
    assert re.search(r"\n +1 +10 +- +0.0 +0.0 ", outcome.out)
    assert 'Warning: Collapsed classes: hardly any row is predicted as "1"' in outcome.out
    assert "No column has shifted." in outcome.out


def test_a_user_told_of_harm_gets_a_command_that_predicts_with_the_baseline(cli, monkeypatch):
    write(*clusters(80, 80, drift=0.42)[:3])
    assert "baseline.ckpt" not in cli(*FILES, folder="helped").out
    monkeypatch.setattr(
        assessment, "judge", lambda *given, **more: replace(judge(*given, **more), verdict="may_have_harmed")
    )
    outcome = cli(*FILES, folder="my run")
    (run,) = outcome.results["runs"]
    (command,) = re.findall(r"python -m lightning_da.predict (.*)", outcome.out)
    assert (run["scores"], run["baseline_scores"]) == (None, None)
    assert predict(shlex.split(command.replace("FILE", "field.csv"))) == 0
    assert predict([f"checkpoint={outcome.folder}", "input=field.csv", "output=adapted.csv"]) == 0
    baseline, adapted = (pd.read_csv(path)["prediction"] for path in ("predictions.csv", "adapted.csv"))
    assert baseline.equals(pd.read_csv(outcome.folder / run["baseline_predictions"])["prediction"])
    assert adapted.equals(pd.read_csv(outcome.folder / run["predictions"])["prediction"])
    assert not adapted.equals(baseline)


@pytest.mark.parametrize(
    ("accuracy", "balanced", "effect"),
    [(85, 60.5, "helped"), (80.5, 59.5, "little"), (80.5, 50, "harmed"), (85, 50, "mixed"), (75, 70, "mixed")],
)
def test_measured_scores_overrule_the_verdict(accuracy, balanced, effect):
    run = {"accuracy": accuracy, "verdict": "may_have_harmed", "checkpoint": "a.ckpt", "baseline_checkpoint": "b.ckpt"}
    run["scores"] = {"accuracy": accuracy, "balanced_accuracy": balanced}
    run["baseline_scores"] = {"accuracy": 80, "balanced_accuracy": 60}
    run |= {"task": "a-b", "source": ["a"], "target": "b", "seed": 0, "steps": 0, "fit_seconds": 0, "objective": 0}
    (result,) = results_in({"runs": [run]}, Path())
    assert measured_effect(result) == effect
    assert (baseline_command(result, Path()) is None) == (effect in ("helped", "little"))


@pytest.mark.parametrize("labelled", [True, False])
def test_the_terminal_has_three_shifted_columns_a_short_list_of_treatments_and_the_warnings(cli, monkeypatch, labelled):
    source, target = np.random.default_rng(0).normal(size=(2, 500, 6))
    labels = (source[:, 0] > 0).astype(int)
    write(source, labels, target + np.array([0, 1, 0, 4, 1.5, 2.2]), labels if labelled else None)
    columns = [{"column": f"c{n}", "kind": "number", "treatment": f"filled with {n % 300}"} for n in range(3000)]
    columns.append({"column": "[b]zip", "kind": "category", "treatment": "one-hot"})
    monkeypatch.setattr(Files, "columns", lambda self: columns)
    monkeypatch.setattr(Files, "warnings", lambda self: ["x0 gives the label away."])
    outcome = cli(*FILES, "model=nn")
    assert [entry["column"] for entry in outcome.results["runs"][0]["shifted_columns"]] == ["x3", "x5", "x4", "x1"]
    assert re.findall(r'"(x\d)" \(0\.\d\d\): higher in the target', outcome.out) == ["x3", "x5", "x4"]
    assert outcome.results["columns"] == columns
    assert 'category "[b]zip": one-hot' in outcome.out
    assert "Warning: x0 gives the label away." in outcome.out
    assert len(outcome.out) < 3000


def test_a_category_that_auto_dropped_is_not_called_one_hot(cli):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(600, 3)), columns=["a", "b", "c"])
    labels = (rows["a"] + rows["b"] + random.normal(0, 0.5, 600) > 0).astype(int)
    rows["shade"] = np.where(random.random(600) < 0.7, np.array(["red", "blue"])[labels], "grey")
    rows["size"] = random.choice(["small", "large"], 600)
    rows[:300].assign(label=labels).to_csv("lab.csv", index=False)
    rows[300:].assign(shade="").to_csv("field.csv", index=False)
    outcome = cli(*FILES)
    assert outcome.results["runs"][0]["auto"]["dropped_columns"] == ["shade"]
    assert 'category "shade": dropped by the model' in outcome.out
    assert re.search('category "size": .*one-hot', outcome.out)
