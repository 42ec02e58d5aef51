"""Small files on which a default once went wrong, each run as a user would. They are never cached."""

import contextlib
import io
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from lightning_da.cli.main import main
from suite.printing import Check, at_least


class _Job(NamedTuple):
    run: dict[str, Any]
    remarks: list[str]
    """The notes and warnings that were printed."""
    printed: str


def _job(folder: Path, case: str, *overrides: str) -> _Job:
    files = [f"data.{side}='{next(folder.glob(f'{case}_{side}.*'))}'" for side in ("source", "target")]
    with tempfile.TemporaryDirectory() as output, contextlib.redirect_stdout(io.StringIO()) as printed:
        if status := main(["data=files", *files, *overrides, f"output_dir={output}", "logger.plots=false"]):
            raise SystemExit(status)
        results = json.loads(Path(output, "results.json").read_text())
    (run,) = results["runs"]
    remarks = [*results["notes"], *results["warnings"], *run["warnings"]]
    return _Job(run, [line for line in remarks if line in printed.getvalue()], printed.getvalue())


def _names_the_wild_cell(case: str, job: _Job, path: Path) -> Check:
    column = pd.read_csv(path).abs().max().idxmax()
    note = next((line for line in job.remarks if f'"{column}"' in line and "row " in line), None)
    return Check(f"{case}: a note names the cell", note or "none", note is not None)


def cases(folder: Path) -> Iterator[Check]:
    """Where the right accuracy is "about" a figure, two points less pass."""
    yield at_least("shares", _job(folder, "shares").run["accuracy"], 96 - 2)
    yield at_least("dup", _job(folder, "dup").run["accuracy"], 71 - 2)
    for case, side, right, overrides in (("sentinel", "source", 97, []), ("outlier", "target", 94, ["model=dsf"])):
        job = _job(folder, case, *overrides)
        yield at_least(case, job.run["accuracy"], right - 2)
        yield _names_the_wild_cell(case, job, folder / f"{case}_{side}.csv")
    job = _job(folder, "rare", "model=dwmd")
    balanced = f"{job.run['scores']['balanced_accuracy']:.2f}"
    warned = any(line.startswith("Collapsed classes") for line in job.remarks)
    shown = f"{'warned' if warned else 'no warning'}, balanced accuracy {balanced}"
    yield Check("rare: the warning is printed, with scores that show it", shown, warned and balanced in job.printed)
    job = _job(folder, "counts")
    yield at_least("counts", job.run["accuracy"], 91.5)
    yield at_least("counts, not adapted", job.run["baseline_accuracy"], 91.5)
