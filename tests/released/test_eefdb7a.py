"""What the release eefdb7a stored. Its models predict as they did; new fits of auto are free to differ."""

import csv
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lightning_da as da
from lightning_da.cli.adapt import main as adapt
from lightning_da.cli.report import main as report
from tests.backbones import parts
from tests.released.frozen import RELEASES, stored

FOLDER = RELEASES["eefdb7a"]
COMMANDS, INPUTS, EXPECTED = (stored(name, "eefdb7a") for name in ("commands", "inputs", "python/expected"))

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.fixture(autouse=True)
def _as_the_release_left_it(tmp_path, tiny):
    shutil.copytree(FOLDER, tmp_path, dirs_exist_ok=True)


def assert_as_in(path, table):
    """The columns that the file has. A later version may add more."""
    then = pd.read_csv(path)
    pd.testing.assert_frame_equal(table[then.columns][: len(then)], then, check_dtype=False, rtol=0, atol=1e-4)


def results_of(name):
    return json.loads(Path("runs", name, "results.json").read_text())


@pytest.mark.parametrize("path", INPUTS, ids=lambda path: path.split("/")[1])
def test_a_checkpoint_predicts_as_it_did_and_so_does_its_upgrade(path):
    model = da.load_model(path)
    model.save("upgraded.ckpt")
    for checkpoint in (path, "upgraded.ckpt"):
        table = da.predict_file(checkpoint, INPUTS[path], probabilities=bool(model.classes))
        assert_as_in(Path(path).with_name("later.csv"), table)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_pickle_predicts_as_it_did_and_can_be_stored_again(name):
    then = dict(EXPECTED[name])
    if (folder := then.pop("rows")) == "photos":
        rows = da.Files("photos", "photos", backbone=parts.TINY).domain("target")
    else:
        rows = pd.read_csv(f"{folder}/later.csv").drop(columns=["y", "sample"], errors="ignore")
    loaded = pickle.loads(Path(f"python/{name}.pickle").read_bytes())
    models = [getattr(each, "model_", each) for each in (loaded, pickle.loads(pickle.dumps(loaded)))]
    if not name.startswith("own_"):
        models[0].save("model.ckpt")
        models.append(da.load_model("model.ckpt"))
    for model in models:
        found = pd.DataFrame({key: value[:8].tolist() for key, value in model.predict(rows)._asdict().items()})
        pd.testing.assert_frame_equal(found, pd.DataFrame(then), rtol=0, atol=1e-4)
    if hasattr(loaded, "model_"):
        assert loaded.predict(rows)[:8].tolist() == pytest.approx(next(iter(then.values())), abs=1e-4)


def test_models_that_were_pickled_unfitted_can_be_fitted():
    lab, field = (pd.read_csv(f"same/{name}.csv") for name in ("lab", "field"))
    data = da.PairedDataModule(lab.drop(columns="y"), lab["y"], field.drop(columns="y"))
    for model in pickle.loads(Path("python/unfitted.pkl").read_bytes()):
        np.testing.assert_allclose(model.fit(data, 2).predict(field).probabilities.sum(1), 1, atol=1e-5)


@pytest.mark.parametrize("name", ["self_trained", "mixed_answers", "values_answers", "unknown", "dwmd_values"])
def test_an_old_run_is_adapted_with_its_own_predictions_as_the_baseline(name):
    (path,) = (path for path in INPUTS if path.startswith(f"runs/{name}/"))
    assert adapt([f"checkpoint=runs/{name}", f"input={INPUTS[path]}", "output_dir=next", "logger.plots=false"]) == 0
    (baseline,) = Path("next").glob("*/baseline_predictions.csv")
    then = pd.read_csv(Path(path).with_name("later.csv"))["prediction"].tolist()
    assert pd.read_csv(baseline)["prediction"][:8].tolist() == pytest.approx(then, abs=1e-4)


@pytest.mark.parametrize("name", [*COMMANDS["finished"], *COMMANDS["adapted"]])
def test_a_finished_run_is_reported(name):
    assert report([f"runs/{name}", "--format", "html"]) == 0
    assert results_of(name)["runs"][0]["task"].split()[-1] in Path(f"runs/{name}/report.html").read_text("utf-8")


@pytest.mark.parametrize("name", ["aligned_answers", "mixed_answers", "values", "text"])
def test_resuming_a_finished_run_changes_no_result(cli, name):
    before = results_of(name)["runs"]
    assert cli(*COMMANDS["finished"][name], "resume=true", folder=f"runs/{name}").results["runs"] == before


@pytest.mark.parametrize("name", COMMANDS["runs"])
def test_a_stopped_run_resumes(cli, name):
    before = results_of(name)["runs"]
    first, second = cli(*COMMANDS["runs"][name], "resume=true", folder=f"runs/{name}").results["runs"]
    assert [first] == before
    predicted = pd.read_csv(Path("runs", name, second["predictions"]))
    if name == "auto_stopped":
        assert predicted["id"].tolist() == pd.read_csv(f"runs/{name}.csv")["id"].tolist()
    else:  # what is fitted after the last step, such as an interval, is today's
        then = pd.read_csv(f"runs/{name}.csv")["prediction"].tolist()
        assert predicted["prediction"].tolist() == pytest.approx(then, abs=1e-4)


@pytest.mark.parametrize("name", ["aligned_answers", "mixed_answers", "values_answers"])
def test_filled_in_questions_are_still_read(cli, name):
    job = COMMANDS["finished"][name]
    outcome = cli(*job, "model=source_only", "trainer.max_steps=2")
    answers = pd.read_csv(next(each for each in job if each.startswith("data.answers")).partition("=")[2])
    predicted = pd.read_csv(outcome.folder / "lab-field" / "predictions.csv").set_index("id")["prediction"]
    assert predicted[answers.iloc[:, 0]].tolist() == answers["label"].tolist()


def test_a_new_seed_joins_the_old_sweep_in_one_table(cli, capfd):
    cli(*COMMANDS["sweep"], "seed=1", folder="more")
    assert report(["sweep", "more", "--format", "csv"]) == 0
    rows = [row for row in csv.DictReader(capfd.readouterr().out.splitlines()) if row["task"] == "mean"]
    assert {row["setting"]: row["seeds_finished"] for row in rows} == dict.fromkeys(["dwmd", "dsf", "auto"], "2")
