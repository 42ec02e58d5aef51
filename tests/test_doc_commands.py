"""Every example of the manual's general pages runs as it is printed, on small stand-ins for the files that it names.

The pages about one kind of input or one command are run beside the other tests of their subject, and the README is
run from installed copies in test_packaging.py.
"""

import importlib
import json
import re
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from lightning_da import AutoModule, Files, HiddenMatchingModule, PairedDataModule, predict_file
from lightning_da.inputs.readers import formats
from lightning_da.methods.auto import auto, recipes
from lightning_da.methods.heads.registry import HEADS
from tests.backbones.parts import class_folders
from tests.methods.support import write_published_files
from tests.pages import blocks, quickly, run_line, run_module, run_page, shortened
from tests.support import shifted_blobs

SOURCE, LABELS, TARGET, TRUTH = shifted_blobs(width=4)
LAB, FIELD = (pd.DataFrame(rows).add_prefix("x") for rows in (SOURCE, TARGET))
FILES = ["data=files", "data.source=lab.csv", "data.target=field.csv", "data.label=species"]


@pytest.fixture(autouse=True)
def _stand_ins(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("LIGHTNING_DA_DATA", str(tmp_path / "data"))
    write_published_files(tmp_path / "data", "office31", "resnet50")
    LAB.assign(species=LABELS).to_csv("lab.csv", index=False)
    for name in ("field", "new"):
        FIELD.to_csv(f"{name}.csv", index=False)


def results(folder="outputs"):
    """Those of every job under a folder, oldest first."""
    return [json.loads(path.read_text()) for path in sorted(Path(folder).rglob("results.json"))]


def is_accurate(predicted):
    return np.mean(np.asarray(predicted) == TRUTH) > 0.9


def test_the_tutorial_shows_the_real_output(capfd):
    """Numbers may move by a few points on another processor."""
    run_page("tutorial.md", adjust=lambda module, arguments: arguments + ["logger.plots=false"] * (module == "main"))
    printed, number = " ".join(capfd.readouterr().out.split()), r"\d+(?:\.\d+)?"
    shown = [" ".join(code.split()) for language, code in blocks("tutorial.md") if language == "text"]
    assert len(shown) == 7
    for text in shown:
        found = re.search(f"({number})".join(map(re.escape, re.split(number, text))), printed)
        assert found, f"{text}\nis not in\n{printed}"
        assert list(map(float, found.groups())) == pytest.approx(list(map(float, re.findall(number, text))), abs=4)


def test_your_data():
    sites = [LAB.assign(species=LABELS, site="Lyon"), FIELD.assign(species=TRUTH, site="Oslo")]
    pd.concat(sites).to_csv("all.csv", index=False)
    run_page("your-data.md")
    assert [[run["target"] for run in job["runs"]] for job in results()] == [["Oslo"], ["Lyon", "Oslo"]]


def test_python():
    many = pd.concat([FIELD] * 4, ignore_index=True)
    (many + np.random.default_rng(0).normal(0, 0.1, many.shape)).to_csv("field.csv", index=False)
    made = run_page("python.md", {"look_up": lambda rows: pd.Series(TRUTH[rows.index % len(TRUTH)], rows.index)})
    assert (made["result"].n_answers, made["again"].n_answers) == (100, 150)
    assert is_accurate(made["labels"][: len(TRUTH)])
    assert is_accurate(made["pipeline"].predict(FIELD))


def test_regression():
    LAB.assign(rentals=(100 * LAB["x0"]).round()).to_csv("2011.csv", index=False)
    FIELD.to_csv("2012.csv", index=False)
    run_page("regression.md")
    assert list(pd.read_csv(next(Path().rglob("predictions.csv")))) == ["id", "prediction", "lower", "upper"]


def test_text():
    words = np.array(["a dull and slow read", "a fine and moving story", "it was neither good nor bad"])
    table = pd.DataFrame({"review": [f"{words[each]}, said reader {row}" for row, each in enumerate(LABELS)]})
    for name, rows in (("books", slice(0, None, 2)), ("kitchen", slice(1, None, 2))):
        table.assign(label=LABELS)[rows].to_csv(f"{name}.csv", index=False)
    run_page("text.md", adjust=shortened)
    assert results()[0]["mean_accuracy"] == 100


def test_images(tiny, tmp_path):
    def with_a_tiny_network(module, arguments):
        if "backbone=siglip_base" in arguments and not any("data.classes" in each for each in arguments):
            arguments = [*(each for each in arguments if "siglip" not in each), "backbone=timm", "backbone.name=tiny"]
        return shortened(module, arguments)

    for seed, name in enumerate(["studio", "field", "tomorrow", "sites/lyon", "sites/oslo"]):
        class_folders(tmp_path / name, per_class=4, seed=10 * seed)
    run_page("images.md", adjust=with_a_tiny_network)
    assert pd.read_csv("tomorrow.csv")["prediction"].nunique() == 3
    assert len(results()[0]["runs"]) == 2


def test_labels():
    def answering(module, arguments):
        if "output_dir=run2" in arguments:
            asked = pd.read_csv("run/lab-field/to_label.csv")[:10]
            asked.assign(label=TRUTH[asked["id"]]).to_csv("run/lab-field/to_label.csv", index=False)
        return quickly(module, arguments)

    run_page("labels.md", adjust=answering)
    assert results("run2")[0]["runs"][0]["answers"] == 10
    assert {"unknown_score", "nearest_class"} <= set(pd.read_csv(next(Path("outputs").rglob("predictions.csv"))))


def test_reading_and_using_a_run():
    run_module("main", quickly("main", [*FILES, "output_dir=run"]))
    run_page("report.md")
    assert list(Path("run").rglob("*.html"))
    made = run_page("deployment.md")
    assert is_accurate(made["table"]["prediction"])
    assert is_accurate(made["labels"])
    assert Path("model.onnx").exists()


def test_running():
    run_page("running.md", adjust=shortened)
    assert [job["runs"][0]["source"] for job in results()] == [["clean"], ["amazon"], ["amazon"], ["amazon", "dslr"]]
    assert results("office")[0]["status"] == "finished"


def test_sweeps():
    """W&B's server is the one stand-in."""
    with mock.patch("wandb.login"), mock.patch("wandb_workspaces.workspaces.Workspace.save") as publish:
        run_page("sweeps.md", adjust=shortened)
    assert len(results("multirun")) == 3 + 2
    publish.assert_called_once()


def test_studies():
    run_page("studies.md", adjust=shortened)
    assert len(results("surface")) == 4


def test_own_loss():
    def on_a_small_task(module, arguments):
        return shortened(module, arguments + ["+experiment=office31"] * (module == "main"))

    run_page("own-loss.md", adjust=on_a_small_task)
    assert "quantile" in Path("table.tex").read_text()
    assert "discrepancy" in Path("quantile/amazon-webcam/curves.csv").read_text()
    assert "rebuild" in Path("rebuild/1/amazon-webcam/curves.csv").read_text()


def test_plugging_in():
    assert run_page("plugging-in.md")["trainer"].global_step == 20


def test_the_methods():
    run_page("dsf.md")
    run_page("dwmd.md")
    run_page("network.md")
    assert [job["model"] for job in results()] == ["dsf", "dwmd"]
    assert "entropy" in Path("terms/clean-worn/curves.csv").read_text()
    assert run_page("metrics.md")["gap"].compute() > 0
    assert is_accurate(run_page("auto.md")["result"].predictions["prediction"])


def test_the_pages_whose_commands_need_other_machines_or_hours():
    """The runner fails on an option, an argument or an extra that does not exist."""
    run_page("distributed.md", adjust=shortened)
    run_page("index.md")
    run_page("performance.md")
    run_page("results.md")
    run_page("verdict.md")
    assert not results()


@pytest.mark.parametrize(
    "line",
    ["python -m lightning_da model=dfs", "pip install '.[visoin]'", "python benchmarks/labels.py out --writ3", "make"],
)
def test_a_wrong_command_would_fail(line):
    with pytest.raises((AssertionError, SystemExit, pytest.fail.Exception)):
        run_line(line, quickly)


def test_the_parts_that_a_developer_adds_do_their_work(monkeypatch):
    monkeypatch.setattr(formats, "TABLES", dict(formats.TABLES))
    monkeypatch.setattr(recipes, "CLASSES", list(recipes.CLASSES))
    monkeypatch.setitem(auto.LEARNERS, "nearest_mean", None)
    monkeypatch.setitem(HEADS, "distance", None)
    made = run_page("development.md")
    importlib.import_module("my_reader")
    LAB.assign(label=LABELS).to_orc("source.orc")
    FIELD.to_orc("target.orc")
    data = Files("source.orc", "target.orc").datamodule()

    AutoModule(learner="nearest_mean").fit(data).save("model.ckpt")
    table = predict_file("model.ckpt", "target.orc")
    assert is_accurate(table["prediction"])
    assert (table["distance"] > 0).all()

    reversed_rows = (SOURCE + 5) * [1, -1, 1, 1]
    model = AutoModule().fit(PairedDataModule(SOURCE + 5, LABELS, reversed_rows))
    assert "polarity" in model.adapters
    assert list(model.predict(reversed_rows).labels) == list(LABELS)

    assert is_accurate(made["network"].fit(data, 60).predict(TARGET).labels)
    plain, widened = (
        HiddenMatchingModule(terms=terms).fit(data, 30).predict(TARGET).confidence.mean()
        for terms in ([], [made["Margin"](weight=10)])
    )
    assert widened > plain
