"""The geodesic flow kernel (Gong et al. 2012)."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from lightning_da.core.errors import check_integer
from lightning_da.core.linalg import check_varies, principal_axes
from lightning_da.methods.subspace.projection import Projection


def geodesic_factor(start: Tensor, end: Tensor) -> Tensor:
    """``F`` of shape (d, 2k) with ``F F'`` the mean projector along the geodesic between two orthonormal bases (d, k).

    Each pair of principal vectors turns in a plane of its own. About the middle of a turn by ``theta``, the mean
    projector is diagonal, with entries ``(1 +- sin(theta) / theta) / 2``.
    """
    left, _, right = torch.linalg.svd(start.T @ end)
    start, end = start @ left, end @ right.T
    middle, across = start + end, end - start
    angles = 2 * torch.atan2(across.norm(dim=0), middle.norm(dim=0))
    sinc = torch.sinc(angles / torch.pi)
    planes = torch.cat([normalize(middle, dim=0), normalize(across, dim=0)], dim=1)
    return planes * (torch.cat([1 + sinc, 1 - sinc]) / 2).sqrt()


class GFK(Projection):
    """1-NN under the kernel that averages all subspaces between the source's principal subspace and the target's.

    With several sources the kernel is the mean of theirs.

    Args:
        n_components: The subspaces' dimension, or fewer if a domain has fewer directions.
        normalize: Scale rows to unit length before and after projecting.
    """

    projection: Tensor

    def __init__(self, n_components: int = 20, normalize: bool = True) -> None:
        super().__init__(normalize)
        check_integer("n_components", n_components)
        self.n_components = n_components

    def build(self) -> None:
        super().build()
        self.register_buffer("projection", torch.zeros(0))

    def fit_map(self, sources: list[Tensor], labels: list[Tensor], target: Tensor) -> None:
        names = [*self.schema.source_names, self.schema.target_name]
        domains = [self.scaled(rows) for rows in (*sources, target)]
        for name, rows in zip(names, domains, strict=True):
            check_varies(rows, f"The rows of {name}")
        *starts, end = (principal_axes(rows, self.n_components).directions for rows in domains)
        factors = [geodesic_factor(start[:, : end.shape[1]], end[:, : start.shape[1]]) for start in starts]
        self.projection = torch.cat(factors, dim=1) / len(factors) ** 0.5

    def embed(self, rows: Tensor, domain: int) -> Tensor:
        return self.scaled(self.scaled(rows.flatten(1)) @ self.projection)
