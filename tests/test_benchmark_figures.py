"""Each benchmark writes its tables in the shape that the manual has them, here from made-up results."""

import importlib
import re
import shutil
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from lightning_da.witness.classes import AccuracySigns
from lightning_da.witness.values import ErrorSigns
from tests.pages import PAGES, text_of
from tests.processes import REPOSITORY

PLACES = re.compile(r"<!-- measured: ([^\n]*) -->\n(.*?)<!-- end -->", re.DOTALL)
MANUAL = {name: text for page in PAGES for name, text in PLACES.findall(page.read_text())}
OFFICE = ["amazon-webcam", "dslr-webcam", "webcam-dslr", "amazon-dslr", "dslr-amazon", "webcam-amazon"]


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY / "benchmarks")
    return importlib.import_module


def shape(text):
    """Its lines, in any order, with each number reduced to its decimal places."""
    text = re.sub(r"[-+]?\d+(?:,\d{3})*(\.\d+)?", lambda number: "#" * len(number[1] or "."), text)
    return sorted(text.strip().splitlines())


def rows_of(name):
    """The first cell of each row of one of the manual's tables."""
    return re.findall(r"^\| (.*?) \|", MANUAL[name], re.MULTILINE)[2:]


def written(script, found):
    """The figures among what a benchmark gave, once it is shown that each has the shape of its place."""
    figures = dict(each for each in found if isinstance(each, script("figures").Figures))
    for name, text in figures.items():
        assert shape(text) == shape(MANUAL[name]), name
    return figures


def task(blend, auto):
    scores = {"blend": blend}
    return SimpleNamespace(runs=scores, accuracy=lambda method: scores.get(method, auto), baseline=lambda method: 50.0)


def test_autos_accuracy(script):
    accuracy = script("suite.accuracy")
    parts = {
        "tables": {name: [task(60.0, 70.0), task(60.0, 74.0)] for name in rows_of("auto gains")},
        "wider": {"plain": [task(80.0, 77.0), task(80.0, 82.0)]},
        "signals": {"one": [task(60.0, 90.0)]},
        "text": {name: [task(0.0, 75.0)] for name in rows_of("text")},
        "features": {name: [task(0.0, 75.0)] for name in script("suite.shifts").FEATURES},
        "sources": {name: [task(0.0, 75.0)] for name in script("suite.shifts").SEVERAL_SOURCES},
    }
    figures = written(script, [*accuracy.figures(parts), *accuracy.figures(parts, ["backbone=e5_small"])])
    assert len(figures) == 6
    assert "| Ten tables | 60.0 | 50.0 | 72.0 |" in figures["auto accuracy"]
    assert "`auto` is 3.0 points below it" in figures["auto gains"]


def test_autos_rules_and_speed(script, monkeypatch, tmp_path):
    rules, requirements = script("suite.rules"), script("suite.requirements")
    pair = SimpleNamespace(name="a > b", truth=np.zeros(5000), frames=lambda: [0, np.zeros(5000)])
    parts = {part: SimpleNamespace(rows=lambda part=part: {part: lambda: [pair]}) for part in rules.PART_NAMES}
    monkeypatch.setattr(rules, "PARTS", parts)
    monkeypatch.setattr(
        rules, "_accuracies", lambda task: {"as shipped": 80.0} | dict.fromkeys(rules._variants(), 79.5)
    )
    monkeypatch.setattr(requirements.real_shifts, "sets", lambda *_: {"one": lambda: [pair]})
    monkeypatch.setattr(requirements, "fresh_run", lambda task, method, seed: SimpleNamespace(cpu_seconds=len(method)))
    figures = written(script, [*rules.checks(tmp_path), *requirements.speed(0)])
    assert "| `self_train` | -0.50 |" in figures["auto variants"]
    assert "| Ten tables | 80.0 |" in figures["auto left out"]
    assert "0.8 to 0.8 times" in figures["auto speed"]


