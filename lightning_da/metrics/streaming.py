"""The discrepancies made of sums, as torchmetrics Metrics: the gap between two whole data sets."""

import math

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from lightning_da.core.errors import InputError, check_integer
from lightning_da.metrics._cmd import summed_gaps
from lightning_da.metrics._coral import covariance_gap
from lightning_da.metrics._dwmd import DWMD, SMD, moment_series
from lightning_da.metrics.moments import power_sums


class _DatasetGap(Metric):
    """Accumulates float64 sums for the source (index 0) and the target (index 1)."""

    is_differentiable = False
    higher_is_better = False
    full_state_update = False
    counts: Tensor
    sums: Tensor

    def __init__(self, n_features: int, n_sums: int) -> None:
        super().__init__()
        check_integer("n_features", n_features)
        check_integer("order", n_sums)
        self.n_features, self.n_sums = n_features, n_sums
        self.add_state("counts", torch.zeros(2, dtype=torch.int64), dist_reduce_fx="sum")
        self.add_state("sums", torch.zeros(2, n_sums, n_features, dtype=torch.float64), dist_reduce_fx="sum")

    def update(self, source: Tensor | None = None, target: Tensor | None = None) -> None:
        """Add rows of either domain, or of both."""
        given = [(index, rows) for index, rows in enumerate((source, target)) if rows is not None]
        for _, rows in given:
            if rows.ndim != 2 or rows.shape[1] != self.n_features:
                raise InputError(f"Expected rows of shape (n, {self.n_features}); got {tuple(rows.shape)}.")
        for index, rows in given:
            self.counts[index] += len(rows)
            self.sums[index] += self._sums(rows.detach().double())

    def _sums(self, rows: Tensor) -> Tensor:
        return power_sums(rows, self.n_sums)

    def _means(self) -> Tensor:
        if not self.counts.all():
            raise InputError(f"Each domain needs a row; source and target have {self.counts.tolist()}.")
        return self.sums / self.counts[:, None, None]


class LinearMMDMetric(_DatasetGap):
    """``linear_mmd`` over all rows given to ``update(source=..., target=...)``."""

    def __init__(self, n_features: int) -> None:
        super().__init__(n_features, 1)

    def compute(self) -> Tensor:
        source, target = self._means()
        return (source - target).square().sum()


class CORALMetric(_DatasetGap):
    """``coral`` over all rows given to ``update(source=..., target=...)``."""

    def __init__(self, n_features: int) -> None:
        super().__init__(n_features, n_features + 1)

    def _sums(self, rows: Tensor) -> Tensor:
        return torch.cat([rows.sum(0, keepdim=True), rows.T @ rows])

    def compute(self) -> Tensor:
        means = self._means()
        counts = self.counts.double()[:, None, None]
        source, target = (means[:, 1:] - means[:, :1].mT * means[:, :1]) * counts / (counts - 1).clamp(min=1)
        return covariance_gap(source, target)


class CMDMetric(_DatasetGap):
    """``cmd`` over all rows given to ``update(source=..., target=...)``."""

    def __init__(self, n_features: int, order: int = 5) -> None:
        super().__init__(n_features, order)

    def compute(self) -> Tensor:
        means = self._means()
        mean = means[:, 0]
        raw = [torch.ones_like(mean), *means.unbind(1)]
        central = [
            torch.stack([math.comb(n, k) * raw[k] * (-mean) ** (n - k) for k in range(n + 1)]).sum(0)
            for n in range(2, self.n_sums + 1)
        ]
        source, target = torch.stack([mean, *central], dim=1)
        return summed_gaps(source, target)


class DWMDMetric(_DatasetGap):
    """``dwmd`` over all rows given to ``update(source=..., target=...)``.

    Args:
        n_features: The rows' width.
        metric: A :class:`DWMD` whose settings to use.
        weights: Fixed column weights. Without them the rows are kept until ``compute``, because the
            one-class SVM needs two passes; with them memory does not grow with the rows.
    """

    source_rows: list[Tensor]
    target_rows: list[Tensor]

    def __init__(self, n_features: int, metric: DWMD | None = None, weights: Tensor | None = None) -> None:
        metric = DWMD() if metric is None else metric
        super().__init__(n_features, metric.order)
        self.metric, self.weights = metric, weights
        if weights is None:
            self.add_state("source_rows", [], dist_reduce_fx="cat")
            self.add_state("target_rows", [], dist_reduce_fx="cat")

    def update(self, source: Tensor | None = None, target: Tensor | None = None) -> None:
        super().update(source, target)
        if self.weights is None:
            no_rows = self.sums.new_zeros(0, self.n_features)  # every rank must hold the same dtype and shape
            self.source_rows.append(no_rows if source is None else source.detach().double())
            self.target_rows.append(no_rows if target is None else target.detach().double())

    def compute(self) -> Tensor:
        source, target = self._means()
        metric, weights = self.metric, self.weights
        if weights is None:
            weights = metric.compute_weights(dim_zero_cat(self.source_rows), dim_zero_cat(self.target_rows))
        return moment_series(source - target, weights, metric.psi, metric.c, metric.beta, metric.reduction)


class SMDMetric(DWMDMetric):
    """``smd`` over all rows given to ``update(source=..., target=...)``; see :class:`DWMDMetric`."""

    def __init__(self, n_features: int, metric: DWMD | None = None, weights: Tensor | None = None) -> None:
        flat = None if weights is None else weights.mean().expand_as(weights)
        super().__init__(n_features, SMD() if metric is None else SMD(**metric.settings()), flat)
