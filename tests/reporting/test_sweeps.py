import csv
import json
import re
import shutil

import numpy as np
import pytest
from matplotlib.image import imread
from omegaconf import OmegaConf

from lightning_da.cli.report import main as report
from lightning_da.evaluation.validators import nuclear_norm
from lightning_da.reporting.jobs import find_jobs
from tests.experiment.outputs import results_in


@pytest.mark.parametrize("objective", ["nuclear_norm", "target_accuracy"])
def test_optuna_gets_the_objective_and_the_output_says_if_it_uses_labels(cli, one_task, objective):
    sweeper = ["hydra/sweeper=optuna", "hydra.sweeper.direction=maximize", "hydra.sweeper.n_trials=3"]
    chosen = [f"objective={objective}"] if objective == "target_accuracy" else []
    outcome = cli("-m", *one_task, *sweeper, *chosen, "hydra.sweeper.n_jobs=1", "model.lr=interval(0.001,0.1)")
    jobs = [results_in(outcome.folder / number) for number in "012"]
    best = OmegaConf.load(outcome.folder / "optimization_results.yaml").best_value
    assert best == max(job["mean_accuracy"] if chosen else job["objective"]["value"] for job in jobs)
    cli("-m", *one_task, *sweeper, *chosen, "hydra.sweeper.n_jobs=1", "model.lr=interval(0.001,0.1)", "resume=true")
    assert [results_in(outcome.folder / number)["runs"] for number in "012"] == [job["runs"] for job in jobs]
    cli("-m", *one_task, *sweeper, "hydra.sweeper.n_trials=1", "model.lr=interval(0.2,0.3)", "overwrite=true")
    assert [job.config["model.lr"] > 0.1 for job in find_jobs([outcome.folder])[0]] == [True]
    assert {job["objective"]["name"] for job in jobs} == {objective}
    assert ("USES TARGET LABELS" in outcome.out) == jobs[0]["objective"]["uses_target_labels"] == bool(chosen)


def test_the_nuclear_norm():
    probabilities = np.random.default_rng(0).dirichlet(np.ones(4), 30)
    assert nuclear_norm(probabilities) == pytest.approx(np.linalg.norm(probabilities, "nuc") / np.sqrt(30 * 4))
    assert nuclear_norm(np.eye(4).repeat(5, 0)) == pytest.approx(1)


@pytest.fixture
def sweep(cli, small):
    """Two metrics by two seeds, on two tasks."""
    return cli("-m", *small, "data.source=amazon", "trainer.max_steps=3", "metric=cmd,linear_mmd", "seed=0,1").folder


def printed(capfd, *arguments):
    assert report([*map(str, arguments)]) == 0
    return capfd.readouterr().out


def test_the_report_in_every_format(sweep, capfd, tmp_path):
    jobs = [results_in(sweep / number) for number in "23"]
    means, baselines = ([job[key] for job in jobs] for key in ("mean_accuracy", "mean_baseline_accuracy"))
    first_task = [job["runs"][0]["accuracy"] for job in jobs]
    mean = f"{np.mean(means):.2f} ± {np.std(means, ddof=1):.2f}"
    cell = f"{np.mean(first_task):.1f} ± {np.std(first_task, ddof=1):.1f}"

    lines = printed(capfd, sweep, "--format", "markdown", "--table", "scores").replace("**", "").splitlines()[2:7]
    header, _, baseline, _, row = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    assert header == ["Setting", "amazon→dslr", "amazon→webcam", "Mean", "Gain", "Seeds"]
    gain = f"{np.mean(means) - np.mean(baselines):+.2f}"
    assert [*row[:2], *row[3:]] == ["dwmd, metric=linear_mmd", cell, mean, gain, "2"]
    assert (baseline[0], baseline[3].split()[0]) == ("no adaptation", f"{np.mean(baselines):.2f}")
    assert mean in printed(capfd, sweep)

    printed(capfd, sweep, "-o", "table.tex")
    latex = re.sub(r"\\textbf{(.*?)}", r"\1", (tmp_path / "table.tex").read_text())
    assert r"dwmd, metric=linear\_mmd & " + cell.replace("±", r"$\pm$") in latex
    last = list(csv.DictReader(printed(capfd, sweep, "--format", "csv").splitlines()))[-1]
    assert (last["task"], float(last["accuracy"])) == ("mean", pytest.approx(np.mean(means)))
    assert float(last["baseline_accuracy"]) == pytest.approx(np.mean(baselines))


