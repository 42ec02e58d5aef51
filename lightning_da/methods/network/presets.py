"""The network with the terms and arguments of a published method."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, cast

from torch import nn

from lightning_da.core.errors import check_integer, check_number
from lightning_da.core.schema import Schema
from lightning_da.methods.network.encoder import SERIES, kind_of_rows
from lightning_da.methods.network.network import Network
from lightning_da.methods.terms.adversarial import Adversarial
from lightning_da.methods.terms.base import Term
from lightning_da.methods.terms.matching import JointMatch, Match, MetricLike
from lightning_da.methods.terms.target import Entropy
from lightning_da.metrics._none import NoDiscrepancy

F = TypeVar("F", bound=Callable[..., None])


def _takes_the_networks_arguments(*but: str) -> Callable[[F], F]:
    """Spell out ``*rest`` and ``**options`` in a constructor's signature, for help, option checks and checkpoints."""

    def decorate(constructor: F) -> F:
        own = inspect.signature(constructor).parameters
        named = [each for each in own.values() if each.kind is each.POSITIONAL_OR_KEYWORD]
        inherited = [each for name, each in inspect.signature(Network).parameters.items() if name not in (*own, *but)]
        if "rest" not in own:
            inherited = [each.replace(kind=each.KEYWORD_ONLY) for each in inherited]
        vars(constructor)["__signature__"] = inspect.Signature([*named, *inherited])
        return constructor

    return decorate


class DANN(Network):
    """The domain-adversarial network (Ganin et al. 2016): the network with :class:`Adversarial` in the metric's place.

    Args:
        adversarial_weight: The reversed gradient is scaled by this times the ramp.
        discriminator_width: The width of the domain classifier's ReLU layer.
        discriminator_speed: Its learning rate over the network's.

    The other arguments are those of :class:`HiddenMatchingModule`.
    """

    @_takes_the_networks_arguments("metric", "metric_weight", "matched_layers", "by_class")
    def __init__(
        self,
        hidden: int | str | Sequence[int | str] = (256,),
        activation: str = "sigmoid",
        adversarial_weight: float = 0.3,
        discriminator_width: int = 256,
        discriminator_speed: float = 3.0,
        *rest: Any,
        **options: Any,
    ) -> None:
        check_number("adversarial_weight", adversarial_weight, at_least=0)
        check_integer("discriminator_width", discriminator_width)
        check_number("discriminator_speed", discriminator_speed, above=0)
        self.adversarial_weight = adversarial_weight
        self.discriminator_width, self.discriminator_speed = discriminator_width, discriminator_speed
        super().__init__(hidden, activation, NoDiscrepancy(), None, None, *rest, **options)

    def preset_terms(self) -> dict[str, Term]:
        return {
            "adversarial_weight": Adversarial(
                self.adversarial_weight, self.discriminator_width, self.discriminator_speed
            )
        }

    @property
    def discriminator(self) -> nn.Sequential:
        return cast(Adversarial, self.adaptation["domain"]).discriminator


class RTN(Network):
    """The residual transfer network (Long et al. 2016): :class:`Entropy`, :class:`JointMatch`, and a residual head.

    Args:
        metric: Sees each row's outer product of the last hidden layer and the logits. By default ``MMD()``.
        entropy_weight: The weight of the mean entropy of the target's predictions.
        residual_speed: The residual's learning rate over the network's. At 1 it grows as large as the logits,
            and the target classifier is left to collapse under the entropy term.

    The other arguments are those of :class:`HiddenMatchingModule`.
    """

    @_takes_the_networks_arguments("matched_layers", "by_class")
    def __init__(
        self,
        hidden: int | str | Sequence[int | str] = (256,),
        activation: str = "sigmoid",
        metric: MetricLike | None = None,
        metric_weight: float | None = None,
        entropy_weight: float = 0.1,
        residual_speed: float = 0.1,
        *rest: Any,
        **options: Any,
    ) -> None:
        check_number("entropy_weight", entropy_weight, at_least=0)
        check_number("residual_speed", residual_speed, above=0)
        self.entropy_weight, self.residual_speed = entropy_weight, residual_speed
        super().__init__(hidden, activation, metric, metric_weight, None, *rest, **options)

    def preset_terms(self) -> dict[str, Term]:
        return {"entropy_weight": Entropy(self.entropy_weight)}

    def metric_term(self, metric: MetricLike | None, weight: float | None) -> Match:
        return JointMatch(metric, weight)

    @property
    def residual(self) -> nn.Sequential | None:
        return self.head.residual


class FineTuning(Network):
    """:class:`HiddenMatchingModule` with the backbone as its first argument. It takes no frozen features."""

    @_takes_the_networks_arguments()
    def __init__(self, backbone: str | Mapping[str, Any] | None = None, **options: Any) -> None:
        super().__init__(backbone=backbone, **options)

    def tunes_backbone(self, schema: Schema) -> bool:
        return not self._given_encoder and kind_of_rows(self.backbone, schema) != SERIES
