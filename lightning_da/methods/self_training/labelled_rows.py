"""Self-training on one problem, and the classifier that carries its labels over to new rows."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot, pad

from lightning_da.core.linalg import leading_axes
from lightning_da.methods.pooling import pooled
from lightning_da.methods.self_training.committee import (
    COMMITTEE,
    ClassMoments,
    Member,
    discriminant,
    to_sphere,
    typical_height,
    vote,
)
from lightning_da.methods.target_sample import Answered

_WIDTH = 512
_FEATURES = 64
_NEIGHBOURS = 10
_SAME_ROW = 1e-6
_LEAST_PROBABILITY = 1e-12
SHARES_CHANGED = 0.3
"""The total variation between the source's and the predicted class shares beyond which the change is taken as real."""
CLASSIFIER_VOTE = 0.2
"""The share of the vote that the source's classifier keeps beside the committee."""


class Sphere(nn.Module):
    """Where self-training works: both domains' leading principal components, as unit rows."""

    mean: Tensor
    axes: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in ("mean", "axes"):
            self.register_buffer(name, torch.zeros(0))

    def fit(self, source: Tensor, target: Tensor, seed: int, width: int = _WIDTH) -> "Sphere":
        self.mean = source.mean(0)
        rows = torch.cat([source, target]) - self.mean
        axes = leading_axes(normalize(rows, eps=1e-30), width, seed)
        self.axes = axes / typical_height(rows @ axes)
        return self

    def forward(self, rows: Tensor) -> Tensor:
        return to_sphere((rows - self.mean) @ self.axes, 1.0)


