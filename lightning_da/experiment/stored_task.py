"""A finished task's files, read back."""

import csv
import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lightning_da.core.csv_files import as_given
from lightning_da.core.errors import InputError
from lightning_da.core.outcome import Confusion
from lightning_da.data.answer_rows import POSITION
from lightning_da.data.answers import Answers, rows_by_name
from lightning_da.evaluation.column_shift import Histogram
from lightning_da.evaluation.result import Columns, Questions, as_numbers_if_exact
from lightning_da.evaluation.shifted_columns import HISTOGRAMS, WINDOWS
from lightning_da.methods.network.own_encoder import EncoderLike
from lightning_da.training.modules import load_model
from lightning_da.training.shell import Shell

if TYPE_CHECKING:
    import pandas as pd

_FILES = ("checkpoint", "predictions", "baseline_checkpoint", "baseline_predictions", "to_label", "index")
_CHANGED = (OSError, LookupError, TypeError, ValueError, AttributeError, csv.Error)
"""What reading raises when a file is missing or has been edited."""


class StoredTask:
    """The contents of a result in a run's folder. The large ones are read when they are first asked for.

    The tables that only the page shows come back empty if they cannot be read.
    """

    def __init__(self, folder: Path, entry: Mapping[str, Any], encoder: EncoderLike | None = None) -> None:
        self.folder, self.entry, self.encoder = folder.absolute(), entry, encoder
        self.files: Mapping[str, str] = {key: entry[key] for key in _FILES if entry.get(key)}

    @cached_property
    def model(self) -> Shell:
        return load_model(self.folder / self.files["checkpoint"], encoder=self.encoder)

    @cached_property
    def baseline(self) -> Shell | None:
        saved = self.files.get("baseline_checkpoint")
        return None if saved is None else load_model(self.folder / saved, encoder=self.encoder)

    @cached_property
    def predictions(self) -> Columns:
        return self._predictions(self.folder / self.files["predictions"])

    @cached_property
    def baseline_predictions(self) -> Columns | None:
        saved = self.files.get("baseline_predictions")
        return None if saved is None else self._predictions(self.folder / saved)

    def _predictions(self, path: Path) -> Columns:
        try:
            cells = _read_columns(path)
            ids, labels = cells.pop("id"), cells["prediction"]
        except _CHANGED:
            raise InputError(f"{path} is missing or has been changed. Restore it, or run the job again.") from None
        if len(ids) != (size := self.entry.get("rows") or len(ids)):
            raise InputError(f"{path} has {len(ids):,} of its {size:,} rows. Restore it, or run the job again.")
        columns = {"id": as_numbers_if_exact(ids) if all(ids) else np.array(ids, object)}
        columns |= {name: _floats_or_text(values) for name, values in cells.items()}
        classes = {str(name): name for name in self.entry.get("class_shares", {}).get("classes", [])}
        if "nearest_class" in cells:  # then the predictions are text, since some may be unknown
            columns["nearest_class"] = np.array([classes.get(name, name) for name in cells["nearest_class"]], object)
            columns["prediction"] = np.array(labels, object)
        elif "confidence" in cells:
            columns["prediction"] = np.array([classes.get(label, label) for label in labels], object)
        return columns

    @cached_property
    def questions(self) -> Questions:
        if "to_label" not in self.files:
            return {"id": [], "label": []}
        try:
            cells = _read_columns(self.folder / self.files["to_label"])
            return {"id": cells["id"], "label": cells["label"]} | cells
        except _CHANGED:
            raise self._changed_questions() from None

    @cached_property
    def question_rows(self) -> np.ndarray:
        cells, by_id = self.questions, rows_by_name(self.predictions["id"].tolist())
        try:
            if POSITION in cells:
                return np.array([int(row) - 1 for row in cells[POSITION]], np.int64)
            return np.array([by_id[name][0] for name in cells["id"]], np.int64)
        except _CHANGED:
            raise self._changed_questions() from None

    def _changed_questions(self) -> InputError:
        path = self.folder / self.files["to_label"]
        return InputError(f"{path} is missing or has been changed. If you have filled it in, pass its path to answer.")

    @cached_property
    def answers(self) -> Answers:
        """Empty for a run of a release that did not record them. Its config names their file."""
        rows = self.entry.get("answered_rows", [])
        return (
            Answers.of(dict(zip(rows, self.predictions["prediction"][rows].tolist(), strict=True)))
            if rows
            else Answers()
        )

    @cached_property
    def index(self) -> "pd.Index | None":
        import pandas as pd

        return pd.read_parquet(self.folder / self.files["index"]).index if "index" in self.files else None

    def histograms(self) -> dict[str, dict[str, Any]]:
        try:
            saved = json.loads((self.folder / self.entry["task"] / HISTOGRAMS).read_text(encoding="utf-8"))
            return {name: vars(Histogram(**fields)) for name, fields in saved.items()}
        except _CHANGED:
            return {}

    def windows(self) -> dict[str, Any]:
        try:
            saved = json.loads((self.folder / self.entry["task"] / WINDOWS).read_text(encoding="utf-8"))
            return {name: saved[name] for name in ("channels", "source", "target")}
        except _CHANGED:
            return {}

    def curves(self) -> list[dict[str, float]]:
        try:
            columns = self._table("curves")
            return [dict(zip(columns, map(float, row), strict=True)) for row in zip(*columns.values(), strict=True)]
        except _CHANGED:
            return []

    def pairs(self) -> np.ndarray | None:
        try:
            columns = self._table("residuals")
            return np.array([columns[name] for name in ("true", "predicted", "lower", "upper")], float).T
        except _CHANGED:
            return None

    def confusion(self) -> Confusion | None:
        scored = [row["class"] for row in self.entry.get("class_scores") or []]
        known = scored or map(str, self.entry.get("class_shares", {}).get("classes", []))
        try:
            cells = self._table("confusion")
            order = {name: at for at, name in enumerate(dict.fromkeys([*known, *cells["true"], *cells["predicted"]]))}
            counts = np.zeros((len(order), len(order)), np.int64)
            for true, predicted, rows in zip(cells["true"], cells["predicted"], cells["rows"], strict=True):
                counts[order[true], order[predicted]] = int(rows)
        except _CHANGED:
            return None
        return Confusion(list(order), counts)

    def _table(self, name: str) -> dict[str, list[str]]:
        return _read_columns(self.folder / self.entry["task"] / f"{name}.csv")


def _read_columns(path: Path) -> dict[str, list[str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    return {as_given(name): [as_given(row[at]) for row in rows] for at, name in enumerate(header)}


def _floats_or_text(cells: list[str]) -> np.ndarray:
    try:
        return np.array(cells, float)
    except ValueError:
        return np.array(cells, object)
