"""Ridge regression, PLS and domain-invariant PLS, each as a path of ever less regularised weights.

Rows are centred, and in float64.
"""

from collections.abc import Callable
from typing import TypeAlias

import torch
from torch import Tensor, nn

from lightning_da.core.linalg import leading_axes
from lightning_da.methods.auto.labelled import Labelled

Path: TypeAlias = Callable[[Tensor, Tensor, Tensor | None], Tensor]

_PENALTIES = torch.logspace(2, -7, 19, dtype=torch.float64)
"""In units of the mean variance along an axis."""
_COMPONENTS, _WIDTH = 20, 512
_FOLDS = 5


def ridge_path(rows: Tensor, values: Tensor, target: Tensor | None = None) -> Tensor:
    variances, axes = torch.linalg.eigh(rows.T @ rows)
    penalties = _PENALTIES.to(rows) * variances.mean() + 1e-300
    return axes @ ((axes.T @ (rows.T @ values))[:, None] / (variances.clamp(min=0)[:, None] + penalties))


def pls_path(rows: Tensor, values: Tensor, target: Tensor | None = None) -> Tensor:
    """NIPALS. With ``target``, each direction also keeps the domains' variances alike (Nikzad-Langerodi et al. 2018).

    That adds ``weight * w' D w`` to the error of reconstructing the rows from the values, where ``D`` is the
    difference of the covariances with its eigenvalues made positive. The weight makes the two equal at the plain ``w``.
    The authors' code first scales that ``w`` to unit length, so its weight differs. On corn spectra the two R2 agree
    within 0.02.
    """
    rotation, path = torch.eye(rows.shape[1]).to(rows), [rows.new_zeros(rows.shape[1])]
    least = 1e-12 * rows.square().sum()
    for _ in range(_COMPONENTS):
        direction = rows.T @ values / (values @ values + 1e-300)
        if target is not None:
            gaps, axes = torch.linalg.eigh(rows.T @ rows / len(rows) - target.T @ target / len(target))
            along, error = axes.T @ direction, (rows - values[:, None] * direction).square().sum()
            weight = error / (gaps.abs() @ along.square() + 1e-300)
            direction = axes @ (along / (1 + weight * gaps.abs() / (values @ values + 1e-300)))
        direction = torch.nn.functional.normalize(direction, dim=0, eps=1e-300)
        scores = rows @ direction
        if scores @ scores <= least:
            path.append(path[-1])
            continue
        loading, coefficient = rows.T @ scores / (scores @ scores), values @ scores / (scores @ scores)
        path.append(path[-1] + coefficient * rotation @ direction)
        rotation = rotation - torch.outer(rotation @ direction, loading)
        rows, values = rows - torch.outer(scores, loading), values - coefficient * scores
        if target is not None:
            own = target @ direction
            target = target - torch.outer(own, target.T @ own / (own @ own + 1e-300))
    return torch.stack(path[1:], 1)


class LinearFit(nn.Module):
    """Keeps the most regularised weights of a path whose held-out error is within a standard error of the least."""

    mean: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in ("mean", "weight", "bias"):
            self.register_buffer(name, torch.zeros(0))

    def learn(
        self,
        path: Path,
        source: Labelled,
        by_column: bool,
        seed: int,
        target: Tensor | None = None,
    ) -> Tensor:
        """Returns the held-out predictions."""
        rows, values, weights, _ = source
        deviation, self.mean = torch.std_mean(rows, 0, correction=0)
        unit = (
            torch.where(rows.amax(0) > rows.amin(0), 1 / deviation if by_column else 1, 0).nan_to_num(posinf=0).double()
        )
        inputs, truth = (rows - self.mean).double() * unit, values.double()
        moved = None if target is None else (target - target.mean(0)).double() * unit
        axes = leading_axes(inputs if moved is None else torch.cat([inputs, moved]), _WIDTH, seed)
        inputs, moved = inputs @ axes, None if moved is None else moved @ axes
        shares = torch.ones_like(truth) if weights is None else weights.double()

        def solved(known: Tensor) -> tuple[Tensor, Tensor]:
            own = shares[known] / shares[known].mean()
            centre, level = own @ inputs[known] / len(own), own @ truth[known] / len(own)
            found = path((inputs[known] - centre) * own.sqrt()[:, None], (truth[known] - level) * own.sqrt(), moved)
            return found, level - centre @ found

        found, biases = solved(torch.ones_like(truth, dtype=torch.bool))
        held_out = truth.new_empty(len(truth), found.shape[1])
        for known, held in source.folds(_FOLDS, seed):
            own, bias = solved(known)
            held_out[held] = inputs[held] @ own + bias
        errors = shares[:, None] * (held_out - truth[:, None]).square()
        gaps = errors - errors[:, errors.mean(0).argmin(), None]
        best = int((gaps.mean(0) <= (gaps.std(0) / len(gaps) ** 0.5).nan_to_num()).int().argmax())
        self.weight, self.bias = (unit * (axes @ found[:, best]))[:, None].to(rows), biases[best].to(rows)
        return held_out[:, best].to(rows)

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.mean) @ self.weight + self.bias
