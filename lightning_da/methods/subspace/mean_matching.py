"""The eigenproblem that TCA and JDA share: keep the rows' scatter while closing gaps between means."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.sparse.linalg import LinearOperator, eigsh
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from lightning_da.core.linalg import check_varies, principal_axes

_ROUNDING, _DENSE_ROUNDING = 1e-15, 1e-12
_LANCZOS_RATIO = 5
"""Lanczos beats a full decomposition when the matrix is this many times as wide as the number of solutions."""


def mean_contrasts(source_labels: list[Tensor], target_labels: Tensor, n_classes: int) -> Tensor:
    """Columns ``e`` over the stacked rows, where ``X'e`` is a source's class mean less the target's.

    The MMD matrix is ``E E'``, averaged over the sources. A class that either side lacks has no column.
    """
    members = [one_hot(labels, n_classes).double() for labels in (*source_labels, target_labels)]
    *sources, target = (each / each.sum(0).clamp(min=1) for each in members)
    contrasts = torch.cat([torch.block_diag(*sources), -target.repeat(1, len(sources))])
    shared = torch.cat([source.any(0) & target.any(0) for source in sources])
    return contrasts[:, shared] / len(sources) ** 0.5


def domain_contrasts(sources: list[Tensor], target: Tensor) -> Tensor:
    """:func:`mean_contrasts` with all rows in one class."""
    *one_class, target_class = (rows.new_zeros(len(rows), dtype=torch.int64) for rows in (*sources, target))
    return mean_contrasts(one_class, target_class, 1)


class TransferProblem:
    """``X'HX p = mu (X'MX + ridge I) p`` for fixed rows ``X`` and any MMD matrix ``M``.

    The rows are decomposed once. Along their axes ``X'HX`` is a diagonal matrix less one of rank one and ``X'MX``
    has low rank, so each solution after that is cheap. For one solution, Lanczos on ``X'X`` itself is cheaper still.

    Args:
        rows: Both domains, stacked.
        linear_kernel: Put the kernel matrix ``XX'`` in the place of ``X``. With ``X = U S V'`` it is ``(X V S) U'``,
            and the orthonormal ``U`` changes no solution, so it is never formed.
        once: Whether only one ``M`` will be solved for.
    """

    def __init__(self, rows: Tensor, linear_kernel: bool, ridge: float, n_components: int, once: bool) -> None:
        check_varies(rows, "The rows")
        length, width = rows.shape
        if once and not linear_kernel and length >= width and _suits_lanczos(width, n_components):
            self.basis, squares, self.rounding = torch.eye(width).to(rows), rows.T @ rows, _DENSE_ROUNDING
            size = squares.trace()
        else:
            directions, squares = principal_axes(rows, centre=False)
            self.basis = directions * squares.sqrt() if linear_kernel else directions
            squares = squares.square() if linear_kernel else squares
            size, self.rounding = squares[0], _ROUNDING
        self.squares = squares / size  # X'X in the basis, or just its diagonal. A common factor changes no solution.
        self.mean = (length / size).sqrt() * (rows.mean(0) @ self.basis)
        self.rows, self.ridge, self.n_components = rows, ridge, n_components

    def solve(self, contrasts: Tensor) -> Tensor:
        """The projection (d, k) for ``M = E E' / ||E E'||_F``, with each ``p`` of unit length."""
        gaps = (contrasts.T @ self.rows @ self.basis).T / torch.linalg.matrix_norm(contrasts.T @ contrasts).sqrt()
        directions, sizes, _ = torch.linalg.svd(gaps, full_matrices=False)
        shrunk = directions * (1 - (self.ridge / (sizes.square() + self.ridge)).sqrt())

        def whiten(columns: Tensor) -> Tensor:  # by the inverse square root of the right-hand matrix
            return columns - shrunk @ (directions.T @ columns)

        def scatter(columns: Tensor) -> Tensor:
            columns = whiten(columns)
            product = self.squares @ columns if self.squares.dim() == 2 else self.squares[:, None] * columns
            return whiten(product - self.mean[:, None] * (self.mean @ columns))

        values, vectors = _leading_eigenvectors(scatter, self.mean, self.n_components)
        varying = values >= min(values[0].item(), self.rounding)
        return self.basis @ normalize(whiten(vectors[:, varying]), dim=0)


def _suits_lanczos(size: int, count: int) -> bool:
    return size > _LANCZOS_RATIO * max(count, 50)


def _leading_eigenvectors(multiply: Callable[[Tensor], Tensor], like: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Of the symmetric matrix that ``multiply`` applies to columns as long as ``like``; the largest comes first."""
    size = len(like)
    if not _suits_lanczos(size, count):
        values, vectors = torch.linalg.eigh(multiply(torch.ones_like(like).diag()))
    else:

        def product(vector: np.ndarray) -> np.ndarray:
            return multiply(like.new_tensor(vector).reshape(size, 1)).cpu().numpy()

        start = np.random.default_rng(0).normal(size=size)
        found = eigsh(LinearOperator((size, size), product, dtype=np.float64), count, which="LA", v0=start)
        values, vectors = map(like.new_tensor, found)
    return values.flip(0)[:count], vectors.flip(1)[:, :count]
