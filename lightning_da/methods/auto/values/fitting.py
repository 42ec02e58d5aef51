"""The steps that fit the source's regressor and its interval."""

import copy

from lightning_da.methods.auto.candidate import Candidate
from lightning_da.methods.auto.learners.base import CrossValidation
from lightning_da.methods.auto.problem import Problem
from lightning_da.methods.auto.values.learner import OutsideValues, ValueEnsemble
from lightning_da.methods.heads.interval import Errors, Interval


def cross_validate(problem: Problem, current: Candidate) -> Candidate:
    rows = current.rows
    learner = (ValueEnsemble if isinstance(problem.learner, str) else OutsideValues)(problem.learner)
    members = learner.validate_members(rows.labelled, rows.is_table, problem.seed)
    return current.with_stages(predictor=learner).replace(validation=CrossValidation(members.mean(0), [], members))


def fit(problem: Problem, current: Candidate) -> Candidate:
    """Weigh the members by their held-out errors, and grow the trees on the whole source."""
    rows, learner = current.rows, copy.deepcopy(current.predictor(ValueEnsemble))
    judged = rows.labelled if current.importance is None else rows.labelled._replace(weights=current.importance)
    held_out = learner.weigh(current.validation.members, judged)
    source = rows.whole_source(problem, current.stages.scale)
    learner.fit(source, problem.seed)
    if rows.is_sampled:
        current = current.headed_by(
            "It was fitted on a sample of {sampled:,} source rows (model.max_rows), and the trees on {fitted:,}.",
            sampled=len(rows.source),
            fitted=len(source.rows),
        )
    current = current.with_stages(predictor=learner).replace(validation=current.validation._replace(held_out=held_out))
    mean = rows.labelled.mean
    return current.headed_by(
        "The source's model is {learner}. Its R2 on held-out source rows is {score:.2f}.",
        learner=learner.describe(),
        score=1 - (mean((held_out - rows.labels).square()) / mean((rows.labels - mean(rows.labels)).square())).item(),
    )


def fit_interval(problem: Problem, current: Candidate) -> Candidate:
    """The interval looks at the target even if the model does not."""
    rows, stages, interval = current.rows, current.stages, Interval()
    # Centring takes the two samples' mean values to be equal, and they differ by chance.
    chance = (1 / len(rows.source) + 1 / len(rows.target)) ** 0.5 if current.is_aligned else 0.0
    errors = Errors(rows.source, current.validation.held_out, rows.labels, rows.labelled.groups, rows.labelled.weights)
    interval.calibrate(errors, problem.seed, chance)
    interval.allow_for_shift(problem.data, lambda own: stages.outputs(stages.embed(own.to(rows.source)), 1)[:, 0])
    return current.replace(interval=interval)
