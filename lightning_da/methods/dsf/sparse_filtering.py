"""The equations of discriminative sparse filtering (Han et al. 2020). Rows are samples."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

from lightning_da.core.distributed import Group, global_sum, mean_over
from lightning_da.data.prepared import PreparedRows

_EPSILON = 1e-5
_START_NOISE = 0.1
_LEAST_SQUARED_NORM = 1e-20  # keeps an all-zero row or column at zero, with a finite gradient


def soft_abs(values: Tensor) -> Tensor:
    return (values.square() + _EPSILON).sqrt()


ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "soft_abs": soft_abs,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
}


def split_signs(rows: Tensor) -> Tensor:
    """Positive and negative parts side by side, since an absolute value cannot tell x from -x."""
    return torch.cat([rows.relu(), (-rows).relu()], dim=1)


def column_scales(mean_squares: Tensor) -> Tensor:
    """One over each column's root mean square.

    The paper divides by the column's norm. The two differ by a factor common to all columns,
    which the row normalisation removes.
    """
    return mean_squares.clamp(min=_LEAST_SQUARED_NORM).rsqrt()


def unit_rows(rows: Tensor, exact: bool = True) -> Tensor:
    scales = rows.square().sum(1, keepdim=True).clamp(min=_LEAST_SQUARED_NORM).rsqrt()
    return rows * (scales if exact else scales.detach())


def normalise(activations: Tensor, group: Group = None, exact: bool = True, first: int | None = None) -> Tensor:
    """Normalise one domain's columns, then its rows. Unless ``exact``, the gradient takes both norms as constants.

    With ``first``, only that many rows count for the columns' norms.
    """
    counted = activations if first is None else activations[:first]  # a slice's gradient is a copy
    scales = column_scales(mean_over(counted.square(), group))
    return unit_rows(activations * (scales if exact else scales.detach()), exact)


def regression_loss(
    features: Tensor, targets: Tensor, size: float, ridge: float, group: Group = None, weights: Tensor | None = None
) -> Tensor:
    """``min over V of size/2 * (mean ||f V - y||^2 + ridge * ||V||^2)``: alternating discriminant optimisation.

    V minimises the term, so holding it constant in the backward pass gives the exact gradient. With ``weights``,
    one a row, each row's squared error is multiplied by its own.
    """
    if weights is not None:
        roots = weights.to(features).sqrt()[:, None]
        features, targets = features * roots, targets * roots
    with torch.no_grad():
        rows, width = features.double(), features.shape[1]
        count = global_sum(rows.new_tensor(len(rows)), group)
        moments = global_sum(rows.T @ torch.cat([rows, targets.double()], dim=1), group) / count
        gram = moments[:, :width] + ridge * torch.eye(width, dtype=rows.dtype, device=rows.device)
        solution = torch.linalg.solve_ex(gram, moments[:, width:]).result.to(features.dtype)
    residual = mean_over((features @ solution - targets).square().sum(1), group)
    return size / 2 * (residual + ridge * solution.square().sum())


def class_mean_start(
    sources: Sequence[PreparedRows],
    labels: Sequence[Tensor],
    noise: Tensor,
    split: bool,
    weights: Sequence[Tensor] | None = None,
) -> Tensor:
    """A projection whose columns take the source's classes in turn, with outputs of about unit size.

    Each column points at its class's mean, less what that shares with the mean of all classes, so it starts
    out responding to one class. A little of ``noise``, which has the projection's shape, tells columns apart.
    """

    def chunks() -> Iterator[tuple[Tensor, Tensor, Tensor | None]]:
        for index, (source, classes) in enumerate(zip(sources, labels, strict=True)):
            for indices, rows in source.chunks():
                own = None if weights is None else weights[index][indices]
                yield split_signs(rows) if split else rows, classes[indices], own

    counts = torch.cat(list(labels)).bincount(None if weights is None else torch.cat(list(weights)))
    n_classes = len(counts)
    sums = torch.zeros(n_classes, len(noise), dtype=torch.float64)
    for rows, classes, own in chunks():
        sums += rows.new_zeros(sums.shape).index_add_(0, classes, rows if own is None else rows * own[:, None].to(rows))
    means = sums / torch.where(counts > 0, counts, 1)[:, None]
    common = torch.nn.functional.normalize(means.mean(0), dim=0)
    distinct = means - (means @ common)[:, None] * common
    distinct[distinct.norm(dim=1) < 1e-6 * means.norm(dim=1)] = 0

    directions = torch.nn.functional.normalize(torch.cat([distinct.T, noise.double()], dim=1), dim=0)
    squares = directions.new_zeros(directions.shape[1])
    for rows, _, _ in chunks():
        squares += (rows @ directions.to(rows.dtype)).double().square().sum(0)
    squares /= counts.sum()
    directions = directions * torch.where(squares > 0, squares, 1).rsqrt()
    return directions[:, torch.arange(noise.shape[1]) % n_classes] + _START_NOISE * directions[:, n_classes:]