class LabelledRows(nn.Module):
    """Interpolates the class probabilities of stored rows, in a projection that draws each class together.

    The weights are Shepard's inverse squared distances, cut off smoothly after the nearest few rows. So a stored
    row gets its own probabilities back, and any other row a vote of its neighbours.
    """

    centre: Tensor
    projection: Tensor
    rows: Tensor
    probabilities: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.sphere = Sphere()
        for name in ("centre", "projection", "rows", "probabilities"):
            self.register_buffer(name, torch.zeros(0))

    def fill(self, source: Tensor, labels: Tensor, target: Tensor, probabilities: Tensor, seed: int) -> None:
        """Store both domains' rows, as ``self.sphere`` gave them."""
        rows, n_classes = torch.cat([source, target]), probabilities.shape[1]
        known = torch.cat([labels, probabilities.argmax(1)])
        self.centre, projection = discriminant(ClassMoments.of(rows, known, n_classes), shrinkage=1.0, residual=0.4)
        projection = projection @ leading_axes((rows - self.centre) @ projection, n_classes + _FEATURES, seed)
        self.projection = projection / typical_height((rows - self.centre) @ projection)
        self.rows = self._project(rows)
        self.probabilities = torch.cat([one_hot(labels, n_classes).to(rows), probabilities])

    def forget_source_rows(self) -> None:
        """Those with certain labels, which include any answers, give way to means within their classes."""
        if len(self.rows) == 0:
            return
        certainty, labels = self.probabilities.max(1)
        is_source, classes = certainty == 1, torch.eye(self.probabilities.shape[1]).to(self.rows)
        means = {
            label: normalize(pooled(self.rows[is_source & (labels == label)]))
            for label in labels[is_source].unique().tolist()
        }
        own = [classes[label].expand(len(rows), -1) for label, rows in means.items()]
        self.rows = torch.cat([*means.values(), self.rows[~is_source]])
        self.probabilities = torch.cat([*own, self.probabilities[~is_source]])

    def _project(self, unit_rows: Tensor) -> Tensor:
        return to_sphere((unit_rows - self.centre) @ self.projection, 1.0)

    def embed(self, rows: Tensor) -> Tensor:
        return self._project(self.sphere(rows))

    def is_familiar(self, features: Tensor) -> Tensor:
        """Whether each row is as near to a stored one as nine in ten of those are to another."""
        own = self.rows[:: 1 + len(self.rows) // 1000]
        usual = (own @ self.rows.T).topk(2).values[:, 1].quantile(0.1)
        return torch.cat([(part @ self.rows.T).amax(1) for part in features.split(1000)]) >= usual

    def classify(self, features: Tensor) -> Tensor:
        nearest = (features @ self.rows.T).topk(min(_NEIGHBOURS + 1, len(self.rows))).indices
        # From differences, since inner products cannot tell a stored row from one close by.
        closeness = 1 / ((self.rows[nearest] - features[:, None]).square().sum(2) + _SAME_ROW)
        weights = closeness - 0.999 * closeness.amin(1, keepdim=True)
        votes = (weights[:, :, None] * self.probabilities[nearest]).sum(1) / weights.sum(1, keepdim=True)
        return votes.clamp(min=_LEAST_PROBABILITY).log()


class SelfTraining:
    """The committee's work on one problem, until it is kept as :class:`LabelledRows`.

    Args:
        sphere: By default one is fitted to both domains.
        keeps_shares: Whether the target is taken to have the source's class shares. By default a first vote decides.
    """

    def __init__(
        self,
        source: Tensor,
        labels: Tensor,
        target: Tensor,
        seed: int,
        sphere: Sphere | None = None,
        keeps_shares: bool | None = None,
    ) -> None:
        self.sphere, self.labels, self.seed = sphere or Sphere().fit(source, target, seed), labels, seed
        self.source, self.target, sizes = self.sphere(source), self.sphere(target), labels.bincount()
        scouted = self.committee(self.source, labels, self.target, False, COMMITTEE[:1]).argmax(1)
        scouted = scouted.bincount(minlength=len(sizes))
        self.moved = (scouted / len(target) - sizes / len(labels)).abs().sum().item() / 2
        self.keeps_shares = self.moved < SHARES_CHANGED if keeps_shares is None else keeps_shares
        self.opinions: list[tuple[Tensor, Tensor | float]] = []
        """Other probabilities of the target's rows, each with the share of the vote that it then takes."""
        self.last_word: Callable[[Tensor], Tensor] | None = None
        """Revises the votes after those."""
        self.sharpness = source.new_ones(1)

    def committee(
        self,
        source: Tensor,
        labels: Tensor,
        target: Tensor,
        keep_shares: bool,
        members: Sequence[Member],
        answered: Answered | None = None,
    ) -> Tensor:
        """The :func:`vote` on rows that have passed the sphere."""
        return vote(source, labels, target, keep_shares, members, answered)

    def describe_shares(self) -> str:
        return f"The predicted class shares differ from the source's by {self.moved:.0%} of the rows, so they are " + (
            "drawn toward the source's." if self.keeps_shares else "left free."
        )

    @cached_property
    def votes(self) -> Tensor:
        """Without any answer."""
        return self.vote_with(None)

    def vote_with(self, answered: Answered | None) -> Tensor:
        has_new_class = answered is not None and bool(answered.labels.max() > self.labels.max())
        votes = self.committee(
            self.source, self.labels, self.target, self.keeps_shares and not has_new_class, COMMITTEE, answered
        )
        for opinion, share in self.opinions:
            votes = votes.lerp(pad(opinion, (0, votes.shape[1] - opinion.shape[1])), share)
        votes = self.last_word(votes) if self.last_word else votes
        return votes if answered is None else answered.clamp(votes)

    def held_out_votes(self, source: Tensor, labels: Tensor, folds: Iterable[tuple[Tensor, Tensor]]) -> Tensor:
        """The source's probabilities when each fold, a mask of known and one of held-out rows, plays the target."""
        rows = self.sphere(source)
        held_out = rows.new_empty(len(rows), int(labels.max()) + 1)
        for known, held in folds:
            held_out[held] = self.committee(rows[known], labels[known], rows[held], self.keeps_shares, COMMITTEE[:2])
        return held_out

    def keep(self, result: LabelledRows, answered: Answered | None) -> None:
        result.sphere = self.sphere
        votes = self.vote_with(answered) if answered else self.votes
        result.fill(self.source, self.labels, self.target, votes, self.seed)
