"""Undoing a shift that gives each column its own offset and gain."""

from typing import NamedTuple

import torch
from torch import Tensor

from lightning_da.core.linalg import leading_axes
from lightning_da.core.schema import MEASUREMENT, POPULATION, UNKNOWN
from lightning_da.data.subsets import sample_indices
from lightning_da.methods.auto import limits
from lightning_da.methods.auto.adapters.columns import ALIGNMENT, measured
from lightning_da.methods.auto.candidate import Candidate
from lightning_da.methods.auto.learners.base import Learner
from lightning_da.methods.auto.learners.linear import Linear
from lightning_da.methods.auto.problem import Problem
from lightning_da.methods.auto.rows import evenly
from lightning_da.methods.self_training.clusters import are_clusters, distinct_values
from lightning_da.methods.self_training.teacher import FEWEST_ROWS
from lightning_da.methods.shift import measure_shift

_ROWS = 1000
_REFINEMENTS = 2
_VARIANCE_FLOOR = 0.05
_AXES, _AXIS_FLOOR = 256, 1e-6
_MOST_STEPS = 20
_WORDS = {"centre": "mean", "scale": "mean and deviation"}


class Alignment(NamedTuple):
    """``rows * gain + offset`` lies where the source does."""

    kind: str
    gain: Tensor
    offset: Tensor
    distance: float
    """From an aligned row to its nearest source row, as a geometric mean."""
    agreement: float
    """The chance that the source's learner and 1-NN give an aligned row the same class.

    Confidence would not do: a regression grows surer as rows drift away from the source, right or wrong.
    """
    shares: Tensor
    """The source classifier's mean probabilities."""

    def apply(self, rows: Tensor) -> Tensor:
        return rows * self.gain + self.offset


