"""Self-training, where the classes are clusters."""

import copy

import torch

from lightning_da.methods.auto import instrument
from lightning_da.methods.auto.calibration import Calibration
from lightning_da.methods.auto.candidate import Candidate
from lightning_da.methods.auto.criteria import row_errors
from lightning_da.methods.auto.learners.base import Learner
from lightning_da.methods.auto.problem import Problem
from lightning_da.methods.self_training.labelled_rows import LabelledRows, SelfTraining
from lightning_da.methods.self_training.teacher import UNDERSTATEMENT

SELF_TRAINING = "self_training"
_WHY = "the classes are clusters, which can be found again in the target"
CLASSIFIER_VOTE, HEDGED_VOTE = 0.1, 0.5
"""The classifier's share of the vote. One with trees gets the larger if self-training errs on the source and the class
shares seem to have changed, since nothing else then holds the pseudo-labels in place."""
LEAST_DROP = 0.05
"""A drop in confidence that shows a shift by itself."""
_NEGLIGIBLE = 0.005


def self_train(problem: Problem, current: Candidate) -> Candidate | None:
    """Only where classes are clusters, and it costs less on held-out source rows than the shift seems to."""
    rows, decided = current.rows, current.decisions.get(SELF_TRAINING)
    if decided is False:
        return None
    if not decided and not rows.classes_are_clusters:
        return current.noting("Self-training is not used, as the source's classes are not its clusters.")
    if not decided and not rows.shift.found and confidence_drop(current) < LEAST_DROP:
        return current.noting("Self-training is not used, as no shift is left to undo.")
    if not decided and not current.is_aligned and instrument.is_population_shift(rows):
        return current.noting("Self-training is not used, as the classes are not clear enough clusters for this shift.")
    source = rows.labelled.resampled()
    trained = SelfTraining(source.rows, source.labels, rows.target, problem.seed)
    return if_it_pays(problem, current, trained, CLASSIFIER_VOTE)


def confidence_drop(current: Candidate) -> float:
    """From held-out source rows to the target. It estimates the accuracy lost (Guillory et al. 2021)."""
    validation = current.validation
    return (validation.held_out.amax(1).mean() - validation.probabilities(current.rows.target).amax(1).mean()).item()


def if_it_pays(problem: Problem, current: Candidate, trained: SelfTraining, classifier_vote: float) -> Candidate:
    """With ``trained``, unless it costs more on held-out source rows than the shift seems to."""
    rows, validation, decided = current.rows, current.validation, current.decisions.get(SELF_TRAINING)
    drop = confidence_drop(current)
    votes = trained.held_out_votes(rows.source, rows.labels, rows.labelled.folds(2, problem.seed))
    held_out = votes.lerp(validation.held_out, classifier_vote)
    errors = (row_errors(each, rows.labels, problem.criterion) for each in (held_out, validation.held_out))
    cost = rows.labelled.mean(torch.sub(*errors)).item()
    finding = (
        "On the target the classifier's confidence changes by {drop:+.1f} points. On held-out source rows "
        "self-training changes its score by {cost:+.1f}. "
    )
    figures = {"drop": -100 * drop, "cost": -100 * cost}
    if not decided and cost >= max(UNDERSTATEMENT * drop, _NEGLIGIBLE):
        return current.noting(finding + "It is not used.", **figures)
    is_unsure = rows.takes_trees and not trained.keeps_shares and (cost > _NEGLIGIBLE or rows.summary is not None)
    share = HEDGED_VOTE if is_unsure else classifier_vote
    trained.opinions += [(current.predictor(Learner)(rows.target), share), *current.opinions]
    if isinstance(problem.learner, str):
        trained.sharpness = Calibration().fit(votes.lerp(validation.held_out, share), rows.labels).sharpness
    current = current.noting(finding + "It is used.", SELF_TRAINING, **figures).noting(
        "{shares} The source's classifier keeps {share:.0%} of the vote.", shares=trained.describe_shares(), share=share
    )
    return current.replace(self_training=trained).because(_WHY)


def keep(problem: Problem, current: Candidate) -> Candidate | None:
    """Make the self-trained labels the predictor, in place of all that came after the columns' map."""
    if (trained := current.self_training) is None:
        return None
    trained.keep(predictor := LabelledRows(), current.rows.answered)
    calibration = copy.deepcopy(current.stages.calibration)
    calibration.sharpness = trained.sharpness
    return current.replace(stages=current.stages.predicting_with(predictor, calibration))
