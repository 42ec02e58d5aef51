"""The predictions.csv that every model writes, and the adapted features."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lightning_da.atomic import atomic_path
from lightning_da.csv_files import write_csv

FEATURE_FORMATS = (".csv", ".npy", ".npz")


def write_predictions(
    path: Path,
    ids: np.ndarray,
    labels: np.ndarray,
    confidence: np.ndarray,
    probabilities: Mapping[Any, np.ndarray] | None = None,
) -> None:
    """``probabilities`` adds a column for each class in it."""
    probabilities = probabilities or {}
    numbers = np.column_stack([confidence, *probabilities.values()])
    rows = (
        (name, label, *(round(value, 6) for value in row.tolist()))
        for name, label, row in zip(ids.tolist(), labels.tolist(), numbers, strict=True)
    )
    write_csv(path, ["id", "prediction", "confidence", *(f"probability_{name}" for name in probabilities)], rows)


def write_features(path: Path, ids: np.ndarray, features: np.ndarray) -> None:
    """In any of ``FEATURE_FORMATS``. A .npy file has no place for the ids."""
    suffix = path.suffix.lower()
    if suffix == ".csv":
        header = ["id", *(f"feature_{index}" for index in range(features.shape[1]))]
        write_csv(path, header, ((name, *row) for name, row in zip(ids.tolist(), features, strict=True)))
        return
    with atomic_path(path) as partial, partial.open("wb") as file:
        if suffix == ".npy":
            np.save(file, features)
        else:
            np.savez(file, X=features, ids=np.array(ids.tolist()))
