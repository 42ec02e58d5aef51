"""The one chooser, which takes a candidate through a list of steps."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from lightning_da.methods.auto.candidate import Candidate
from lightning_da.methods.auto.problem import Problem

Adapter: TypeAlias = Callable[[Problem, Candidate], Candidate | None]
"""A pure function that gives a new candidate, or ``None`` where it does not apply."""


class Always(NamedTuple):
    """A step that is taken even without adaptation, such as fitting the learner."""

    step: Adapter


Steps: TypeAlias = Sequence[Adapter | Always]


def choose(problem: Problem, start: Candidate, steps: Steps) -> Candidate:
    """The candidate after all the steps. Adapters are passed over once one of them has settled the matter."""
    current = start
    for step in steps:
        if isinstance(step, Always):
            current = step.step(problem, current) or current
        elif problem.adapt and not current.is_settled:
            current = step(problem, current) or current
    return current
