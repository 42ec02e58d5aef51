"""The examples in the docs run, and their links lead somewhere."""

import importlib
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

from lightning_da import AutoModule, Files, HiddenMatchingModule, predict_file
from lightning_da.inputs.readers import formats
from lightning_da.methods.auto import auto
from tests.pages import PAGES, WITH_OWN_FILES, blocks
from tests.support import shifted_blobs


def run_examples(page, cli):
    """A block that starts with a comment naming a file is saved as that file."""
    namespace = {"__name__": "example"}
    for language, code in blocks(page):
        if name := re.match(r"# (\S+\.(?:py|yaml))\n", code):
            Path(name[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(name[1]).write_text(code)
        elif language == "python":
            exec(code, namespace)
        elif language == "bash":
            outcome = cli(*shlex.split(code)[3:])
            curves = (outcome.folder / "clean-worn/curves.csv").read_text()
            terms = re.findall(r"model\.terms\.(\w+)", code)
            assert terms or f"metric={outcome.results['metric']}" in code
            assert all(name in curves for name in terms or ["discrepancy"])
            shutil.rmtree(outcome.folder)
    assert len(namespace) > 2
    return namespace


@pytest.mark.parametrize("page", WITH_OWN_FILES)
def test_the_examples_run(page, cli, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    run_examples(page, cli)


def test_the_example_term_reader_and_learner_work_together(cli, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(formats, "TABLES", dict(formats.TABLES))
    monkeypatch.setitem(auto.LEARNERS, "nearest_mean", None)
    namespace = run_examples("development.md", cli)
    importlib.import_module("my_reader")
    source, labels, target, truth = shifted_blobs()
    pd.DataFrame(source).add_prefix("x").assign(label=labels).to_orc("source.orc")
    pd.DataFrame(target).add_prefix("x").to_orc("target.orc")
    data = Files("source.orc", "target.orc").datamodule()

    AutoModule(learner="nearest_mean").fit(data).save("model.ckpt")
    assert (predict_file("model.ckpt", "target.orc")["prediction"] == truth).mean() > 0.9
    plain, widened = (
        HiddenMatchingModule(terms=terms).fit(data, 30).predict(target).confidence.mean()
        for terms in ([], [namespace["Margin"](weight=10)])
    )
    assert widened > plain


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
