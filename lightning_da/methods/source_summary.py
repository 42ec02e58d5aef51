"""What a model keeps of its source in order to go on without it: statistics, and no row."""

from typing import NamedTuple

import torch
from torch import Tensor

from lightning_da.methods.pseudo_labels import class_sums

MOST_CELLS = 2**24
_STAND_IN_ROWS = 2000
_ROUNDING = 1e-6


class SourceSummary(NamedTuple):
    """A Gaussian mixture, fitted to a sample of the rows that have passed the pipeline.

    Each component is a pool of similar rows of one class, or of one range of values: at least five, or the whole of a
    smaller class. In checkpoints of format 2, each class is one pool.
    """

    sizes: Tensor
    means: Tensor
    labels: Tensor
    """Each pool's class index, or its mean value."""
    factors: Tensor
    """The covariance within the pools is ``factors.T @ factors`` plus the squares of ``rest``. For values, the
    label is their last column."""
    rest: Tensor
    clustering: float
    """How far the classes are clusters."""
    spreads: Tensor | None = None
    """What each pool's deviations are multiplied by."""

    def stand_in(self, seed: int) -> tuple[Tensor, Tensor]:
        """About as many rows as were summarised, drawn from the mixture, and their labels."""
        size = max(10, min(int(self.sizes.sum()), _STAND_IN_ROWS, MOST_CELLS // self.means.shape[1]))
        counts = (self.sizes * size / self.sizes.sum()).round().long().clamp(min=2)
        pools = torch.arange(len(counts)).repeat_interleave(counts)
        random = torch.Generator().manual_seed(seed)
        noise = torch.randn(len(pools), len(self.factors), generator=random) @ self.factors
        noise += torch.randn(noise.shape, generator=random) * self.rest
        noise -= (class_sums(noise, pools, len(counts)) / counts[:, None])[pools]
        if self.spreads is not None:
            noise *= self.spreads[pools, None]
        width, labels = self.means.shape[1], self.labels[pools]
        rows = noise[:, :width] + self.means[pools]
        deviation, mean = torch.std_mean(rows, 0)
        is_constant = deviation <= _ROUNDING * (mean.abs() + deviation.median())  # or any move would look enormous
        return torch.where(is_constant, mean, rows), labels + noise[:, width] if noise.shape[1] > width else labels
