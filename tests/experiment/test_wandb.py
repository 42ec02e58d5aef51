"""The real W&B client, offline, read back from its run files."""

import json
import os

import pandas as pd
import pytest

from lightning_da import dashboard
from tests import processes
from tests.experiment.outputs import results_in, wandb_run


def test_a_run_holds_the_job_and_everything_that_the_dashboard_shows(cli, small):
    logging = ["logger=wandb", "logger.plots=true", "logger.log_checkpoint=true"]
    outcome = cli(*small, "data.source=amazon", "trainer.max_steps=4", *logging)
    folder, run, records = wandb_run(outcome.folder)
    results = outcome.results
    history = [record["history"]["item"] for record in records if record["type"] == "history"]
    logged = {key: value for row in history for key, value in row.items()}

    def table(key):
        content = json.loads((folder / "files" / logged[f"{key}.path"]).read_text())
        return pd.DataFrame(content["data"], columns=content["columns"])

    assert run["config"]["model"] == results["config"]["model"]
    assert run["summary"]["mean_gain"] == pytest.approx(results["mean_accuracy"] - results["mean_baseline_accuracy"])
    assert list(table("results")["accuracy"]) == [entry["accuracy"] for entry in results["runs"]]
    assert run["summary"]["mean_auc"] == pytest.approx(sum(entry["scores"]["auc"] for entry in results["runs"]) / 2)
    artifacts = [record["artifact"] for record in records if record["type"] == "artifact"]
    assert sum(artifact["type"] == "model" for artifact in artifacts) == 2
    for entry in results["runs"]:
        task = entry["task"]
        for side in ("", "baseline_"):
            summary = {name: run["summary"][f"{task}/{side}{name}"] for name in entry["scores"]}
            assert summary == pytest.approx(entry[f"{side}scores"])
            recall = [each["recall"] for each in entry[f"{side}class_scores"]]
            assert list(table(f"{task}/class_scores_table")[f"{side}recall"]) == recall
        curves = pd.read_csv(outcome.folder / task / "curves.csv")
        for term in ("loss", "classification", "discrepancy", "ramp"):
            points = {row["fit_step"]: row[f"{task}/{term}"] for row in history if f"{task}/{term}" in row}
            assert points == pytest.approx(dict(zip(curves["step"], curves[term], strict=True)))
        confusion, classes = table(f"{task}/confusion_table"), table(f"{task}/class_accuracy_table")
        right = confusion["rows"][confusion["true"] == confusion["predicted"]].sum()
        assert 100 * right / confusion["rows"].sum() == pytest.approx(entry["accuracy"])
        assert classes["rows"] @ classes["accuracy"] == pytest.approx(100 * right)
        assert table(f"{task}/column_weights_table")["weight"].agg(["size", "max"]).tolist() == [256, 1]
        for picture in ("tsne", "confusion", "column_weights"):
            uploaded = folder / "files" / logged[f"{task}/{picture}.path"]
            assert uploaded.read_bytes() == (outcome.folder / task / f"{picture}.png").read_bytes()

    workspace = dashboard.build_workspace("someone", "project", results["tasks"])
    assert "amazon-webcam/loss" in workspace._to_model().spec.model_dump_json()
    shown = set()
    for panel in (panel for section in workspace.sections for panel in section.panels):
        for field in ("metrics", "x", "y", "media_keys", "table_name"):
            value = getattr(panel, field, None) or []
            shown |= {getattr(item, "name", item) for item in (value if isinstance(value, list) else [value])}
    missing = shown - {key.partition(".")[0] for key in (*logged, *run["summary"])}
    of_dsf, of_values = {"sparsity", "ado"}, {"mean_r2", "mean_baseline_r2", "regression", "residuals"}
    assert {key.rpartition("/")[2] for key in missing} == of_dsf | of_values


def test_a_run_on_values_holds_what_the_dashboard_shows_of_them(cli):
    rows = pd.DataFrame({"x": [step / 7 for step in range(60)], "z": [step % 5 for step in range(60)]})
    rows["label"] = 2.5 * rows["x"]
    rows[::2].to_csv("lab.csv", index=False)
    rows[1::2].to_csv("field.csv", index=False)
    files = ["data=files", "data.source=lab.csv", "data.target=field.csv"]
    outcome = cli(*files, "model=dwmd", "trainer.max_steps=4", "logger=wandb", "logger.plots=true")
    _, run, records = wandb_run(outcome.folder)
    logged = {key for record in records if record["type"] == "history" for key in record["history"]["item"]}
    assert {"lab-field/regression", "lab-field/residuals.path"} <= logged
    (entry,) = outcome.results["runs"]
    assert (run["summary"]["mean_r2"], run["summary"]["mean_baseline_r2"]) == pytest.approx(
        (entry["r2"], entry["baseline_scores"]["r2"])
    )


def test_a_sweep_is_one_group_and_a_failed_job_is_marked(cli, one_task):
    sweep = cli("-m", *one_task, "logger=wandb", "model.activation=relu", "model.lr=1e20,0.01", check=False).folder
    failed, finished = (wandb_run(sweep / number) for number in "01")
    assert [run[1]["summary"]["status"] for run in (failed, finished)] == ["failed", "finished"]
    first, second = (next(r["run"] for r in run[2] if r["type"] == "run") for run in (failed, finished))
    assert first["run_group"] == second["run_group"]
    assert first["run_id"] != second["run_id"]
    assert finished[1]["config"]["setting"].startswith("office31 dwmd/dwmd")
    assert second["display_name"].endswith("model.lr=0.01 seed=0")


def run_logged_out(*arguments):
    """With no credentials anywhere, and a closed port on loopback in the server's place."""
    for name in [name for name in os.environ if name.startswith("WANDB_") and name != "WANDB_ERROR_REPORTING"]:
        del os.environ[name]
    os.environ.update(HOME=os.getcwd(), NETRC=os.path.abspath("netrc"), WANDB_BASE_URL="http://127.0.0.1:9")
    os.dup2(os.open("stderr.txt", os.O_WRONLY | os.O_CREAT), 2)
    os.dup2(os.openpty()[1], 0)  # on a terminal, W&B would prompt for a key and wait
    assert dashboard.main(["someone"]) == 1
    return processes.run_main(*arguments)


def test_without_credentials_it_goes_offline_with_one_line_and_never_prompts(one_task, tmp_path):
    arguments = [*one_task, "model=nn", "logger=wandb", "logger.plots=false", "output_dir=out"]
    assert processes.exit_code(processes.start(run_logged_out, *arguments)) == 0
    refusal, notice, progress = (tmp_path / "stderr.txt").read_text().splitlines()
    assert "wandb login" in refusal
    assert "logging offline" in notice
    assert progress.startswith("amazon-webcam")
    assert wandb_run(tmp_path / "out")[1]["summary"]["mean_accuracy"] == results_in(tmp_path / "out")["mean_accuracy"]


@pytest.mark.parametrize(("given", "project"), [([], "from-env"), (["logger.project=2024"], "2024")])
def test_the_project_comes_from_the_environment_or_may_be_a_number(cli, one_task, monkeypatch, given, project):
    monkeypatch.setenv("WANDB_PROJECT", "from-env")
    folder = cli(*one_task, "model=nn", "logger=wandb", *given).folder
    assert {record["run"]["project"] for record in wandb_run(folder)[2] if "run" in record} == {project}
