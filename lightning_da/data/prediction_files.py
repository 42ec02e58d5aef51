"""The predictions.csv that every model writes."""

from pathlib import Path

import numpy as np

from lightning_da.csv_files import write_csv


def write_predictions(path: Path, ids: np.ndarray, labels: np.ndarray, confidence: np.ndarray) -> None:
    rows = zip(ids.tolist(), labels.tolist(), (round(value, 6) for value in confidence.tolist()), strict=True)
    write_csv(path, ["id", "prediction", "confidence"], rows)
