"""Closed-form correlation alignment (Sun et al. 2016)."""

from typing import cast

import torch
from torch import Tensor, nn

from lightning_da.data.schema import TARGET
from lightning_da.errors import check_number
from lightning_da.models.projection import ProjectionModule
from lightning_da.models.subspaces import principal_axes


class _CovariancePower(nn.Module):
    """Multiplies by ``(C + ridge * v * I) ** power``, kept as a multiple of I plus a matrix of the rows' rank."""

    mean: Tensor
    directions: Tensor
    gains: Tensor
    floor: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in ("mean", "directions", "gains", "floor"):
            self.register_buffer(name, torch.zeros(0))

    def fit(self, rows: Tensor, ridge: float, power: float) -> None:
        self.directions, scatters = principal_axes(rows)
        variances = scatters / len(rows)
        added = ridge * (variances.sum().item() / rows.shape[1] or 1.0)
        self.mean, self.floor = rows.mean(0), rows.new_tensor(added**power)
        self.gains = (variances + added) ** power - self.floor

    def forward(self, rows: Tensor) -> Tensor:
        return self.floor * rows + (rows @ self.directions * self.gains) @ self.directions.T


class CORALModule(ProjectionModule):
    """Centres each domain, whitens each source and gives it the target's covariance, then classifies by 1-NN.

    Args:
        ridge: Each covariance gets ``ridge * v * I`` added, where ``v`` is its mean variance. On z-scored features
            1 gives the paper's ``C + I``.
        normalize: Scale rows to unit length before and after the map.
    """

    def __init__(self, ridge: float = 1.0, normalize: bool = True) -> None:
        super().__init__(normalize)
        check_number("ridge", ridge, above=0)
        self.ridge = ridge

    def build(self) -> None:
        super().build()
        self.powers = nn.ModuleList(_CovariancePower() for _ in range(self.schema.n_sources + 1))

    def _power(self, domain: int) -> _CovariancePower:
        return cast(_CovariancePower, self.powers[domain])

    def fit_map(self, sources: list[Tensor], labels: list[Tensor], target: Tensor) -> None:
        for index, rows in [*enumerate(sources), (TARGET, target)]:
            self._power(index).fit(self.scaled(rows), self.ridge, 0.5 if index == TARGET else -0.5)

    def embed(self, rows: Tensor, domain: int) -> Tensor:
        own = self._power(domain)
        rows = self.scaled(rows.flatten(1)) - own.mean
        return self.scaled(rows if domain == TARGET else self._power(TARGET)(own(rows)))
