"""The predictions.csv that every model writes, and the adapted features."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from lightning_da.core.atomic import atomic_path
from lightning_da.core.csv_files import write_csv

FEATURE_FORMATS = (".csv", ".npy", ".npz")


def write_predictions(path: Path, ids: np.ndarray, columns: Mapping[str, np.ndarray]) -> None:
    """``columns`` are the outcome's. Fractions are written to six places."""
    cells = (_rounded(values) if values.dtype.kind == "f" else values.tolist() for values in columns.values())
    write_csv(path, ["id", *columns], zip(ids.tolist(), *cells, strict=True))


def _rounded(values: np.ndarray) -> Iterator[float]:
    return (round(float(value), 6) for value in values)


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
