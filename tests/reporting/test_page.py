"""A run on a user's unlabelled file, from the command line to the HTML page."""

import os
import re
import shutil
import subprocess
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix

from lightning_da import Digits, Files, load_model
from lightning_da.cli.report import main as report
from tests.methods.problems import clusters

BROWSER = os.environ.get("LIGHTNING_DA_BROWSER") or shutil.which("chromium")
NAMES = ["<script>alert(1)</script>", "$é$", "fir", "oak"]
FILES = ["data=files", "data.source=lab.csv", "data.target=field.csv", "data.label=tree"]


@pytest.fixture
def field():
    source, labels, target, truth = clusters(80, 80, drift=0.42)
    pd.DataFrame(source).add_prefix("x").assign(tree=[NAMES[i] for i in labels]).to_csv("lab.csv", index=False)
    table = pd.DataFrame(target).add_prefix("x")
    table.to_csv("field.csv", index=False)
    return table, [NAMES[i] for i in truth]


def test_auto_is_the_default_and_explains_itself(cli, field):
    outcome = cli(*FILES)
    (run,) = outcome.results["runs"]
    assert (outcome.results["model"], run["auto"]["choice"], run["verdict"]) == ("auto", "self_training", "helped")
    assert all(line in outcome.out for line in ["Verdict: helped", *run["evidence"], *run["auto"]["reasons"]])
    assert run["validators"]["discrepancy_before"] > run["validators"]["discrepancy_after"]
    written = pd.read_csv(outcome.folder / run["predictions"])
    assert list(written.prediction) == list(load_model(outcome.folder / run["checkpoint"]).predict(field[0]).labels)
    assert list(written.prediction) == field[1]
    assert np.mean(pd.read_csv(outcome.folder / run["baseline_predictions"]).prediction == field[1]) < 0.9

    Path("field.csv").unlink()
    assert report([str(outcome.folder), "--format", "html"]) == 0
    page = (outcome.folder / "report.html").read_text(encoding="utf-8")
    assert "Adaptation helped" in page
    assert "none can be drawn now" in page
    asked = pd.read_csv(outcome.folder / run["to_label"], dtype=str)
    assert [row[:2] for row in table_after(page, "Rows to label")[1:]] == asked[["id", "x0"]].to_numpy().tolist()
    assert "<script" not in page
    assert "&lt;script&gt;" in page


def test_a_real_gain_on_worn_digits_is_called_a_help(cli):
    clean, worn = Digits().domain("clean"), Digits().domain("worn")
    pd.DataFrame(clean.rows).add_prefix("x").assign(tree=clean.labels).to_csv("lab.csv", index=False)
    pd.DataFrame(worn.rows).add_prefix("x").to_csv("field.csv", index=False)
    outcome = cli(*FILES)
    (run,) = outcome.results["runs"]
    new, old = (pd.read_csv(outcome.folder / run[key]).prediction for key in ("predictions", "baseline_predictions"))
    assert np.mean(new == worn.labels) > np.mean(old == worn.labels) + 0.1
    assert "Verdict: helped" in outcome.out
    assert "Adaptation helped" in page_of(outcome.folder)


def page_of(folder):
    assert report([str(folder), "-o", "page.html"]) == 0
    return Path("page.html").read_text(encoding="utf-8")


def table_after(page, heading):
    """The text of each cell, by row."""
    table = page.partition(f">{heading}</h")[2].partition("</table>")[0]
    rows = (re.findall(r"<t[hd]\b.*?>(.*?)</t[hd]>", row, re.DOTALL) for row in table.split("<tr>")[1:])
    return [[unescape(re.sub("<.*?>", "", cell)) for cell in row] for row in rows]


def test_a_page_opens_with_the_scores_then_the_columns_then_the_classes(cli, monkeypatch):
    name, classes = "<b>温度</b> & $t$", np.array(["<script>", "=é", "木"])
    random = np.random.default_rng(0)
    for path, labels, unit in (("lab.csv", np.arange(200) % 2, 1), ("field.csv", np.arange(200) % 3, 0.1)):
        table = pd.DataFrame({"x": random.normal(0, 1, 200), name: unit * random.normal(20 + labels, 1)})
        table.assign(tree=classes[labels]).to_csv(path, index=False)
    monkeypatch.setattr(Files, "columns", lambda self: [{"column": name, "kind": "number", "treatment": "<kept>"}])
    outcome = cli(*FILES, "model=coral", "logger.plots=true")
    (run,) = outcome.results["runs"]
    Path("field.csv").unlink()
    page = page_of(outcome.folder)

    headline = "Adaptation helped" if run["accuracy"] > run["baseline_accuracy"] else "Adaptation harmed"
    headings = re.findall(r"<h[23].*?>(.*?)</h", page)
    assert headings[1:7] == [
        *(headline, "Which columns moved", "Class shares", "Confusion matrix", "Scores by class"),
        "What was done with each column",
    ]
    assert table_after(page, headline)[2][:3] == [
        "Balanced accuracy",
        *(f"{run[key]['balanced_accuracy']:.2f}" for key in ("baseline_scores", "scores")),
    ]
    card = page.partition('<div class="card">')[2].partition("</figure>")[0]
    assert name in unescape(card)
    assert "ten times smaller in the target: another unit?" in card
    for side in ("source", "target"):
        assert sum(map(float, re.findall(rf"([\d.]+)% of the {side}", card))) == pytest.approx(100, abs=1)
    assert [row[:3] for row in table_after(page, "Class shares")[1:]] == [
        ["<script>", "50.0%", "33.5%"],
        ["=é", "50.0%", "33.5%"],
        ["木", "0.0%", "33.0%"],
    ]
    predicted = load_model(outcome.folder / run["checkpoint"]).predict(table).labels
    counts = confusion_matrix(classes[labels], predicted, labels=classes).astype(str)
    assert table_after(page, "Confusion matrix") == [["", *classes], *np.column_stack([classes, counts]).tolist()]
    assert table_after(page, "Scores by class")[3] == ["木", "66", "- (-)", "0.0 (0.0)", "0.0 (0.0)"]
    assert table_after(page, "What was done with each column")[1] == [name, "number", "<kept>"]
    assert not re.search("<script|<b>|<kept", page)

    for path in ("histograms.json", "confusion.csv"):
        (outcome.folder / run["task"] / path).write_text("[1]\n[2]")
    assert table_after(page_of(outcome.folder), "Which columns moved")[1][0] == name


