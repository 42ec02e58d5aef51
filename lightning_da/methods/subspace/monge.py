"""The optimal transport map between two Gaussians (Flamary et al. 2019)."""

import torch
from torch import Tensor, nn

from lightning_da.core.linalg import principal_axes


def _power(matrix: Tensor, *powers: float) -> list[Tensor]:
    values, vectors = torch.linalg.eigh(matrix)
    values = values.clamp(min=torch.finfo(values.dtype).eps * values[-1:])
    return [vectors * values**power @ vectors.T for power in powers]


class MongeMap(nn.Module):
    """Multiplies by ``S^-1/2 (S^1/2 T S^1/2)^1/2 S^-1/2``, for the source's and the target's covariances.

    Of all maps from one covariance to the other, it moves the rows least. It is kept as a multiple of I plus a matrix
    on the span of the rows.
    """

    basis: Tensor
    change: Tensor
    floor: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in ("basis", "change", "floor"):
            self.register_buffer(name, torch.zeros(0))

    def fit(self, source: Tensor, target: Tensor, ridge: float) -> None:
        """From centred float64 rows. Each covariance gets ``ridge`` times its mean variance added to its diagonal."""
        added = [ridge * (rows.square().mean().item() or 1.0) for rows in (source, target)]
        is_wide = len(source) + len(target) < source.shape[1]
        self.basis = source.new_zeros(0)
        if is_wide:
            self.basis = principal_axes(torch.cat([source, target]), centre=False).directions
            source, target = source @ self.basis, target @ self.basis
        identity = torch.eye(source.shape[1]).to(source)
        root, inverse_root = _power(source.T @ source / len(source) + added[0] * identity, 0.5, -0.5)
        (middle,) = _power(root @ (target.T @ target / len(target) + added[1] * identity) @ root, 0.5)
        self.floor = source.new_tensor((added[1] / added[0]) ** 0.5)
        self.change = inverse_root @ middle @ inverse_root - self.floor * identity

    def forward(self, rows: Tensor) -> Tensor:
        change = rows @ self.basis @ self.change @ self.basis.T if self.basis.ndim == 2 else rows @ self.change
        return self.floor * rows + change
