"""The steps that fit the source's classifier: first on folds, for the adapters to judge by, and then in full."""

import copy

from lightning_da.methods.auto.calibration import Calibration
from lightning_da.methods.auto.candidate import Candidate
from lightning_da.methods.auto.criteria import BALANCED_ACCURACY, CRITERIA, held_out_score
from lightning_da.methods.auto.learners.base import Learner, Outside
from lightning_da.methods.auto.learners.blend import Blend
from lightning_da.methods.auto.learners.ensemble import Ensemble
from lightning_da.methods.auto.learners.views import ViewVote
from lightning_da.methods.auto.problem import BEST, Problem

LEARNERS: dict[str, type[Learner]] = {"blend": Blend, "ensemble": Ensemble}
"""The built-in learners, which checkpoints and ONNX can hold."""


def cross_validate(problem: Problem, current: Candidate) -> Candidate:
    source = current.rows.labelled
    learner: Learner
    if problem.views:
        learner = ViewVote(list(problem.views.values())).to(problem.device)
    elif problem.learner == BEST:
        learner = Ensemble() if current.rows.takes_trees else Blend()
    else:
        learner = LEARNERS[problem.learner]() if isinstance(problem.learner, str) else Outside(problem.learner)
    validation = learner.cross_validate(source, problem.seed, problem.criterion)
    calibration = Calibration().to(source.rows)
    if isinstance(problem.learner, str):
        calibration.fit(validation.held_out, source.labels, weights=source.weights)
    if problem.criterion == BALANCED_ACCURACY:
        calibration.offsets = -source.labels.bincount(source.weights).log().to(source.rows)
    return current.with_stages(predictor=learner, calibration=calibration).replace(validation=validation)


def fit(problem: Problem, current: Candidate) -> Candidate:
    """Fit the classifier on all that it can take of the source."""
    rows, learner = current.rows, copy.deepcopy(current.predictor(Learner))
    source = rows.whole_source(problem, current.stages.scale) if learner.takes_all_rows else rows.labelled
    learner.fit(source if current.augment is None else source._replace(rows=current.augment(source.rows)), problem.seed)
    if rows.is_sampled:
        current = current.headed_by(
            "It was cross-validated on a sample of {sampled:,} source rows (model.max_rows), and fitted on {fitted:,}.",
            sampled=len(rows.source),
            fitted=len(source.rows),
        )
    return current.with_stages(predictor=learner).headed_by(
        "The source's classifier is {learner}. Its {criterion} on held-out source rows is {score:.1%}.",
        learner=learner.describe(),
        criterion=CRITERIA[problem.criterion],
        score=held_out_score(rows.labelled, current.validation.held_out, problem.criterion, problem.seed),
    )