def test_the_report_lists_gaps_instead_of_averaging_over_them(sweep, capfd):
    killed = results_in(sweep / "1")
    killed |= {"status": "running", "runs": killed["runs"][:1]}
    (sweep / "1/results.json").write_text(json.dumps(killed))
    text = printed(capfd, sweep, "--table", "scores")
    (row,) = (line for line in text.splitlines() if line.strip().startswith("dwmd, metric=cmd"))
    assert row.split()[-5:] == ["incomplete", "-", "1", "of", "2"]
    assert "still running, or killed after 1 of 2 tasks" in text
    shutil.rmtree(sweep / "3")
    assert f"{sweep / '3'}: never started" in printed(capfd, sweep)


def test_the_report_leaves_out_what_an_overwritten_sweep_left(cli, one_task, capfd, tmp_path):
    folder = f"output_dir={tmp_path / 'sweep'}"
    cli("-m", *one_task, folder, "model=nn", "seed=0,1")
    cli("-m", *one_task, folder, "model=nn", "seed=5", check=False)  # refused, so the first sweep stands
    assert "left over" not in printed(capfd, tmp_path / "sweep")
    cli("-m", *one_task, folder, "model=nn", "seed=5", "overwrite=true")
    assert f"{tmp_path / 'sweep/1'}: left over" in printed(capfd, tmp_path / "sweep")
    assert [job.config["seed"] for job in find_jobs([tmp_path / "sweep"])[0]] == [5]
    assert [job.config["seed"] for job in find_jobs([tmp_path / "sweep/1"])[0]] == [1]


def test_a_sweep_goes_on_after_a_failure_and_the_report_names_it(cli, one_task, capfd, tmp_path):
    outcome = cli("-m", *one_task, "model.dropout=2,0.1,0.2", "metric.c=0.1,1", check=False)
    assert [results_in(outcome.folder / n)["status"] for n in "0235"] == ["failed", *["finished"] * 3]
    assert "failed: In the model config: dropout must be" in printed(capfd, outcome.folder)
    for keys in (["model.dropout"], ["model.dropout", "metric.c"]):
        printed(capfd, outcome.folder, "--plot", *keys, "-o", "sweep.png")
        assert imread(tmp_path / "sweep.png").std() > 0.02


def test_a_repeated_job_counts_once_and_a_wrong_folder_is_named(sweep, capfd):
    shutil.copytree(sweep / "0", sweep / "copy")
    assert "only the first such run counts" in printed(capfd, sweep)
    assert report(["nowhere"]) == 1
    assert "nowhere does not exist" in capfd.readouterr().err


def test_unlike_tasks_and_objectives_are_not_averaged(cli, small, one_task, capfd):
    single = cli(*one_task, "model=nn", folder="runs/0").results["mean_accuracy"]
    cli(*one_task, "model=nn", "seed=1", "objective=target_accuracy", folder="runs/1")
    cli(*small, "model=nn", "data.source=[amazon,dslr]", folder="runs/2")
    rows = csv.DictReader(printed(capfd, "runs", "--format", "csv").splitlines())
    means = {row["data"]: row["accuracy"] for row in rows if row["task"] == "mean"}
    assert (list(means), float(means["office31"])) == (["office31", "office31, several sources"], single)
    assert report(["runs", "--value", "objective"]) == 1
    assert "different objectives" in capfd.readouterr().err


def test_a_tilde_that_the_shell_left_means_home(cli, one_task, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    cli("-m", *one_task, "model=nn", "output_dir=~/sweep")
    assert sorted(path.name for path in (tmp_path / "home/sweep").iterdir()) == ["0", "multirun.yaml"]
    assert not (tmp_path / "~").exists()
