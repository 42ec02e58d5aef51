"""An estimate of the target's class shares, and source batches that follow it."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot

from lightning_da.core.distributed import Group, gather_rows, global_sum, mean_over, row_span

_LEAST_SHARE = 0.01
"""Of an even share. No class is written off for good."""


def batch_shares(labels: Tensor, n_classes: int, group: Group = None) -> Tensor:
    """The class shares of the global batch, with one more row for each class so that none is zero."""
    counts = global_sum(labels.bincount(minlength=n_classes), group) + 1
    return counts / counts.sum()


class TargetShares(nn.Module):
    """Black-box shift estimation (Lipton et al. 2018), a step at a time.

    With ``C[:, j]`` the mean probabilities of source class ``j``, and ``m`` those of the target, each update
    minimises ``||C q - m||^2 + inertia * ||q - q_before||^2``. An uninformed classifier thus changes nothing.
    """

    shares: Tensor

    def __init__(self, n_classes: int, inertia: float) -> None:
        super().__init__()
        self.inertia = inertia
        self.register_buffer("shares", torch.full((n_classes,), 1 / n_classes))

    @torch.no_grad()
    def update(self, source: Tensor, labels: Tensor, target: Tensor, group: Group = None) -> None:
        """``source`` and ``target`` are class probabilities."""
        n_classes, before = len(self.shares), self.shares.double()
        sums = global_sum(source.double().T @ one_hot(labels, n_classes).double(), group)
        identity = torch.eye(n_classes).to(sums)
        confusion = torch.where(sums.sum(0) > 0, normalize(sums, p=1, dim=0), identity)
        error = mean_over(target.double(), group) - confusion @ before
        step = torch.linalg.solve(confusion.T @ confusion + self.inertia * identity, confusion.T @ error)
        self.shares = normalize((before + step).clamp(min=_LEAST_SHARE / n_classes), p=1, dim=0).to(self.shares)

    def resample(self, rows: Tensor, labels: Tensor, group: Group = None) -> Tensor:
        """One source's rows, repeated or dropped so that the global batch has the estimated shares.

        Any metric can take these, which is not true of weights. The sampling is systematic, and draws no random number.
        """
        everyone, (start, size) = gather_rows(labels, group), row_span(labels, group)
        if size == 0:
            return rows
        order = everyone.argsort(stable=True)
        weights = (self.shares.double() / everyone.bincount(minlength=len(self.shares)).clamp(min=1))[everyone[order]]
        ends = (size * weights.cumsum(0) / weights.sum() + 0.382).floor().long()  # not 0.5, where even shares tie
        copies = torch.empty_like(order)
        copies[order] = ends.diff(prepend=ends.new_zeros(1))
        return rows.repeat_interleave(copies[start : start + len(rows)], dim=0)
