"""Single columns that moved: how far, and whether they changed their unit or went dead."""

from typing import NamedTuple

import torch
from torch import Tensor

from lightning_da.core.schema import POPULATION
from lightning_da.inputs.columns import listed
from lightning_da.inputs.feature_owners import feature_owners
from lightning_da.methods.auto.adapters.alignment import ALIGNMENT
from lightning_da.methods.auto.candidate import Candidate
from lightning_da.methods.auto.instrument import MOST_CODES
from lightning_da.methods.auto.problem import Problem
from lightning_da.methods.auto.rows import Column, Rows

DROPPED_COLUMNS = "dropped_columns"
LOST = 0.8
"""A column is dead if this share of the target is empty, stuck, or in categories that the source lacks."""
_RARE = 0.05
MOVED, STAYED = 0.5, 0.3
"""The distance between a column's two distributions that a change of unit exceeds, and that other columns keep to."""
FEW_COLUMNS = 0.25
"""If more of the columns have moved, it is no slip of a unit."""
OTHER_UNIT, OTHER_ZERO = 1.5, 6.0
"""The ratio of two deviations, and the gap between two means in deviations, that a population seldom makes."""


def drop_dead_columns(problem: Problem, current: Candidate) -> Candidate | None:
    """Leave out the columns that are empty, stuck, or in unknown categories in nearly all of the target."""
    rows = current.rows
    if not _has_own_columns(problem, rows):
        return None
    dead = [
        column
        for column in rows.columns
        if max(rows.gaps[column.span.start].item(), lost_share(rows.source, rows.target, column)) >= LOST
    ]
    if not 0 < len(dead) < len(rows.columns):
        return None
    kept, names = torch.ones_like(current.stages.scale), tuple(column.name for column in dead)
    for column in dead:
        kept[column.span] = 0
    current = current.scaled(kept).replace(dropped_columns=names).because(f"{listed(names)} went dead in the target")
    return current.noting(
        "{names}: left out, as in nearly all of the target the value is missing, stuck or unknown to the source.",
        DROPPED_COLUMNS,
        names=listed(names),
    )


def convert_units(problem: Problem, current: Candidate) -> Candidate | None:
    """Where few columns have moved, convert those that kept their shape in another unit or from another zero."""
    rows = current.rows
    if not _has_own_columns(problem, rows) or problem.shift == POPULATION:
        return None
    distances = [distance(rows, column) for column in rows.columns]
    if not few_have_moved(distances):
        return None
    noise = 2 * (1 / len(rows.source) + 1 / len(rows.target)) ** 0.5
    for column, moved in zip(rows.columns, distances, strict=True):
        if column.levels is not None or moved <= MOVED:
            continue
        found = Conversion.of(rows.source[:, column.span.start], rows.target[:, column.span.start])
        if found is not None and found.keeps_shape(noise) and found.is_other_unit:
            gain, offset = torch.ones_like(rows.gaps), torch.zeros_like(rows.gaps)
            gain[column.span], offset[column.span] = found.gain, found.offset
            current = current.moved(gain, offset).because(f'"{column.name}" is in another unit')
            current = current.noting(
                '"{name}" has the source\'s shape in another unit or from another zero, so it is converted.',
                ALIGNMENT,
                name=column.name,
            )
    return current


def note_repairs(problem: Problem, current: Candidate) -> Candidate:
    """Without the source, the pipeline has done the work of the two adapters above."""
    repairs, owners = problem.data.pipeline.repairs, feature_owners(problem.data.pipeline)
    for name, sentence in repairs.left_out_columns(owners).items():
        current = current.noting("{sentence}", DROPPED_COLUMNS, sentence=sentence).because(f'"{name}" went dead')
    for name, sentence in repairs.converted_columns(owners).items():
        current = current.noting("{sentence}", ALIGNMENT, sentence=sentence).because(f'"{name}" is in another unit')
    return current


def few_have_moved(distances: list[float]) -> bool:
    """From each column's :func:`distance`."""
    are_enough = len(distances) >= 1 / FEW_COLUMNS
    return are_enough and sum(each > STAYED for each in distances) <= max(1, FEW_COLUMNS * len(distances))


def _has_own_columns(problem: Problem, rows: Rows) -> bool:
    return rows.is_table or (problem.data.schema.columns is not None and rows.has_classes)


def distance(rows: Rows, column: Column) -> float:
    """From 0 to 1: total variation for a category, and Kolmogorov's distance for a number."""
    source, target = rows.source, rows.target
    if column.levels is None:
        return kolmogorov(source[:, column.span.start], target[:, column.span.start])
    gaps = (source[:, column.span].mean(0) - target[:, column.span].mean(0))[: column.levels]
    return (gaps.abs().sum() + gaps.sum().abs()).item() / 2


def kolmogorov(first: Tensor, second: Tensor) -> float:
    points = torch.cat([first, second])
    below = [torch.searchsorted(part.sort().values, points, right=True) / len(part) for part in (first, second)]
    return (below[0] - below[1]).abs().max().item()


def lost_share(source: Tensor, target: Tensor, column: Column) -> float:
    """The share of the target that holds a category which the source lacks, or is stuck at an unusual number."""
    if column.levels is not None:
        return (target[:, column.span][:, : column.levels].frac() != 0).any(1).float().mean().item()
    return stuck_share(source[:, column.span.start], target[:, column.span.start])


def stuck_share(own: Tensor, values: Tensor) -> float:
    """The share of the target's ``values`` at one number, if that is rare among the source's ``own``."""
    stuck = values.median()
    is_unusual = len(own.unique()) > MOST_CODES and (own == stuck).float().mean() < _RARE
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
        if min(len(source.unique()), len(target.unique())) <= MOST_CODES:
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
        return cls(gain, offset.item(), gap.item(), kolmogorov(*blurred))

    def keeps_shape(self, noise: float) -> bool:
        """``noise`` is the distance that chance may leave."""
        return self.misfit <= max(noise, 0.05)

    @property
    def is_other_unit(self) -> bool:
        return max(self.gain, 1 / self.gain) > OTHER_UNIT or self.gap > OTHER_ZERO
