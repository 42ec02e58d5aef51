"""The steps that fit the source's classifier: first on folds, for the adapters to judge by, and then in full."""

import copy

from lightning_da.methods.auto.candidate import Candidate
from lightning_da.methods.auto.criteria import BALANCED_ACCURACY, CRITERIA, row_errors
from lightning_da.methods.auto.learners.base import Learner, Outside
from lightning_da.methods.auto.learners.blend import Blend
from lightning_da.methods.auto.learners.ensemble import Ensemble, best_learner
from lightning_da.methods.auto.problem import Problem

BEST = "auto"
LEARNERS: dict[str, type[Learner]] = {"blend": Blend, "ensemble": Ensemble}
"""The built-in learners, which checkpoints and ONNX can hold."""


def cross_validate(problem: Problem, current: Candidate) -> Candidate:
    rows = current.rows
    given = rows.source, rows.labels, problem.seed, problem.criterion
    if problem.learner == BEST:
        learner, validation = best_learner(*given, rows.is_table, rows.has_categories)
    else:
        learner = LEARNERS[problem.learner]() if isinstance(problem.learner, str) else Outside(problem.learner)
        validation = learner.fit(*given)
    return current.with_stages(predictor=learner).replace(validation=validation)


def fit(problem: Problem, current: Candidate) -> Candidate:
    """Grow the classifier on all that it can take of the source, and calibrate it."""
    rows, learner = current.rows, copy.deepcopy(current.stages.predictor)
    source, labels = (
        rows.whole_source(problem, current.stages.scale) if learner.takes_all_rows else (rows.source, rows.labels)
    )
    learner.finish(source, labels, problem.seed, current.reweight and current.reweight(source))
    calibration = copy.deepcopy(current.stages.calibration)
    if isinstance(problem.learner, str) and "class_shares" not in current.adapters:
        calibration.fit(current.held_out, rows.labels)
    if problem.criterion == BALANCED_ACCURACY:
        calibration.offsets = calibration.offsets - rows.labels.bincount().log().to(source)
    if rows.is_sampled(problem):
        current = current.headed_by(
            "It was cross-validated on a sample of {sampled:,} source rows (model.max_rows), and fitted on {fitted:,}.",
            sampled=len(rows.source),
            fitted=len(source),
        )
    return current.with_stages(predictor=learner, calibration=calibration).headed_by(
        "The source's classifier is {learner}. Its {criterion} on held-out source rows is {score:.1%}.",
        learner=learner.describe(),
        criterion=CRITERIA[problem.criterion],
        score=1 - row_errors(current.held_out, rows.labels, problem.criterion).mean().item(),
    )
