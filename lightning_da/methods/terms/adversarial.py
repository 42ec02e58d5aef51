"""Domain-adversarial training (Ganin et al. 2016)."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from lightning_da.core.distributed import mean_over
from lightning_da.core.errors import check_integer, check_number
from lightning_da.methods.terms.base import Term
from lightning_da.methods.terms.step import Shapes, Step


class _ReverseGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, strength: float) -> Tensor:
        ctx.strength = strength
        return rows.view_as(rows)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        return -ctx.strength * gradient, None


class Adversarial(Term):
    """The cross-entropy of a domain classifier, behind a gradient reversal.

    The classifier reads the last hidden layer after its dropout, and has one output for each source.

    Args:
        weight: The reversed gradient is scaled by this times the ramp. The classifier itself always learns in full.
        width: The width of the classifier's ReLU layer.
        speed: Its learning rate over the network's.
    """

    sharded = True

    def __init__(self, weight: float = 0.3, width: int = 256, speed: float = 3.0) -> None:
        super().__init__(weight)
        check_integer("width", width)
        check_number("speed", speed, above=0)
        self.width, self.speed = width, speed

    @classmethod
    def default_name(cls) -> str:
        return "domain"

    def build(self, shapes: Shapes) -> None:
        layers = nn.Linear(shapes.features, self.width), nn.ReLU(), nn.Linear(self.width, shapes.sources)
        self.discriminator = nn.Sequential(*layers)

    def coefficient(self, step: Step) -> float:
        return 1.0

    def forward(self, step: Step) -> Tensor:
        source, target = step.source.dropped, step.target.dropped
        reversed_rows = _ReverseGradient.apply(torch.cat([source, target]), self.weight * step.ramp)
        source, target = self.discriminator(reversed_rows).split([len(source), len(target)])
        own = [
            mean_over(softplus(-logits[:, index]), step.group) for index, logits in enumerate(step.by_source(source))
        ]
        return (torch.stack(own) + mean_over(softplus(target), step.group)).mean() / 2
