"""The time and memory that reading and encoding a mixed table takes, beside pandas and scikit-learn.

    python benchmarks/encoding.py
    python benchmarks/encoding.py --like reviews.csv --write

Each measurement runs in a fresh process. Time is processor time without imports; memory is the peak above them.
"""

import argparse
import multiprocessing
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from figures import markdown_table, write_figures
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from lightning_da import AutoModule, Files

NUMBERS, FLAGS = [f"n{i}" for i in range(65)], [f"b{i}" for i in range(5)]
CATEGORIES, DATES = [f"c{i}" for i in range(26)], [f"d{i}" for i in range(4)]


def write_table(path: Path, rows: int, seed: int) -> None:
    """A third of the columns have gaps, and two categories have thousands of values."""
    rng = np.random.default_rng(seed)
    days = pd.date_range("2018-01-01", periods=2000).astype(str).to_numpy()
    for start in range(0, rows, 50_000):
        size = min(50_000, rows - start)
        columns = {name: rng.normal(0, 100, size).round(2) for name in NUMBERS}
        columns |= {name: rng.random(size) < 0.5 for name in FLAGS}
        for index, name in enumerate(CATEGORIES):
            columns[name] = rng.choice([f"kind_{n}" for n in range(3000 if index < 2 else 2 + index % 10)], size)
        table = pd.DataFrame(columns | {name: rng.choice(days, size) for name in DATES})
        for name in [*NUMBERS, *CATEGORIES, *DATES][::3]:
            table[name] = table[name].mask(rng.random(size) < 0.08)
        table.assign(label=rng.choice(["a", "b"], size)).to_csv(path, index=False, mode="a", header=not start)


def write_texts(path: Path, rows: int, seed: int, like: Path) -> None:
    """Each is half of one real text and half of another with its label."""
    real, rng = pd.read_csv(like).dropna(), np.random.default_rng(seed)
    first = real.sample(rows, replace=True, random_state=seed)
    others = {label: part["text"].to_numpy() for label, part in real.groupby("label")}
    seconds = (rng.choice(others[label]) for label in first["label"])
    texts = [a[: len(a) // 2] + b[len(b) // 2 :] for a, b in zip(first["text"], seconds, strict=True)]
    first.assign(text=texts).to_csv(path, index=False)


def ours(source: Path, target: Path) -> None:
    Files(source, target).tasks()


def ours_with_auto(source: Path, target: Path) -> None:
    data = Files(source, target).datamodule()
    AutoModule().fit(data).predict(data.target_domain)


def date_parts(table: pd.DataFrame) -> pd.DataFrame:
    dates = [pd.to_datetime(column).dt for _, column in table.items()]
    return pd.concat([part for each in dates for part in (each.year, each.month, each.weekday)], axis=1)


def reference(source: Path, target: Path) -> None:
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler()), NUMBERS + FLAGS),
        (OneHotEncoder(handle_unknown="ignore", max_categories=30, sparse_output=False), CATEGORIES),
        (FunctionTransformer(lambda table: date_parts(table).to_numpy()), DATES),
    )
    encoder.fit_transform(pd.read_csv(source))
    encoder.transform(pd.read_csv(target))


def peak_megabytes() -> float:
    """From Linux's own count, since ``getrusage`` carries the parent's over."""
    return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(job: Callable[[Path, Path], None], *paths: Path) -> tuple[float, float]:
    """Seconds and megabytes."""
    before, started = peak_megabytes(), time.process_time()
    job(*paths)
    return time.process_time() - started, peak_megabytes() - before


def measure_afresh(job: Callable[[Path, Path], None], write: Callable[..., None], *sizes: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder, multiprocessing.get_context("spawn").Pool(1) as pool:
        paths = [Path(folder, name) for name in ("source.csv", "target.csv")]
        for seed, (path, size) in enumerate(zip(paths, sizes, strict=True)):
            write(path, size, seed)
        return pool.apply(measure, (job, *paths))


def lines(rows: int, like: Path | None) -> Iterator[list[str]]:
    works = {
        f"{rows:,} rows": (ours, write_table, rows, rows // 100),
        "The same with pandas and scikit-learn's encoders": (reference, write_table, rows, rows // 100),
        f"{10 * rows:,} rows": (ours, write_table, 10 * rows, rows // 10),
    }
    if like:
        texts = partial(write_texts, like=like)
        works[f"{rows // 2:,} texts, with `auto` fitted too"] = (ours_with_auto, texts, rows // 4, rows // 4)
    for work, arguments in works.items():
        seconds, megabytes = measure_afresh(*arguments)
        yield [work, f"{seconds:.{int(seconds < 10)}f} s", f"{megabytes / 1000:.{1 + (megabytes < 1000)}f} GB"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=100_000, help="of the smaller source; a target has a hundredth")
    parser.add_argument("--like", type=Path, help="a CSV file with the columns text and label, to measure texts too")
    parser.add_argument("--write", action="store_true", help="put the table into the manual")
    options = parser.parse_args()
    print(table := markdown_table(["Work", "Time", "Memory"], lines(options.rows, options.like)))
    if options.write:
        write_figures("encoding", table)


if __name__ == "__main__":
    main()
