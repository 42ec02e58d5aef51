"""Bold, ranks, paired tests and model selection, against pandas and SciPy."""

import csv
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from lightning_da.cli.report import main as report
from tests.backbones.parts import class_folders
from tests.pages import quickly, run_page

DOMAINS = ["art", "clip_art", "product", "real & raw"]


def write_sweep(weights=(0.1, 1, 10), n_tasks=4, seeds=(0, 1, 2), noise=1.0, labelled=True):
    """Made-up results, in which 1 is the default weight. Returns a row for each setting, seed and task."""
    random, rows = np.random.default_rng(0), []
    baselines = 60 + 5 * np.arange(n_tasks) + noise * random.normal(size=(3, n_tasks))
    for number, (weight, seed) in enumerate((weight, seed) for weight in weights for seed in seeds):
        runs = []
        for task, target in enumerate(DOMAINS[:n_tasks]):
            accuracy = baselines[seed, task] + np.log10(weight) + 1 + noise * random.normal()
            own = {"nuclear_norm": random.random(), "discrepancy_after": random.random()}
            scores = {"accuracy": accuracy, "baseline_accuracy": baselines[seed, task]}
            rows.append({"weight": weight, "seed": seed, "task": target} | scores | own)
            sides = {"task": target, "source": [name for name in DOMAINS if name != target], "target": target}
            estimate = {"value": 70.0 + seed, "low": 60.5, "high": 80.5}
            runs.append(sides | {"seed": seed, "validators": own, "estimate": estimate} | (scores if labelled else {}))
        results = {
            "format": 1,
            "status": "finished",
            "runs": runs,
            "choices": {"data": "files", "model": "dwmd"},
            "overrides": [f"model.metric_weight={weight}", f"seed={seed}"],
            "changed_options": ["seed", *["model.metric_weight"] * (weight != 1)],
            "config": {"seed": seed, "model": {"metric_weight": weight}},
        }
        Path(f"sweep/{number}").mkdir(parents=True)
        Path(f"sweep/{number}/results.json").write_text(json.dumps(results))
    return pd.DataFrame(rows)


def printed(capfd, *arguments):
    assert report(["sweep", *arguments]) == 0
    return capfd.readouterr().out


def table(capfd, name):
    """Its rows without the title, by their first cell."""
    _, *rows = csv.reader(printed(capfd, "--table", name, "--format", "csv").splitlines())
    return {row[1]: [cell.lstrip("'") for cell in row[2:]] for row in rows}


def means_by(runs, unit):
    means = runs.pivot_table("accuracy", unit, "weight").add_prefix("dwmd, model.metric_weight=")
    means = means.rename(columns=lambda name: name.removesuffix(".0"))
    return means.assign(**{"no adaptation": runs.groupby(unit)["baseline_accuracy"].mean()})


@pytest.mark.parametrize(("n_tasks", "unit"), [(4, "task"), (2, "seed"), (1, "seed")])
def test_the_tests_and_ranks_agree_with_scipy(capfd, n_tasks, unit):
    runs = write_sweep(n_tasks=n_tasks)
    means, shown = means_by(runs, unit), table(capfd, "tests")
    ranks, best = means_by(runs, "task").rank(axis=1, ascending=False).mean(), means.mean().idxmax()
    assert set(shown) == set(means)
    for name, (rank, *cells) in shown.items():
        assert rank == f"{ranks[name]:.2f}"
        for other, own in (("no adaptation", cells[:3]), (best, cells[3:])):
            if name == other:
                assert own == ["", "", ""]
                continue
            differences = means[name] - means[other]
            low, high = stats.t.interval(0.95, len(means) - 1, differences.mean(), stats.sem(differences))
            assert own[:2] == [f"{differences.mean():+.2f}", f"{low:+.2f} to {high:+.2f}"]
            assert float(own[2].lstrip("<")) == pytest.approx(stats.ttest_1samp(differences, 0).pvalue, abs=1e-3)
    assert ("say nothing of new tasks" in printed(capfd)) == (unit == "seed")


def test_too_few_runs_are_said_to_be_so(capfd):
    write_sweep(n_tasks=2, seeds=(0, 1))
    assert table(capfd, "tests")["dwmd, model.metric_weight=1"][2:4] == ["too few runs", "-"]
    assert "too few runs to tell" in printed(capfd)


def test_seeds_that_change_nothing_prove_nothing(capfd):
    write_sweep(n_tasks=1, noise=0)
    assert table(capfd, "tests")["dwmd, model.metric_weight=1"][1:4] == ["+1.00", "no variation", "-"]


def test_the_best_of_each_column_is_bold(capfd):
    means = means_by(write_sweep(noise=3), "task").loc[DOMAINS]
    lines = printed(capfd, "--format", "markdown", "--table", "scores").replace("\\", "").splitlines()
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line.startswith("|"))
    assert header[1:6] == [*(f"→{name}" for name in DOMAINS), "Mean"]
    bold = [[row[0] for row in rows if row[column].startswith("**")] for column in range(1, 8)]
    assert bold == [*([name] for name in means.idxmax(axis=1)), [means.mean().idxmax()], [], []]
    assert len(set(means.idxmax(axis=1))) > 1


