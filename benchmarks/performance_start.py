"""How soon the commands are done with little data, and how their memory grows with much."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from performance_scale import run_watching_memory
from performance_timing import Row, interleaved
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_iris

import lightning_da as da

_JOB, _PREDICT = [sys.executable, "-m", "lightning_da", "data=files"], [sys.executable, "-m", "lightning_da.predict"]


def small_jobs() -> Iterator[Row]:
    iris = load_iris(as_frame=True).frame.rename(columns={"target": "label"})
    with tempfile.TemporaryDirectory() as folder:
        for name, rows in {"lab": iris[::2], "field": iris[1::2], "one": iris[:1]}.items():
            rows.to_csv(f"{folder}/{name}.csv", index=False)
        job = [*_JOB, "data.source=lab.csv", "data.target=field.csv", "output_dir=run", "overwrite=true"]
        commands = job, [*_PREDICT, "checkpoint=run", "input=one.csv"], [sys.executable, "-c", "import torch"]
        runs = [partial(subprocess.run, each, cwd=folder, check=True, capture_output=True) for each in commands]
        whole, one, torch = interleaved(*runs, repeats=3)
    yield "Predicting one row", f"{one / torch:.1f} times the import of torch"
    yield "A whole job of 150 rows", f"{whole / torch:.1f} times the import of torch"


def predict_memory() -> Iterator[Row]:
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), pd.DataFrame(random.normal(size=(100_000, 10)).round(3)).add_prefix("x")
        rows.to_csv(folder / "1.csv", index=False)
        (folder / "10.csv").write_text(rows.to_csv(index=False) + 9 * rows.to_csv(index=False, header=False))
        for classes in (2, 1000):
            data = da.PairedDataModule(rows[:2000], np.arange(2000) % classes, rows[2000:4000])
            da.HiddenMatchingModule(32).fit(data, 2).save(folder / "model.ckpt")
            given = [*_PREDICT, f"checkpoint={folder / 'model.ckpt'}", f"output={folder / 'out.csv'}"]
            few, many = (run_watching_memory([*given, f"input={folder}/{size}.csv"]) / 1e9 for size in (1, 10))
            yield f"Predicting 100,000 rows of CSV, with {classes:,} classes", f"{few:.2f} GB"
            yield "The same for a million rows", f"{many / few:.2f} times as much"


def wide_sparse() -> Iterator[Row]:
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        for name in ("source", "target"):
            labels = random.integers(2, size=5000)
            columns = np.hstack(
                [random.integers(50_000, size=(5000, 28)), random.integers(50, size=(5000, 2)) + 30 * labels[:, None]]
            )
            columns[0, 0] = 49_999
            rows = sparse.csr_matrix((np.ones(columns.size), (np.arange(5000).repeat(30), columns.ravel())))
            dump_svmlight_file(rows, labels, f"{folder}/{name}.svm")
        files = [f"data.{name}={folder}/{name}.svm" for name in ("source", "target")]
        peak = run_watching_memory([*_JOB, *files, f"output_dir={folder}/run"])
    yield "`auto` on svmlight files of 5,000 x 50,000", f"{peak / 1e9:.1f} GB"
