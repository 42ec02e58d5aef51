"""Sentinels and wild cells: values that a void parts from the rest of their column. A long tail has no such void."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from lightning_da.inputs.rows import blocks, extremes, is_wild, sample_rows
from lightning_da.inputs.tables.matrix import Matrix

Limits: TypeAlias = np.ndarray
"""Of shape (2, columns): the lowest and the highest value that is taken as it stands."""

UNLIMITED = float(np.finfo(np.float32).max)

_NINES = [10.0**digits - 1 for digits in range(2, 11)]
_DECIMALS = [99.9, 99.99, 999.9, 999.99, 999.25, 9999.9, 9999.99, 99999.9]
_MACHINE_LIMITS = [2**15 - 1, 2**15, 2**16 - 1, 2**31, 2**32, 1e20, 1e30, 9.96921e36, 9.9e37, 1e38, UNLIMITED]
_SENTINEL_SIZES = np.array([*_NINES, *_DECIMALS, *_MACHINE_LIMITS], np.float32)
_EXPECTED_SIZES = np.array([*_NINES[1:], UNLIMITED])

_FEWEST_ROWS = 20
_MOST_WILD = 0.1
_FAR, _FAR_FOR_A_SENTINEL = 10, 4
"""In multiples of the reach: the distance from the median to the farthest ordinary value."""
_LIGHT_TAIL = 2.5
"""A reach in interquartile ranges. A longer one moves the limits out in proportion, up to these factors:"""
_HEAVIEST, _HEAVIEST_FOR_A_SENTINEL = 1e5, 10
_LEAST_FLAT_REACH = 10
"""For a column that is mostly one value, and so shows no scale."""
_CHANCE, _LEAST_LIFT = 1e-3, 0.25
_NAMED = 3


class _Body(NamedTuple):
    """The ordinary values of each column, or of one."""

    low: np.ndarray
    median: np.ndarray
    high: np.ndarray
    spread: np.ndarray
    """The interquartile range."""
    size: np.ndarray

    @classmethod
    def of(cls, ordered: np.ndarray, trimmed: float = 0) -> "_Body":
        """From sorted columns with their gaps last, without a share of the values at each end."""
        size = len(ordered) - np.isnan(ordered).sum(0)
        ranks = np.multiply.outer([trimmed, 0.25, 0.5, 0.75, 1 - trimmed], np.maximum(size - 1, 0))
        low, first, median, third, high = np.take_along_axis(ordered, ranks.round().astype(int), 0).astype(float)
        return cls(low, median, high, third - first, size)

    def far(self, reach: np.ndarray | None = None, sentinel: bool = False) -> np.ndarray:
        """The distance from the median at which wild values begin."""
        reach = np.maximum(self.high - self.median, self.median - self.low) if reach is None else reach
        reach = np.where(self.spread > 0, reach, np.maximum(reach, _LEAST_FLAT_REACH))
        with np.errstate(divide="ignore", over="ignore"):
            tail = (reach / (_LIGHT_TAIL * self.spread)).clip(1, _HEAVIEST_FOR_A_SENTINEL if sentinel else _HEAVIEST)
        return (_FAR_FOR_A_SENTINEL if sentinel else _FAR) * tail * reach

    def excludes(self, sentinels: np.ndarray) -> np.ndarray:
        return (abs(sentinels - self.median) > self.far(sentinel=True)) | ((sentinels < 0) & (self.low >= 0))

    def limits(self) -> Limits:
        """They stop short of the nearest sentinels that later rows might bring."""
        far = self.far()
        near = far * _FAR_FOR_A_SENTINEL / _FAR
        sizes = np.where(self.low >= 0, 0, near - self.median), self.median + near
        down, up = (_EXPECTED_SIZES[_EXPECTED_SIZES[:-1].searchsorted(size)] for size in sizes)
        low = np.maximum(self.median - far, _short_of(-down, self.median))
        return np.stack([low, np.minimum(self.median + far, _short_of(up, self.median))])


def fit_limits(domains: Sequence[np.ndarray], n_sources: int, labels: np.ndarray | None) -> list[Limits]:
    """Each domain's limits. What is ordinary in a source is so everywhere, and a target may have a scale of its own.

    Args:
        labels: The class indices of all the sources' rows. Far values that go with a class are no accident.
    """
    starts = np.cumsum([len(rows) for rows in domains[: n_sources - 1]], dtype=int)
    classes = [None] * n_sources if labels is None else np.split(labels, starts)
    surveys = [_survey(rows, own) for rows, own in zip(domains, classes, strict=False)]
    sources = [body for body, _ in surveys]
    surveys += [_survey(rows, None, sources) for rows in domains[n_sources:]]
    shared = [body.limits() for body in sources]
    fitted = [widest([*shared, body.limits()]) for body, _ in surveys]
    for limits, (body, sentinels) in zip(fitted, surveys, strict=True):
        for column, value in sentinels:
            median = next(each.median[column] for each in (body, *sources) if each.size[column])
            side, tighter = (0, max) if value < median else (1, min)
            limits[side, column] = tighter(limits[side, column], _short_of(value, median))
        limits[:, sum(each.size for each in sources) < _FEWEST_ROWS] = [[-UNLIMITED], [UNLIMITED]]
    return [limits.clip(-UNLIMITED, UNLIMITED) for limits in fitted]


def widest(limits: Sequence[Limits]) -> Limits:
    return np.stack([np.fmin.reduce([each[0] for each in limits]), np.fmax.reduce([each[1] for each in limits])])


def wild_notes(matrix: Matrix, limits: Limits, remedy: str) -> list[str]:
    """A note that names the first wild cells, if there are any."""
    start, count, cells = 0, 0, list[str]()
    for block in blocks(matrix.values):
        if found := int((wild := is_wild(block, limits)).sum()):
            for row, column in np.argwhere(wild)[: _NAMED - len(cells)].tolist():
                cells.append(f"{matrix.cell(start + row, column)}: {block[row, column]:.10g}")
        start, count = start + len(block), count + found
    if count <= 1:
        return [f"{cell} is far from the rest of its column, and is taken as a gap. {remedy}" for cell in cells]
    named = "; ".join([cells[0], *(each.removeprefix(f"{matrix.place}, ") for each in cells[1:])])
    more = f"; and {count - len(cells):,} more" if count > len(cells) else ""
    return [f"{named}{more}. These are far from the rest of their columns, and are taken as gaps. {remedy}"]


def _short_of(sentinel: np.ndarray | float, median: np.ndarray) -> np.ndarray:
    return sentinel + 1e-3 * (median - sentinel)  # by more than float32 rounds


def is_sentinel(values: np.ndarray) -> np.ndarray:
    return np.isin(abs(values.astype(np.float32)), _SENTINEL_SIZES)


def _survey(
    rows: np.ndarray, labels: np.ndarray | None, sources: Sequence[_Body] = ()
) -> tuple[_Body, list[tuple[int, float]]]:
    """The columns' bodies, and each sentinel with its column. Only a column with a suspicious end is read whole."""
    ends, ordered = extremes([rows]), sample_rows(rows).T.copy()
    ordered.sort()
    core = _Body.of(ordered.T, trimmed=_MOST_WILD)
    body, sentinels = core._replace(low=ends[0], high=ends[1]), []
    for column in np.flatnonzero((is_sentinel(ends) | (abs(ends - core.median) > core.far())).any(0)).tolist():
        values = np.asarray(rows[:, column], float)
        known = [_Body(*(field[column] for field in each)) for each in sources]
        found = _sentinels(values, known)
        sentinels += [(column, value) for value in found]
        own = _ordinary(np.where(np.isin(values, found), np.nan, values), labels)
        for field, value in zip(body, own, strict=True):
            field[column] = value
    return body, sentinels


