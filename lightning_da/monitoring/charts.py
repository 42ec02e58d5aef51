"""Where things stand in the page's charts, which its template draws as SVG."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

WIDTH, LEFT, RIGHT = 900, 130, 10
_MOST_PERIOD_TICKS, _VALUE_TICKS = 8, 4

Point = tuple[float, float]


class Timeline(NamedTuple):
    """The horizontal axis that all the charts share. Each period has a slot of one width."""

    names: Sequence[str]

    @property
    def slot(self) -> float:
        return (WIDTH - LEFT - RIGHT) / max(1, len(self.names))

    def x(self, position: int) -> float:
        return round(LEFT + (position + 0.5) * self.slot, 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        step = math.ceil(len(self.names) / _MOST_PERIOD_TICKS) or 1
        return [(self.x(position), self.names[position]) for position in range((step - 1) // 2, len(self.names), step)]


class Scale(NamedTuple):
    """A vertical axis from one round number to another."""

    low: float
    high: float
    step: float
    height: int

    @classmethod
    def over(cls, values: Sequence[float], height: int) -> "Scale":
        low, high = min(values, default=0), max(values, default=1)
        rough = (high - low or abs(high) or 1) / _VALUE_TICKS
        unit = 10.0 ** math.floor(math.log10(rough))
        step = unit * next((factor for factor in (1, 2, 5) if unit * factor >= rough), 10)
        first = math.floor(low / step)
        return cls(first * step, max(first + 1, math.ceil(high / step)) * step, step, height)

    def y(self, value: float) -> float:
        return round(self.height - (value - self.low) / (self.high - self.low) * (self.height - 10), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        values = (self.low + number * self.step for number in range(round((self.high - self.low) / self.step) + 1))
        return [(self.y(value), f"{round(value / self.step) * self.step:,.10g}") for value in values]


def runs(timeline: Timeline, scale: Scale, values: Sequence[float | None]) -> list[list[Point]]:
    """The points of a line, which breaks where a period has no value."""
    groups = itertools.groupby(enumerate(values), key=lambda pair: pair[1] is not None)
    return [[(timeline.x(at), scale.y(value or 0)) for at, value in group] for is_known, group in groups if is_known]


def bands(
    timeline: Timeline, scale: Scale, lows: Sequence[float | None], highs: Sequence[float | None]
) -> list[list[Point]]:
    """The outlines of the areas between two lines. Each reaches a little past its first and last period."""

    def widened(line: list[Point]) -> list[Point]:
        (first, start), (last, end), reach = line[0], line[-1], timeline.slot / 4
        return [(round(first - reach, 1), start), *line, (round(last + reach, 1), end)]

    pairs = zip(runs(timeline, scale, lows), runs(timeline, scale, highs), strict=True)
    return [widened(lower) + widened(upper)[::-1] for lower, upper in pairs]
