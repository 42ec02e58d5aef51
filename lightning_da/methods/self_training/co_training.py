"""Self-training on several views of each row, which share their pseudo-labels (after Blum and Mitchell 1998)."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize

from lightning_da.methods.self_training.committee import COMMITTEE, Member, View, self_train, with_answers
from lightning_da.methods.self_training.labelled_rows import SelfTraining, Sphere
from lightning_da.methods.target_sample import Answered

WIDTH = 128
"""The principal components of each view."""
MEMBERS = (COMMITTEE[1], COMMITTEE[3])
"""Those that keep the directions in which the source's classes do not differ, since the target's may."""


class CoTraining(SelfTraining):
    """Each view has its own discriminant and neighbours, and learns from the rows that the views together are sure of.

    Args:
        views: Runs of columns that follow each other.
        weights: Their shares of the vote.
        keeps_shares: Whether the target is taken to have the source's class shares.
    """

    def __init__(
        self,
        source: Tensor,
        labels: Tensor,
        target: Tensor,
        seed: int,
        views: Sequence[slice],
        weights: Tensor,
        keeps_shares: bool,
    ) -> None:
        spheres, sphere = [Sphere().fit(source[:, view], target[:, view], seed, WIDTH) for view in views], Sphere()
        sphere.mean = torch.cat([each.mean for each in spheres])
        sphere.axes = torch.block_diag(*(each.axes for each in spheres))
        self.widths, self.weights = [each.axes.shape[1] for each in spheres], weights.tolist()
        super().__init__(source, labels, target, seed, sphere, keeps_shares)

    def committee(
        self,
        source: Tensor,
        labels: Tensor,
        target: Tensor,
        keep_shares: bool,
        members: Sequence[Member],
        answered: Answered | None = None,
    ) -> Tensor:
        """Of the ``MEMBERS``, as many vote as ``members`` asks for."""
        shares = labels.bincount().to(source) / len(labels) if keep_shares else None
        source, labels = with_answers(source, labels, target, answered)
        parts = zip(self._apart(source), self._apart(target), self.weights, strict=True)
        views = [View.of(*part) for part in parts]
        votes = [self_train(views, labels, member, shares, answered) for member in MEMBERS[: len(members)]]
        return torch.stack(votes).mean(0)

    def _apart(self, unit_rows: Tensor) -> list[Tensor]:
        """Each view on a sphere of its own."""
        height, *parts = unit_rows.split([1, *self.widths], 1)
        return [normalize(torch.cat([height, part], 1)) for part in parts]
