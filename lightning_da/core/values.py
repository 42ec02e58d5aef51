"""The outcome of a regression: a quantity, predicted with an interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from lightning_da.core.errors import InputError, check_number
from lightning_da.core.outcome import NO_COLUMNS, Classes, Columns, HasExtraColumns

COVERAGE = 0.9
"""The level of every estimate's range, and of intervals unless another is chosen."""
HIGHEST_LEVEL = 0.999
_STRATA = 10


class _ValueFields(NamedTuple):
    values: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


class ValuePredictions(_ValueFields, HasExtraColumns):
    """``values`` and an interval from ``lower`` to ``upper``, in the input's order and the labels' unit."""


def check_level(level: float | None, outcome: "Classes | Values | None" = None) -> None:
    """Refuse a level that is no share, or that is given for classes."""
    if level is None:
        return
    check_number("level, a share such as 0.8,", level, above=0, at_most=HIGHEST_LEVEL)
    if isinstance(outcome, Classes):
        raise InputError(
            "level is for the intervals round predicted values, and this model predicts classes. "
            "The estimate's range is always at 90%. Leave level out."
        )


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
    non_negative: bool = False
    """Whether no source label is negative, as with amounts. Then no prediction or bound is either."""
    loss_name: ClassVar[str] = "regression"
    width: ClassVar[int] = 1

    @classmethod
    def of(cls, labels: Sequence[np.ndarray], place: str) -> "Values":
        values = np.concatenate(labels).astype(np.float64)
        if np.ptp(values) == 0:
            raise InputError(f"Every row of {place} has the label {values[0]:g}, so there is nothing to learn.")
        return cls(float(values.mean()), float(values.std()), bool(values.min() >= 0))

    @property
    def names(self) -> list[Any]:
        return []

    def encode(self, labels: np.ndarray) -> Tensor:
        return torch.from_numpy((labels.astype(np.float64) - self.centre) / self.scale).float()

    def as_vectors(self, encoded: Tensor) -> Tensor:
        return encoded[:, None]

    def loss(self, outputs: Tensor, encoded: Tensor) -> Tensor:
        return (outputs[:, 0] - encoded).square()

    def soft_loss(self, outputs: Tensor, activated: Tensor) -> Tensor:
        return mse_loss(outputs, activated)

    def strata(self, encoded: Tensor) -> Tensor:
        return strata(encoded)

    def from_mean(self, mean: Tensor) -> Tensor:
        return mean

    def require_classes(self, message: str) -> None:
        raise InputError(message)

    def activate(self, outputs: Tensor) -> Tensor:
        return outputs

    def in_label_units(self, standardised: Tensor) -> Tensor:
        """Predicted values or bounds as users get them, in float64."""
        values = standardised.double() * self.scale + self.centre
        return values.clamp(min=0) if self.non_negative else values

    def decode(self, activated: Tensor, columns: Columns = NO_COLUMNS) -> ValuePredictions:
        return ValuePredictions(*(each.numpy() for each in self.exported(activated, columns).values())).with_extra(
            columns
        )

    def exported(self, activated: Tensor, columns: Columns) -> dict[str, Tensor]:
        return {
            "prediction": self.in_label_units(activated[:, 0]),
            "lower": columns["lower"],
            "upper": columns["upper"],
        }

    def columns(self, predictions: Any, probabilities: bool = False) -> dict[str, np.ndarray]:
        if probabilities:
            raise InputError("This model predicts values, which have no class probabilities. Leave that option out.")
        own = {"prediction": predictions.values, "lower": predictions.lower, "upper": predictions.upper}
        return own | dict(predictions.extra)

    def row_scores(self, outputs: Tensor, encoded: Tensor, columns: Columns = NO_COLUMNS) -> dict[str, Tensor]:
        errors = self.in_label_units(outputs[:, 0]) - (encoded.double() * self.scale + self.centre)
        return {"mae": errors.abs(), "mse": errors.square()}
