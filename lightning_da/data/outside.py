"""What a model that was fitted elsewhere says of a domain's rows."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lightning_da.core.outcome import Classes


class Outputs(NamedTuple):
    """A model's own predictions for some rows."""

    predicted: np.ndarray
    """Classes or values, of shape (rows,)."""
    probabilities: np.ndarray | None = None
    """Of shape (rows, classes), if it gives any. The predicted class need not be the likeliest."""

    def part(self, indices: np.ndarray) -> "Outputs":
        return Outputs(self.predicted[indices], None if self.probabilities is None else self.probabilities[indices])

    def vectors(self, classes: list[Any]) -> np.ndarray:
        """The probabilities, where a bare class counts as certain; or without ``classes``, a column of values."""
        if not classes:
            return self.predicted[:, None]
        return one_hot(self.predicted, classes) if self.probabilities is None else self.probabilities


@dataclasses.dataclass(frozen=True)
class Outside:
    """Travels with a :class:`Domain`, beside the rows that the package's own pipeline has read."""

    outputs: Outputs | None
    """A source may have none."""
    classes: list[Any]
    """All that the model may predict, in the order of its probabilities. Empty for values."""
    model: Callable[[Any], Outputs]
    """Gives the outputs for other rows."""
    rows: Any = None
    """As the model was given them. ``None`` if only its stored predictions are at hand."""
    was_trained_on: bool | None = None
    """Whether the model was fitted on these rows, if the user has said."""

    def __getitem__(self, indices: np.ndarray) -> "Outside":
        rows = None if self.rows is None else rows_of(self.rows, indices)
        return dataclasses.replace(self, outputs=self.outputs and self.outputs.part(indices), rows=rows)


def one_hot(labels: np.ndarray, classes: list[Any]) -> np.ndarray:
    """Of shape (rows, classes). A label that is none of them has only zeros."""
    return Classes(classes).as_vectors(Classes(classes).encode(labels)).double().numpy()


def rows_of(rows: Any, indices: np.ndarray) -> Any:
    """Some rows of a DataFrame, Series, array, tensor, sparse matrix or list, in the same form."""
    if isinstance(rows, list | tuple):
        return [rows[index] for index in indices]
    if hasattr(rows, "tocsr"):
        return rows.tocsr()[indices]
    return rows.iloc[indices] if hasattr(rows, "iloc") else rows[indices]
