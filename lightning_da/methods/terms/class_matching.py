"""A metric within each class, from the target's pseudo-labels."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from lightning_da.core.distributed import global_sum
from lightning_da.methods.terms.matching import Match, MetricLike
from lightning_da.methods.terms.step import Step, by_source
from lightning_da.metrics.base import Members

_LEAST_ROWS = 1e-3
"""A class with less weight than this on either side is left out of the step."""


class ClassMatch(Match):
    """:class:`Match` within each class, averaged over the classes by their weight in the target.

    A target row belongs to each class by its squared and renormalised probability, which carries no gradient. So a
    class that the target lacks is hardly matched. With ``MMD()`` this is LMMD (Zhu et al. 2020) but for those two
    weightings.

    Args:
        metric: A ``Discrepancy``, or any ``metric(source, target)``. By default ``DWMD()``.
        weight: By default the metric's own ``default_class_weight``.
        layers: As for :class:`Match`.
    """

    uses_shares = False

    def __init__(
        self, metric: MetricLike | None = None, weight: float | None = None, layers: Sequence[int | str] | None = None
    ) -> None:
        super().__init__(metric, weight, layers)
        if weight is None and self.matching.metric.default_class_weight is not None:
            self.weight = self.matching.metric.default_class_weight

    @classmethod
    def default_name(cls) -> str:
        return "class_discrepancy"

    def forward(self, step: Step) -> Tensor:
        guesses = (2 * step.target.outputs.detach()).softmax(1)
        mass, gaps = global_sum(guesses.sum(0), step.group), []
        metrics = iter(self.matching.trainable())
        labels = by_source(one_hot(step.labels, step.shapes.outputs).to(guesses), step.domains, step.shapes.sources)
        kept = [global_sum(own.sum(0), step.group).minimum(mass) > _LEAST_ROWS for own in labels]
        for layer in self.layers or ():
            sources = by_source(step.source.layer(layer), step.domains, step.shapes.sources)
            for source, own, classes in zip(sources, labels, kept, strict=True):
                members = Members(own[:, classes], guesses[:, classes])
                by_class = next(metrics).by_class(source, step.target.layer(layer), members, step.group)
                gaps.append((normalize(mass[classes], p=1, dim=0) * by_class).sum())
        return torch.stack(gaps).sum() / step.shapes.sources
