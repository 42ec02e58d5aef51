"""The predictions.csv that every model writes."""

import csv
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lightning_da.core.csv_files import write_csv
from lightning_da.core.outcome import UNKNOWN_CLASS

_CHUNK_ROWS = 10_000
_PROBABILITIES = ("confidence", "unknown_score", "probability_")


def write_predictions(path: Path, table: Mapping[str, np.ndarray]) -> None:
    """``table`` has the ``id``, and then the outcome's columns."""
    columns = {name: values for name, values in table.items() if name != "id"}
    write_csv(path, ["id", *columns], prediction_rows(table["id"], columns))


def prediction_rows(ids: np.ndarray, columns: Mapping[str, np.ndarray]) -> Iterator[tuple[Any, ...]]:
    """Probabilities get six places. Other numbers are written in full."""
    for start in range(0, len(ids), _CHUNK_ROWS):
        cells = (_cells(name, values[start : start + _CHUNK_ROWS]) for name, values in columns.items())
        yield from zip(ids[start : start + _CHUNK_ROWS].tolist(), *cells, strict=True)


def _cells(name: str, values: np.ndarray) -> list[Any]:
    return [round(value, 6) for value in values.tolist()] if name.startswith(_PROBABILITIES) else values.tolist()


def is_whole(path: Path, n_rows: int) -> bool:
    """Whether a predictions.csv has all its rows, and the whole of its last one."""
    try:
        with path.open(encoding="utf-8", newline="") as file:
            found = sum(1 for _ in csv.reader(file))
        with path.open("rb") as file:
            file.seek(-1, os.SEEK_END)
            return found == n_rows + 1 and file.read() == b"\n"
    except (OSError, ValueError, csv.Error):
        return False


def with_answers(columns: Mapping[str, np.ndarray], rows: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
    """An outcome's columns, with ``labels`` in place of the predictions for ``rows``."""
    known: dict[str, Any] = dict.fromkeys(("prediction", "lower", "upper", "nearest_class"), labels)
    known |= {"confidence": 1, "unknown_score": labels.astype(str) == UNKNOWN_CLASS}
    changed = {name: values.astype(object if values.dtype.kind != "f" else float) for name, values in columns.items()}
    for name in changed.keys() & known:
        changed[name][rows] = known[name]
    return changed
