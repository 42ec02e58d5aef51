"""Warnings about data that can be fitted, but whose scores would mislead."""

from collections.abc import Sequence

import numpy as np

from lightning_da.core.values import are_values
from lightning_da.data.domain import Domain

_MANY_CLASSES, _FEW_ROWS = 20, 3


def too_many_classes(sources: Sequence[Domain]) -> list[str]:
    """A warning if the classes look like ids or like a quantity."""
    labels = np.concatenate([domain.labels.ravel() for domain in sources])
    if are_values(labels):
        return []
    sizes, are_numbers = np.unique(labels, return_counts=True)[1], labels.dtype.kind in "iu"
    hint = " If they are a quantity, set data.task=regression." if are_numbers else ""
    if len(labels) >= _MANY_CLASSES and 2 * (alone := int((sizes == 1).sum())) > len(labels):
        return [
            f"The label looks like an id: {alone:,} of the {len(labels):,} source rows are alone in their class, "
            f"so no score on held-out rows means anything. Name the column of classes with data.label.{hint}"
        ]
    if are_numbers and len(sizes) >= _MANY_CLASSES and sizes.min() < _FEW_ROWS:
        return [f"The labels are {len(sizes):,} different whole numbers, and each is taken as a class.{hint}"]
    return []