def test_each_validator_chooses_without_the_labels(capfd):
    runs = write_sweep(noise=3).eval("discrepancy = -discrepancy_after")
    shown = table(capfd, "selection")
    assert list(shown) == ["defaults", "nuclear_norm", "estimate", "discrepancy", "oracle (uses target labels)"]
    assert shown["defaults"][0] == "dwmd, model.metric_weight=1"

    def figure(chosen):
        by_seed = chosen.groupby("seed")["accuracy"].mean()
        return f"{by_seed.mean():.2f} ± {by_seed.std():.2f}"

    for name in ("nuclear_norm", "discrepancy", "accuracy"):
        weight = runs.groupby("weight")[name].mean().idxmax()
        anew = runs.loc[runs.groupby(["seed", "task"])[name].idxmax()]
        expected = [f"dwmd, model.metric_weight={weight:g}", figure(runs[runs["weight"] == weight]), figure(anew)]
        assert shown.get(name, shown["oracle (uses target labels)"]) == expected


def test_a_name_never_hides_the_metric_or_a_term_and_collapse_is_noted(capfd):
    write_sweep(weights=(1,), seeds=(0,))
    results = json.loads((path := Path("sweep/0/results.json")).read_text())
    results |= {"overrides": ["metric=none", "+term=mine"], "changed_options": ["metric", "term"]}
    results["choices"]["metric"], results["config"]["model"]["terms"] = "none", {"mine": {"weight": 1}}
    results["runs"][0]["warnings"] = ["Collapsed classes: hardly any row is predicted as a."]
    path.write_text(json.dumps(results))
    assert "dwmd, metric=none, +term=mine " in (text := printed(capfd))
    assert "Some runs hardly ever predict some of the classes, under every setting." in text


def test_a_sweep_without_the_defaults_says_so(capfd):
    write_sweep(weights=(0.1, 10))
    assert "defaults" not in table(capfd, "selection")
    assert "The defaults are not among these runs" in printed(capfd)


def test_targets_without_labels_show_their_estimates(capfd):
    write_sweep(weights=(1,), labelled=False)
    assert printed(capfd).count("about 71% (60% to 81%)") == 4
    assert "71.00 ± 1.00" in printed(capfd, "--value", "estimate")
    assert report(["sweep", "--table", "tests"]) == 1
    assert "needs two settings" in capfd.readouterr().err


@pytest.mark.skipif(not shutil.which("pdflatex") and not os.environ.get("LIGHTNING_DA_REQUIRE_DATA"), reason="no TeX")
def test_the_latex_compiles_whatever_the_names(capfd, monkeypatch):
    monkeypatch.setitem(globals(), "DOMAINS", ["[a]_1 %", "b & #2 ^~", r"\input{c} $", "<é|d>"])
    write_sweep()
    printed(capfd, "-o", "tables.tex")
    latex = Path("tables.tex").read_text(encoding="utf-8")
    assert latex.count(r"\begin{tabular}") == 3
    assert r"\textbf{" in latex
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{tables}\end{document}"
    )
    compiled = subprocess.run(
        ["pdflatex", "-halt-on-error", "-no-shell-escape", "paper"], capture_output=True, input=b""
    )
    assert compiled.returncode == 0, compiled.stdout[-2000:]


def test_a_sweep_knows_its_default_metric_and_values(cli, one_task, capfd):
    cli("-m", *one_task, "metric=cmd,dwmd", "model.dropout=0.1,0.5", "baseline=false", folder="sweep")
    assert table(capfd, "selection")["defaults"][0] == "dwmd, metric=dwmd, model.dropout=0.5"


def test_the_guide_runs(tiny, capfd, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    for seed, name in enumerate(("art", "clipart", "product")):
        class_folders(Path("photos", name), 4, seed, brightness=1 - seed / 4)

    def adjust(module, arguments):
        smaller = {"backbone=dinov2_small": ["backbone=timm", "backbone.name=tiny"], "seed=0,1,2": ["seed=0"]}
        return quickly(module, [part for each in arguments for part in smaller.get(each, [each])])

    run_page("papers.md", adjust=adjust)
    assert "ours, w=0.1 & " in Path("tables.tex").read_text()
    capfd.readouterr()
    assert table(capfd, "selection")["defaults"][0] == "dwmd, model.terms.confident.weight=0.1"
    page = Path("sweep/report.html").read_text(encoding="utf-8")
    assert page.count("<details>") == page.count('<tr class="mean">') == 3
    assert "mean ranks and paired t-tests" in page
    assert report(["sweep/0", "--format", "html"]) == 0
    mean = json.loads(Path("sweep/0/results.json").read_text())["mean_accuracy"]
    assert f"<td>{mean:.2f}</td>" in Path("sweep/0/report.html").read_text().partition('<tr class="mean">')[2][:99]
