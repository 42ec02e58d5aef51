"""The linear algebra of the closed-form methods. Rows are samples, and every solver is a symmetric one."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from lightning_da.data.datamodule import PairedDataModule
from lightning_da.errors import InputError
from lightning_da.memory import check_memory

_RANK_TOLERANCE = 1e-12
"""An eigenvalue below this share of their sum is rounding."""
_SAME_TOLERANCE = torch.finfo(torch.float32).eps ** 2


class Axes(NamedTuple):
    directions: Tensor
    """Orthonormal columns, of shape (d, rank), by falling scatter."""
    scatters: Tensor
    """The sum of the rows' squared coordinates along each direction."""


def whole_domains(data: PairedDataModule, device: torch.device) -> list[Tensor]:
    """Each source's preprocessed rows and then the target's, as float64 matrices."""
    n, d = sum(data.schema.source_sizes) + data.schema.target_size, math.prod(data.schema.row_shape)
    check_memory(
        8 * 4 * (n * d + min(n, d) ** 2),  # about four float64 copies of the rows, and of their square matrix
        f"A closed-form solution for {n} rows of {d} features",
        "Use a model that trains on batches, such as model=dsf data.batch_size=256.",
        device,
    )
    return [rows.all().flatten(1).to(device, torch.float64) for rows in (*data.sources, data.target)]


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
