"""How a kind of outcome is measured: the score that leads, and the quantity that is estimated without labels."""

import math
from typing import NamedTuple

import numpy as np


class Measure(NamedTuple):
    task: str
    score: str
    """The key of the score that leads."""
    estimated: str
    """The name of what is estimated."""
    sign: int
    """1 if a higher estimate is better, and otherwise -1."""
    in_percent: bool
    """Whether both are."""
    units: str
    """Of all the scores, in words."""
    round_words: str
    """A sentence on a round of answers, with a place for each of its fields."""

    def error(self, first: np.ndarray, second: np.ndarray) -> float:
        """The percent of classes that differ, or the root mean square of the values' differences."""
        if self.in_percent:
            return 100 * float(np.mean(first.astype(str) != second.astype(str)))
        return float(np.sqrt(np.mean(np.square(first - second))))

    def write_score(self, value: float) -> str:
        return f"{value:.1f}%" if self.in_percent else f"{value:.3f}"

    def write_estimated(self, value: float) -> str:
        if self.in_percent:
            return f"{value:.0f}%"
        return f"{value:,.4g}" if abs(value) < 1000 else f"{value:,.0f}"

    def write_range(self, low: float, high: float) -> tuple[str, str]:
        """Percentages are rounded outward."""
        low, high = (math.floor(low), math.ceil(high)) if self.in_percent else (low, high)
        return self.write_estimated(low), self.write_estimated(high)


ACCURACY = Measure(
    "classification",
    "accuracy",
    "accuracy",
    1,
    True,
    "in percent; log loss is in nats",
    "Of the latest answers ({answers:,}), the earlier model had {error} wrong; "
    "they changed {change} of the other predictions.",
)
R2 = Measure(
    "regression",
    "r2",
    "RMSE",
    -1,
    False,
    "with errors in the labels' unit",
    "On the latest answers ({answers:,}), the earlier model's RMSE was {error}; "
    "they moved the other predictions by about {change}.",
)
MEASURES = {measure.task: measure for measure in (ACCURACY, R2)}
"""By the outcome's ``loss_name``."""
