"""A job removes or replaces only its own files, and only once their replacements exist."""

import json
import shutil
from pathlib import Path

import pytest

from lightning_da import InputError
from lightning_da.cli.report import main as report
from lightning_da.experiment.run_files import task_files
from lightning_da.experiment.transfer import TaskRunner
from lightning_da.reporting.jobs import find_jobs
from tests.experiment.outputs import assert_same_weights, results_in, snapshot


@pytest.fixture
def two_tasks(small):
    return [*small, "data.source=amazon", "trainer.max_steps=4"]


@pytest.fixture
def fail_at(monkeypatch):
    """Makes the tasks with that target fail. Gives the list of the targets that were fitted since."""
    run = TaskRunner.run

    def arrange(target, error=None):
        fitted = []

        def failing(self, task, data):
            if task.target == target:
                raise error or InputError("It diverged.")
            fitted.append(task.target)
            return run(self, task, data)

        monkeypatch.setattr(TaskRunner, "run", failing)
        return fitted

    return arrange


def put(folder, *names):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        (folder / name).write_text("mine")
    return [folder / name for name in names]


def visible(folder):
    return {path: content for path, content in snapshot(folder).items() if not str(path).startswith(".")}


def test_a_users_files_survive_a_run_and_its_replacement(cli, two_tasks, tmp_path):
    mine = put(tmp_path / "out/amazon-dslr", "curves.xlsx", "confusion.docx", "column_weights.txt", "tsne.png")
    mine += put(tmp_path / "out", "report.html")
    folder = cli(*two_tasks).folder
    cli(*two_tasks, "model=nn", "data.target=webcam", "overwrite=true")
    assert [path.read_text() for path in mine] == ["mine"] * 5
    assert set((folder / "amazon-dslr").iterdir()) == set(mine[:4])
    assert not (folder / "amazon-webcam/curves.csv").exists()
    assert not (folder / ".replacement").exists()


def test_every_file_of_a_task_is_known_as_the_runs_own_and_its_page_goes_with_it(cli, job):
    outcome = cli(*job, "model=dwmd", "trainer.max_steps=3", "logger.plots=true")
    written = sorted(path.name for path in (outcome.folder / "lab-field").iterdir())
    assert outcome.results["files"] == {"lab-field": written}
    assert report([str(outcome.folder), "--format", "html"]) == 0
    cli(*job, "model=nn", "overwrite=true")
    assert not [*outcome.folder.rglob("*.png"), *outcome.folder.glob("*.html")]


@pytest.mark.parametrize("overwrite", ["false", "true"])
def test_a_file_in_the_way_is_refused(cli, one_task, tmp_path, overwrite):
    (mine,) = put(tmp_path / "out/amazon-webcam", "confusion.csv")
    for _ in range(2):  # the first refusal must not make it the run's own
        assert f"would replace {mine}" in cli(*one_task, f"overwrite={overwrite}", check=False).err
    assert mine.read_text() == "mine"


def test_an_input_that_lies_where_the_job_writes_is_refused(cli, job, tmp_path):
    shutil.copy("field.csv", "predictions.csv")
    folder = cli(*job, "model=nn", "data.target=predictions.csv").folder
    target = Path(shutil.copy("field.csv", folder / "lab-predictions/predictions.csv"))
    outcome = cli(*job, "model=nn", f"data.target={target}", "overwrite=true", check=False)
    assert f"This job reads {target}" in outcome.err
    assert target.read_bytes() == Path("field.csv").read_bytes()


def test_old_results_stay_whole_until_the_new_ones_are_and_the_new_ones_resume(cli, two_tasks, fail_at, capfd):
    unbroken, folder = cli(*two_tasks, "seed=1", folder="unbroken").folder, cli(*two_tasks).folder
    before = visible(folder)
    fail_at("webcam")
    assert "are unchanged" in cli(*two_tasks, "seed=1", "overwrite=true", check=False).err
    assert visible(folder) == before
    jobs, (problem,) = find_jobs([folder])
    assert [job.config["seed"] for job in jobs] == [0]
    assert "failed after 1 of 2 tasks: It diverged" in problem

    fitted = fail_at(None)
    assert cli(*two_tasks, "seed=1", "resume=true").results["config"]["seed"] == 1
    assert fitted == ["webcam"]
    assert_same_weights(folder, unbroken)
    assert snapshot(folder).keys() == snapshot(unbroken).keys()


def test_a_model_without_its_results_is_kept_when_its_replacement_fails(cli, one_task, fail_at):
    folder = cli(*one_task).folder
    (folder / "results.json").unlink()
    before = visible(folder)
    fail_at("webcam")
    cli(*one_task, "overwrite=true", check=False)
    assert visible(folder) == before
    fail_at(None)
    assert cli(*one_task, "overwrite=true").results["status"] == "finished"