def test_answers(script, monkeypatch, tmp_path):
    answers = script("suite.answers")
    scores = {answers.ASKED: 80.0, answers.MISTAKEN: 77.0, "third draw": 68.0}
    monkeypatch.setattr(answers.Labelling, "before", lambda self, count: 70.0)
    monkeypatch.setattr(answers.Labelling, "score", lambda self, count, way=answers.ASKED: scores.get(way, 75.0))
    monkeypatch.setattr(answers.real_shifts, "sets", lambda group, part: {f"{group} {part}": lambda: [None]})
    monkeypatch.setattr(answers.shifts, "pairs", lambda *_: [SimpleNamespace(name="a > b")])
    parts = answers.tables, answers.mistakes, answers.gains, answers.constants
    figures = written(script, [each for part in parts for each in part(tmp_path)])
    assert len(figures) == 4
    assert "| Fifteen more tables | 70.0 | 80.0 |" in figures["answers gain"]
    assert "the worst changes by -2.0" in figures["answers compared"]
    assert "falls by 3.0" in figures["answers mistaken"]


def test_only_write_changes_the_manual(script, monkeypatch, tmp_path):
    """Through the command of labels.py, with its parts on unknown classes and class names."""
    unknown, names, figures = script("suite.unknown"), script("suite.class_names"), script("figures")
    benchmark = SimpleNamespace(tasks=lambda: [SimpleNamespace(name=name) for name in OFFICE])
    monkeypatch.setattr(unknown.shifts, "pairs", lambda *_: [SimpleNamespace(name="dslr > amazon")])
    monkeypatch.setattr(unknown, "_figures", lambda task: {"HOS": 91.23, "of 10": 1.0, "of 31": 2.0})
    monkeypatch.setattr(names.hydra.utils, "instantiate", lambda config: benchmark)
    monkeypatch.setattr(names, "_figures", lambda benchmark, task: dict.fromkeys(names._TITLES, 97.0))
    monkeypatch.setattr(script("suite.printing"), "write_figures", partial(figures.write_figures, root=tmp_path))
    shutil.copytree(REPOSITORY / "docs", tmp_path / "docs", ignore=shutil.ignore_patterns("figures"))
    (tmp_path / "README.md").touch()

    def changed(*options):
        monkeypatch.setattr(sys, "argv", ["labels.py", str(tmp_path), "--parts", "unknown", "names", *options])
        assert script("labels").main() == 0
        found = (place for page in tmp_path.glob("docs/*.md") for place in PLACES.findall(page.read_text()))
        return written(script, [figures.Figures(name, text) for name, text in found if text != MANUAL[name]])

    assert changed() == {}
    after = changed("--write")
    assert set(after) == {"unknown classes", "class names"}
    assert "is 91.2." in after["unknown classes"]


def regressions(calibration):
    signs, needed = ErrorSigns(0.3, 0.02, 0.1, 0.5, 0), np.linspace(0, 1, 20).tolist()
    names = rows_of("regression scores")[:-1]
    return [calibration.Regressed(name, "", signs, [], 0.5, 0.4, needed, 0.5) for name in names]


def test_regression(script, monkeypatch, tmp_path):
    regression, calibration = script("regression"), script("calibration")
    runs = regressions(calibration)
    sets = {run.data_set: lambda: [SimpleNamespace(name="a > b")] for run in runs}
    monkeypatch.setattr(regression.real_shifts, "sets", lambda group: sets)
    monkeypatch.setattr(regression, "_references", lambda pair, rivals: {"ridge": 0.1, "trees": 0.25})
    monkeypatch.setattr(regression, "regressed", lambda folder: runs)
    figures = written(script, [*regression._checks(tmp_path, False), *calibration._values(runs, runs)])
    assert set(figures) == {"regression scores", "regression intervals"}
    assert "| mean | 0.10 | 0.25 | 0.50 |" in figures["regression scores"]


