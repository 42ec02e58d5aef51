"""The adapted features, as a file."""

from pathlib import Path

import numpy as np
import torch

from lightning_da.core.atomic import atomic_path
from lightning_da.core.csv_files import write_csv
from lightning_da.core.schema import TARGET
from lightning_da.methods.base import Method

FEATURE_FORMATS = (".csv", ".npy", ".npz")
_MOST_NAMED = 2000


def write_features(path: Path, ids: np.ndarray, features: np.ndarray, model: Method) -> None:
    """In any of ``FEATURE_FORMATS``. A .npy file has no place for the ids."""
    suffix = path.suffix.lower()
    if suffix == ".csv":
        header = ["id", *_names(model, features.shape[1])]
        write_csv(path, header, ((name, *row) for name, row in zip(ids.tolist(), features, strict=True)))
        return
    with atomic_path(path) as partial, partial.open("wb") as file:
        if suffix == ".npy":
            np.save(file, features)
        else:
            np.savez(file, X=features, ids=np.array(ids.tolist()))


@torch.no_grad()
def _names(model: Method, width: int) -> list[str]:
    """The columns' own names if each feature is one column, adapted. Features that mix columns are numbered."""
    columns = model.schema.columns or []
    if len(columns) == width <= _MOST_NAMED and "id" not in columns:
        rows = torch.cat([torch.eye(width), torch.zeros(1, width)]).to(model.device, model.dtype)
        features = model.embed(rows, TARGET)
        responses = features[:-1] - features[-1]  # of every feature to each column
        if responses.count_nonzero() == responses.diagonal().count_nonzero() > 0:
            return columns
    return [f"feature_{index}" for index in range(width)]
