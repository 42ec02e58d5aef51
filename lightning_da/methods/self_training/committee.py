"""Self-training: a discriminant projection and the target's pseudo-labels, refined in turn.

The loop is that of selective pseudo-labelling (Wang and Breckon 2020). Beyond it, labels are smoothed over the
target's neighbour graph, and a committee of differently regularised runs votes. Rows are samples.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from lightning_da.core.linalg import nearest_rows
from lightning_da.methods.pseudo_labels import class_sums, most_confident
from lightning_da.methods.target_sample import Answered

_ROUNDS = 10
_TEMPERATURE = 0.1
_NEIGHBOURS = 6
_SMOOTHING_STEPS = 10
_ANSWER_ROWS = 10
"""An answer counts as so many source rows, but once among its neighbours: asked rows lie at the classes' borders."""
_TINY = 1e-12


class Member(NamedTuple):
    shrinkage: float
    """What is added to the within-class covariance, in units of its mean eigenvalue."""
    residual: float
    """The weight of the directions in which the class means do not differ."""
    target_share: float
    """How far a prototype moves from the source's class mean to the target's."""
    smoothing: float
    """The share of a row's label that comes from its neighbours."""
    width: int
    """How many of the leading columns it uses."""


COMMITTEE = (
    Member(shrinkage=1.0, residual=0.0, target_share=0.5, smoothing=0.8, width=256),
    Member(shrinkage=0.3, residual=0.4, target_share=0.5, smoothing=0.6, width=256),
    Member(shrinkage=3.0, residual=0.0, target_share=0.0, smoothing=0.6, width=256),
    Member(shrinkage=0.1, residual=0.4, target_share=0.0, smoothing=0.6, width=512),
    Member(shrinkage=0.3, residual=0.4, target_share=0.5, smoothing=0.6, width=512),
)


def to_sphere(centred: Tensor, height: Tensor | float) -> Tensor:
    """Unit rows with one more column. That column keeps a row's length, which matters when there are few columns."""
    return normalize(torch.cat([torch.ones_like(centred[:, :1]) * height, centred], dim=1))


def typical_height(centred: Tensor) -> Tensor:
    """The size of a typical entry, for :func:`to_sphere`."""
    return (centred.square().mean(1).median().sqrt()).clamp(min=_TINY)


def neighbour_graph(rows: Tensor) -> Tensor:
    """The sparse matrix that averages over each row's nearest rows, and the rows that it is nearest to."""
    size, nearest = len(rows), nearest_rows(rows, _NEIGHBOURS)
    own = torch.arange(size, device=nearest.device)[:, None].expand_as(nearest)
    edges = torch.cat([torch.stack([own, nearest]), torch.stack([nearest, own])], dim=1).flatten(1)
    weights = 1 / edges[0].bincount()[edges[0]].to(rows)
    return torch.sparse_coo_tensor(edges, weights, (size, size), check_invariants=False).coalesce()


def smooth(graph: Tensor, probabilities: Tensor, share: float, answered: Answered | None = None) -> Tensor:
    """Label propagation (Zhou et al. 2004). Answered rows keep their answers."""
    smoothed = probabilities
    for _ in range(_SMOOTHING_STEPS):
        smoothed = probabilities.lerp(graph @ (answered.clamp(smoothed) if answered else smoothed), share)
    return answered.clamp(smoothed) if answered else smoothed


class ClassMoments(NamedTuple):
    """What a discriminant needs to know of some labelled rows."""

    sizes: Tensor
    means: Tensor
    scatter: Tensor
    """About each row's class mean."""

    @classmethod
    def of(cls, rows: Tensor, labels: Tensor, n_classes: int) -> "ClassMoments":
        sizes = labels.bincount(minlength=n_classes)[:, None].to(rows)
        means = class_sums(rows, labels, n_classes) / sizes.clamp(min=1)
        residuals = rows - means[labels]
        return cls(sizes, means, residuals.T @ residuals)

    def joined(self, other: "ClassMoments") -> "ClassMoments":
        sizes, gaps = self.sizes + other.sizes, other.means - self.means
        scatter = self.scatter + other.scatter + gaps.T @ (gaps * self.sizes * other.sizes / sizes)
        return ClassMoments(sizes, self.means + gaps * other.sizes / sizes, scatter)


