"""Self-training, where the classes are clusters."""

import copy

import torch

from lightning_da.methods.auto import limits
from lightning_da.methods.auto.adapters.sparse_filtering import dsf_votes
from lightning_da.methods.auto.calibration import Calibration
from lightning_da.methods.auto.candidate import Candidate
from lightning_da.methods.auto.criteria import Gap, row_errors
from lightning_da.methods.auto.folds import folds
from lightning_da.methods.auto.problem import Problem
from lightning_da.methods.self_training.committee import COMMITTEE, vote
from lightning_da.methods.self_training.labelled_rows import LabelledRows, SelfTraining
from lightning_da.methods.self_training.teacher import self_training

SELF_TRAINING = "self_training"


def self_train(problem: Problem, current: Candidate) -> Candidate:
    """Only where classes are clusters, and it costs less on held-out source rows than the shift seems to."""
    rows, held_out, labels = current.rows, current.held_out, current.rows.labels
    if not rows.classes_are_clusters:
        return current.noting("Self-training is not used, as the source's classes are not its clusters.")
    damage = current.validation.loss_of_confidence(rows.target)
    trained = SelfTraining(rows.source, labels, rows.target, problem.seed)
    source, keep_shares = trained.source, trained.keeps_shares
    rehearsed = torch.empty_like(held_out)  # each half of the source plays the target for the other
    for known, held in folds(labels, problem.seed, rows.source):
        rehearsed[held] = vote(source[known], labels[known], source[held], keep_shares, COMMITTEE[:2])
    errors = (
        row_errors(each, labels, problem.criterion)
        for each in (rehearsed.lerp(held_out, limits.CLASSIFIER_VOTE), held_out)
    )
    loss, error = Gap.of(torch.sub(*errors))
    is_clear = rows.clustering >= limits.CLEAR_CLUSTERS
    if rows.shift.found:
        allowed = max(damage, limits.UNDERSTATEMENT * damage, limits.NEGLIGIBLE if is_clear else damage)
    else:
        allowed = damage - max(limits.SURE * error, limits.SLACK)
    finding = (
        "The source's classifier changes its confidence by {damage:+.1f} points on the target. On held-out source "
        "rows, self-training changes its accuracy by {loss:+.1f} points, "
    )
    figures = {"damage": -100 * damage, "loss": -100 * loss}
    if loss >= min(limits.MOST_REHEARSAL_LOSS, allowed):
        return current.noting(finding + "so it is not used.", **figures)
    hedges = (rows.is_table and not is_clear) or loss > max(limits.CHEAP_REHEARSAL, damage / 2)
    share = limits.HEDGED_VOTE if hedges else limits.CLASSIFIER_VOTE
    current = current.noting(finding + "so it is used.", SELF_TRAINING, **figures).noting(
        "{shares} The source's classifier keeps {share:.0%} of the vote.", shares=trained.describe_shares(), share=share
    )
    trained.opinions.append((current.stages.predictor(rows.target), share))
    rows_per_feature = len(labels) / rows.source.shape[1]
    if not rows.is_table and damage > limits.BADLY_HURT and rows_per_feature >= limits.DSF_ROWS_PER_FEATURE:
        trained.opinions.append((dsf_votes(rows.source, labels, rows.target, problem.seed), limits.DSF_VOTE))
        current = current.noting(
            "As that classifier is badly hurt, DSF gets {share:.0%} of the vote.", share=limits.DSF_VOTE
        )
    if isinstance(problem.learner, str):
        trained.sharpness = Calibration().fit(rehearsed.lerp(held_out, share), labels).sharpness
    return current.replace(self_training=trained)


def self_train_without_source(problem: Problem, current: Candidate) -> Candidate:
    """Start from the source's class means and scatter, with the model so far as one of the voters."""
    stages, target = current.stages, current.rows.target
    assert problem.summary is not None
    features = target if stages.corrections else stages.predictor.embed(target)
    before = stages.outputs(features, problem.width).softmax(1)
    trained, reasons = self_training(problem.summary, problem.data, target, before, stages.scale)
    adapter = None if trained is None else SELF_TRAINING
    return current.noting("{reasons}", adapter, reasons=" ".join(reasons)).replace(self_training=trained)


def keep(problem: Problem, current: Candidate) -> Candidate | None:
    """Make the self-trained labels the predictor, in place of all that came after the columns' map."""
    if (trained := current.self_training) is None:
        return None
    has_source = problem.summary is None
    trained.keep(predictor := LabelledRows(), current.rows.answered, has_source)
    calibration = copy.deepcopy(current.stages.calibration) if has_source else Calibration()
    calibration.sharpness = trained.sharpness
    return current.replace(stages=current.stages.predicting_with(predictor, calibration))
