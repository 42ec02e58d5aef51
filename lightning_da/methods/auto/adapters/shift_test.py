"""Whether there is anything to adapt to."""

from lightning_da.methods.auto.candidate import Candidate
from lightning_da.methods.auto.problem import Problem

FEWEST_ROWS = 10


def check_sizes(problem: Problem, current: Candidate) -> Candidate | None:
    """Settle the matter if either domain is too small for its statistics to mean anything."""
    rows = current.rows
    is_tiny = rows.labels.bincount().max() < 2 if rows.has_classes else len(rows.source) < FEWEST_ROWS
    if not is_tiny and len(rows.target) >= FEWEST_ROWS:
        return None
    current = current.noting("There are too few rows to measure a shift.").replace(is_settled=True)
    return current.left_alone("there are too few rows to measure a shift")


def look_for_shift(problem: Problem, current: Candidate) -> Candidate:
    """Note whether the domains differ. The later adapters ask ``rows.shift`` themselves."""
    if current.rows.shift.found:
        current = current.noting("The target differs from the source by more than chance.")
        return current.left_alone("no adapter has evidence that it would undo this shift")
    current = current.noting("The target does not differ from the source by more than chance.")
    return current.left_alone("nothing but chance separates the target from the source")
