"""Axes, distances and eigenproblems. Rows are samples, and every solver is a symmetric one."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from lightning_da.core.errors import InputError

_RANK_TOLERANCE = 1e-12
"""An eigenvalue below this share of their sum is rounding."""
_SAME_TOLERANCE = torch.finfo(torch.float32).eps ** 2
_SPARE_DIRECTIONS = 32


class Axes(NamedTuple):
    directions: Tensor
    """Orthonormal columns, of shape (d, rank), by falling scatter."""
    scatters: Tensor
    """The sum of the rows' squared coordinates along each direction."""


def principal_axes(rows: Tensor, at_most: int | None = None, centre: bool = True) -> Axes:
    """The directions in which ``rows`` vary, from the smaller of ``X'X`` and ``XX'``. There may be none."""
    rows = rows - rows.mean(0) if centre else rows
    is_wide = rows.shape[1] > len(rows)
    scatters, vectors = torch.linalg.eigh(rows @ rows.T if is_wide else rows.T @ rows)
    kept = (scatters > _RANK_TOLERANCE * scatters.sum()).nonzero().ravel().flip(0)[:at_most]
    scatters, vectors = scatters[kept], vectors[:, kept]
    return Axes(rows.T @ (vectors / scatters.sqrt()) if is_wide else vectors, scatters)


def check_varies(rows: Tensor, name: str) -> None:
    if (rows - rows.mean(0)).square().sum() <= _SAME_TOLERANCE * rows.square().sum():
        raise InputError(
            f"{name} are all alike, so there is no subspace to learn. Check the features, or use model=nn."
        )


def leading_solutions(gain: Tensor, cost: Tensor, count: int) -> Tensor:
    """The leading solutions of ``gain p = mu cost p`` as columns, with ``P' cost P = I``.

    Both matrices are symmetric, and ``cost`` is positive definite.
    """
    lower, failure = torch.linalg.cholesky_ex(cost)
    if failure:
        raise InputError("The eigenproblem is singular at this regularisation. Raise model.ridge.")
    half = torch.linalg.solve_triangular(lower, gain, upper=False)
    vectors = torch.linalg.eigh(torch.linalg.solve_triangular(lower, half.T, upper=False)).eigenvectors
    return torch.linalg.solve_triangular(lower.T, vectors[:, -count:].flip(1), upper=True)


def distances(rows: Tensor, others: Tensor) -> Tensor:
    """Euclidean distances of shape (rows, others), for rows of about unit length."""
    squares = rows.square().sum(1, keepdim=True) + others.square().sum(1) - 2 * rows @ others.T
    return squares.clamp(min=0).sqrt()


def leading_axes(centred: Tensor, at_most: int, seed: int) -> Tensor:
    """Orthonormal columns along which the rows vary most; at least one. Large problems are sketched first."""
    width = at_most + _SPARE_DIRECTIONS
    if min(centred.shape) <= 2 * width:
        axes = principal_axes(centred.double(), at_most, centre=False).directions.to(centred)
        return axes if axes.shape[1] else torch.eye(centred.shape[1], 1).to(centred)
    sketch = torch.randn(centred.shape[1], width, generator=torch.Generator().manual_seed(seed)).to(centred)
    for _ in range(2):
        sketch = torch.linalg.qr(centred.T @ (centred @ sketch)).Q
    return sketch @ leading_axes(centred @ sketch, at_most, seed)


def nearest_rows(rows: Tensor, count: int) -> Tensor:
    """For each row, the numbers of the other rows at the least angles."""
    unit_rows = normalize(rows)
    return (unit_rows @ unit_rows.T).fill_diagonal_(-2).topk(max(1, min(count, len(rows) - 1))).indices
