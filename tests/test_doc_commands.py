"""Every command in the docs runs as it is printed, on small stand-ins for the files that it names."""

import importlib
import re
import shlex
import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.methods.support import write_published_files
from tests.pages import PAGES, WITH_OWN_FILES, blocks
from tests.support import shifted_blobs

NEEDS_MORE = re.compile(r"trainer\.devices|hydra/launcher|backbone=(siglip|e5)")
"""Other processes or a download. These are only composed here, and run by the tests of their own layers."""
QUICK = ["logger.plots=false", "trainer.accelerator=cpu", "trainer.max_steps=2"]


def commands(page):
    """The package's commands, as a module and its arguments. The dashboard's needs an account."""
    text = "\n".join(code for language, code in blocks(page.name) if language == "bash").replace("\\\n", "")
    found = re.findall(r" -m lightning_da(?:\.(\w+))?(.*)", text)
    return [(name or "main", shlex.split(rest, comments=True)) for name, rest in found if name != "dashboard"]


def run(name, arguments):
    return importlib.import_module(f"lightning_da.cli.{name}").main(arguments)


def write_tables(label):
    source, labels, target, truth = shifted_blobs(width=4)
    lab, field = (pd.DataFrame(rows).add_prefix("x") for rows in (source, target))
    words = np.array(["a dull and slow read", "a fine and moving story", "it was neither good nor bad"])
    notes = [f"{words[each]}, said reader {row}" for row, each in enumerate(labels)]
    both = pd.concat([lab.assign(label=labels, site="Lyon"), field.assign(label=truth, site="Oslo")])
    tables = {
        "lab": lab.assign(**{label: labels}),
        "all": both,
        "2011": lab.assign(label=(100 * lab["x0"]).round()),
        "books": pd.DataFrame({"review": notes, "label": labels})[::2],
        "kitchen": pd.DataFrame({"review": notes})[1::2],
        **dict.fromkeys(["field", "new", "next_month", "2012"], field),
    }
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)
    return truth


def write_earlier_run(label, truth):
    files = ["data=files", "data.source=lab.csv", "data.target=field.csv", f"data.label={label}"]
    assert run("main", [*files, "output_dir=run", *QUICK]) == 0
    shutil.copy("run/lab-field/model.ckpt", ".")
    asked = pd.read_csv("run/lab-field/to_label.csv")
    asked.assign(label=truth[asked["id"]]).to_csv("to_label.csv", index=False)


def shortened(arguments):
    """With few steps, one task and a few points of a sweep."""
    text = " ".join(arguments)
    if NEEDS_MORE.search(text):
        first = [re.sub(r"^((?:seed|model|trainer\.devices)=\w+),.*", r"\1", each) for each in arguments]
        return [*(each for each in first if each != "-m"), "--cfg", "job"]
    more = list(QUICK)
    if "+experiment" in text and "data.source" not in text:
        more += ["data.source=amazon", "data.target=webcam"]
    if "sensitivity" in text:
        more += ["model.alpha=1,3", "model.beta=1,3"]
    return [*arguments, *more, *["hydra.sweeper.n_trials=2"] * ("optuna" in text)]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page) and page.name not in WITH_OWN_FILES], ids=lambda page: page.name
)
def test_the_commands_run(page, tmp_path, monkeypatch, capfd):
    text = page.read_text()
    monkeypatch.setenv("LIGHTNING_DA_DATA", str(tmp_path / "data"))
    write_published_files(tmp_path / "data", "office31", "resnet50")
    label = "species" if "data.label=species" in text else "label"
    truth = write_tables(label)
    if re.search(r"report run|checkpoint=", text) and "output_dir=run\n" not in text:
        write_earlier_run(label, truth)
    if "metric.c" in text and "--plot" in text:
        assert run("main", shortened(["-m", "+experiment=office31", "metric.c=0.1,1"])) == 0
        assert run("main", shortened(["+experiment=office31", "seed=9"])) == 0
    for name, printed in commands(page):
        arguments = shortened(printed) if name == "main" else printed
        assert run(name, arguments) == 0, (arguments, capfd.readouterr().err)
        written = [later for flag, later in pairwise(arguments) if flag == "-o"]
        written += [each.partition("=")[2] for each in arguments if each.startswith(("output=", "output_dir="))]
        assert all(Path(path).exists() for path in written)


def test_the_python_examples_of_deployment_run():
    truth = write_tables("label")
    write_earlier_run("label", truth)
    lab, field = pd.read_csv("lab.csv"), pd.read_csv("field.csv")
    namespace = {"y": lab.pop("label"), "X": lab, "X_target": field, "rows": field}
    for language, code in blocks("deployment.md"):
        if language == "python":
            exec(code, namespace)
    for found in (namespace["table"]["prediction"], namespace["labels"], namespace["pipeline"].predict(field)):
        assert np.mean(found == truth) > 0.9


def test_the_examples_of_the_python_page_run():
    truth = pd.Series(write_tables("species"))
    namespace = {"lab": pd.read_csv("lab.csv"), "field": pd.concat([pd.read_csv("field.csv")] * 4, ignore_index=True)}
    namespace["field"] += np.random.default_rng(0).normal(0, 0.1, namespace["field"].shape)
    namespace["look_up"] = lambda rows: truth[rows.index % len(truth)].set_axis(rows.index)
    for _, code in blocks("python.md"):
        exec(code, namespace)
    assert (namespace["result"].n_answers, namespace["again"].n_answers) == (100, 150)