def test_the_estimate_and_the_verdict(script, monkeypatch):
    calibration, numbers = script("calibration"), importlib.import_module("lightning_da.witness.ranges").CALIBRATION
    signs = AccuracySigns(0.8, 0.01, 0, **dict.fromkeys(AccuracySigns._fields[3:], 0))
    kinds = [(part, "Gas", method) for part, method in calibration._WITHOUT_ANSWERS.values()]
    kinds += [(calibration.SOURCES, name, "auto") for name in ("Gas", "Office")]
    runs = [calibration.Judged(part, name, "", method, signs, [], 0.7, 0.05, "helped") for part, name, method in kinds]
    slopes = dict.fromkeys(("Gas", "Office"), numbers["accuracy"])
    monkeypatch.setattr(calibration, "_without_each", lambda runs, fit: {"Gas": numbers["answered_rmse"]})
    answered = [
        calibration.WithAnswers(part, "Gas", "", count, way, 0.8, [0.7, 0.8, 0.9])
        for part, count, way in calibration._WITH_ANSWERS.values()
    ]
    values = [calibration.WithAnswers("values", "Gas", "", 50, calibration.ASKED, 1.0, [], None, [1.0] * 50)]
    found = calibration._accuracy(runs, slopes), calibration._verdicts(runs), calibration._answers(answered, values, {})
    figures = written(script, [each for part in found for each in part])
    assert len(figures) == 4
    assert "| Signals | 1 | 0.0 | 100.0 | 3.3 |" in figures["estimate record"]
    assert "| Gained more | 9 | 0 | 0 |" in figures["verdicts"]


def test_the_results_page(script):
    """Every study has the same made-up mean, and the rows that the manual gives no deviation have one seed."""
    page, singles = script("results_page"), script("single_fits")
    deviating = {page._OFFICE_31[name] for name in re.findall(r"^\| (.*?) \|.*±", MANUAL["office31"], re.MULTILINE)}

    class Study(page.Study):
        def __init__(self, *names):
            pass

        def figure(self, selector, tasks=None, value="accuracy"):
            return page.Figure(90.0 if selector == "model=dsf" else 80.0, 0.25 if selector in deviating else None)

        def means(self):
            return [80.0, 81.0]

        def hardware(self):
            return "one core, AMD EPYC"

    keys = (
        f"{name} {task} {seed}" for name, (_, tasks, seeds) in singles.ROWS.items() for task in tasks for seed in seeds
    )
    single = partial(singles.cells, dict.fromkeys(keys, 70.0))
    *found, claims = (each for section in page.SECTIONS for each in section(Study, single))
    figures = written(script, found)
    assert set(figures) | {"claims", "class names"} == set(dict(PLACES.findall(text_of("results.md"))))
    assert "| `dsf` | 90.0 | 90.0 | 90.0 | 90.0 | 90.0 | 90.0 | 90.00 ± 0.25 |" in figures["office31"]
    assert "| `dsf` wins on Office-31 | `nn`, `jda`, `coral`, `masf`, `capls`, `spl` |  |  |" in claims.text
    assert re.findall(r"^\| (.*?) \|", claims.text, re.MULTILINE)[2:] == rows_of("claims")


def test_performance(script, monkeypatch):
    """No process is started, and nothing is timed."""
    performance, start, scale = map(script, ("performance", "performance_start", "performance_scale"))
    for module in (performance.speed, start):
        monkeypatch.setattr(module, "interleaved", lambda *contenders, repeats: [2.0] * len(contenders))
    for module in (start, scale):
        monkeypatch.setattr(module, "run_watching_memory", lambda command: 5e8)
    monkeypatch.setattr(scale, "_write_domains", lambda folder, size: None)
    monkeypatch.setattr(performance, "write_figures", (found := {}).__setitem__)
    parts = ["start_up", "small_jobs", "predict_memory", "wide_sparse", "scale", "nearest_neighbour"]
    monkeypatch.setattr(sys, "argv", ["performance.py", *parts, "--write"])
    performance.main()
    figures = written(script, map(script("figures").Figures._make, found.items()))
    assert set(figures) == {"performance start-up", "performance scale"}  # the speed table lacks parts
    assert "| Predicting one row | 1.0 times the import of torch |" in figures["performance start-up"]


def test_encoding(script, monkeypatch):
    encoding = script("encoding")
    measured = iter([(2.0, 400), (5.0, 700), (20.0, 4000), (30.0, 600)])
    monkeypatch.setattr(encoding, "measure_afresh", lambda *_: next(measured))
    monkeypatch.setattr(encoding, "write_figures", (found := {}).__setitem__)
    monkeypatch.setattr(sys, "argv", ["encoding.py", "--like", "reviews.csv", "--write"])
    encoding.main()
    figures = written(script, map(script("figures").Figures._make, found.items()))
    assert "| 1,000,000 rows | 20 s | 4.0 GB |" in figures["encoding"]
