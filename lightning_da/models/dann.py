"""Domain-adversarial training (Ganin et al. 2016) on the hidden-layer network."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from lightning_da.data.loaders import PairedBatch
from lightning_da.distributed import mean_over
from lightning_da.errors import check_integer, check_number
from lightning_da.metrics._none import NoDiscrepancy
from lightning_da.models.hidden_matching import HiddenMatchingModule
from lightning_da.models.matching import by_source
from lightning_da.models.network_variants import groups_with_own_rate, unadapted


class _ReverseGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, strength: float) -> Tensor:
        ctx.strength = strength
        return rows.view_as(rows)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        return -ctx.strength * gradient, None


class DANNModule(HiddenMatchingModule):
    """``loss = cross_entropy(source) + cross_entropy(domain classifier)``, with a gradient reversal before the latter.

    The domain classifier reads the last hidden layer after its dropout. It has one output for each source.

    Args:
        adversarial_weight: The reversed gradient is scaled by this times the ramp.
        discriminator_width: The width of the domain classifier's ReLU layer.
        discriminator_speed: Its learning rate over the network's.
            The other arguments are those of :class:`HiddenMatchingModule`.
    """

    def __init__(
        self,
        hidden: int | str | Sequence[int | str] = (256,),
        activation: str = "sigmoid",
        adversarial_weight: float = 0.3,
        discriminator_width: int = 256,
        discriminator_speed: float = 3.0,
        ramp: str = "sigmoid",
        ramp_steps: int | None = None,
        dropout: float = 0.5,
        lr: float = 1e-3,
        weight_decay: float = 1e-4,
        schedule: str = "cosine",
    ) -> None:
        super().__init__(
            hidden,
            activation,
            NoDiscrepancy(),
            ramp=ramp,
            ramp_steps=ramp_steps,
            dropout=dropout,
            lr=lr,
            weight_decay=weight_decay,
            schedule=schedule,
        )
        check_number("adversarial_weight", adversarial_weight, at_least=0)
        check_integer("discriminator_width", discriminator_width)
        check_number("discriminator_speed", discriminator_speed, above=0)
        self.adversarial_weight = adversarial_weight
        self.discriminator_width, self.discriminator_speed = discriminator_width, discriminator_speed

    @property
    def adapts(self) -> bool:
        return True

    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in super().settings().items() if name != "metric"}

    def build(self) -> None:
        super().build()
        self.discriminator = nn.Sequential(
            nn.Linear(self.classifier.in_features, self.discriminator_width),
            nn.ReLU(),
            nn.Linear(self.discriminator_width, self.schema.n_sources),
        )

    def objective(self, batch: PairedBatch) -> dict[str, Tensor]:
        source, target = (
            self.drop(self.activations(rows, side)[-1], len(self.layers) - 1, side)
            for side, rows in enumerate((batch.source, batch.target))
        )
        classification = self.source_loss(self.classifier(source), batch.labels)
        ramp = self.ramp_factor()
        reversed_rows = _ReverseGradient.apply(torch.cat([source, target]), self.adversarial_weight * ramp)
        source_logits, target_logits = (
            self.discriminator(reversed_rows).to(self.dtype).split([len(source), len(target)])
        )
        as_source = [
            mean_over(softplus(-logits[:, index]), self.group)
            for index, logits in enumerate(by_source(source_logits, batch.domains, self.schema.n_sources))
        ]
        domain = (torch.stack(as_source) + mean_over(softplus(target_logits), self.group)).mean() / 2
        return {
            "loss": classification + domain,
            "classification": classification,
            "domain": domain,
            "ramp": torch.tensor(ramp),
        }

    def parameter_groups(self) -> list[dict[str, Any]]:
        return groups_with_own_rate(self, self.discriminator, self.discriminator_speed)

    def baseline(self) -> HiddenMatchingModule:
        return unadapted(self)
