"""The benchmark command, on small files in the layout of the real shifts."""

import importlib
import json
import re
import sys

import numpy as np
import pandas as pd
import pytest

from tests.methods.problems import clusters
from tests.processes import REPOSITORY


@pytest.fixture
def suite(tmp_path, monkeypatch, capsys):
    folder = tmp_path / "shifts"
    (folder / "penguins").mkdir(parents=True)
    source, labels, target, truth = clusters(80, 80, drift=0.2)
    truth = np.where(np.arange(80) < 20, (truth + 1) % 4, truth)
    for name, rows, classes in (("a", source, labels), ("b", target, truth)):
        pd.DataFrame(rows).add_prefix("x").assign(label=classes).to_csv(folder / f"penguins/{name}.csv", index=False)
    index = {"penguins": {"group": "tables", "pairs": [["penguins/a.csv", "penguins/b.csv"]]}}
    (folder / "index.json").write_text(json.dumps(index))
    monkeypatch.setenv("LIGHTNING_DA_DATA", str(tmp_path))
    monkeypatch.syspath_prepend(REPOSITORY / "benchmarks")

    def run(*options):
        parts = ["--parts", "tables", "--methods", "blend"]
        monkeypatch.setattr(sys, "argv", ["open_suite.py", str(tmp_path / "kept"), *parts, *options])
        return importlib.import_module("open_suite").main(), capsys.readouterr().out

    return run


def test_it_scores_against_the_floor_and_refits_only_what_it_is_told_to(suite, tmp_path):
    def stamps():
        return {path.parent.name: path.stat().st_mtime_ns for path in (tmp_path / "kept").glob("*/*.npz")}

    status, printed = suite()
    assert re.search(r"\| penguins \| 7\d\.\d \| 75\.0 ", printed)
    assert re.search(r"Mean of the part tables: at least 79 \| 75.00 \| FAIL", printed)
    assert status == 1
    before = stamps()
    suite("--rerun", "auto")
    assert {method: stamp == before[method] for method, stamp in stamps().items()} == {"blend": True, "auto": False}
