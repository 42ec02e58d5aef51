"""A run on a user's unlabelled file, from the command line to the HTML page."""

import os
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from lightning_da import load_model
from lightning_da.cli.report import main as report
from tests.methods.problems import clusters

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

    Path("field.csv").unlink()
    assert report([str(outcome.folder), "--format", "html"]) == 0
    page = (outcome.folder / "report.html").read_text(encoding="utf-8")
    assert "Adaptation helped" in page
    assert "none can be drawn now" in page
    assert f"<td>{written.confidence.min():.3f}</td>" in page
    assert "<script" not in page
    assert "&lt;script&gt;" in page


@pytest.mark.parametrize("objective", ["circular", "cluster_agreement", "discrepancy"])
def test_a_validator_is_the_objective(cli, field, objective):
    results = cli(*FILES, "model=nn", f"objective={objective}").results
    validators = results["runs"][0]["validators"]
    expected = -validators["discrepancy_after"] if objective == "discrepancy" else validators[objective]
    assert results["objective"] == {"name": objective, "value": expected, "uses_target_labels": False}
    assert ("source_holdout" in validators) == (objective == "circular")
    assert results["runs"][0]["verdict"] == "unclear"


def test_a_page_holds_its_pictures_and_shows_one_run(cli, field, capfd):
    folder = cli(*FILES, "model=ddc", "trainer.max_steps=3").folder
    assert report([str(folder), "-o", "page.html"]) == 0
    page = Path("page.html").read_text(encoding="utf-8")
    assert page.count("src=") == page.count('src="data:image/png;base64,') == 2
    shutil.copytree(folder, "second")
    assert report([".", "-o", "both.html"]) != 0
    assert "Give one run's folder" in capfd.readouterr().err


@pytest.mark.skipif(not os.environ.get("LIGHTNING_DA_BROWSER"), reason="set LIGHTNING_DA_BROWSER to a Chromium")
def test_a_browser_reads_the_page(cli, field, tmp_path):
    report([str(cli(*FILES).folder), "-o", "page.html"])
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update" + (" --no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else "")
    command = [os.environ["LIGHTNING_DA_BROWSER"], *flags.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    command += ["--dump-dom", (tmp_path / "page.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
    assert "<h3>Rows to label first</h3>" in shown
    assert "<td>$é$</td>" in shown
