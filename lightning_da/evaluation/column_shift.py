"""What the comparison of one column between the domains gives, whatever the column's kind."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

RELEVANT = 0.1
"""The least difference in a share of the rows that is worth a reader's attention."""
FALSE_ALARMS = 0.0001
"""How often chance may call any column of a table shifted."""
MOST_BARS = 8
EMPTY = "(empty)"


@dataclass(frozen=True)
class Histogram:
    """Shares of each domain's rows. ``bins`` lie along an axis, and ``bars`` each have a name."""

    layout: Literal["bins", "bars"]
    labels: list[str]
    """The bins' edges, or the bars' names."""
    source: list[float]
    target: list[float]
    caption: str = ""


class Distance(NamedTuple):
    size: float
    """From 0 to 1: the share of one domain's rows that would have to change for the two to look alike."""
    p_value: float
    """How often two random parts of one table would be this far apart, at most."""


class ColumnShift:
    """A subclass measures ``distance`` when it is made. The note and the histogram are made only on request."""

    distance: Distance
    gaps: tuple[float, float]
    """The share of empty cells in the source, and in the target."""

    def is_beyond_chance(self, n_columns: int) -> bool:
        return self.distance.p_value * n_columns < FALSE_ALARMS

    def findings(self) -> list[str]:
        """How the filled cells differ, in words. Both domains have some."""
        raise NotImplementedError

    def histogram(self) -> Histogram:
        raise NotImplementedError

    def note(self) -> str:
        source, target = self.gaps
        if max(source, target) == 1:
            return f"empty in the {'target' if target == 1 else 'source'}"
        notes, change = self.findings(), abs(target - source)
        if change >= RELEVANT:
            notes.insert(0 if change >= self.distance.size / 2 else len(notes), f"empty in {against(source, target)}")
        return "; ".join(notes) or "distributed differently"


def against(source: float, target: float) -> str:
    return f"{percent(target)} of the target, against {percent(source)} of the source"


def percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    return "under 1%" if 0 < share < 0.01 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def effective_rows(n_source: int, n_target: int) -> float:
    return n_source * n_target / (n_source + n_target)


def leads(source: np.ndarray, target: np.ndarray) -> tuple[float, float]:
    """How far the source's distribution function gets above the target's, and below it.

    Both arrays are sorted, so NaN counts as the largest value.
    """
    above = np.arange(1, len(source) + 1) / len(source) - target.searchsorted(source, "right") / len(target)
    below = np.arange(1, len(target) + 1) / len(target) - source.searchsorted(target, "right") / len(source)
    return float(above.max()), float(below.max())


def kuiper(source: np.ndarray, target: np.ndarray) -> Distance:
    """The largest difference in the share of rows that any one range of values holds. Both arrays are sorted.

    Unlike the Kolmogorov-Smirnov distance, it sees a change of spread as well as one of level. The p-value is the
    first term of its asymptotic series, which errs on the large side.
    """
    size = sum(leads(source, target))
    square = size**2 * effective_rows(len(source), len(target))
    return Distance(size, min(1.0, 2 * (4 * square - 1) * math.exp(-2 * square)) if square > 1 else 1.0)
