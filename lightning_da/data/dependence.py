"""Signs that rows are not independent: a column that they share, copies, and an order in time.

Each function takes columns of shape (n_rows,), in which a gap is NaN and a category is a code. All work on ranks, so
neither units nor long tails matter, and their tests look at a few thousand rows however many there are.
"""

from collections.abc import Sequence

import numpy as np

_SAMPLE_ROWS = 4000

_LEAST_INTRACLASS_CORRELATION = 0.2
_CHANCE = 1e-6

_LEAST_COPIED, _FEWEST_COPIED = 0.05, 8
"""The share and the number of the distinct rows that must have a copy."""
_NEIGHBOURS, _QUERIES = 48, 256
_LEAST_JUMP, _JUMP_BEYOND_CHANCE = 1.25, 7.0
_MOST_LINKS = 4
_LEAST_CLUSTERED = 0.25
_FINE = 0.25
"""A column is fine if no value fills more of it than this."""

_LEAST_AUTOCORRELATION, _LEAST_IF_SORTED = 0.5, 0.8
_LEAST_SMOOTH_COLUMNS = 1 / 3
_FEW_LEVELS, _LONG_RUN = 20, 10
_SORTED, _TREND_DEGREE = 0.95, 5
_LEAST_RESIDUAL = 0.05
"""Of ranks from 0 to 1. A column with less left is nearly a function of what the table is sorted by."""


def codes_of(values: np.ndarray) -> np.ndarray:
    """Equal values get equal numbers, from 0 and without a gap."""
    return np.unique(values, return_inverse=True)[1]


def _ranks(values: np.ndarray) -> np.ndarray:
    """From 0 to 1. Ties share their mean rank."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ((counts.cumsum() - counts / 2) / len(values))[codes]


def _less_means(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return values - (np.bincount(codes, values) / np.bincount(codes))[codes]


def alike_within(groups: np.ndarray, columns: Sequence[np.ndarray]) -> bool:
    """Whether rows of one group are more alike than others in any column, by a one-way analysis of variance."""
    from scipy.special import fdtrc

    rows = np.argsort(groups, kind="stable")[: max(_SAMPLE_ROWS, 20 * int(np.bincount(groups).max()))]
    groups = codes_of(groups[rows])
    between, within = int(groups.max()), len(rows) - int(groups.max()) - 1
    for ranks in (_ranks(column[rows]) for column in columns if between and within):
        total, left = ranks.var(), _less_means(ranks, groups).var()
        if total > 0 and 1 - left / within / (total / (len(rows) - 1)) >= _LEAST_INTRACLASS_CORRELATION:
            ratio = (total - left) / between / (max(left, 1e-12) / within)
            if fdtrc(between, within, ratio) < _CHANCE / len(columns):
                return True
    return False


def exact_copies(columns: Sequence[np.ndarray], has_text: bool) -> np.ndarray | None:
    """A code that copies of a row share, if there are copies and they are no chance.

    Where rows coincide because few values are possible, still more of them coincide in half of the columns.
    """
    columns = _finest_first(columns)
    if (codes := _coinciding(columns)) is None:
        return None
    copied, firsts = np.mean(np.bincount(codes) > 1), np.unique(codes, return_index=True)[1]
    if copied * len(firsts) < _FEWEST_COPIED:
        return None
    for half in () if has_text else (columns[::2], columns[1::2]):
        coarse = np.zeros(len(firsts), np.int64)
        for column in half:
            coarse = _refined(coarse, column[firsts])
        if 1 - (coarse.max() + 1) / len(firsts) > copied / 2:
            return None
    return codes


def may_have_copies(columns: Sequence[np.ndarray]) -> bool:
    """Whether enough rows coincide in these columns for :func:`exact_copies` to find any, given more columns."""
    return _coinciding(_finest_first(columns)) is not None


def _finest_first(columns: Sequence[np.ndarray]) -> list[np.ndarray]:
    return sorted(columns, key=lambda column: -len(np.unique(column[:200])))


def _coinciding(columns: Sequence[np.ndarray]) -> np.ndarray | None:
    codes = None
    for column in columns:
        codes = codes_of(column) if codes is None else _refined(codes, column)
        is_copied = np.bincount(codes) > 1
        if is_copied.mean() < _LEAST_COPIED:
            return None
    return codes


def _refined(codes: np.ndarray, column: np.ndarray) -> np.ndarray:
    return codes_of(codes * len(codes) + codes_of(column))


def near_copies(columns: Sequence[np.ndarray]) -> np.ndarray | None:
    """A code for each tight cluster of rows, if many rows lie in one.

    Among independent rows, ``j * log(d[j + 1] / d[j])`` has one exponential distribution for all ``j``, where ``d[j]``
    is the distance to the j-th neighbour. A row with near copies has a jump after the last of them.
    """
    rng = np.random.default_rng(0)
    chosen = rng.permutation(len(columns[0]))[:_SAMPLE_ROWS]
    samples = [(column, np.sort(column[chosen])) for column in columns]
    fine = [(column, sample) for column, sample in samples if _largest_share(sample) <= _FINE]
    if len(fine) < 2:
        return None

    def points(rows: np.ndarray | slice) -> np.ndarray:
        return np.stack([_spread_ranks(column[rows], sample, rng) for column, sample in fine], 1)

    # Of many rows, those at one end of a column are taken. That keeps copies together, as a random sample would not.
    if len(columns[0]) > _SAMPLE_ROWS:
        chosen = np.argpartition(fine[0][0], _SAMPLE_ROWS)[:_SAMPLE_ROWS]
    extent = _cluster_extent(points(rng.permutation(chosen)))
    return None if extent is None else _connected(points(slice(None)), *extent)


def _largest_share(sample: np.ndarray) -> float:
    return np.unique(sample, return_counts=True)[1].max() / len(sample)


def _spread_ranks(values: np.ndarray, sample: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Ranks in a sorted sample, with ties broken at random, so that rounding makes no clusters."""
    low, high = sample.searchsorted(values, "left"), sample.searchsorted(values, "right")
    return (low + rng.random(len(values)) * (high - low + 1)) / len(sample)


