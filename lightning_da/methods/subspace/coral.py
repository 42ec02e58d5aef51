"""Closed-form correlation alignment (Sun et al. 2016), and linear optimal transport."""

from typing import cast

import torch
from torch import Tensor, nn

from lightning_da.core.errors import check_choice, check_number
from lightning_da.core.linalg import principal_axes
from lightning_da.core.schema import TARGET
from lightning_da.methods.subspace.inverse_root import inverse_root
from lightning_da.methods.subspace.monge import MongeMap
from lightning_da.methods.subspace.projection import Projection

_FLOAT32_CONDITION = 10_000
_LARGE_WIDTH = 512


class _CovariancePower(nn.Module):
    """Multiplies by ``(C + ridge * v * I) ** power``.

    It is kept as a multiple of I plus a matrix of the rows' rank, or as one ``dense`` matrix.
    """

    mean: Tensor
    directions: Tensor
    gains: Tensor
    floor: Tensor
    dense: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in ("mean", "directions", "gains", "floor", "dense"):
            self.register_buffer(name, torch.zeros(0))

    def fit(self, rows: Tensor, ridge: float, power: float, dtype: torch.dtype) -> None:
        """From float64 rows, for a model that will compute in ``dtype``."""
        self.mean, (length, width) = rows.mean(0), rows.shape
        rows = rows - self.mean
        added = ridge * (rows.norm().item() ** 2 / rows.numel() or 1.0)
        rows /= (length * added) ** 0.5  # the matrix is now added * (I + rows' rows)
        self.floor, self.dense = rows.new_tensor(added**power), rows.new_zeros(0)
        if width >= _LARGE_WIDTH and width / ridge <= _FLOAT32_CONDITION:  # this bounds the condition number
            rows = rows.to(dtype)
        if power == -0.5 and length >= width and rows.dtype == torch.float32 and rows.is_cpu:
            self.dense = torch.from_numpy(inverse_root(rows.numpy()) * added**power).contiguous()
        else:
            self.directions, scatters = principal_axes(rows, centre=False)
            self.gains = self.floor * ((1 + scatters) ** power - 1)

    def forward(self, rows: Tensor) -> Tensor:
        if self.dense.numel():
            return rows @ self.dense
        return self.floor * rows + (rows @ self.directions * self.gains) @ self.directions.T


class CORAL(Projection):
    """Centres each domain, whitens each source and gives it the target's covariance, then classifies by 1-NN.

    Args:
        ridge: Each covariance gets ``ridge * v * I`` added, where ``v`` is its mean variance. On z-scored features
            1 gives the paper's ``C + I``.
        normalize: Scale rows to unit length before and after the map.
        transport: ``optimal`` reaches the target's covariance by the map that moves the rows least, which is linear
            optimal transport (Flamary et al. 2019), in place of ``whiten``.
    """

    transport = "whiten"  # for models that were pickled before the option

    def __init__(self, ridge: float = 1.0, normalize: bool = True, transport: str = "whiten") -> None:
        super().__init__(normalize)
        check_number("ridge", ridge, above=0)
        check_choice("transport", transport, ("whiten", "optimal"))
        self.ridge, self.transport = ridge, transport

    def build(self) -> None:
        super().build()
        self.powers = nn.ModuleList(_CovariancePower() for _ in range(self.schema.n_sources + 1))
        if self.transport == "optimal":
            self.maps = nn.ModuleList(MongeMap() for _ in range(self.schema.n_sources))

    def _power(self, domain: int) -> _CovariancePower:
        return cast(_CovariancePower, self.powers[domain])

    def fit_map(self, sources: list[Tensor], labels: list[Tensor], target: Tensor) -> None:
        if self.transport == "optimal":
            *sources, target = (self._centred(*pair) for pair in enumerate([*sources, target]))
            for own, source in zip(self.maps, sources, strict=True):
                cast(MongeMap, own).fit(source, target, self.ridge)
            return
        for index, rows in [*enumerate(sources), (TARGET, target)]:
            self._power(index).fit(self.scaled(rows), self.ridge, 0.5 if index == TARGET else -0.5, self.dtype)

    def _centred(self, domain: int, rows: Tensor) -> Tensor:
        rows = self.scaled(rows)
        self._power(domain).mean = rows.mean(0)
        return rows - self._power(domain).mean

    def embed(self, rows: Tensor, domain: int) -> Tensor:
        own = self._power(domain)
        rows = self.scaled(rows.flatten(1)) - own.mean
        if domain != TARGET:
            rows = self.maps[domain](rows) if self.transport == "optimal" else self._power(TARGET)(own(rows))
        return self.scaled(rows)
