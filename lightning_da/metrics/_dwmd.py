"""Dimensional weighted orderwise moment discrepancy (Wei et al. 2020), and its unweighted form SMD.

The equations are reconstructed from the paper's prose; docs/dwmd.md lists the choices made.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from lightning_da.core.distributed import Group, mean_over
from lightning_da.core.errors import InputError, check_choice, check_integer, check_number
from lightning_da.metrics.base import Discrepancy, Members, discrepancy
from lightning_da.metrics.moments import class_moments, raw_moments
from lightning_da.metrics.robust_means import one_class_means, trimmed_means

ORDER, PSI, C, BETA, NU, FLOOR = 5, 0.1, 0.05, 1.0, 0.1, 0.05
_ROBUST_MEANS = {"one_class_svm": one_class_means, "trimmed_mean": trimmed_means}
_REDUCTIONS: dict[str, Callable[..., Tensor]] = {"mean": torch.mean, "sum": torch.sum, "l2": torch.linalg.vector_norm}
_TAU_TOLERANCE = 1e-6  # relative to the features' root mean square


def _check_series(order: int, psi: float, c: float, beta: float, reduction: str) -> None:
    check_integer("order", order)
    check_number("psi", psi, above=0)
    check_number("c", c, above=0)
    check_number("beta", beta, above=0, at_most=1)
    check_choice("reduction", reduction, _REDUCTIONS)


def _check_weighting(weighting: str, nu: float, floor: float) -> None:
    check_choice("weighting", weighting, _ROBUST_MEANS)
    check_number("nu", nu, above=0, below=1)
    check_number("floor", floor, above=0, at_most=1)


@discrepancy
def dwmd_weights(
    source: Tensor,
    target: Tensor,
    group: Group = None,
    *,
    weighting: str = "one_class_svm",
    nu: float = NU,
    floor: float = FLOOR,
) -> Tensor:
    """DWMD's column weights ``tau / max(tau)``, of shape (d,) and without gradient.

    ``tau`` is the gap between the domains' outlier-free column means. If no column has a gap,
    all weights are 1.

    Args:
        source: Features of shape (n_source, d).
        target: Features of shape (n_target, d).
        group: The ranks whose rows together form the batch; by default, this process alone.
        weighting: How outliers are found: ``one_class_svm`` or ``trimmed_mean``.
        nu: The share of rows taken as outliers.
        floor: The least weight, so that a column with equal means and unequal spreads still counts.
    """
    _check_weighting(weighting, nu, floor)
    source, target = source.detach().double(), target.detach().double()
    robust_means = _ROBUST_MEANS[weighting]
    tau = (robust_means(source, nu, group) - robust_means(target, nu, group)).abs()
    size = mean_over(torch.cat([source, target]).square(), group).mean().sqrt()
    return torch.where(tau.max() > _TAU_TOLERANCE * size, (tau / tau.max()).clamp(min=floor), 1)


def moment_series(gaps: Tensor, weights: Tensor, psi: float, c: float, beta: float, reduction: str) -> Tensor:
    """DWMD from the signed gaps between the domains' raw moments, of shape (..., order, d)."""
    if weights.shape != gaps.shape[-1:]:
        raise InputError(f"weights must have one entry a column, {gaps.shape[-1]}; got shape {tuple(weights.shape)}.")
    gaps = gaps.abs()
    if beta != 1:  # the slope at a gap of 0 is infinite; take it as 0
        gaps = torch.where(gaps == 0, 0, torch.where(gaps == 0, 1, gaps) ** beta)
    orders = torch.arange(1, gaps.shape[-2] + 1, device=gaps.device, dtype=gaps.dtype)[:, None]
    per_column = (torch.exp(-psi * orders / weights.detach().to(gaps)) * (gaps / (c + gaps))).sum(-2)
    return _REDUCTIONS[reduction](per_column, dim=-1)


