"""Labelled rows with their weights and groups, as a learner takes them."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from lightning_da.core.folds import fold_numbers

_FEWEST_DISTINCT = 50
"""Among fewer, rows repeat because few values are possible, and new rows will repeat them too."""
_MANY_COPIES = 0.2


class Labelled(NamedTuple):
    rows: Tensor
    """Of shape (n, features)."""
    labels: Tensor
    """Class indices, of which every one occurs; or standardised values."""
    weights: Tensor | None = None
    groups: np.ndarray | None = None

    def part(self, mask: Tensor) -> Self:
        weights = None if self.weights is None else self.weights[mask]
        groups = None if self.groups is None else self.groups[mask.cpu().numpy()]
        return self._replace(rows=self.rows[mask], labels=self.labels[mask], weights=weights, groups=groups)

    def mean(self, values: Tensor) -> Tensor:
        """The weighted mean over the last axis of ``values``, which runs over the rows."""
        return values.mean(-1) if self.weights is None else values @ (self.weights / self.weights.sum()).to(values)

    def folds(self, n_folds: int, seed: int) -> Iterator[tuple[Tensor, Tensor]]:
        """Masks of each fold's training rows and held-out rows. A class that cannot be split is always trained on.

        A group stays on one side. Without groups, so do the copies of a row.
        """
        groups, has_classes = self.groups, not self.labels.is_floating_point()
        if groups is None and _FEWEST_DISTINCT <= len(np.unique(firsts := first_occurrences(self.rows))) < len(firsts):
            groups = firsts
        found = fold_numbers(
            len(self.labels), n_folds, seed, self.labels.cpu().numpy() if has_classes else None, groups
        )
        numbers = torch.from_numpy(found).to(self.labels.device)
        for held in (numbers == number for number in numbers.unique()):
            unsplit = ~torch.isin(self.labels, self.labels[~held]) if has_classes else held.all()
            yield ~held | unsplit, held

    def resampled(self) -> Self:
        """Without weights, for a method that takes none: each row occurs as often as its weight says."""
        if self.weights is None:
            return self
        ends = (self.weights.double().cumsum(0) * len(self.weights) / self.weights.sum()).round().long()
        counts = ends.diff(prepend=ends.new_zeros(1))
        counts[~torch.isin(self.labels, self.labels[counts > 0])] = 1  # no class may vanish
        chosen = torch.arange(len(counts), device=counts.device).repeat_interleave(counts)
        groups = chosen.cpu().numpy() if self.groups is None else self.groups[chosen.cpu().numpy()]
        return self._replace(rows=self.rows[chosen], labels=self.labels[chosen], weights=None, groups=groups)

    def distinct(self) -> Tensor:
        """A mask without the later copies of a row and its label, if they are too many and too exact to be chance.

        Rows that repeat with differing labels stay, since their counts are evidence.
        """
        firsts = torch.from_numpy(first_occurrences(self.rows)).to(self.labels.device)
        is_first = firsts == torch.arange(len(firsts), device=firsts.device)
        if self.weights is not None or is_first.float().mean() > 1 - _MANY_COPIES:
            return torch.ones_like(is_first)
        sample = self.rows[is_first][:: 1 + len(firsts) // 1000]
        continuous = (sample.sort(0).values.diff(dim=0) > 0).sum(0) > max(len(sample) / 2, _FEWEST_DISTINCT)
        if continuous.sum() < 2:
            return torch.ones_like(is_first)
        return is_first | torch.isin(firsts, firsts[self.labels != self.labels[firsts]])


def first_occurrences(rows: Tensor) -> np.ndarray:
    """For each row, the number of the first row that equals it."""
    cells = np.ascontiguousarray(rows.cpu().numpy() + 0.0)  # the sum turns -0 into 0
    keys = np.fromiter((hash(row.tobytes()) for row in cells), np.int64, len(cells))
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[groups]
