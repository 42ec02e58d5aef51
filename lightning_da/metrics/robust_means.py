"""Each column's mean without its outliers, for all columns at once."""

import torch
from torch import Tensor

from lightning_da.core.distributed import Group, gather_rows, global_sum, mean_over

# The grid, in standard deviations. The odd spacing keeps round numbers off the cell edges.
_SPACING = 0.1237
_HALF_CELLS = 48
_MAX_ITERATIONS = 30  # later rounds shuffle mass within flat stretches and hardly move the means
_TOLERANCE = 1e-3


@torch.no_grad()
def trimmed_means(rows: Tensor, nu: float, group: Group = None) -> Tensor:
    """Column means without the lowest and the highest ``nu / 2`` of the rows."""
    ordered = gather_rows(rows.double(), group).sort(0).values
    cut = int(len(ordered) * nu / 2)
    return ordered[cut : len(ordered) - cut].mean(0)


@torch.no_grad()
def one_class_means(rows: Tensor, nu: float, group: Group = None) -> Tensor:
    """Column means over the rows that a one-class SVM, fitted to that column alone, keeps as normal.

    The SVM has a Gaussian kernel with ``gamma = 1 / variance``. Once the columns are standardised
    and counted into one grid they all share a kernel matrix, and the counts add up across ranks.
    The dual solution says how much of each cell is outlying: a share ``nu`` of the rows in all.
    Tied rows on the boundary are thus dropped in proportion, and some rows are always kept.
    """
    rows = rows.double()
    mean = mean_over(rows, group)
    centred = rows - mean
    deviation = mean_over(centred.square(), group).sqrt()
    # A constant column may be left with rounding noise, which must not be stretched over the grid.
    step = torch.where(deviation > 1e-12 * mean.abs(), deviation * _SPACING, torch.inf)
    cells = (centred / step).nan_to_num().round().clamp(-_HALF_CELLS, _HALF_CELLS).long() + _HALF_CELLS

    tallies = rows.new_zeros(2, 2 * _HALF_CELLS + 1, rows.shape[1])
    tallies[0].scatter_add_(0, cells, rows.new_ones(()).expand_as(centred))
    tallies[1].scatter_add_(0, cells, centred)
    counts, sums = global_sum(tallies, group).transpose(1, 2)

    shares = counts / counts.sum(1, keepdim=True)
    kept = shares - nu * _solve_dual((shares / nu).float().contiguous()).double()
    return mean + (kept * sums / counts.clamp(min=1)).sum(1) / kept.sum(1)


def _solve_dual(caps: Tensor) -> Tensor:
    """Minimise ``a' K a`` with ``0 <= a <= caps`` and ``sum(a) = 1`` for each row of ``caps``.

    Sequential minimal optimisation: each round moves mass between every problem's most violating pair.
    """
    grid = torch.arange(caps.shape[1], device=caps.device, dtype=caps.dtype) * _SPACING
    kernel = torch.exp(-(grid[:, None] - grid).square().clamp(max=30))  # the clamp avoids slow denormals

    # Start from the trimmed mean's answer: half of the mass in each tail.
    below = caps.cumsum(1) - caps
    above = caps.sum(1, keepdim=True) - below - caps
    alpha = ((0.5 - below).clamp(min=0).minimum(caps) + (0.5 - above).clamp(min=0).minimum(caps)).minimum(caps)
    with torch.autocast(caps.device.type, enabled=False):
        score = alpha @ kernel

    solution = torch.empty_like(alpha)
    unsolved = torch.arange(len(caps), device=caps.device)
    for iteration in range(_MAX_ITERATIONS):
        low, up = score.masked_fill(alpha >= caps, torch.inf).min(1, keepdim=True)
        high, down = score.masked_fill(alpha <= 0, -torch.inf).max(1, keepdim=True)
        violation = torch.where(high - low > _TOLERANCE, high - low, 0)
        curvature = (2 - 2 * kernel[up, down]).clamp(min=1e-6)
        cap, rising, falling = caps.gather(1, up), alpha.gather(1, up), alpha.gather(1, down)
        move = (violation / curvature).minimum(cap - rising).minimum(falling)
        alpha.scatter_(1, down, falling - move)
        alpha.scatter_(1, up, torch.where(move == cap - rising, cap, rising + move))
        score.addcmul_(move, kernel[up[:, 0]] - kernel[down[:, 0]])
        if iteration % 10 == 9:
            solution[unsolved] = alpha
            active = violation[:, 0] > 0
            unsolved, alpha, caps, score = unsolved[active], alpha[active], caps[active], score[active]
            if not len(unsolved):
                break
    return solution
