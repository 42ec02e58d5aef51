"""Distances between rows by the target's own distribution. Asking for answers and learning from them share these."""

import torch
from torch import Tensor, nn

from lightning_da.core.linalg import leading_axes

_ROWS, _KNOTS = 1000, 17
_MOST_RANK, _MOST_SCORE = 2.0, 4.0
"""In deviations. Standardised ranks reach the first only in a column that is nearly constant, such as a rare flag."""
_TREES, _OUTPUTS = 30, 16


class ColumnScores(nn.Module):
    """Maps each column to the mean of its standardised rank and its z-score, so that no unit or outlier sets distances.

    The map is linear between knots, and constant beyond the first and the last.
    """

    knots: Tensor
    """Of shape (knots, columns), rising."""
    heights: Tensor
    """What each knot is mapped to."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("knots", torch.zeros(0))
        self.register_buffer("heights", torch.zeros(0))

    def fit(self, rows: Tensor) -> "ColumnScores":
        """The knots are quantiles of each column's distinct values, so a column that is mostly 0 keeps its detail."""
        rows = rows[:: -(-len(rows) // _ROWS)]
        ordered = rows.T.contiguous().sort(1).values
        distinct = (ordered.diff(dim=1, prepend=ordered[:, :1]) > 0).cumsum(1)
        wanted = (distinct[:, -1:] * torch.linspace(0, 1, _KNOTS, device=rows.device)).round().long()
        knots = ordered.gather(1, torch.searchsorted(distinct, wanted))
        ranks = torch.searchsorted(ordered, knots) + torch.searchsorted(ordered, knots, right=True)
        self.knots, self.heights = knots.T.contiguous(), ranks.T.contiguous().to(rows)
        deviation, mean = torch.std_mean(self(rows), 0, correction=0)
        varies = self.knots[-1] - self.knots[0] > 1e-6 * self.knots.abs().amax(0)
        by_rank = ((self.heights - mean) / deviation).clamp(-_MOST_RANK, _MOST_RANK)
        by_value = ((self.knots - rows.mean(0)) / rows.std(0, correction=0)).clamp(-_MOST_SCORE, _MOST_SCORE)
        is_flag = distinct[:, -1] == 1
        self.heights = torch.where(varies, torch.where(is_flag, by_rank, (by_rank + by_value) / 2), 0)
        return self

    def forward(self, rows: Tensor) -> Tensor:
        scores = self.heights[0]
        for knot in range(len(self.knots) - 1):
            start, width = self.knots[knot], self.knots[knot + 1] - self.knots[knot]
            passed = ((rows - start) / torch.where(width > 0, width, 1)).clamp(0, 1)
            scores = scores + passed * (self.heights[knot + 1] - self.heights[knot])
        return scores


def column_importances(rows: Tensor, predictions: Tensor, seed: int) -> Tensor:
    """How much a model's predictions depend on each column, with a mean of 1, from extra trees that imitate it.

    Args:
        rows: Of shape (n, columns).
        predictions: Probabilities or values, of shape (n, outputs).
    """
    from sklearn.ensemble import ExtraTreesRegressor

    step = -(-len(rows) // _ROWS)
    outputs = predictions[::step] - predictions.mean(0)
    outputs = (outputs @ leading_axes(outputs, _OUTPUTS, seed)).squeeze(1)
    trees = ExtraTreesRegressor(_TREES, max_features="sqrt", min_samples_leaf=3, random_state=seed % 2**32)
    trees.fit(rows[::step].cpu().numpy(), outputs.cpu().numpy())
    importances = rows.new_tensor(trees.feature_importances_).nan_to_num() + 1e-12
    return importances / importances.mean()
