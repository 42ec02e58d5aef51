"""Maps that give the target's columns the source's means, or its means and deviations."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from lightning_da.data.subsets import sample_indices
from lightning_da.methods.auto.rows import Rows

_ROWS = 1000
_REFINEMENTS = 2
_VARIANCE_FLOOR = 0.05
"""Of the mean variance, so that a nearly constant column is not blown up."""


class Affine(NamedTuple):
    """``rows * gain + offset``, with one entry of each for every feature."""

    gain: Tensor
    offset: Tensor

    def __call__(self, rows: Tensor) -> Tensor:
        return rows * self.gain + self.offset

    def inverse(self) -> "Affine":
        return Affine(1 / self.gain, -self.offset / self.gain)


def matched(rows: Rows, features: Tensor, deviations: bool, shares: Tensor | None = None) -> Affine:
    """Match the means of these ``features`` and, if asked, their ``deviations``.

    Args:
        shares: The target's class shares, by which the source's rows are weighted. By default they count equally.
    """
    source, target = rows.source, rows.target
    weights = torch.ones_like(source[:, 0]) if shares is None else (shares / rows.labels.bincount())[rows.labels]
    wanted, gain = weights @ source / weights.sum(), torch.ones_like(source[0])
    if deviations:
        variance = weights @ (source - wanted).square() / weights.sum()
        floor = _VARIANCE_FLOOR * variance.mean() + 1e-30
        gain = torch.where(features, ((variance + floor) / (target.var(0, correction=0) + floor)).sqrt(), 1)
    return Affine(gain, torch.where(features, wanted - target.mean(0) * gain, 0))


def best_match(rows: Rows, features: Tensor, classifier: Callable[[Tensor], Tensor]) -> tuple[Affine, float]:
    """The match that brings target rows nearest to source rows, and their distance over what it was.

    A change of class shares also moves a domain's moments, and must not be undone. So the moments and the shares that
    ``classifier`` predicts are refined in turn.
    """
    centre = rows.source.mean(0)
    source = rows.source[sample_indices(len(rows.source), _ROWS, rows.seed)] - centre
    probes = rows.target[sample_indices(len(rows.target), _ROWS // 2, rows.seed)]

    def distance(mapped: Tensor) -> float:
        """To the nearest source row, as a geometric mean."""
        nearest = torch.cdist(mapped - centre, source).amin(1)
        return (nearest + 0.01 * nearest.mean()).log().mean().exp().item()

    def misfit(match: Affine) -> float:
        """In the target's own units, so that nothing is won by shrinking the target onto one class."""
        return distance(match(probes)) / match.gain.log().mean().exp().item()

    def refined(deviations: bool, shares: Tensor | None) -> Affine:
        for _ in range(_REFINEMENTS):
            shares = classifier(matched(rows, features, deviations, shares)(probes)).mean(0)
        return matched(rows, features, deviations, shares)

    centred = min(refined(False, None), refined(False, classifier(probes).mean(0)), key=misfit)
    best = min(centred, refined(True, None), refined(True, classifier(centred(probes)).mean(0)), key=misfit)
    return best, distance(best(probes)) / before if (before := distance(probes)) > 0 else 1.0
