"""The steps by which a fitted model takes the place of the source, so that a fresh run's adapters can follow."""

import torch

from lightning_da.core.schema import MEASUREMENT
from lightning_da.methods.auto.adapters import shift_test
from lightning_da.methods.auto.candidate import Candidate
from lightning_da.methods.auto.fitting import classes
from lightning_da.methods.auto.learners.base import CrossValidation, Learner
from lightning_da.methods.auto.learners.linear import Linear
from lightning_da.methods.auto.problem import Problem
from lightning_da.methods.auto.rows import Rows
from lightning_da.methods.auto.stages import Stages
from lightning_da.methods.self_training.labelled_rows import LabelledRows
from lightning_da.methods.self_training.teacher import FEWEST_ROWS, OLD_VOTE, SURE_CLUSTERS

_OLD_MODEL_ROWS = 300
"""Where clusters are not clear, the old model weighs as much as self-training on this many rows."""


def check_there_is_more_to_learn(problem: Problem, current: Candidate) -> Candidate | None:
    """Settle the matter if the new rows, without answers, cannot improve on the old model."""
    stages, rows = current.stages, current.rows
    has_learned = bool(stages.corrections) or isinstance(stages.predictor, LabelledRows)
    fewest = FEWEST_ROWS if rows.has_classes and problem.shift != MEASUREMENT else shift_test.FEWEST_ROWS
    if isinstance(stages.predictor, Linear) or len(rows.target) < fewest:
        why = "without the source, nothing is learned from unlabelled text, or from so few rows"
    elif has_learned and not problem.has_moved and problem.shift != MEASUREMENT:
        why = "the new rows are like those that the model has learned from"
    elif has_learned and rows.has_classes and _n_classes(stages, rows) > rows.labels.max() + 1:
        why = "the source lacks a class that earlier answers added"
    else:
        return None
    return current.noting(f"The model is kept, since {why}.").left_alone(why).replace(is_settled=True)


def _n_classes(stages: Stages, rows: Rows) -> int:
    return stages.outputs(stages.embed(rows.source[:1], 0), 1).shape[1]


def give_the_old_model_a_vote(problem: Problem, current: Candidate) -> Candidate:
    """In any self-training. It is larger for a small batch, and where the model has learned from its own target."""
    stages, rows = current.stages, current.rows
    features = rows.target if stages.corrections else stages.predictor.embed(rows.target)
    least = _OLD_MODEL_ROWS / (_OLD_MODEL_ROWS + len(features)) if rows.clustering < SURE_CLUSTERS else 0.0
    has_learned = torch.full_like(features[:, 0], bool(stages.corrections), dtype=torch.bool)
    if isinstance(stages.predictor, LabelledRows):
        has_learned = stages.predictor.is_familiar(stages.predictor.embed(rows.target))
    shares = (OLD_VOTE * has_learned.to(features)).clamp(min=least)[:, None]
    return current.replace(opinions=((stages.outputs(features, problem.width).softmax(1), shares),))


def take_up_the_learner(problem: Problem, current: Candidate) -> Candidate:
    """The stand-ins serve as held-out rows for the source's learner, which has not seen them.

    If self-training has replaced that learner with labels for another target, it is fitted again, to the stand-ins.
    """
    stages, rows = current.stages, current.rows
    current = current.noting("Rows drawn from the model's summary stand in for the source.")
    current = current.left_alone("nothing in the new rows speaks for a change")
    if isinstance(stages.predictor, LabelledRows):
        unmoved = Stages(stages.predictor, stages.scale)
        again = current.replace(stages=unmoved, rows=Rows.read(problem).aligned(unmoved))
        again = classes.fit(problem, classes.cross_validate(problem, again)).replace(evidence=current.evidence)
        return again.noting("The old model was self-trained on other rows, so a classifier is fitted to the summary.")
    learner = current.predictor(Learner)
    held_out = learner(rows.source) if rows.has_classes else stages.outputs(stages.embed(rows.source, 0), 1, 0)[:, 0]
    return current.replace(validation=CrossValidation(held_out, [learner]))
