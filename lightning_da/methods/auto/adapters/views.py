"""Adapting the features of series. Another person or device moves nearly all of them, and each view in its own way."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from lightning_da.core.schema import MEASUREMENT, POPULATION, UNKNOWN
from lightning_da.methods.auto.adapters.alignment import ALIGNMENT
from lightning_da.methods.auto.adapters.moments import matched
from lightning_da.methods.auto.adapters.self_training import LEAST_DROP, SELF_TRAINING, confidence_drop, if_it_pays
from lightning_da.methods.auto.candidate import Candidate
from lightning_da.methods.auto.learners.views import ERROR_FLOOR, ViewVote, ridge
from lightning_da.methods.auto.problem import Problem
from lightning_da.methods.self_training.co_training import CoTraining
from lightning_da.methods.self_training.labelled_rows import SHARES_CHANGED

CLASSIFIER_VOTE = 0.5
AGREEMENT_LEFT = 0.6
"""Matching the moments of a target with only one or two of the classes scatters its rows over all of them, and each
view does that differently. If less than this share of the views' agreement is left, that is taken to have happened."""


def note_views(problem: Problem, current: Candidate) -> Candidate:
    return _noting_shares(current, problem.views or (), current.predictor(ViewVote).shares)


def _noting_shares(current: Candidate, names: Iterable[str], shares: Tensor) -> Candidate:
    listing = ", ".join(f"{name} {share:.0%}" for name, share in zip(names, shares.tolist(), strict=True))
    return current.noting("Each kind of feature counts by its held-out error: {listing}.", listing=listing)


def weigh_views(problem: Problem, current: Candidate) -> Candidate | None:
    """For values, scale each view by how well it predicts alone, so that a wide view cannot drown a better one."""
    series, source = problem.data.pipeline.series, current.rows.labelled
    if series is None:
        return None
    held_out = source.rows.new_empty(len(series.views), len(source.rows))
    for known, held in source.folds(2, problem.seed):
        part = source.part(known)
        for own, view in zip(held_out, series.views.values(), strict=True):
            weight, bias = ridge(part.rows[:, view], part.labels[:, None], part.weights)
            own[held] = (source.rows[held][:, view] @ weight + bias)[:, 0]
    shares = normalize((source.mean((held_out - source.labels).square()) + ERROR_FLOOR) ** -2, p=1, dim=0)
    widths = torch.tensor([view.stop - view.start for view in series.views.values()], device=shares.device)
    factors = (shares * widths.sum() / widths).sqrt().repeat_interleave(widths)
    return _noting_shares(current.scaled(factors), series.views, shares)


def align_views(problem: Problem, current: Candidate) -> Candidate | None:
    """Give each feature the source's mean and deviation, allowing for other class shares if the views show them."""
    rows, learner = current.rows, current.predictor(ViewVote)
    before = learner.opinions(rows.target)
    predicted = _shares(learner.combine(before))
    moved = _distance(predicted, rows.labels)
    if problem.shift == POPULATION:
        current = current.noting("The features are not aligned, as data.shift=population.")
        return current.left_alone("data.shift=population").replace(has_other_shares=moved >= SHARES_CHANGED)
    if problem.shift == UNKNOWN and not rows.shift.found:
        return None
    every = torch.ones_like(rows.gaps, dtype=torch.bool)
    match = matched(rows, every, deviations=True)
    after = learner.opinions(match(rows.target))
    has_other_shares = problem.shift != MEASUREMENT and (
        _distance(_shares(learner.combine(after)), rows.labels) >= SHARES_CHANGED
        or _agreement(after) < AGREEMENT_LEFT * _agreement(before)
    )
    if has_other_shares:
        match = matched(rows, every, deviations=True, shares=predicted)
        finding = "The target has other class shares. Its features get the moments that the source has with those."
    else:
        finding = "The target's features get the source's means and deviations."
    if problem.shift == UNKNOWN and not has_other_shares and moved >= SHARES_CHANGED and not problem.data.answers:
        warning = (
            "This run assumes that the target has about the source's class shares. Without adaptation the predicted "
            f"shares differ by {moved:.0%} of the windows. If some classes really are rare or absent in the target, "
            "set data.shift=population."
        )
        current = current.replace(warnings=(*current.warnings, warning))
    current = current.moved(*match).replace(is_aligned=True, has_other_shares=has_other_shares)
    return current.noting(finding, ALIGNMENT).because("the target's signals differ from the source's")


def co_train(problem: Problem, current: Candidate) -> Candidate | None:
    """Let the views label the target together, unless that costs more on the source than the shift seems to."""
    rows, learner = current.rows, current.predictor(ViewVote)
    if not current.is_aligned and not rows.shift.found and confidence_drop(current) < LEAST_DROP:
        return current.noting("Self-training is not used, as no shift is left to undo.")
    source, keeps_shares = rows.labelled.resampled(), not current.has_other_shares
    trained = CoTraining(
        source.rows, source.labels, rows.target, problem.seed, learner.views, learner.shares, keeps_shares
    )
    current = if_it_pays(problem, current, trained, CLASSIFIER_VOTE)
    used = SELF_TRAINING in current.adapters
    return current.because("similar windows in the target can be labelled together") if used else current


def _shares(probabilities: Tensor) -> Tensor:
    return one_hot(probabilities.argmax(1), probabilities.shape[1]).to(probabilities).mean(0)


def _distance(shares: Tensor, labels: Tensor) -> float:
    """The total variation from the shares of ``labels``."""
    return (shares - labels.bincount() / len(labels)).abs().sum().item() / 2


def _agreement(opinions: Tensor) -> float:
    """How often two views predict the same class."""
    votes = opinions.argmax(2)
    first, second = torch.triu_indices(len(votes), len(votes), 1, device=votes.device)
    return (votes[first] == votes[second]).float().mean().item()
