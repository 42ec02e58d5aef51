"""Single columns that moved: how far, and whether they changed their unit or went dead."""

from typing import NamedTuple

import torch
from torch import Tensor

from lightning_da.core.schema import POPULATION
from lightning_da.inputs.columns import listed
from lightning_da.methods.auto import limits
from lightning_da.methods.auto.candidate import Candidate
from lightning_da.methods.auto.criteria import brier
from lightning_da.methods.auto.learners import classes
from lightning_da.methods.auto.problem import Problem
from lightning_da.methods.auto.rows import Column, Rows
from lightning_da.methods.self_training.clusters import distinct_values

DROPPED_COLUMNS, ALIGNMENT = "dropped_columns", "alignment"
_MOST_STEPS = 20
"""A column with no more values than this holds codes, grades or small counts."""
_RARE = 0.05


def drop_dead_columns(problem: Problem, current: Candidate) -> Candidate | None:
    """Leave out the columns that are empty, stuck, or in unknown categories in nearly all of the target."""
    rows = current.rows
    if not _has_own_columns(problem, rows):
        return None
    dead = [
        column
        for column in rows.columns
        if max(rows.gaps[column.span.start].item(), lost_share(rows.source, rows.target, column)) >= limits.LOST
    ]
    if not 0 < len(dead) < len(rows.columns):
        return None
    return _without(current, dead).noting(
        "{names}: left out, as in nearly all of the target the value is missing, stuck or unknown to the source.",
        DROPPED_COLUMNS,
        names=listed([column.name for column in dead]),
    )


def convert_units(problem: Problem, current: Candidate) -> Candidate | None:
    """Where few columns have moved, convert those that kept their shape in another unit or from another zero."""
    rows = current.rows
    if not _has_own_columns(problem, rows) or problem.shift == POPULATION or len(rows.columns) < 1 / limits.FEW_COLUMNS:
        return None
    distances = [distance(rows.source, rows.target, column) for column in rows.columns]
    if sum(each > limits.STAYED for each in distances) > max(1, limits.FEW_COLUMNS * len(distances)):
        return None
    noise = 2 * (1 / len(rows.source) + 1 / len(rows.target)) ** 0.5
    for column, moved in zip(rows.columns, distances, strict=True):
        if column.levels is not None or moved <= limits.MOVED:
            continue
        found = Conversion.of(rows.source[:, column.span.start], rows.target[:, column.span.start])
        if found is None or found.misfit > max(noise, 0.05):
            continue
        if max(found.gain, 1 / found.gain) > limits.OTHER_UNIT or found.gap > limits.OTHER_ZERO:
            gain, offset = torch.ones_like(rows.gaps), torch.zeros_like(rows.gaps)
            gain[column.span], offset[column.span] = found.gain, found.offset
            current = current.moved(gain, offset).noting(
                '"{name}" has the source\'s shape in another unit or from another zero, so it is converted.',
                ALIGNMENT,
                name=column.name,
            )
    return current


def drop_moved_categories(problem: Problem, current: Candidate) -> Candidate | None:
    """Of two classifiers that are as good on the source, prefer the one whose categories stayed."""
    rows = current.rows
    if not rows.shift.found or current.is_aligned or not rows.is_table or rows.answered is not None:
        return None
    categories = [each for each in rows.columns if each.levels is not None]
    moved = [each for each in categories if distance(rows.source, rows.target, each) > limits.MOVED]
    if not 0 < len(moved) <= len(rows.columns) / 2:
        return None
    proposal, names = classes.cross_validate(problem, _without(current, moved)), listed([each.name for each in moved])
    with_them, without = (brier(each.held_out, rows.labels, problem.criterion) for each in (current, proposal))
    if (without - with_them).mean() > limits.FREE:
        return current.noting("{names}: moved far, but kept, as the source's classifier is worse without.", names=names)
    return proposal.noting(
        "{names}: moved far and left out, as the source's classifier is as good without.", DROPPED_COLUMNS, names=names
    )


def _has_own_columns(problem: Problem, rows: Rows) -> bool:
    return rows.is_table or (problem.data.schema.columns is not None and not rows.labels.is_floating_point())


def _without(current: Candidate, columns: list[Column]) -> Candidate:
    kept = torch.ones_like(current.stages.scale)
    for column in columns:
        kept[column.span] = 0
    return current.scaled(kept)


def measured(rows: Rows) -> Tensor:
    """A mask of the features that an instrument could have moved: not categories, nor codes that both domains share."""
    source, target = (part[:: 1 + len(part) // 1000] for part in (rows.source, rows.target))
    own, both = distinct_values(source), distinct_values(torch.cat([source, target]))
    mask = (own > _MOST_STEPS) | (both > 1.5 * own)
    for column in rows.columns:
        mask[column.span] &= column.levels is None
    return mask


def distance(source: Tensor, target: Tensor, column: Column) -> float:
    """From 0 to 1: total variation for a category, and Kolmogorov's distance for a number."""
    if column.levels is None:
        return _kolmogorov(source[:, column.span.start], target[:, column.span.start])
    gaps = (source[:, column.span].mean(0) - target[:, column.span].mean(0))[: column.levels]
    return (gaps.abs().sum() + gaps.sum().abs()).item() / 2


def _kolmogorov(first: Tensor, second: Tensor) -> float:
    points = torch.cat([first, second])
    below = [torch.searchsorted(part.sort().values, points, right=True) / len(part) for part in (first, second)]
    return (below[0] - below[1]).abs().max().item()


def lost_share(source: Tensor, target: Tensor, column: Column) -> float:
    """The share of the target that holds a category which the source lacks, or is stuck at an unusual number."""
    if column.levels is not None:
        return (target[:, column.span][:, : column.levels].frac() != 0).any(1).float().mean().item()
    own, values = source[:, column.span.start], target[:, column.span.start]
    stuck = values.median()
    is_unusual = len(own.unique()) > _MOST_STEPS and (own == stuck).float().mean() < _RARE
    return (values == stuck).float().mean().item() if is_unusual else 0.0


class Conversion(NamedTuple):
    """``target * gain + offset`` has the source's mean and deviation."""

    gain: float
    offset: float
    gap: float
    """Between the means, in the source's deviations."""
    misfit: float
    """Kolmogorov's distance that is left."""

    @classmethod
    def of(cls, source: Tensor, target: Tensor) -> "Conversion | None":
        if min(len(source.unique()), len(target.unique())) <= _MOST_STEPS:
            return None
        source, target = source.double(), target.double()
        gain = (source.std() / target.std()).item()
        offset, gap = source.mean() - gain * target.mean(), (target.mean() - source.mean()).abs() / source.std()
        # A little noise, so that values which many rows share do not count as a difference when they nearly meet.
        noise = torch.Generator().manual_seed(0)
        blurred = (
            part + 0.1 * source.std() * torch.randn(len(part), generator=noise).to(part)
            for part in (source, target * gain + offset)
        )
        return cls(gain, offset.item(), gap.item(), _kolmogorov(*blurred))
