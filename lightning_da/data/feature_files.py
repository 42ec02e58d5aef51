"""The benchmarks' feature files, in the layouts in which they are published."""

import zipfile
import zlib
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from lightning_da.data.domain import Domain
from lightning_da.errors import InputError

_FEATURE_NAMES = ("X", "fts", "feas", "resnet50_features")
_LABEL_NAMES = ("y", "labels")


def read_feature_file(path: Path, name: str) -> Domain:
    try:
        arrays = dict(np.load(path, allow_pickle=False)) if path.suffix == ".npz" else loadmat(path)
    except (OSError, ValueError, EOFError, MatReadError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} cannot be read ({error}). Replace it, or delete it to download it again.") from None
    rows = next((arrays[key] for key in _FEATURE_NAMES if key in arrays), None)
    labels = next((arrays[key].ravel() for key in _LABEL_NAMES if key in arrays), None)
    if rows is None:
        raise InputError(f"{path} holds no features. Store them as one of {', '.join(_FEATURE_NAMES)}.")
    if labels is not None and "classes" in arrays:
        labels = arrays["classes"][labels]
    return Domain(name, rows[:, :, 0, 0] if rows.ndim == 4 else rows, labels, arrays.get("files"))
