"""Whether the instrument moved, or the population did.

Unlabelled rows cannot settle this. But a population moves along the directions in which its members differ, and an
instrument has no reason to. So a mean that has moved far by the source's own covariance speaks for the instrument.
"""

import torch
from torch import Tensor

from lightning_da.core.linalg import leading_axes
from lightning_da.methods.auto.rows import Rows
from lightning_da.methods.self_training.clusters import distinct_values

UNUSUAL, CERTAIN = 1.0, 3.16
"""The :func:`displacement` that lets other evidence be heard, and that which is enough by itself."""
MOST_CODES = 20
"""A column with no more distinct values than this holds codes, grades or small counts."""
_AXES, _VARIANCE_FLOOR = 256, 1e-6


def measured(rows: Rows) -> Tensor:
    """A mask of the features that an instrument could have moved: not categories, nor codes that both domains share."""
    source, target = (part[:: 1 + len(part) // 1000] for part in (rows.source, rows.target))
    if rows.summary is not None:  # stand-ins are continuous, whatever the column was
        source = target
    own, both = distinct_values(source), distinct_values(torch.cat([source, target]))
    return without_categories(rows, (own > MOST_CODES) | (both > 1.5 * own))


def without_categories(rows: Rows, mask: Tensor) -> Tensor:
    mask = mask.clone()
    for column in rows.columns:
        if column.levels is not None:
            mask[column.span] = False
    return mask


def displacement(rows: Rows, features: Tensor) -> float:
    """The Mahalanobis length of the move of the mean in these ``features``, over that of a typical source row."""
    if not features.any():
        return 0.0
    source, move = rows.source[:, features], (rows.target.mean(0) - rows.source.mean(0))[features]
    unit = torch.where(source.amax(0) > source.amin(0), 1 / source.double().std(0), 0)
    known, held = ((part - source[::2].mean(0)).double() * unit for part in (source[::2], source[1::2]))
    axes = leading_axes(known, max(1, min(_AXES, len(known) // 2)), rows.seed)
    variances = (known @ axes).square().mean(0)
    floor = _VARIANCE_FLOOR * variances.sum() + (held - held @ axes @ axes.T).square().sum(1).mean() + 1e-30

    def squared_lengths(vectors: Tensor) -> Tensor:
        along = vectors @ axes
        return (along.square() / (variances + floor)).sum(1) + (vectors - along @ axes.T).square().sum(1) / floor

    return (squared_lengths(move.double()[None] * unit)[0] / (squared_lengths(held).median() + 1e-30)).sqrt().item()


def is_population_shift(rows: Rows) -> bool:
    """For classes: the mean has moved as a population's does, and there are no clusters to find the classes by."""
    has_clusters = rows.classes_are_clear_clusters if rows.takes_trees else rows.classes_are_clusters
    return not has_clusters and displacement(rows, measured(rows)) <= UNUSUAL
