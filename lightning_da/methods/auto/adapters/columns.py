"""Single columns that moved: how far, and whether they changed their unit or went dead."""

from typing import NamedTuple

import torch
from torch import Tensor

from lightning_da.inputs.encoding.encoders import Categories
from lightning_da.inputs.encoding.encoding import Encoding
from lightning_da.methods.self_training.clusters import distinct_values

_MOST_STEPS = 20
"""A column with no more values than this holds codes, grades or small counts."""
_RARE = 0.05


class Column(NamedTuple):
    name: str
    span: slice
    """Its features."""
    levels: int | None = None
    """For a category, how many of its first features are one-hot."""


def columns_of(encoding: Encoding | None, names: list[str] | None, width: int) -> list[Column]:
    """Each category's block, and every other feature by itself."""
    names = names or [f"column {number + 1}" for number in range(width)]
    blocks = [
        Column(name, span, len(encoder.levels))
        for name, span in (encoding.spans() if encoding else {}).items()
        if encoding and isinstance(encoder := encoding.encoders[name], Categories)
    ]
    taken = {index for block in blocks for index in range(width)[block.span]}
    alone = [Column(name, slice(index, index + 1)) for index, name in enumerate(names) if index not in taken]
    return sorted(blocks + alone, key=lambda column: column.span.start)


def measured(source: Tensor, target: Tensor, columns: list[Column]) -> Tensor:
    """A mask of the features that an instrument could have moved: not categories, nor codes that both domains share."""
    source, target = (rows[:: 1 + len(rows) // 1000] for rows in (source, target))
    own, both = distinct_values(source), distinct_values(torch.cat([source, target]))
    mask = (own > _MOST_STEPS) | (both > 1.5 * own)
    for column in columns:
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
