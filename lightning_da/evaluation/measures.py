"""How a kind of outcome is measured: the score that leads, and the quantity that is estimated without labels."""

import math
from collections.abc import Callable
from typing import NamedTuple


class Measure(NamedTuple):
    task: str
    score: str
    """The key of the score that leads."""
    estimated: str
    """The name of what is estimated."""
    sign: int
    """1 if a higher estimate is better, and otherwise -1."""
    units: str
    """Of the scores, in words."""
    write_score: Callable[[float], str]
    write_estimate: Callable[[float, float, float], tuple[str, str, str]]
    """The value, and the ends of its range."""


def _percents(value: float, low: float, high: float) -> tuple[str, str, str]:
    """The range is rounded outward."""
    return f"{value:.0f}%", f"{math.floor(low)}%", f"{math.ceil(high)}%"


def _amounts(value: float, low: float, high: float) -> tuple[str, str, str]:
    return f"{value:,.4g}", f"{low:,.4g}", f"{high:,.4g}"


ACCURACY = Measure(
    "classification", "accuracy", "accuracy", 1, "in percent; log loss is in nats", "{:.1f}%".format, _percents
)
R2 = Measure("regression", "r2", "RMSE", -1, "with errors in the labels' unit", "{:.3f}".format, _amounts)
MEASURES = {measure.task: measure for measure in (ACCURACY, R2)}
"""By the outcome's ``loss_name``."""