def _sentinels(values: np.ndarray, sources: Sequence[_Body]) -> list[float]:
    """The values of one column that look like sentinels, and lie apart. ``sources`` are given for a target's."""
    suspect = is_sentinel(values)
    if not suspect.any():
        return []
    found, counts = np.unique(values[suspect], return_counts=True)
    rest = _ordinary(np.where(suspect, np.nan, values), None)
    apart = rest.excludes(found)
    if not sources:  # a large number in most rows is what the column is about, as 999 is for "never"
        return found[apart & ((found < 0) | (counts < rest.size))].tolist()
    judges = [source for source in sources if source.size]
    if rest.size < _FEWEST_ROWS:
        apart = np.all([apart | (rest.size == 0), *(source.excludes(found) for source in judges)], axis=0)
    is_usual = np.isin(found, [end for source in judges for end in (source.low, source.high)])
    return found[apart & ~is_usual].tolist() if judges else []


def _ordinary(values: np.ndarray, labels: np.ndarray | None) -> _Body:
    """One column without what lies beyond the first void among its outermost values."""
    body = _Body.of(np.sort(values))
    distances = abs(values - body.median)
    outer = np.sort(distances)[: body.size][-max(1, int(_MOST_WILD * body.size)) - 1 :]
    for reach in outer[:-1][outer[1:] > body.far(outer[:-1])]:
        if labels is None or not _goes_with_a_class(labels, distances > reach):
            return _Body.of(np.sort(values[distances <= reach]))
    return body


def _goes_with_a_class(labels: np.ndarray, chosen: np.ndarray) -> bool:
    from scipy.special import bdtrc

    shares, size = np.bincount(labels) / len(labels), int(chosen.sum())
    counts = np.bincount(labels[chosen], minlength=len(shares))
    beyond_chance = bdtrc(counts - 1, size, shares) < _CHANCE / len(shares)
    return bool((beyond_chance & (counts / size > shares + _LEAST_LIFT * (1 - shares))).any())
