"""Mean ranks, and paired t-tests of each setting against its baseline and against the best."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lightning_da.reporting.rows import SCORES, Row, rows_of
from lightning_da.reporting.settings import Comparison, TaskKey
from lightning_da.reporting.sheet import Sheet, mean_digits

_FEWEST_PAIRS = 3
_ROUNDING = 1e-9
_TOO_FEW = "too few runs"


class PairedTest(NamedTuple):
    """Of a mean difference: the ends of its 95% interval, and the two-sided p-value."""

    low: float
    high: float
    p: float


def paired_test(first: Sequence[float], second: Sequence[float]) -> PairedTest | None:
    """``None`` if the pairs are too few, or all differ alike, so that their variance cannot be estimated."""
    from scipy.stats import ttest_rel  # slow to import

    if len(first) < _FEWEST_PAIRS or np.ptp(np.subtract(first, second)) < _ROUNDING:
        return None
    test = ttest_rel(first, second)
    low, high = test.confidence_interval(0.95)
    return PairedTest(low, high, test.pvalue)


def ranks_sheet(comparison: Comparison, value: str = "accuracy") -> Sheet | None:
    """``None`` unless at least two rows have a score for every task.

    A pair is a task, with its seeds averaged, since seeds of one task say nothing new about other tasks. Where the
    tasks are too few, a pair is a seed, with its tasks averaged.
    """
    from scipy.stats import rankdata

    value, tasks = comparison.shown(value), comparison.tasks
    rows = [row for row in rows_of(comparison, value) if row.overall(tasks)] if value in SCORES else []
    unadapted = [row.baseline for row in rows if row.setting.is_its_own_baseline]
    rows = [row for row in rows if row not in unadapted]  # or it would be ranked twice
    if len(rows) < 2:
        return None
    scores = np.array([_by_task(row, tasks) for row in rows])
    best, digits = rows[scores.mean(1).argmax()], mean_digits(value)
    ranks = rankdata(-scores.round(9), axis=0).mean(1)
    lines = [
        [
            row.name,
            f"{rank:.2f}",
            *(cell for other in (_baseline(row), best) for cell in _cells(row, other, tasks, digits)),
        ]
        for row, rank in zip(rows, ranks, strict=True)
    ]
    header = [
        "Setting",
        "Mean rank",
        "vs. baseline",
        "95% CI",
        "p",
        "vs. best",
        "95% CI",
        "p",
    ]
    bold = frozenset((int(line), 1) for line in np.flatnonzero(ranks == ranks.min()) if np.ptp(ranks))
    return Sheet(
        f"{comparison.data}: mean ranks and paired t-tests", header, lines, _notes(lines, best, len(tasks)), bold
    )


def _baseline(row: Row) -> Row | None:
    return None if row.setting.is_its_own_baseline else row.baseline


def _by_task(row: Row, tasks: Sequence[TaskKey]) -> list[float]:
    return [figure.mean for task in tasks if (figure := row.figure(task))]


def _by_seed(row: Row, seeds: Sequence[int], tasks: Sequence[TaskKey]) -> list[float]:
    return [float(np.mean([row.setting.runs[seed, task][row.key] for task in tasks])) for seed in seeds]


def _cells(row: Row, other: Row | None, tasks: Sequence[TaskKey], digits: int) -> list[str]:
    """The difference, its interval and p."""
    if other is None or other is row or not other.overall(tasks):
        return ["", "", ""]
    first, second = _by_task(row, tasks), _by_task(other, tasks)
    seeds = [seed for seed in row.setting.seeds if seed in other.setting.seeds]
    if len(tasks) < _FEWEST_PAIRS <= len(seeds):
        first, second = _by_seed(row, seeds, tasks), _by_seed(other, seeds, tasks)
    difference = f"{np.mean(first) - np.mean(second):+.{digits}f}"
    if (test := paired_test(first, second)) is None:
        return [difference, _TOO_FEW if len(first) < _FEWEST_PAIRS else "no variation", "-"]
    return [
        difference,
        f"{test.low:+.{digits}f} to {test.high:+.{digits}f}",
        "<0.001" if test.p < 0.001 else f"{test.p:.3f}",
    ]


def _notes(lines: list[list[str]], best: Row, n_tasks: int) -> list[str]:
    notes = [f"The best mean is that of {best.name}."]
    if any(line[column] not in ("", "-") for line in lines for column in (4, 7)):
        notes.append(
            f"Each of the {n_tasks} tasks is one pair, with its seeds averaged."
            if n_tasks >= _FEWEST_PAIRS
            else f"With fewer than {_FEWEST_PAIRS} tasks, each seed is a pair, so the tests say nothing of new tasks."
        )
        notes.append("Where an interval holds 0, these runs cannot tell. No p is corrected for multiple comparisons.")
    if any(_TOO_FEW in line[1:] for line in lines):
        notes.append(
            f"There are too few runs to tell: a test needs {_FEWEST_PAIRS} tasks, or {_FEWEST_PAIRS} seeds in common."
        )
    return [" ".join(notes)]
