"""A metric within each class, from the target's pseudo-labels."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from lightning_da.core.distributed import global_sum
from lightning_da.methods.terms.matching import Match, MetricLike
from lightning_da.methods.terms.step import Step, by_source
from lightning_da.metrics.base import Members

_SHARPNESS = 8
"""With softer pseudo-labels each class's target rows look like the whole target, and the classes are drawn together."""
_LEAST_ROWS = 1e-3
"""A class with less weight than this on either side is left out of the step."""


class ClassMatch(Match):
    """:class:`Match` within each class, averaged over the classes that both batches have.

    A target row belongs to each class by its probability to the 8th power, renormalised and without gradient. A class
    with less than one such row counts that much less. With ``MMD()`` this is LMMD (Zhu et al. 2020), sharpened.

    Args:
        metric: A ``Discrepancy``, or any ``metric(source, target)``. By default ``DWMD()``.
        weight: By default the metric's own ``default_class_weight``.
        layers: As for :class:`Match`.
    """

    needs_classes = True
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
        guesses = (_SHARPNESS * step.target.outputs.detach()).softmax(1)
        mass, gaps = global_sum(guesses.sum(0), step.group), []
        metrics = iter(self.matching.trainable())
        labels = by_source(one_hot(step.labels, step.shapes.outputs).to(guesses), step.domains, step.shapes.sources)
        kept = [global_sum(own.sum(0), step.group).minimum(mass) > _LEAST_ROWS for own in labels]
        for layer in self.layers or ():
            sources = by_source(step.source.layer(layer), step.domains, step.shapes.sources)
            for source, own, classes in zip(sources, labels, kept, strict=True):
                members = Members(own[:, classes], guesses[:, classes])
                by_class = next(metrics).by_class(
                    source,
                    step.target.layer(layer),
                    members,
                    step.group,
                )
                gaps.append((normalize(mass[classes].clamp(max=1), p=1, dim=0) * by_class).sum())
        return torch.stack(gaps).sum() / step.shapes.sources
