"""Whether there is anything to adapt to."""

from lightning_da.methods.auto import limits
from lightning_da.methods.auto.candidate import Candidate
from lightning_da.methods.auto.problem import Problem


def check_sizes(problem: Problem, current: Candidate) -> Candidate | None:
    """Settle the matter if either domain is too small for its statistics to mean anything."""
    rows = current.rows
    if rows.labels.is_floating_point():
        is_tiny = len(rows.source) < limits.FEWEST_ROWS
    else:
        is_tiny = bool(rows.labels.bincount().max() < 2)
    if not is_tiny and len(rows.target) >= limits.FEWEST_ROWS:
        return None
    return current.noting("There are too few rows to measure a shift.").replace(is_settled=True)


def look_for_shift(problem: Problem, current: Candidate) -> Candidate:
    if current.rows.shift.found:
        return current.noting("The target differs from the source by more than chance.")
    return current.noting("The target does not differ from the source by more than chance.")
