"""Writes a task's folder, for the commands and for :meth:`Result.save` alike."""

import json
from pathlib import Path

from lightning_da.core.atomic import write_atomically
from lightning_da.core.csv_files import csv_text
from lightning_da.evaluation.result import Columns, Result
from lightning_da.evaluation.shifted_columns import HISTOGRAMS, WINDOWS
from lightning_da.experiment.run_files import INDEX, digest_of_bytes, question_names
from lightning_da.methods.base import Method
from lightning_da.storage.prediction_files import write_predictions

Written = dict[str, str | None]
"""What was written, by its key in the task's entry. Paths are relative to the run's folder."""


def write_model(folder: Path, model: Method, predictions: Columns, is_baseline: bool = False) -> Written:
    prefix = "baseline_" if is_baseline else ""
    table, checkpoint = f"{prefix}predictions.csv", "baseline.ckpt" if is_baseline else "model.ckpt"
    write_predictions(folder / table, predictions)
    model.save(folder / checkpoint)
    return {f"{prefix}predictions": f"{folder.name}/{table}", f"{prefix}checkpoint": f"{folder.name}/{checkpoint}"}


def write_findings(folder: Path, result: Result) -> Written:
    """The histograms, any windows to draw, the rows to label, and the target's index if it has one of its own."""
    if result.shifts.histograms:
        write_atomically(folder / HISTOGRAMS, json.dumps(result.shifts.histograms, ensure_ascii=False))
    if result.shifts.windows:
        write_atomically(folder / WINDOWS, json.dumps(result.shifts.windows, ensure_ascii=False))
    return _write_questions(folder, result) | _write_index(folder, result)


def _write_questions(folder: Path, result: Result) -> Written:
    """No file with other contents is replaced, since someone may have filled it in."""
    columns = result.contents.questions
    content = csv_text(list(columns), zip(*columns.values(), strict=True)).encode()
    path = next(
        path for name in question_names() if not (path := folder / name).exists() or path.read_bytes() == content
    )
    write_atomically(path, content)
    has_new_answers = sum(label != "" for label in columns["label"]) > result.n_answers
    digest = (
        None if has_new_answers else digest_of_bytes(content)
    )  # without it, no later job takes the file for its own
    return {"to_label": f"{folder.name}/{path.name}", "to_label_digest": digest}


def _write_index(folder: Path, result: Result) -> Written:
    if (index := result.contents.index) is None:
        return {}
    import pandas as pd

    if index.name is None and index.equals(pd.RangeIndex(len(index))):
        return {}
    try:
        content = pd.DataFrame({"row": range(len(index))}, index).to_parquet()
    except (TypeError, ValueError):  # Parquet holds one type a column
        content = pd.DataFrame({"row": range(len(index))}, index.map(str)).to_parquet()
    write_atomically(folder / INDEX, content)
    return {"index": f"{folder.name}/{INDEX}"}
