"""How a kind of outcome is measured: the score that leads, and the quantity that is estimated without labels."""

import math
from typing import NamedTuple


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


ACCURACY = Measure("classification", "accuracy", "accuracy", 1, True, "in percent; log loss is in nats")
R2 = Measure("regression", "r2", "RMSE", -1, False, "with errors in the labels' unit")
MEASURES = {measure.task: measure for measure in (ACCURACY, R2)}
"""By the outcome's ``loss_name``."""
