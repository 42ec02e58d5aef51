"""Terms that train a second classifier against the features."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot, softplus

from lightning_da.core.distributed import global_sum, mean_over
from lightning_da.core.errors import check_flag, check_integer, check_number
from lightning_da.methods.terms.base import Term
from lightning_da.methods.terms.step import Shapes, Side, Step

_LARGEST_PRODUCT, _SKETCH_WIDTH = 4096, 1024


class _ReverseGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, strength: float) -> Tensor:
        ctx.strength = strength
        return rows.view_as(rows)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        return -ctx.strength * gradient, None


class _Adversary(Term):
    """Has a two-layer classifier that always learns in full, while the features get its gradient reversed."""

    sharded = True

    def __init__(self, weight: float, width: int, speed: float) -> None:
        super().__init__(weight)
        check_integer("width", width)
        check_number("speed", speed, above=0)
        self.width, self.speed = width, speed

    def _create(self, inputs: int, outputs: int) -> None:
        self.discriminator = nn.Sequential(nn.Linear(inputs, self.width), nn.ReLU(), nn.Linear(self.width, outputs))

    def coefficient(self, step: Step) -> float:
        return 1.0

    def _logits(self, source: Tensor, target: Tensor, step: Step) -> list[Tensor]:
        reversed_rows = _ReverseGradient.apply(torch.cat([source, target]), self.weight * step.ramp)
        return self.discriminator(reversed_rows).split([len(source), len(target)])


class Adversarial(_Adversary):
    """The cross-entropy of a domain classifier, behind a gradient reversal (Ganin et al. 2016).

    The classifier reads the last hidden layer after its dropout, and has one output for each source.

    Args:
        weight: The reversed gradient is scaled by this times the ramp. The classifier itself always learns in full.
        width: The width of the classifier's ReLU layer.
        speed: Its learning rate over the network's.
    """

    def __init__(self, weight: float = 0.3, width: int = 256, speed: float = 3.0) -> None:
        super().__init__(weight, width, speed)

    @classmethod
    def default_name(cls) -> str:
        return "domain"

    def build(self, shapes: Shapes) -> None:
        self._create(shapes.features, shapes.sources)

    def forward(self, step: Step) -> Tensor:
        source, target = self._logits(step.source.dropped, step.target.dropped, step)
        own = [
            mean_over(softplus(-logits[:, index]), step.group) for index, logits in enumerate(step.by_source(source))
        ]
        return (torch.stack(own) + mean_over(softplus(target), step.group)).mean() / 2


class ConditionalAdversarial(_Adversary):
    """CDAN (Long et al. 2018): the domain classifier reads the outer product of features and class probabilities.

    A product of more than 4,096 entries is replaced by the paper's random sketch of 1,024. The reversed gradient
    reaches the probabilities too; without that, most of the gain is lost on frozen features.

    Args:
        by_certainty: Weight each row by ``1 + exp(-entropy)``, which is the paper's CDAN+E.

    The other arguments are those of :class:`Adversarial`.
    """

    needs_classes = True
    feature_sketch: Tensor
    class_sketch: Tensor

    def __init__(self, weight: float = 3.0, width: int = 256, speed: float = 1.0, by_certainty: bool = True) -> None:
        super().__init__(weight, width, speed)
        check_flag("by_certainty", by_certainty)
        self.by_certainty = by_certainty

    def build(self, shapes: Shapes) -> None:
        sketch = _SKETCH_WIDTH if shapes.features * shapes.outputs > _LARGEST_PRODUCT else 0
        self.register_buffer("feature_sketch", torch.randn(shapes.features, sketch))
        self.register_buffer("class_sketch", torch.randn(shapes.outputs, sketch))
        self._create(sketch or shapes.features * shapes.outputs, shapes.sources)

    def _joint(self, side: Side) -> Tensor:
        probabilities = side.outputs.softmax(1)
        if not self.class_sketch.numel():
            return (probabilities[:, :, None] * side.dropped[:, None]).flatten(1)
        return (side.dropped @ self.feature_sketch) * (probabilities @ self.class_sketch) / _SKETCH_WIDTH**0.5

    def _certainty(self, side: Side) -> Tensor:
        entropy = torch.special.entr(side.outputs.detach().softmax(1)).sum(1, keepdim=True)
        return 1 + (-entropy).exp() if self.by_certainty else torch.ones_like(entropy)

    def forward(self, step: Step) -> Tensor:
        source, target = self._logits(self._joint(step.source), self._joint(step.target), step)

        def mean(losses: Tensor, weights: Tensor) -> Tensor:
            return global_sum((weights * losses).sum(0), step.group) / global_sum(weights.sum(), step.group)

        parts = zip(step.by_source(source), step.by_source(self._certainty(step.source)), strict=True)
        own = [mean(softplus(-logits), weights)[index] for index, (logits, weights) in enumerate(parts)]
        return (torch.stack(own) + mean(softplus(target), self._certainty(step.target))).mean() / 2


class MarginDisparity(_Adversary):
    """MDD (Zhang et al. 2019): a second head learns to agree with the first on the source, and to differ on the target.

    With ``q`` the second head's probability of the first's class, it is
    ``-margin * mean(log q_source) - mean(log(1 - q_target))``.

    Args:
        margin: The paper's gamma. Its value, 4, did worse on frozen features.

    The other arguments are those of :class:`Adversarial`.
    """

    needs_classes = True

    def __init__(self, weight: float = 1.0, width: int = 256, speed: float = 1.0, margin: float = 1.0) -> None:
        super().__init__(weight, width, speed)
        check_number("margin", margin, above=0)
        self.margin = margin

    def build(self, shapes: Shapes) -> None:
        self._create(shapes.features, shapes.outputs)

    def forward(self, step: Step) -> Tensor:
        source, target = self._logits(step.source.dropped, step.target.dropped, step)
        agreement = cross_entropy(source, step.source.outputs.argmax(1), reduction="none")
        others = target.masked_fill(one_hot(step.target.outputs.argmax(1), target.shape[1]).bool(), -torch.inf)
        difference = mean_over(target.logsumexp(1) - others.logsumexp(1), step.group)
        own = torch.stack([mean_over(losses, step.group) for losses in step.by_source(agreement)])
        return self.margin * own.mean() + difference
