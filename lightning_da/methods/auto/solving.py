"""From a problem to the chosen candidate: which recipe it takes, and where that starts."""

from typing import NamedTuple

import torch

from lightning_da.methods.auto import recipes
from lightning_da.methods.auto.candidate import Candidate
from lightning_da.methods.auto.chooser import choose
from lightning_da.methods.auto.fitting import text
from lightning_da.methods.auto.learners.blend import Blend
from lightning_da.methods.auto.learners.linear import Linear
from lightning_da.methods.auto.problem import BEST, Problem
from lightning_da.methods.auto.rows import Rows
from lightning_da.methods.auto.stages import Stages
from lightning_da.methods.heads.interval import Interval


class _Round(NamedTuple):
    """What a fit had found before it read the answers."""

    problem: Problem
    candidate: Candidate


def solve(problem: Problem) -> Candidate:
    schema = problem.data.schema
    if problem.learner == BEST and not schema.is_regression and text.takes(problem.data):
        start = Candidate(Stages(Linear(), torch.zeros(0)), Rows.none())
        return choose(problem, _noting_switch(problem, start), recipes.TEXT)
    if schema.from_names:
        return choose(problem, first_candidate(problem), recipes.NAMES)
    key = f"auto, adapt={problem.adapt}"
    last = problem.data.shared.get(key)
    if last is None or not problem.is_next_round_of(last.problem):
        recipe = recipes.VALUES if schema.is_regression else recipes.SERIES if problem.views else recipes.CLASSES
        last = problem.data.shared[key] = _Round(problem, choose(problem, first_candidate(problem), recipe))
    return choose(problem, last.candidate, recipes.ANSWERS)


def solve_without_source(problem: Problem, stages: Stages, interval: Interval | None) -> Candidate:
    """Go on from a fitted model's ``stages`` and ``interval``."""
    start = Candidate(stages, Rows.read(problem).aligned(stages), interval=interval)
    if problem.data.schema.is_regression:
        return choose(problem, start, recipes.NEXT_VALUES)
    return choose(problem, start, recipes.NEXT_SERIES if problem.views else recipes.NEXT_CLASSES)


def first_candidate(problem: Problem) -> Candidate:
    """The samples of both domains, and stages that do nothing but even out the columns' scales."""
    data, rows = problem.data, Rows.read(problem)
    current = Candidate(Stages(Blend(), torch.ones_like(rows.gaps)), rows)
    if rows.n_copies:
        current = current.noting(
            "{copies:,} source rows are exact copies of others, and count once.", copies=rows.n_copies
        )
    is_scaled = data.schema.from_names or data.pipeline.series is not None
    if not is_scaled and (factors := rows.standardising()) is not None:
        current = current.scaled(factors).noting("Each column is scaled to a deviation of 1.")
    if problem.adapt and len(rows.target) < len(data.target):
        finding = "It adapted to a sample of {size:,} target rows (model.max_rows)."
        current = current.noting(finding, size=len(rows.target))
    return _noting_switch(problem, current)


def _noting_switch(problem: Problem, current: Candidate) -> Candidate:
    if problem.adapt:
        return current
    return current.noting("Adaptation is switched off (model.adapt).").left_alone("model.adapt=false")
