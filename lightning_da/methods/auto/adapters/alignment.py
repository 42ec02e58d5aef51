"""Undoing a shift that gives each column its own offset and gain."""

from typing import NamedTuple

import torch
from torch import Tensor

from lightning_da.data.subsets import sample_indices
from lightning_da.methods.auto.learners.base import Learner

_ROWS = 1000
_REFINEMENTS = 2
_VARIANCE_FLOOR = 0.05


class Alignment(NamedTuple):
    """``rows * gain + offset`` lies where the source does."""

    kind: str
    gain: Tensor
    offset: Tensor
    distance: float
    """From an aligned row to its nearest source row, as a geometric mean."""
    agreement: float
    """The chance that the source's learner and 1-NN give an aligned row the same class.

    Confidence would not do: a regression grows surer as rows drift away from the source, right or wrong.
    """
    shares: Tensor
    """The source classifier's mean probabilities."""

    def apply(self, rows: Tensor) -> Tensor:
        return rows * self.gain + self.offset


def alignments(
    source: Tensor, labels: Tensor, target: Tensor, classifier: Learner, movable: Tensor, seed: int
) -> tuple[Alignment, Alignment]:
    """No change, and the better of matched means and matched means and deviations, in the ``movable`` columns.

    A change in class shares also moves a domain's moments, and must not be undone. So the source's classes are
    weighted by the target's predicted shares, and moments and shares are refined in turn.
    """
    centre, sizes = source.mean(0), labels.bincount().to(source)
    bank = source[sample_indices(len(source), _ROWS, seed)] - centre
    probes = target[sample_indices(len(target), _ROWS // 2, seed)]
    mean, variance = target.mean(0), target.var(0, correction=0)

    def judge(kind: str, gain: Tensor, offset: Tensor) -> Alignment:
        rows = probes * gain + offset
        distances = torch.cdist(rows - centre, bank).amin(1)
        distance = (distances + 0.01 * distances.mean()).log().mean().exp().item()
        linear, nearest, answer = classifier.opinions(rows)
        agreement = (linear * nearest).sum(1).mean().item()
        return Alignment(kind, gain, offset, distance, agreement, answer.mean(0))

    def match(kind: str, shares: Tensor) -> Alignment:
        weights = (shares / sizes)[labels]
        wanted, gain = weights @ source / weights.sum(), torch.ones_like(mean)
        if kind == "scale":
            spread = weights @ (source - wanted).square() / weights.sum()
            floor = _VARIANCE_FLOOR * spread.mean() + 1e-30  # a nearly constant column must not be blown up
            gain = torch.where(movable, ((spread + floor) / (variance + floor)).sqrt(), 1)
        return judge(kind, gain, torch.where(movable, wanted - mean * gain, 0))

    def refined(kind: str, shares: Tensor) -> Alignment:
        for _ in range(_REFINEMENTS):
            shares = match(kind, shares).shares
        return match(kind, shares)

    unchanged = judge("none", torch.ones_like(mean), torch.zeros_like(mean))
    centred = min(refined("centre", sizes), refined("centre", unchanged.shares), key=_misfit)
    return unchanged, min(centred, refined("scale", sizes), refined("scale", centred.shares), key=_misfit)


def _misfit(alignment: Alignment) -> float:
    """The distance in the target's own units, so that nothing is won by shrinking the target onto one class."""
    return alignment.distance / alignment.gain.log().mean().exp().item()


def ordinariness(source: Tensor, target: Tensor) -> float:
    """The source's variance in the direction in which the mean moved, where a single column's is 1.

    A population moves along the directions in which its members differ. An instrument has no reason to.
    """
    varies = source.amax(0) > source.amin(0)
    deviation, mean = torch.std_mean(source[:, varies].double(), 0, correction=0)
    rows, move = (source[:, varies] - mean) / deviation, (target[:, varies].mean(0) - mean) / deviation
    covariance = rows.T @ rows / len(rows) + _VARIANCE_FLOOR * torch.eye(len(mean)).to(rows)
    return (move @ move / (move @ torch.linalg.solve(covariance, move))).nan_to_num().item()