def discriminant(classes: ClassMoments, shrinkage: float, residual: float) -> tuple[Tensor, Tensor]:
    """The centre of the class means, and a projection that whitens the classes and stresses their differences."""
    means, centre, within = classes.means, classes.means.mean(0), classes.scatter / classes.sizes.sum()
    identity = torch.eye(len(within)).to(within)
    ridge = shrinkage * within.diagonal().mean() + 1e-4 * within.trace() + 1e-8
    whitening = torch.linalg.solve_triangular(torch.linalg.cholesky(within + ridge * identity), identity, upper=False).T
    between = torch.linalg.qr(((means - centre)[1:] @ whitening).T).Q
    if residual == 0:
        return centre, whitening @ between
    return centre, whitening.lerp(whitening @ between @ between.T, 1 - residual)


class View(NamedTuple):
    """One description of the rows of both domains."""

    source: Tensor
    target: Tensor
    graph: Tensor
    """Of the target's neighbours."""
    weight: float = 1.0
    """Its share of the vote."""

    @classmethod
    def of(cls, source: Tensor, target: Tensor, weight: float) -> "View":
        return cls(source, target, neighbour_graph(target), weight)


def self_train(
    views: Sequence[View], labels: Tensor, member: Member, shares: Tensor | None, answered: Answered | None = None
) -> Tensor:
    """The target's class probabilities. ``shares`` are class shares to draw them toward, if any.

    Each view learns from the rows of which the views together are most confident.
    """
    n_classes, targets = int(labels.max()) + 1, [view.target[:, : member.width] for view in views]
    known = sources = [ClassMoments.of(view.source[:, : member.width], labels, n_classes) for view in views]
    for step in range(_ROUNDS + 1):
        opinions = []
        for view, classes, source, target in zip(views, known, sources, targets, strict=True):
            centre, projection = discriminant(classes, member.shrinkage, member.residual)
            anchors = (source.means - centre) @ projection
            height = typical_height(anchors)
            anchors, features = to_sphere(anchors, height), to_sphere((target - centre) @ projection, height)
            scores = _prototype_scores(features, anchors, member.target_share)
            if shares is not None:
                scores = normalize(scores * shares / scores.mean(0).clamp(min=_TINY), p=1)
            opinions.append(view.weight * smooth(view.graph, scores, member.smoothing, answered))
        scores = torch.stack(opinions).sum(0)
        if step < _ROUNDS:
            selected = most_confident(scores, (step + 1) / _ROUNDS)
            found = (ClassMoments.of(target[selected], scores.argmax(1)[selected], n_classes) for target in targets)
            known = list(map(ClassMoments.joined, sources, found))
    return scores


def with_answers(source: Tensor, labels: Tensor, target: Tensor, answered: Answered | None) -> tuple[Tensor, Tensor]:
    """The labelled rows, with copies of the answered ones at their end."""
    if not answered:
        return source, labels
    rows, own = (part.repeat(_ANSWER_ROWS) for part in answered)
    return torch.cat([source, target[rows]]), torch.cat([labels, own])


def _prototype_scores(features: Tensor, anchors: Tensor, target_share: float) -> Tensor:
    """A softmax over similarities to the source's class means, after they have moved toward the target's."""
    prototypes = anchors
    for _ in range(2 if target_share else 0):
        members = one_hot((features @ prototypes.T).argmax(1), len(anchors)).T.to(features)
        prototypes = normalize(anchors.lerp((members @ features + anchors) / (members.sum(1, True) + 1), target_share))
    return (features @ prototypes.T / _TEMPERATURE).softmax(1)


def vote(
    source: Tensor,
    labels: Tensor,
    target: Tensor,
    keep_shares: bool,
    members: Sequence[Member],
    answered: Answered | None = None,
) -> Tensor:
    """The members' mean probabilities.

    With ``keep_shares`` the target is taken to have the source's class shares. Then the predictions are drawn
    toward those, and the gap between the domains' means is all shift, so every other member works without it.
    """
    graph, views, shares = neighbour_graph(target[:, : members[0].width]), [target], None
    if keep_shares:
        views.append(normalize(target - target.mean(0) + source.mean(0)))
        shares = labels.bincount().to(source) / len(labels)
    votes = []
    for member, view in zip(members, itertools.cycle(views), strict=False):
        known, own = with_answers(source, labels, view, answered)
        votes.append(self_train([View(known, view, graph)], own, member, shares, answered))
    return torch.stack(votes).mean(0)
