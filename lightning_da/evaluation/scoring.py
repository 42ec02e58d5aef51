"""The final scoring: the only place where a job reads the target's labels."""

from typing import Any

import numpy as np

from lightning_da.data.datamodule import class_indices


def confusion_matrix(truth: np.ndarray, predicted: np.ndarray, classes: list[Any]) -> tuple[list[str], np.ndarray]:
    """Class names, and counts by true class (rows) and predicted class (columns).

    Classes that the source lacks come last. They are never predicted, so their rows count as wrong.
    """
    names = [str(name) for name in classes]
    names += [str(name) for name in np.unique(truth).tolist() if str(name) not in names]
    cells = class_indices(truth, names) * len(names) + class_indices(predicted, names)
    return names, cells.bincount(minlength=len(names) ** 2).reshape(len(names), -1).numpy()


def accuracy(confusion: np.ndarray) -> float:
    """Percent over rows."""
    return float(100 * confusion.trace() / confusion.sum())


def class_accuracies(names: list[str], confusion: np.ndarray) -> list[tuple[str, int, float]]:
    """Name, number of rows and accuracy of each class that the target has."""
    sizes = confusion.sum(1).tolist()
    return [(names[i], size, float(100 * confusion[i, i] / size)) for i, size in enumerate(sizes) if size]
