"""``python -m lightning_da`` on one device."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

import lightning_da
from lightning_da import load_model, metrics, terms
from tests import processes
from tests.experiment.outputs import assert_same_weights, results_in, snapshot
from tests.support import compose, options


def test_the_demo_with_no_arguments_gains_and_is_quiet(tmp_path):
    environment = processes.environment(LIGHTNING_DA_DATA="")
    done = subprocess.run([sys.executable, "-m", "lightning_da"], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "simulated" in done.stdout
    assert [line.split()[:2] for line in done.stderr.splitlines()] == [
        ["clean-worn", "baseline"],
        ["clean-worn", "dwmd"],
    ]
    (path,) = tmp_path.glob("outputs/*/*/results.json")
    (run,) = results_in(path.parent)["runs"]
    assert run["accuracy"] > run["baseline_accuracy"] + 10
    for name in ("curves", "tsne", "confusion", "column_weights"):
        assert imread(path.parent / "clean-worn" / f"{name}.png").std() > 0.05


def test_results_predictions_and_checkpoints_agree(cli, small, tmp_path):
    outcome = cli(*small, "trainer.max_steps=6", "data.preprocess=zscore", "seed=3", folder="my run (é)")
    results = outcome.results
    assert [results[key] for key in ("format", "status", "model", "metric")] == [1, "finished", "dwmd", "dwmd"]
    assert results["mean_accuracy"] == pytest.approx(np.mean([run["accuracy"] for run in results["runs"]]))
    assert (len(results["runs"]), len(set(results["fingerprints"].values())), results["config"]["seed"]) == (6, 3, 3)
    assert "per domain" in outcome.out
    for run in results["runs"]:
        target = np.load(tmp_path / "data/office31/resnet50" / f"{run['target']}.npz")
        written = pd.read_csv(outcome.folder / run["predictions"])
        assert list(written) == ["id", "prediction", "confidence"]
        assert run["accuracy"] == pytest.approx(100 * np.mean(written["prediction"] == target["y"]))
        reloaded = load_model(outcome.folder / run["checkpoint"]).predict(target["X"])
        np.testing.assert_allclose(written["confidence"], reloaded.confidence, atol=1e-6)
        (line,) = (line for line in outcome.out.splitlines() if f"{run['source'][0]} -> {run['target']}" in line)
        assert line.split()[3:5] == [f"{run['baseline_accuracy']:.2f}", f"{run['accuracy']:.2f}"]
        curves = pd.read_csv(outcome.folder / run["task"] / "curves.csv")
        assert list(curves) == ["step", "loss", "classification", "discrepancy", "ramp"]
        assert list(curves["step"]) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(("model", "counterpart"), [("dwmd", "source_only"), ("dsf", "nn")])
def test_the_baseline_is_the_unadapted_model_run_on_its_own(cli, small, model, counterpart):
    shared = [*small, "trainer.max_steps=8", "data.preprocess=zscore", "data.source=amazon"]
    adapted = cli(*shared, f"model={model}").results["runs"]
    alone = cli(*shared, f"model={counterpart}", "baseline=false", folder="alone").results["runs"]
    assert [run["baseline_accuracy"] for run in adapted] == [run["accuracy"] for run in alone]
    assert [run["baseline_accuracy"] for run in alone] == [None, None]


def test_target_labels_reach_only_the_score(cli, one_task, tmp_path):
    labelled = cli(*one_task)
    path = tmp_path / "data/office31/resnet50/webcam.npz"
    np.savez(path, X=np.load(path)["X"])
    unlabelled = cli(*one_task, folder="unlabelled")
    assert_same_weights(unlabelled.folder, labelled.folder)
    assert unlabelled.results["mean_accuracy"] is None
    assert unlabelled.results["objective"] == labelled.results["objective"]
    assert "webcam has none" in cli(*one_task, "objective=target_accuracy", folder="oracle", check=False).err


@pytest.mark.parametrize("model", ["dwmd", "dsf"])
@pytest.mark.parametrize("precision", ["bf16-mixed", "64"])
def test_other_precisions_give_nearly_the_same_predictions(cli, one_task, model, precision):
    outcomes = [cli(*one_task, f"model={model}", f"trainer.precision={p}", folder=p) for p in ("32", precision)]
    full, other = (pd.read_csv(each.folder / "amazon-webcam/predictions.csv")["confidence"] for each in outcomes)
    np.testing.assert_allclose(other, full, atol=0.03)
    assert precision == "64" or not other.equals(full)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("data.source=amazn", "Did you mean amazon"),
        ("data.source=dslr data.target=dslr", "not a source"),
        ("model=dfs", "There is no model called dfs. Did you mean dsf?"),
        ("model.lrr=1", "no option model.lrr"),
        ("+model.dropuot=1", "Try dropout"),
        ("model.lr=fast", "lr must be a finite number"),
        ("metric.order=0", "In the metric config: order must be"),
        ("model.metric=mmd", "as in metric=mmd"),
        ("logger=false", "takes the name of an option"),
        ("model=dsf model.use_metric=false metric=mmd", "would do nothing"),
        ("+trainer.strategy=ddp", "with strategy=ddp"),
        ("model.hidden=[10000000000000000]", "Out of memory"),
        ("seed=99999999999999999999999", "seed must be"),
        ("seed=-1", "seed must be"),
        ("seed=0,1", "--multirun"),
        ("seed=(", "seed=("),
        ("trainer.devices=0", "trainer.devices must be"),
        ("trainer.num_nodes=2", "torchrun"),
        ("+trainer.turbo=true", "turbo"),
        ("model=nn metric=mmd", "would do nothing"),
        ("model=source_only metric=mmd", "would do nothing"),
        ("backbone=surf", "amazon.npz"),
        ("data.sorce=amazon", "Did you mean data.source?"),
        ("modle=nn", "Did you mean model?"),
        ("+outputdir=x", "Did you mean output_dir?"),
        ("resume=true overwrite=true", "Choose one"),
        ("model.activation=relu model.lr=1e20 trainer.max_steps=5", "diverged"),
    ],
)
def test_a_bad_option_gets_a_short_message(cli, small, arguments, message):
    outcome = cli(*small, *arguments.split(), check=False)
    assert message in outcome.err
    assert "Traceback" not in outcome.err
    assert "Error executing job" not in outcome.err
    assert len(outcome.err.splitlines()) < 10


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": np.full((4, 8), np.nan), "y": [0, 1, 2, 0]}, "row 1, column 1"),
        ({"X": np.ones((4, 5)), "y": [0, 1, 2, 0]}, "but amazon has 5"),
        ({"X": np.ones((0, 8)), "y": []}, "no rows"),
        ({"X": np.ones((4, 8)), "y": [1, 1, 1, 1]}, "two classes"),
        (None, "office-A-resnet50-noft.mat"),
    ],
)
def test_bad_data_gets_a_message_and_replaces_nothing(cli, one_task, tmp_path, arrays, message):
    before = snapshot(cli(*one_task).folder)
    path = tmp_path / "data/office31/resnet50/amazon.npz"
    path.unlink()
    if arrays is not None:
        np.savez(path, **arrays)
    outcome = cli(*one_task, "overwrite=true", check=False)
    assert message in outcome.err
    assert snapshot(outcome.folder) == before


def test_bad_data_in_a_later_task_is_found_before_the_first_is_fitted(cli, small, tmp_path):
    np.savez(tmp_path / "data/office31/resnet50/dslr.npz", X=np.ones((4, 8)), y=[1, 1, 1, 1])
    outcome = cli(*small, check=False)
    assert "Every row of dslr has the label 1" in outcome.err
    assert outcome.results["runs"] == []


def test_results_are_replaced_only_on_request(cli, one_task):
    folder = cli(*one_task).folder
    (folder / "amazon-webcam/notes.txt").write_text("mine")
    before = snapshot(folder)
    assert "already holds results" in cli(*one_task, "model=nn", check=False).err
    assert snapshot(folder) == before
    assert cli(*one_task, "model=nn", "overwrite=true").results["model"] == "nn"
    assert not (folder / "amazon-webcam/curves.csv").exists()
    assert (folder / "amazon-webcam/notes.txt").read_text() == "mine"


def test_a_job_that_failed_before_any_result_can_simply_be_run_again(cli, one_task):
    assert cli(*one_task, "model.lr=0", check=False).results["status"] == "failed"
    assert cli(*one_task).results["status"] == "finished"


def test_defaults_cascade_and_the_command_line_wins():
    def chosen(*overrides):
        config = compose("+experiment=office31", *overrides)
        return config.model.metric._target_.rpartition(".")[2], config.data.batch_size, config.backbone.features

    assert chosen() == ("DWMD", 256, "resnet50")
    assert chosen("model=dsf") == ("LinearMMD", None, "resnet50")
    assert chosen("model=dsf", "metric=cmd", "data.batch_size=9", "backbone=surf") == ("CMD", 9, "surf")


def test_every_target_is_a_public_name_that_imports():
    packages = lightning_da, metrics, terms
    public = {
        f"{package.__name__}.{name}" for package in packages for name in package.__all__ if getattr(package, name)
    }
    texts = [path.read_text() for path in lightning_da.config_dir().rglob("*.yaml")]
    targets = {line.split()[1] for text in texts for line in text.splitlines() if line.strip().startswith("_target_:")}
    assert len(targets) > len(options("metric"))
    assert targets <= public


@pytest.mark.parametrize(("argument", "status"), [("--help", 0), ("model=dfs", 1)])
def test_help_and_a_mistyped_group_do_not_import_torch(argument, status):
    command = [sys.executable, "-X", "importtime", "-m", "lightning_da", argument]
    done = subprocess.run(command, env=processes.environment(), capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "hydra" in imported, "torch" in imported) == (status, True, False)