@discrepancy
def dwmd(
    source: Tensor,
    target: Tensor,
    group: Group = None,
    *,
    weights: Tensor | None = None,
    order: int = ORDER,
    psi: float = PSI,
    c: float = C,
    beta: float = BETA,
    reduction: str = "mean",
) -> Tensor:
    """``D[k] = sum_n exp(-psi * n / w[k]) * g[n, k]^beta / (c + g[n, k]^beta)``, reduced over columns k.

    ``g[n, k]`` is the absolute gap between the domains' n-th raw moments in column k.

    Args:
        source: Features of shape (n_source, d).
        target: Features of shape (n_target, d).
        group: The ranks whose rows together form the batch; by default, this process alone.
        weights: The positive column weights w; by default :func:`dwmd_weights` of these rows.
        order: The last order of the series.
        psi: How fast later orders fade.
        c: The gap at which a term reaches half its maximum.
        beta: The gaps' exponent, at most 1.
        reduction: How the columns become one number: ``mean``, ``sum`` or ``l2``.

    Examples:
        >>> import torch
        >>> from lightning_da.metrics import dwmd
        >>> source = torch.tensor([[0.0], [1.0]])
        >>> dwmd(source, source).item()
        0.0
        >>> round(dwmd(source, source + 0.05, order=1).item(), 3)  # exp(-0.1) * 0.05 / (0.05 + 0.05)
        0.452
    """
    _check_series(order, psi, c, beta, reduction)
    if weights is None:
        weights = dwmd_weights(source, target, group)
    gaps = raw_moments(source, order, group) - raw_moments(target, order, group)
    return moment_series(gaps, weights, psi, c, beta, reduction)


def smd(
    source: Tensor,
    target: Tensor,
    group: Group = None,
    *,
    weights: Tensor | None = None,
    order: int = ORDER,
    psi: float = PSI,
    c: float = C,
    beta: float = BETA,
    reduction: str = "mean",
) -> Tensor:
    """:func:`dwmd` with every column's weight replaced by the mean weight."""
    if weights is None:
        weights = dwmd_weights(source, target, group)
    flat = weights.mean().expand_as(weights)
    return dwmd(source, target, group, weights=flat, order=order, psi=psi, c=c, beta=beta, reduction=reduction)


class DWMD(Discrepancy):
    """Module form of :func:`dwmd`, which takes the arguments of that and of :func:`dwmd_weights`.

    In training mode the column weights are kept for ``refresh_every`` calls, so give each matched layer
    its own instance. In evaluation mode every call computes its own and leaves the kept ones alone.
    """

    default_weight, default_class_weight = 0.5, 4.0

    def __init__(
        self,
        order: int = ORDER,
        psi: float = PSI,
        c: float = C,
        beta: float = BETA,
        reduction: str = "mean",
        weighting: str = "one_class_svm",
        nu: float = NU,
        floor: float = FLOOR,
        refresh_every: int = 25,
    ) -> None:
        super().__init__()
        _check_series(order, psi, c, beta, reduction)
        _check_weighting(weighting, nu, floor)
        check_integer("refresh_every", refresh_every)
        self.order, self.psi, self.c, self.beta, self.reduction = order, psi, c, beta, reduction
        self.weighting, self.nu, self.floor, self.refresh_every = weighting, nu, floor, refresh_every
        self.column_weights: Tensor | None = None
        self._calls = 0

    def compute_weights(self, source: Tensor, target: Tensor, group: Group = None) -> Tensor:
        return dwmd_weights(source, target, group, weighting=self.weighting, nu=self.nu, floor=self.floor)

    def _current_weights(self, source: Tensor, target: Tensor, group: Group) -> Tensor:
        weights = self.column_weights
        due = not self.training or self._calls % self.refresh_every == 0
        if due or weights is None or weights.shape != source.shape[1:]:
            weights = self.compute_weights(source, target, group)
        if self.training:
            self.column_weights = weights
            self._calls += 1
        return weights

    def by_class(self, source: Tensor, target: Tensor, members: Members, group: Group = None) -> Tensor:
        """All classes share the whole batch's column weights: a class has too few rows for its own one-class SVM.

        ``c`` grows by the square root of the number of classes, as the gaps' sampling noise does.
        """
        weights = self._current_weights(source, target, group)
        gaps = class_moments(source, members.source, self.order, group)
        gaps = gaps - class_moments(target, members.target, self.order, group)
        c = self.c * max(1, len(gaps)) ** 0.5
        return moment_series(gaps, weights, self.psi, c, self.beta, self.reduction).to(source.dtype)

    def forward(self, source: Tensor, target: Tensor, group: Group = None) -> Tensor:
        return dwmd(
            source,
            target,
            group,
            weights=self._current_weights(source, target, group),
            order=self.order,
            psi=self.psi,
            c=self.c,
            beta=self.beta,
            reduction=self.reduction,
        )

    def get_extra_state(self) -> dict[str, Any]:
        return {"calls": self._calls, "column_weights": self.column_weights}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self._calls, self.column_weights = state["calls"], state["column_weights"]


class SMD(DWMD):
    """Module form of :func:`smd`, with the arguments of :class:`DWMD`."""

    def compute_weights(self, source: Tensor, target: Tensor, group: Group = None) -> Tensor:
        weights = super().compute_weights(source, target, group)
        return weights.mean().expand_as(weights).clone()
