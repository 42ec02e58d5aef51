"""What a model keeps of its source in order to go on without it: statistics, and no row."""

from typing import NamedTuple

import torch
from torch import Tensor

from lightning_da.core.linalg import leading_axes
from lightning_da.core.values import strata
from lightning_da.data.training_data import TrainingData
from lightning_da.methods.self_training.clusters import clustering_of
from lightning_da.methods.subspace.pseudo_labels import class_sums

_ROWS, _CELLS = 5000, 2**24
_MOST_AXES, _AXIS_CELLS = 256, 2**20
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

    @classmethod
    def of(cls, data: TrainingData) -> "SourceSummary":
        schema, width = data.schema, data.schema.n_features
        rows, labels = data.labelled_sample(max(10, min(_ROWS, _CELLS // width)))
        rows, groups = rows.float(), strata(labels) if schema.is_regression else labels
        sizes = groups.bincount()
        means = class_sums(rows, groups, len(sizes)) / sizes[:, None]
        own = class_sums(labels[:, None].float(), groups, len(sizes))[:, 0] / sizes
        residuals, freedom = rows - means[groups], max(1, len(rows) - len(sizes)) ** 0.5
        unit = residuals.norm(dim=0)
        unit = unit + unit.median() + 1e-30  # so that neither a column's unit nor one that hardly varies sets the axes
        axes = leading_axes(residuals / unit, max(1, min(_MOST_AXES, _AXIS_CELLS // width)), schema.seed)
        along = residuals / unit @ axes
        factors = (axes * along.norm(dim=0)).T * unit / freedom
        rest = (residuals - along @ axes.T * unit).norm(dim=0) / freedom
        has_clusters = not schema.is_regression and not data.pipeline.has_categories
        clustering = (
            clustering_of(rows / (rows.std(0) + 1e-30) if width < 64 else rows, groups, schema.seed)
            if has_clusters
            else 0.0
        )
        return cls(sizes, means, own if schema.is_regression else own.round().long(), factors, rest, clustering)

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
        size = max(10, min(_STAND_IN_ROWS, _CELLS // self.means.shape[1]))
        groups = torch.arange(len(self.sizes)).repeat_interleave((self.shares * size).ceil().long().clamp(min=2))
        random = torch.Generator().manual_seed(seed)
        noise = torch.randn(len(groups), len(self.factors), generator=random) @ self.factors
        noise += torch.randn(noise.shape, generator=random) * self.rest
        own_means = class_sums(noise, groups, len(self.sizes)) / groups.bincount()[:, None]
        return noise + (self.means - own_means)[groups], self.labels[groups]
