"""What one round of answers did, from the predictions before and after it. This works for any model."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lightning_da.evaluation.measures import Measure

if TYPE_CHECKING:
    from lightning_da.evaluation.result import Result


class Round(NamedTuple):
    answers: int
    """How many rows it answered for the first time."""
    error: float
    """The earlier model's on those rows: the percent that were wrong, or the RMSE."""
    change: float
    """Of the unanswered rows' predictions, in the same measure. Their error cannot have moved by more than this."""


def round_between(earlier: "Result", later: "Result") -> Round | None:
    """Both are for the same target. ``None`` if no row is newly answered, or none is left to compare."""
    known, answers = earlier.contents.answers, later.contents.answers
    before, after = (each.contents.predictions["prediction"] for each in (earlier, later))
    new, others = np.setdiff1d(answers.rows, known.rows), answers.others(len(after))
    if len(known.rows) != earlier.n_answers or len(new) == 0 or len(others) == 0:
        return None
    return round_of(later.measure, before, after, new, others)


def round_of(measure: Measure, before: np.ndarray, after: np.ndarray, new: np.ndarray, others: np.ndarray) -> Round:
    """From every row's predictions, of which ``after`` has the answers for the ``new`` rows."""
    error, change = (measure.error(before[rows], after[rows]) for rows in (new, others))
    return Round(len(new), float(f"{error:.4g}"), float(f"{change:.4g}"))
