"""The command, its page in a browser, and W&B."""

import importlib
import json
import os
import re
import subprocess
import sys
from html import unescape
from pathlib import Path

import numpy as np
import pytest
import torch

import lightning_da
from lightning_da.cli.monitor import main
from tests.experiment.outputs import wandb_run
from tests.monitoring.plant import LOG, readings, run, stored
from tests.processes import environment
from tests.reporting.test_page import BROWSER

WATCH = ["checkpoint=model.ckpt", "input=log.csv", "time=date", "every=month", "output_dir=watch"]
STUCK_IN_FEBRUARY = LOG.assign(load=LOG["load"].mask(LOG["date"].str.startswith("2024-02"), 1.7))


@pytest.fixture
def watch(capfd):
    def command(log, *more):
        run().model.save("model.ckpt")
        log.to_csv("log.csv", index=False)
        return main([*WATCH, *more]), "".join(capfd.readouterr())

    return command


def test_a_runs_folder_is_monitored_and_its_checkpoint_holds_no_row_for_that(cli):
    for name, seed in (("lab", 1), ("may", 2), ("june's, 2", 3)):
        readings(200, seed).drop(columns=["wear", "date"]).to_csv(f"{name}.csv", index=False)
    job = ["data=files", "data.source=lab.csv", "data.target=may.csv", "data.label=state", "model=source_only"]
    outcome = cli(*job, "trainer.max_steps=5", "keep_source_rows=false")
    assert main([f"checkpoint={outcome.folder}", 'input=[may.csv, "june\'s, 2.csv"]']) == 0
    may, june = stored()["periods"]
    assert (stored()["format"], may["period"], june["period"]) == (1, "may", "june's, 2")
    assert {"period", "rows", "estimate", "shifted_columns", "alarm", "scores"} <= set(june)
    assert may["estimate"]["value"] == pytest.approx(outcome.results["runs"][0]["estimate"]["value"], abs=0.02)
    extra = torch.load(outcome.folder / "lab-may/model.ckpt", weights_only=True)["state_dict"]["_extra_state"]
    assert all(len(each) < 50 for each in extra["records"]["target"].values() if torch.is_tensor(each))


def test_a_run_on_three_unlabelled_months_tabulates_their_estimates(cli):
    readings(60, 1).drop(columns=["wear", "date"]).to_csv("lab.csv", index=False)
    for seed in (2, 3, 4):
        readings(40, seed).drop(columns=["wear", "date", "state"]).to_csv(f"m{seed}.csv", index=False)
    outcome = cli(
        "data=files", "data.source=lab.csv", "data.target=[m2.csv,m3.csv,m4.csv]", "data.label=state", "model=nn"
    )
    shown = re.findall(r"lab -> m\d +(\d+)%, likely between", outcome.out)
    assert shown == [f"{each['estimate']['value']:.0f}" for each in outcome.results["runs"]]


def test_the_exit_status_tells_of_a_new_alarm_or_of_one_that_lasts(watch):
    statuses = [watch(STUCK_IN_FEBRUARY[:rows], "fail_on_alarm=true")[0] for rows in (124, 240, 245, 364)]
    assert statuses == [0, 3, 3, 0]
    assert [watch(STUCK_IN_FEBRUARY, "fail_on_alarm=true", "output_dir=all")[0] for _ in range(2)] == [3, 0]
    status, said = watch(STUCK_IN_FEBRUARY, "output_dir=quiet")
    assert status == 0
    assert re.search(r'2024-02 +116 .*"load"', said)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("every=mnth", "Did you mean month?"),
        ("time=dat", 'log.csv has no column "dat" for time. Did you mean date?'),
        ("timezone=Mars/Olympus", "timezone must name a zone"),
        ("min_rows=few", "min_rows must be a whole number"),
        ("fail_on_alarm=yes", "must be true or false"),
        ("input=logs/*.csv", "There are no files in logs/*.csv"),
        ("labels=log.cvs", "Did you mean log.csv?"),
    ],
)
def test_a_mistake_is_named(watch, option, message):
    status, said = watch(LOG, option)
    assert (status, message in said, Path("watch/monitor.json").exists()) == (1, True, False), said


def test_the_module_is_a_command_and_stands_in_for_the_function(monkeypatch):
    command = [sys.executable, "-m", "lightning_da.monitor", "--help"]
    assert "fail_on_alarm" in subprocess.check_output(command, text=True, env=environment())
    monkeypatch.setattr(lightning_da, "monitor", lightning_da.monitor)  # so that later tests get the function again
    monkeypatch.delitem(sys.modules, "lightning_da.monitor", raising=False)
    module = importlib.import_module("lightning_da.monitor")
    assert lightning_da.monitor is module
    assert lightning_da.monitor(run(), LOG, time="date").table["rows"].tolist() == [124, 116, 124]


def test_wandb_gets_each_period_once(watch):
    watch(STUCK_IN_FEBRUARY, "logger=wandb")
    watch(STUCK_IN_FEBRUARY, "logger=wandb")
    _, summary, records = wandb_run(Path("watch"))
    steps = [record["history"]["item"] for record in records if record["type"] == "history"]
    logged = [(step["period"], step["alarm"], step["estimate/value"]) for step in steps if "period" in step]
    assert logged == [(each["period"], each["alarm"], each["estimate"]["value"]) for each in stored()["periods"]]
    assert "Periods with an alarm: 1 of 3" in str(summary)


MEASURING = """<script>
const box = each => each.getBoundingClientRect(), all = query => [...document.querySelectorAll(query)];
const chart = document.querySelector("svg"), alarm = box(chart.querySelector(".alarm"));
const dots = [...chart.querySelectorAll(".measured")].map(box);
document.title = JSON.stringify({
  charts: all("svg").filter(each => box(each).height > 20).length,
  overflows: document.documentElement.scrollWidth > innerWidth,
  clipped: all("svg text").filter(each => box(each).left < box(each.ownerSVGElement).left).length,
  alarmed: dots.map(each => alarm.left < each.x && each.x < alarm.right),
  heights: dots.map(each => -each.y),
  bold: all("b").length,
  loaded: performance.getEntriesByType("resource").length,
});
</script>"""


@pytest.mark.skipif(BROWSER is None, reason="needs chromium on PATH, or LIGHTNING_DA_BROWSER")
def test_a_browser_draws_the_page(watch, tmp_path):
    watch(STUCK_IN_FEBRUARY)
    page = Path("watch/monitor.html").read_text(encoding="utf-8")
    assert "<script" not in page
    Path("measured.html").write_text(page.replace("</body>", f"{MEASURING}</body>"), encoding="utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update" + (" --no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else "")
    command = [BROWSER, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", "--window-size=500,900"]
    command += ["--dump-dom", (tmp_path / "measured.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
    found = json.loads(unescape(re.search("<title>(.*?)</title>", shown)[1]))
    scores = [entry["scores"]["accuracy"] for entry in stored()["periods"]]
    assert np.corrcoef(found.pop("heights"), scores)[0, 1] > 0.999
    assert found == {
        "charts": 4,
        "overflows": False,
        "clipped": 0,
        "alarmed": [False, True, False],
        "bold": 0,
        "loaded": 0,
    }
    assert "load: stuck at 1.7." in shown
    assert "&lt;b&gt;worn&lt;/b&gt;" in shown