def test_names_in_results_json_cannot_lead_outside_the_run(cli, one_task, tmp_path):
    folder, mine = cli(*one_task).folder, put(tmp_path, "model.ckpt", "thesis.txt")
    results = results_in(folder)
    results["tasks"] += ["..", str(tmp_path)]
    results["files"]["amazon-webcam"].append("../../thesis.txt")
    (folder / "results.json").write_text(json.dumps(results))
    cli(*one_task, "overwrite=true")
    assert all(path.exists() for path in mine)


def test_the_report_replaces_no_file_of_a_run(cli, job, capfd):
    folder, other = (cli(*job, "model=nn", folder=name).folder for name in ("out", "other"))
    Path("link.csv").symlink_to(folder / "lab-field/predictions.csv")
    before = snapshot(Path())
    names = [*task_files(["lab-field"], {}), "results.json"]
    taken = [run / name for run in (folder, other) for name in names if (run / name).exists()]
    for path in (*taken, "field.csv", "link.csv"):
        assert report([str(folder), "-o", str(path)]) == 1
        assert "would replace" in capfd.readouterr().err
    assert snapshot(Path()) == before
    assert [report([str(folder), "-o", str(folder / "lab-field/table.csv")]) for _ in range(2)] == [0, 0]


def test_only_the_new_sweeps_jobs_count_after_a_failure_and_a_resume(cli, one_task, fail_at):
    def seeds():
        return [(job.config["seed"], job.finished) for job in find_jobs([folder])[0]]

    folder = cli("-m", *one_task, "model=nn", "seed=0,1,2").folder
    fail_at("webcam")
    cli("-m", *one_task, "model=nn", "seed=5,6", "overwrite=true", check=False)
    assert seeds() == [(5, False), (6, False)]
    fail_at(None)
    shutil.copytree(folder, "kept")
    cli("-m", *one_task, "model=nn", "seed=0,1,2", "resume=true", folder="kept")
    assert [job.config["seed"] for job in find_jobs([Path("kept")])[0]] == [0, 1, 2]
    cli("-m", *one_task, "model=nn", "seed=5,6", "resume=true")
    assert seeds() == [(5, True), (6, True)]


@pytest.mark.parametrize(("name", "size"), [("model.ckpt", None), ("baseline.ckpt", 900), ("predictions.csv", None)])
def test_a_resume_refits_a_task_that_has_lost_a_file(cli, two_tasks, fail_at, name, size):
    folder = cli(*two_tasks).folder
    whole = shutil.copytree(folder, "whole")
    path = folder / "amazon-dslr" / name
    path.write_bytes(path.read_bytes()[:size]) if size else path.unlink()
    fitted, outcome = fail_at(None), cli(*two_tasks, "resume=true")
    assert f"{path} is missing or damaged" in outcome.err
    assert fitted == ["dslr"]
    assert [run["target"] for run in outcome.results["runs"]] == ["dslr", "webcam"]
    assert snapshot(folder).keys() == snapshot(Path(whole)).keys()
    assert_same_weights(folder, Path(whole))


def test_a_broken_results_file_is_an_error(cli, one_task, capfd):
    path = cli(*one_task, "model=nn").folder / "results.json"
    text = path.read_text()
    without_config = json.dumps({key: value for key, value in json.loads(text).items() if key != "config"})
    for content, words in ((text[:300], "is not valid JSON"), (without_config, "lacks its config")):
        path.write_text(content)
        assert words in cli(*one_task, "model=nn", "resume=true", check=False).err
        assert report([str(path.parent)]) == 1
        assert words in capfd.readouterr().err


def test_resuming_is_advised_only_if_there_is_something_to_continue(cli, two_tasks, fail_at):
    fail_at("dslr", KeyboardInterrupt())
    assert "resume" not in cli(*two_tasks, check=False).err
    fail_at("webcam", KeyboardInterrupt())
    assert "resume=true" in cli(*two_tasks, check=False).err


@pytest.mark.parametrize("overwrite", ["false", "true"])
def test_a_job_that_slurm_requeues_continues(cli, two_tasks, fail_at, monkeypatch, overwrite):
    if overwrite == "true":
        cli(*two_tasks, "seed=3")
    monkeypatch.setenv("SLURM_JOB_ID", "77")
    fail_at("webcam")
    cli(*two_tasks, f"overwrite={overwrite}", check=False)
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    fitted = fail_at(None)
    assert cli(*two_tasks, f"overwrite={overwrite}").results["status"] == "finished"
    assert fitted == ["webcam"]
    monkeypatch.setenv("SLURM_JOB_ID", "78")
    assert "already holds results" in cli(*two_tasks, check=False).err