def _cluster_extent(points: np.ndarray) -> tuple[float, int] | None:
    """How far a row's copies lie at most, and how many it usually has; if enough of the first rows have any."""
    queries, count = points[:_QUERIES], min(_NEIGHBOURS, len(points) // 4)
    squares = (queries**2).sum(1)[:, None] - 2 * queries @ points.T + (points**2).sum(1)
    distances = np.sqrt(np.sort(np.partition(squares, count, axis=1)[:, : count + 1])[:, 1:].clip(1e-14))
    ratios = distances[:, 1:] / distances[:, :-1]
    jumps = np.arange(1, count) * np.log(ratios)
    usual = np.median(jumps) / np.log(2)  # the exponential's mean, whatever the few real jumps are
    jumps[ratios < _LEAST_JUMP] = 0
    rows = np.flatnonzero(jumps.max(1) > _JUMP_BEYOND_CHANCE * usual)
    if len(rows) < _LEAST_CLUSTERED * len(queries):
        return None
    last = jumps[rows].argmax(1)
    radius = np.sqrt(np.median(distances[rows, last]) * np.quantile(distances[rows, last + 1], 0.1))
    return float(radius), int(np.median(last)) + 1


def _connected(points: np.ndarray, radius: float, copies: int) -> np.ndarray:
    """Each row is linked to no more of its copies than keep them together, as one stray link joins two clusters."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    found = KDTree(points).query(points, 1 + min(copies, _MOST_LINKS), eps=0.5, distance_upper_bound=radius)[1]
    rows, places = np.nonzero(found < len(points))
    links = coo_array((np.ones(len(rows), bool), (rows, found[rows, places])), (len(points), len(points)))
    return connected_components(links, directed=False)[1].astype(np.int64)


def is_sorted(values: np.ndarray) -> bool:
    """Whether nearly every step from one row to the next goes the same way, in a column of many values."""
    steps = np.sign(np.diff(values))
    rising, falling = (steps > 0).sum(), (steps < 0).sum()
    return bool(rising + falling > _FEW_LEVELS and max(rising, falling) >= _SORTED * (rising + falling))


def autocorrelation(numbers: Sequence[np.ndarray], kinds: Sequence[np.ndarray], has_key: bool) -> float | None:
    """The correlation of neighbouring rows, if it is high in enough of the columns of ``numbers``.

    A table that is only sorted by class, or by another column of few values, has none. So each of ``kinds`` and
    ``numbers`` that comes in long runs is held fixed.

    Args:
        has_key: Whether the table is sorted by a measurement. That gives its correlates a trend, which is taken out.
    """
    if not numbers:
        return None
    strata, varied = np.zeros(len(numbers[0]), np.int64), []
    for position, column in enumerate([*numbers, *kinds]):
        codes = codes_of(column)
        changes, is_number = np.count_nonzero(np.diff(codes)), position < len(numbers)
        if is_number and codes.max() >= _FEW_LEVELS:
            varied.append(_ranks(codes))
        elif _LONG_RUN * changes <= len(codes) or changes <= 2 * codes.max():
            strata = _refined(strata, codes)
    if not varied:
        return None
    columns = np.stack([_less_means(ranks, strata) for ranks in varied], 1)
    if has_key:
        powers = np.vander(np.linspace(-1, 1, len(strata)), _TREND_DEGREE + 1)
        trends = np.stack([_less_means(power, strata) for power in powers.T], 1)
        columns = columns - trends @ np.linalg.lstsq(trends, columns, rcond=None)[0]
    residuals = [each for each in columns.T if each.std() > _LEAST_RESIDUAL]
    found = np.array([each[1:] @ each[:-1] / (each @ each) for each in residuals])
    high = found[found >= (_LEAST_IF_SORTED if has_key else _LEAST_AUTOCORRELATION)]
    return float(np.median(high)) if len(high) >= max(1, _LEAST_SMOOTH_COLUMNS * len(found)) else None
