"""A to_label.csv that someone has filled in is never replaced."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from lightning_da import load_result
from lightning_da.cli.predict import main as predict
from lightning_da.cli.report import main as report
from lightning_da.experiment.results import ResultsFile
from lightning_da.experiment.transfer import TaskRunner

ASKED = Path("out/lab-field/to_label.csv")


@pytest.fixture
def job(job):
    return [*job, "model=nn", "labels_to_ask=5"]


def fill(path=ASKED):
    pd.read_csv(path, dtype=str).assign(label="oak").to_csv(path, index=False, sep=";")
    return path.read_bytes()


def assert_asks_beside(outcome, filled):
    (run,) = outcome.results["runs"]
    assert ASKED.read_bytes() == filled
    assert run["to_label"] == "lab-field/to_label_2.csv"
    assert "to_label.csv may hold your answers, so it is kept" in outcome.out
    assert len(load_result(outcome.folder).to_label) == 5
    assert "to_label.csv" not in outcome.results["files"]["lab-field"]


def test_one_that_is_saved_while_a_replacing_job_runs(cli, job, monkeypatch):
    cli(*job)
    run, saved = TaskRunner.run, []
    monkeypatch.setattr(TaskRunner, "run", lambda *arguments: saved.append(fill()) or run(*arguments))
    assert_asks_beside(cli(*job, "seed=1", "overwrite=true"), saved[0])


def test_one_of_a_task_that_the_replacing_job_lacks(cli, job, monkeypatch):
    cli(*job)
    shutil.copy("field.csv", "later.csv")
    run, saved = TaskRunner.run, []
    monkeypatch.setattr(TaskRunner, "run", lambda *arguments: saved.append(fill()) or run(*arguments))
    cli(*job, "data.target=later.csv", "overwrite=true")
    assert [path.read_bytes() for path in ASKED.parent.iterdir()] == saved


def test_one_whose_job_was_killed_before_it_recorded_the_task(cli, job, monkeypatch):
    def killed(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(ResultsFile, "add", killed)
        cli(*job, check=False)
    filled = fill()
    assert_asks_beside(cli(*job, "resume=true"), filled)


@pytest.mark.parametrize("kept", [0.5, -3])
def test_cut_predictions_are_made_again_beside_it(cli, job, kept):
    path = cli(*job).folder / "lab-field/predictions.csv"
    whole, filled = path.read_bytes(), fill()
    path.write_bytes(whole[: kept if kept < 0 else int(kept * len(whole))])
    outcome = cli(*job, "resume=true")
    assert path.read_bytes() == whole
    assert_asks_beside(outcome, filled)


def test_it_is_no_output_of_predict_or_report_under_any_name(cli, job, capfd):
    cli(*job)
    filled = fill()
    for path in (ASKED, Path(shutil.copy(ASKED, "round one.csv"))):
        assert report(["out", "-o", str(path)]) == 1
        assert predict(["checkpoint=out", "input=field.csv", f"output={path}"]) == 1
        assert predict(["checkpoint=out", "input=field.csv", f"features={path}"]) == 1
        assert capfd.readouterr().err.count("may hold your answers") == 3
        assert path.read_bytes() == filled
