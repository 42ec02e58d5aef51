"""Every study's config, run for one step on small files in the published formats."""

import json
import sys
from functools import partial
from pathlib import Path

import pytest

from lightning_da import config_dir
from lightning_da.cli.report import main as report
from tests.methods.support import write_published_files

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
STUDIES = sorted(
    path.stem for path in Path(config_dir(), "experiment").glob("*.yaml") if "MULTIRUN" in path.read_text()
)
ONE_STEP = ("trainer.max_steps=1", "baseline=false")


@pytest.fixture(autouse=True)
def _small_data(tmp_path, monkeypatch):
    features = {"office31": ["resnet50", "alexnet"], "office_caltech10": ["surf", "decaf6", "resnet50"]}
    for benchmark, names in (features | {"imageclef": ["resnet50"]}).items():
        for name in names:
            write_published_files(tmp_path / "data", benchmark, name)
    monkeypatch.setenv("LIGHTNING_DA_DATA", str(tmp_path / "data"))


@pytest.fixture
def run_studies(monkeypatch):
    monkeypatch.setattr(sys, "path", [str(BENCHMARKS), *sys.path])
    import run_studies

    return run_studies


def finished(folder):
    results = [json.loads(path.read_text()) for path in sorted(folder.rglob("results.json"))]
    assert results
    assert {each["status"] for each in results} == {"finished"}
    return results


@pytest.mark.parametrize("study", STUDIES)
def test_the_last_job_of_each_study(study, cli, run_studies):
    jobs = run_studies.single_jobs(f"+experiment={study}")
    assert len(jobs) > 1
    source = [] if study == "multi_source" else ["data.source=amazon"]
    (results,) = finished(cli(*jobs[-1], *source, "data.target=dslr", *ONE_STEP).folder)
    assert results["runs"][0]["source"] == (["amazon"] if source else ["amazon", "webcam"])


def test_a_study_is_a_sweep_without_a_flag(cli, capfd):
    outcome = cli("+experiment=dsf_ablation", "data.source=amazon", "data.target=dslr", *ONE_STEP)
    models = [results["config"]["model"] for results in finished(outcome.folder)]
    assert len({(model["use_metric"], model["use_ado"]) for model in models}) == 4
    assert {model["init"] for model in models} == {"random"}
    assert report([str(outcome.folder), "--table", "scores"]) == 0
    assert capfd.readouterr().out.partition("Some runs")[0].count("model.use_ado=") == 4


def test_the_results_page_takes_its_figures_from_a_studys_jobs(cli, run_studies, tmp_path):
    import results_page

    task = ["data.source=amazon", "data.target=dslr", "model.use_ado=true", "model.use_metric=false"]
    (results,) = finished(cli("+experiment=dsf_ablation", *task, *ONE_STEP, folder="dsf_ablation").folder)
    ablation, *_ = results_page.dsf_studies(partial(results_page.Study, tmp_path), None)
    assert f"| With ADO | {results['mean_accuracy']:.1f} | not run |" in ablation.text


def test_each_model_of_a_comparison_brings_its_own_metric(cli):
    outcome = cli(
        "+experiment=dwmd_comparison", "data=imageclef", "data.source=pascal", "data.target=caltech", *ONE_STEP
    )
    metrics = {results["model"]: results["metric"] for results in finished(outcome.folder)}
    without = dict.fromkeys(["source_only", "tca", "gfk", "dann"], "none")
    assert metrics == without | {"ddc": "linear_mmd", "dan": "mmd", "rtn": "mmd", "dwmd": "dwmd"}


@pytest.mark.parametrize(
    ("overrides", "n_tasks"),
    [
        ("+experiment=dsf_comparison data=imageclef model=jda", 6),
        ("+experiment=dsf_comparison backbone=decaf6 model=coral data.source=caltech", 3),
        ("+experiment=dwmd_comparison backbone=alexnet model=ddc data.source=amazon", 2),
        ("+experiment=dwmd_beta data=imageclef data.source=pascal metric.beta=0.5", 2),
        ("+experiment=multi_source data=office_caltech10 model=spl", 4),
    ],
)
def test_studies_on_the_papers_other_data(overrides, n_tasks, cli):
    (results,) = finished(cli(*overrides.split(), *ONE_STEP).folder)
    assert len(results["runs"]) == n_tasks
    assert results["mean_accuracy"] is not None


def test_every_published_command_names_a_study_that_exists(run_studies):
    assert all(run_studies.single_jobs(command) for command in run_studies.STUDIES.values())
    assert len(run_studies.single_jobs("+experiment=dwmd_layers metric=cmd seed=0,1")) == 3 * 2 * 2
