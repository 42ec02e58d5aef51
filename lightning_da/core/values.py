"""The outcome of a regression: a quantity, predicted with an interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from lightning_da.core.errors import InputError
from lightning_da.core.outcome import check_finite

COVERAGE = 0.9
_STRATA = 10


class ValuePredictions(NamedTuple):
    """One entry a row, in the input's order and the labels' unit."""

    values: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    """With ``lower``, a 90% interval."""


def are_values(labels: np.ndarray | None) -> bool:
    """Of a Domain's labels, which are floats only if they are no classes."""
    return labels is not None and labels.ndim == 1 and labels.dtype.kind == "f"


def strata(values: Tensor) -> Tensor:
    """Each value's tenth of the ranking, numbered without a gap. They stand in for classes wherever rows are drawn."""
    ordered = values.sort().values
    cuts = ordered[(torch.arange(1, _STRATA) * len(values)) // _STRATA]
    return torch.bucketize(values, cuts, right=True).unique(return_inverse=True)[1]


@dataclass(frozen=True)
class Values:
    """A number for each row. A method's one output is that number, less ``centre`` and over ``scale``."""

    centre: float
    scale: float
    loss_name: ClassVar[str] = "regression"
    width: ClassVar[int] = 1

    @classmethod
    def of(cls, labels: Sequence[np.ndarray], place: str) -> "Values":
        values = np.concatenate(labels).astype(np.float64)
        if np.ptp(values) == 0:
            raise InputError(f"Every row of {place} has the label {values[0]:g}, so there is nothing to learn.")
        return cls(float(values.mean()), float(values.std()))

    @property
    def names(self) -> list[Any]:
        return []

    def encode(self, labels: np.ndarray) -> Tensor:
        return torch.from_numpy((labels.astype(np.float64) - self.centre) / self.scale).float()

    def as_vectors(self, encoded: Tensor) -> Tensor:
        return encoded[:, None]

    def loss(self, outputs: Tensor, encoded: Tensor) -> Tensor:
        return (outputs[:, 0] - encoded).square()

    def activate(self, outputs: Tensor) -> Tensor:
        return outputs

    def decode(self, activated: Tensor, first_row: int = 1) -> ValuePredictions:
        """The second column is half the interval's width."""
        check_finite(activated, first_row)
        values, half = (activated.double() * self.scale).numpy().T
        return ValuePredictions(values + self.centre, values + self.centre - half, values + self.centre + half)

    def columns(self, predictions: Any, probabilities: bool = False) -> dict[str, np.ndarray]:
        if probabilities:
            raise InputError("This model predicts values, which have no class probabilities. Leave that option out.")
        return {"prediction": predictions.values, "lower": predictions.lower, "upper": predictions.upper}

    def row_scores(self, outputs: Tensor, encoded: Tensor) -> dict[str, Tensor]:
        errors = (outputs[:, 0] - encoded).double() * self.scale
        return {"mae": errors.abs(), "mse": errors.square()}
