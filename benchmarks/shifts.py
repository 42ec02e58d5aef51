"""Accuracy on naturally shifted tables and texts, each run from its two CSV files with no other option.

    python benchmarks/shifts.py data/shifts outputs/shifts
    python benchmarks/shifts.py data/shifts outputs/e5 --groups text --models auto backbone=e5_small

The folder's index.json gives each set a ``group`` and its ``pairs`` of source and target files, whose column to
predict is called label. Finished jobs are not run again.
"""

import argparse
import contextlib
import json
import statistics
import sys
from pathlib import Path

from tabulate import tabulate

from lightning_da.cli.main import main as run


def accuracies(source: Path, target: Path, model: str, folder: Path, overrides: list[str]) -> tuple[float, float]:
    """Without adaptation, and with it."""
    job = ["data=files", f"data.source={source}", f"data.target={target}", f"model={model}", *overrides]
    with contextlib.redirect_stdout(sys.stderr):
        if status := run([*job, f"output_dir={folder}", "resume=true", "logger.plots=false"]):
            raise SystemExit(status)
    results = json.loads((folder / "results.json").read_text())
    return results["mean_baseline_accuracy"], results["mean_accuracy"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--groups", default="tables,text")
    parser.add_argument("--models", default="auto,dsf,dwmd")
    options = parser.parse_intermixed_args()
    models, rows = options.models.split(","), []
    for name, entry in json.loads((options.data / "index.json").read_text()).items():
        if entry["group"] not in options.groups.split(","):
            continue
        rows.append([name])
        for model in models:
            scores = []
            for number, pair in enumerate(entry["pairs"]):
                source, target = (options.data / path for path in pair)
                folder = options.output / f"{name}-{number}-{model}"
                scores.append(accuracies(source, target, model, folder, options.overrides))
            rows[-1] += map(statistics.mean, zip(*scores, strict=True))
    header = ["Set", *(title for model in models for title in ("Not adapted", f"`{model}`"))]
    print(tabulate(rows, header, "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
