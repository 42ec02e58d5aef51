"""What a model keeps of its source in order to go on without it: statistics, and no row."""

from typing import NamedTuple

import torch
from torch import Tensor

from lightning_da.methods.pseudo_labels import class_sums

MOST_CELLS = 2**24
_STAND_IN_ROWS = 2000


class SourceSummary(NamedTuple):
    """Of a sample of the rows that have passed the pipeline. For values, ranges of them stand in for classes."""

    sizes: Tensor
    means: Tensor
    labels: Tensor
    """Each class's index, or each range's mean value."""
    factors: Tensor
    """The covariance within the classes is ``factors.T @ factors`` plus the squares of ``rest``."""
    rest: Tensor
    clustering: float
    """How far the classes are clusters."""

    @property
    def shares(self) -> Tensor:
        return self.sizes / self.sizes.sum()

    def moments(self, shares: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Each column's mean and variance, if the classes had these shares."""
        shares = self.shares if shares is None else shares
        mean = shares @ self.means
        return mean, shares @ (self.means - mean).square() + self.factors.square().sum(0) + self.rest.square()

    def stand_in(self, seed: int) -> tuple[Tensor, Tensor]:
        """Gaussian rows with these statistics, and their labels."""
        size = max(10, min(_STAND_IN_ROWS, MOST_CELLS // self.means.shape[1]))
        groups = torch.arange(len(self.sizes)).repeat_interleave((self.shares * size).ceil().long().clamp(min=2))
        random = torch.Generator().manual_seed(seed)
        noise = torch.randn(len(groups), len(self.factors), generator=random) @ self.factors
        noise += torch.randn(noise.shape, generator=random) * self.rest
        own_means = class_sums(noise, groups, len(self.sizes)) / groups.bincount()[:, None]
        return noise + (self.means - own_means)[groups], self.labels[groups]
