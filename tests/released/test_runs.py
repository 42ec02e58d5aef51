"""Run folders, a sweep and a feature cache."""

import csv
import json

import pandas as pd
import pytest

from lightning_da import load_model, predict_file
from lightning_da.cli.report import main as report
from lightning_da.training.callbacks.restart import Restartable
from tests.backbones.parts import SEEN
from tests.released.frozen import stored

COMMANDS = stored("commands")
every_run = pytest.mark.parametrize("name", COMMANDS["runs"])


def assert_same_table(table, path, atol=1e-4):
    pd.testing.assert_frame_equal(table, pd.read_csv(path), check_dtype=False, rtol=0, atol=atol)


@every_run
def test_a_finished_tasks_checkpoint_predicts_as_it_did(frozen, name):
    (task,) = (frozen / "runs" / name).glob("*-field")
    rows = "field" if task.name.startswith("studio") else "field.csv"
    assert_same_table(predict_file(task, rows), task / "predictions.csv")
    load_model(task / "model.ckpt").save("upgraded.ckpt")
    assert_same_table(predict_file("upgraded.ckpt", rows), task / "predictions.csv")


@every_run
def test_a_stopped_run_resumes_to_what_an_unbroken_one_predicted(frozen, cli, name, monkeypatch):
    folder, steps, hook = frozen / "runs" / name, [], Restartable.on_train_batch_start
    before = json.loads((folder / "results.json").read_text())

    def note(self, trainer, *arguments):
        steps.extend([trainer.global_step] * (self.path.stem == "model"))
        hook(self, trainer, *arguments)

    monkeypatch.setattr(Restartable, "on_train_batch_start", note)
    first, second = cli(*COMMANDS["runs"][name], "resume=true", folder=f"runs/{name}").results["runs"]
    assert first == before["runs"][0]
    assert steps[:1] == ([2] if before["status"] == "interrupted" else [])
    # L-BFGS amplifies rounding: on another processor, the release itself differs from its frozen run by 0.011.
    atol = 0.02 if name == "dsf" else 1e-4
    assert_same_table(pd.read_csv(folder / second["predictions"]), frozen / "runs" / f"{name}.csv", atol)
    assert report([str(folder), "--format", "html"]) == 0
    assert "none can be drawn" not in (folder / "report.html").read_text(encoding="utf-8")


def test_new_seeds_join_an_old_sweep_in_one_table(frozen, cli, capfd):
    cli(*COMMANDS["sweep"], "seed=1", folder="more")
    assert report(["sweep", "more", "--format", "csv"]) == 0
    rows = [row for row in csv.DictReader(capfd.readouterr().out.splitlines()) if row["task"] == "mean"]
    assert {row["setting"]: row["seeds_finished"] for row in rows} == dict.fromkeys(
        ["dwmd", "dann", "rtn", "dsf", "auto"], "2"
    )


def test_the_feature_cache_still_hits(frozen, cli):
    cli(*COMMANDS["runs"]["frozen_backbone"])
    assert SEEN == []