def alignments(
    source: Tensor, labels: Tensor, target: Tensor, classifier: Learner, movable: Tensor, seed: int
) -> tuple[Alignment, Alignment]:
    """No change, and the better of matched means and matched means and deviations, in the ``movable`` columns.

    A change in class shares also moves a domain's moments, and must not be undone. So the source's classes are
    weighted by the target's predicted shares, and moments and shares are refined in turn.
    """
    centre, sizes = source.mean(0), labels.bincount().to(source)
    bank = source[sample_indices(len(source), _ROWS, seed)] - centre
    probes = target[sample_indices(len(target), _ROWS // 2, seed)]
    mean, variance = target.mean(0), target.var(0, correction=0)

    def judge(kind: str, gain: Tensor, offset: Tensor) -> Alignment:
        rows = probes * gain + offset
        distances = torch.cdist(rows - centre, bank).amin(1)
        distance = (distances + 0.01 * distances.mean()).log().mean().exp().item()
        linear, nearest, answer = classifier.opinions(rows)
        agreement = (linear * nearest).sum(1).mean().item()
        return Alignment(kind, gain, offset, distance, agreement, answer.mean(0))

    def match(kind: str, shares: Tensor) -> Alignment:
        weights = (shares / sizes)[labels]
        wanted, gain = weights @ source / weights.sum(), torch.ones_like(mean)
        if kind == "scale":
            spread = weights @ (source - wanted).square() / weights.sum()
            floor = _VARIANCE_FLOOR * spread.mean() + 1e-30  # a nearly constant column must not be blown up
            gain = torch.where(movable, ((spread + floor) / (variance + floor)).sqrt(), 1)
        return judge(kind, gain, torch.where(movable, wanted - mean * gain, 0))

    def refined(kind: str, shares: Tensor) -> Alignment:
        for _ in range(_REFINEMENTS):
            shares = match(kind, shares).shares
        return match(kind, shares)

    unchanged = judge("none", torch.ones_like(mean), torch.zeros_like(mean))
    centred = min(refined("centre", sizes), refined("centre", unchanged.shares), key=_misfit)
    return unchanged, min(centred, refined("scale", sizes), refined("scale", centred.shares), key=_misfit)


def _misfit(alignment: Alignment) -> float:
    """The distance in the target's own units, so that nothing is won by shrinking the target onto one class."""
    return alignment.distance / alignment.gain.log().mean().exp().item()


def ordinariness(source: Tensor, target: Tensor) -> float:
    """The source's variance in the direction in which the mean moved, where a single column's is 1.

    A population moves along the directions in which its members differ. An instrument has no reason to.
    """
    varies = source.amax(0) > source.amin(0)
    deviation, mean = torch.std_mean(source[:, varies].double(), 0, correction=0)
    rows, move = (source[:, varies] - mean) / deviation, (target[:, varies].mean(0) - mean) / deviation
    covariance = rows.T @ rows / len(rows) + _VARIANCE_FLOOR * torch.eye(len(mean)).to(rows)
    return (move @ move / (move @ torch.linalg.solve(covariance, move))).nan_to_num().item()


def shift_length(source: Tensor, move: Tensor, seed: int) -> float:
    """The squared Mahalanobis length of ``move``, over that of a typical held-out source row.

    A population moves along the directions in which its members differ. An instrument has no reason to.
    """
    unit = torch.where(source.amax(0) > source.amin(0), 1 / source.double().std(0), 0)
    known, held = ((part - source[::2].mean(0)).double() * unit for part in (source[::2], source[1::2]))
    axes = leading_axes(known, min(_AXES, len(known) // 2), seed)
    variances = (known @ axes).square().mean(0)
    floor = _AXIS_FLOOR * variances.sum() + (held - held @ axes @ axes.T).square().sum(1).mean() + 1e-30

    def lengths(rows: Tensor) -> Tensor:
        along = rows @ axes
        return (along.square() / (variances + floor)).sum(1) + (rows - along @ axes.T).square().sum(1) / floor

    return (lengths(move.double()[None] * unit)[0] / (lengths(held).median() + 1e-30)).item()


def match_moments(problem: Problem, current: Candidate) -> Candidate | None:
    """Match the columns' moments if an instrument seems to have moved."""
    rows = current.rows
    if not rows.shift.found or not (movable := measured(rows)).any():
        return None
    unchanged, closest = alignments(
        rows.source, rows.labels, rows.target, current.stages.predictor, movable, problem.seed
    )
    ratio = closest.distance / unchanged.distance if unchanged.distance > 0 else 1.0
    if problem.shift != UNKNOWN:
        aligns = problem.shift == MEASUREMENT
        finding = "is done, as data.shift=measurement." if aligns else "is not done, as data.shift=population."
    # Matching moments brings most targets somewhat closer. It is trusted only if it accounts for most of the shift.
    elif ratio < limits.MUCH_CLOSER or (
        ratio < limits.CLOSER
        and closest.agreement > unchanged.agreement - limits.SLACK  # else rows moved between classes
        and measure_shift(rows.source, closest.apply(rows.target), problem.seed).separation
        < limits.SEPARATION_LEFT * rows.shift.separation
    ):
        ordinary = ordinariness(rows.source[:, movable], rows.target[:, movable])
        aligns = ordinary < limits.ORDINARY or rows.classes_are_clusters
        finding = "brings the target's rows {closer:.0%} closer to the source's, " + (
            "so that is done." if aligns else "but is not done: they have moved as a population does."
        )
    else:
        aligns, finding = False, "would not account for the shift, so that is not done."
    current = current.noting(
        "Matching each column's {moments} " + finding,
        ALIGNMENT if aligns else None,
        moments=_WORDS[closest.kind],
        closer=1 - ratio,
    )
    gain, offset = closest.gain, closest.offset
    if aligns:
        current, gain, offset = current.moved(gain, offset).replace(is_aligned=True), 1 / gain, -offset / gain
    return current.offering(gain, offset) if problem.shift == UNKNOWN else current


def centre_without_source(problem: Problem, current: Candidate) -> Candidate | None:
    """Far less can be checked than with the source, so only the means are matched."""
    rows = current.rows
    assert problem.summary is not None
    if isinstance(current.stages.predictor, Linear) or len(rows.target) < FEWEST_ROWS:
        finding = "Without the source, nothing is learned from unlabelled text, or from so few rows."
        return current.noting(finding).replace(is_settled=True)
    movable = distinct_values(rows.target[:1000]) > _MOST_STEPS
    for column in rows.columns:
        movable[column.span] &= column.levels is None
    offset = (rows.source.mean(0) - rows.target.mean(0)) * movable
    has_clusters = are_clusters(problem.summary.clustering, len(offset))
    if problem.shift == UNKNOWN and movable.any() and not has_clusters and not rows.is_table:
        moved = shift_length(rows.source[:, movable], offset[movable], problem.seed) > limits.INSTRUMENT
    else:
        moved = problem.shift == MEASUREMENT
    if moved:
        finding = "Each measured column gets the source's mean, as an instrument has moved."
        return current.moved(torch.ones_like(offset), offset).noting(finding, ALIGNMENT)
    if problem.shift == POPULATION:
        return None
    return current.noting("The columns are not realigned. If an instrument has moved, set data.shift=measurement.")


def warn_of_the_other_reading(problem: Problem, current: Candidate) -> Candidate | None:
    """Without answers nothing can weigh the reading that was not chosen. Warn if many predictions hang on it."""
    rows, stages = current.rows, current.stages
    if rows.answered is not None or len(stages.other) == 0:
        return None
    current = current.with_stages(other=stages.other.new_zeros(0))
    if current.self_training is not None and not rows.is_table:  # then the clusters decide
        return current
    now, then = stages.readings(evenly(rows.target), problem.width)
    if rows.labels.is_floating_point():
        changed = (now - then).abs() > 2 * (current.held_out - rows.labels).square().mean().sqrt()
    else:
        changed = now.argmax(1) != then.argmax(1)
    if (share := changed.float().mean().item()) < limits.MATTERS:
        return current
    size = len(problem.data.target)
    taken, opposite = (MEASUREMENT, POPULATION) if current.is_aligned else (POPULATION, MEASUREMENT)
    warning = (
        f"Unlabelled rows cannot tell whether the instrument moved or the population did. This run assumes "
        f"data.shift={taken}. With data.shift={opposite}, about {round(share * size):,} of the {size:,} "
        "predictions would change. Set the one that you know to be true, or answer the rows to label."
    )
    return current.replace(warnings=(*current.warnings, warning))
