"""Row and column scaling: the pipeline's last steps."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from lightning_da.core.errors import check_choice
from lightning_da.inputs.rows import Rows, are_sparse, extremes, is_matrix
from lightning_da.inputs.smoothing import SAVGOL, NormalVariate, SavitzkyGolay, savgol_settings
from lightning_da.inputs.wild import Limits

STEPS = {
    "l2": "each row scaled to length 1",
    "row_sum": "each row divided by its sum",
    "zscore": "each column z-scored per domain",
    "standardize": "each column z-scored with the source's mean and deviation",
    "rescale": "all columns divided by one number, the source's typical deviation",
    "snv": "each row given a mean of 0 and a deviation of 1 (SNV)",
    "savgol": "each row smoothed by Savitzky-Golay",
    "savgol_d1": "each row's first derivative by Savitzky-Golay",
    "savgol_d2": "each row's second derivative by Savitzky-Golay",
}
FEWEST_TO_ZSCORE = 5
"""A target with fewer rows has no scale of its own, and takes the sources'."""
_SCALE_RATIO = 20
_RARE = 0.05
"""Z-scoring blows up columns that fill no more of the rows than this, as most words do."""


def as_steps(preprocess: str | Sequence[str] | None) -> list[str]:
    if preprocess is None or preprocess == "none":
        return []
    steps = list(preprocess) if isinstance(preprocess, Sequence) and not isinstance(preprocess, str) else [preprocess]
    for step in steps:
        if not SAVGOL.fullmatch(str(step)):
            check_choice("preprocess", step, STEPS)
    return steps


def step_words(name: str) -> str:
    if not SAVGOL.fullmatch(name):
        return STEPS[name]
    return f"{STEPS[name.partition('_w')[0]]}, over {savgol_settings(name)[1]} columns"


def new_step(name: str, n_domains: int, n_features: int) -> nn.Module:
    if name in ("l2", "row_sum"):
        return RowScaling(2 if name == "l2" else 1)
    if SAVGOL.fullmatch(name):
        return SavitzkyGolay(name, n_features)
    return NormalVariate() if name == "snv" else ColumnScaling(n_domains, n_features)


def scaling_for(
    sources: Sequence[Rows], limits: Sequence[Limits] | None = None, spares_counts: bool = True
) -> tuple[list[str], str | None]:
    """What ``preprocess=auto`` stands for, and why if that is anything. Only the sources decide, within ``limits``."""
    matrices = [rows for rows in sources if is_matrix(rows)]
    if len(matrices) < len(sources):
        return [], None
    low, high = torch.from_numpy(extremes(matrices, limits))
    varies = high > low
    if not varies.any():
        return [], None
    spans, sizes = (high - low)[varies], torch.maximum(low.abs(), high.abs()).nan_to_num()
    narrow = spans.quantile(0.1, interpolation="lower").item()  # a few near-constant columns prove nothing
    sparse = spares_counts and all(
        are_sparse(rows, limits[index] if limits else None, _RARE) for index, rows in enumerate(matrices)
    )
    if spans.max() > _SCALE_RATIO * narrow and not sparse:
        return ["standardize"], f"the columns' ranges run from {spans.min():.3g} to {spans.max():.3g}"
    if sizes.max() > _SCALE_RATIO * spans.max():
        return ["standardize"], f"the values reach {sizes.max():.3g} but vary by at most {spans.max():.3g}"
    if not 1 / _SCALE_RATIO <= spans.median() <= _SCALE_RATIO:
        # Z-scoring would blow up the columns that are mostly zero, and only their common unit is at fault.
        return ["rescale"], f"a typical column's range is {spans.median():.3g}, far from 1"
    return [], None


class RowScaling(nn.Module):
    """Divides by the L2 norm, or by the sum of absolute values, which for counts is the sum."""

    def __init__(self, order: int) -> None:
        super().__init__()
        self.order = order

    def forward(self, rows: Tensor, domain: int) -> Tensor:
        norms = torch.linalg.vector_norm(rows, self.order, dim=1, keepdim=True)
        return rows / torch.where(norms > 0, norms, 1)


class ColumnScaling(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, n_domains: int, n_features: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(n_domains, n_features, dtype=torch.float64))
        self.register_buffer("deviation", torch.ones(n_domains, n_features, dtype=torch.float64))

    def fit(self, name: str, chunks: Callable[[int], Iterable[Tensor]], target_size: int) -> None:
        """``chunks(domain)`` gives that domain's rows as they reach this step, in float64."""
        domains = range(len(self.mean))
        pools: list[tuple[Any, Sequence[int]]]
        pools = [(index, [index]) for index in domains] if name == "zscore" else [(..., domains[:-1])]
        if name == "zscore" and target_size < FEWEST_TO_ZSCORE:
            pools[-1] = (domains[-1], domains[:-1])
        for served, members in pools:
            mean, deviation = _mean_and_deviation(chunk for member in members for chunk in chunks(member))
            if name == "rescale":
                mean, deviation = torch.zeros_like(mean), deviation.square().mean().sqrt()
            self.mean[served], self.deviation[served] = mean, torch.where(deviation > 0, deviation, 1)

    def fit_target(self, chunks: Iterable[Tensor]) -> None:
        """Z-score a new target by its own statistics."""
        mean, deviation = _mean_and_deviation(chunks)
        self.mean[-1], self.deviation[-1] = mean, torch.where(deviation > 0, deviation, 1)

    def forward(self, rows: Tensor, domain: int) -> Tensor:
        return (rows - self.mean[domain].to(rows.dtype)) / self.deviation[domain].to(rows.dtype)


def _mean_and_deviation(chunks: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
    """The population deviation, with 0 for a constant column."""
    count, origin, sums = 0, torch.zeros(()), torch.zeros(())
    for chunk in chunks:
        if count == 0:
            origin = chunk[0].clone()  # sums about a real row lose nothing to a large offset
        shifted = chunk - origin
        sums = sums + torch.stack([shifted.sum(0), shifted.square().sum(0)])
        count += len(chunk)
    offset, square = sums / count
    mean, deviation = origin + offset, (square - offset.square()).clamp(min=0).sqrt()
    return mean, torch.where(deviation > 1e-12 * mean.abs(), deviation, 0)