def test_of_many_classes_a_page_lists_the_commonest_confusions(cli):
    labels = np.arange(180) % 60
    table = pd.DataFrame({"x": labels + np.random.default_rng(0).uniform(0, 0.1, 180), "tree": labels})
    table.to_csv("lab.csv", index=False)
    table.assign(tree=np.where(labels == 7, 8, labels)).to_csv("field.csv", index=False)
    page = page_of(cli(*FILES, "model=nn", "logger.plots=true").folder)
    assert "no adaptation to compare" in page
    assert "No column differs" in page
    assert table_after(page, "The commonest confusions")[1:] == [["8", "7", "3"]]
    assert [row[0] for row in table_after(page, "Scores by class")[1:3]] == ["7", "8"]


@pytest.mark.parametrize("objective", ["circular", "cluster_agreement", "discrepancy"])
def test_a_validator_is_the_objective(cli, field, objective):
    results = cli(*FILES, "model=nn", f"objective={objective}").results
    validators = results["runs"][0]["validators"]
    expected = -validators["discrepancy_after"] if objective == "discrepancy" else validators[objective]
    assert results["objective"] == {"name": objective, "value": expected, "uses_target_labels": False}
    assert ("source_holdout" in validators) == (objective == "circular")
    assert results["runs"][0]["verdict"] == "unclear"


def test_a_page_holds_its_pictures(cli, field):
    folder = cli(*FILES, "model=ddc", "trainer.max_steps=3").folder
    assert report([str(folder), "-o", "page.html"]) == 0
    page = Path("page.html").read_text(encoding="utf-8")
    assert page.count("src=") == page.count('src="data:image/png;base64,') == 2


@pytest.mark.skipif(BROWSER is None, reason="needs chromium on PATH, or LIGHTNING_DA_BROWSER")
def test_a_browser_reads_the_page(cli, field, tmp_path):
    report([str(cli(*FILES).folder), "-o", "page.html"])
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update" + (" --no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else "")
    command = [BROWSER, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    command += ["--dump-dom", (tmp_path / "page.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
    assert "<h3>Rows to label</h3>" in shown
    assert "<td>$é$</td>" in shown


@pytest.mark.parametrize("model", ["auto", "nn", "coral", "dsf", "dwmd"])
def test_every_model_has_an_estimate_that_labels_do_not_change(cli, field, model):
    job = [*FILES, f"model={model}", "trainer.max_steps=5"]
    outcome = cli(*job)
    estimate = outcome.results["runs"][0]["estimate"]
    assert list(estimate) == ["value", "low", "high"]
    value, low, high = estimate.values()
    words = f"{value:.0f}%, likely between {np.floor(low):.0f}% and {np.ceil(high):.0f}%"
    assert f"Estimated accuracy, without target labels: {words}." in outcome.out
    assert words in page_of(outcome.folder)
    field[0].assign(tree=field[1][::-1]).to_csv("field.csv", index=False)
    assert cli(*job, folder="labelled").results["runs"][0]["estimate"] == estimate


def test_a_target_far_outside_the_source_is_named_in_the_terminal_and_on_the_page(cli, field):
    (field[0] + 100).to_csv("field.csv", index=False)
    outcome = cli(*FILES, "model=nn")
    assert "Warning: Far outside the source" in outcome.out
    page = page_of(outcome.folder)
    assert '<p class="warning">Far outside the source' in page
    assert "<h3>The model was not adapted</h3>" in page
    (run,) = outcome.results["runs"]
    assert "Unlabelled rows cannot tell" in run["summary"]
    assert outcome.out.strip().startswith(run["summary"])
    assert f'<p class="summary">{run["summary"]}</p>' in unescape(page)


def test_auto_s_own_warnings_are_shown(cli):
    source, target = np.random.default_rng(0).normal(size=(2, 300, 3))
    pd.DataFrame(source).add_prefix("x").assign(tree=source[:, 0] > 0).to_csv("lab.csv", index=False)
    pd.DataFrame(target + 1).add_prefix("x").to_csv("field.csv", index=False)
    outcome = cli(*FILES)
    (run,) = outcome.results["runs"]
    (warning,) = load_model(outcome.folder / run["checkpoint"]).warnings
    assert warning in run["warnings"]
    assert f"Warning: {warning}" in outcome.out
    assert warning in unescape(page_of(outcome.folder))
