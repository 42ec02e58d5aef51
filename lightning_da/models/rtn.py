"""The residual transfer network (Long et al. 2016) on the hidden-layer network."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from lightning_da.data.loaders import PairedBatch
from lightning_da.distributed import gather_rows, mean_over
from lightning_da.errors import check_number
from lightning_da.metrics._mmd import MMD, mmd_from_gram
from lightning_da.models.hidden_matching import HiddenMatchingModule
from lightning_da.models.matching import MetricLike, by_source
from lightning_da.models.network_variants import groups_with_own_rate, unadapted


class RTNModule(HiddenMatchingModule):
    """``loss = cross_entropy(source) + ramp * (entropy_weight * entropy(target) + metric_weight * metric)``.

    The source's logits are the target classifier's plus a two-layer residual of them; prediction leaves the
    residual out. The metric sees each row's outer product of the last hidden layer and the target classifier's logits.

    Args:
        metric: By default ``MMD()``, for which the outer products are never formed.
        entropy_weight: The weight of the mean entropy of the target's predictions.
        residual_speed: The residual's learning rate over the network's. At 1 it grows as large as the logits,
            and the target classifier is left to collapse under the entropy term.
            The other arguments are those of :class:`HiddenMatchingModule`.
    """

    def __init__(
        self,
        hidden: int | str | Sequence[int | str] = (256,),
        activation: str = "sigmoid",
        metric: MetricLike | None = None,
        metric_weight: float | None = None,
        entropy_weight: float = 0.1,
        residual_speed: float = 0.1,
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
            MMD() if metric is None else metric,
            metric_weight,
            ramp=ramp,
            ramp_steps=ramp_steps,
            dropout=dropout,
            lr=lr,
            weight_decay=weight_decay,
            schedule=schedule,
        )
        check_number("entropy_weight", entropy_weight, at_least=0)
        check_number("residual_speed", residual_speed, above=0)
        self.entropy_weight, self.residual_speed = entropy_weight, residual_speed
        self.matched_layers = self.matched_layers[-1:]

    @property
    def adapts(self) -> bool:
        return True

    def build(self) -> None:
        super().build()
        width = self.schema.n_classes
        last = nn.Linear(width, width)
        for parameter in last.parameters():
            nn.init.zeros_(parameter)  # the two classifiers start out the same
        self.residual = nn.Sequential(nn.Linear(width, width), nn.ReLU(), last)

    def objective(self, batch: PairedBatch) -> dict[str, Tensor]:
        source, target = self.activations(batch.source, side=0)[-1], self.activations(batch.target, side=1)[-1]
        logits = self.classifier(self.drop(source, len(self.layers) - 1, side=0))
        terms = {"classification": self.source_loss(logits + self.residual(logits), batch.labels)}
        source, target = (torch.cat([rows, self.classifier(rows)], dim=1).to(self.dtype) for rows in (source, target))
        log_probabilities = self._split(target)[1].log_softmax(1)
        terms["entropy"] = mean_over(-(log_probabilities.exp() * log_probabilities).sum(1), self.group)
        adaptation = self.entropy_weight * terms["entropy"]
        if not self.matching.is_off:
            with torch.autocast(self.device.type, enabled=False):
                terms["discrepancy"] = self._discrepancy(
                    by_source(source, batch.domains, self.schema.n_sources), target
                )
            adaptation = adaptation + self.metric_weight * terms["discrepancy"]
        ramp = self.ramp_factor()
        return {"loss": terms["classification"] + ramp * adaptation, **terms, "ramp": torch.tensor(ramp)}

    def _split(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The hidden activations and the logits, from rows that hold them side by side."""
        return rows[:, : self.classifier.in_features], rows[:, self.classifier.in_features :]

    def _outer(self, rows: Tensor) -> Tensor:
        hidden, logits = self._split(rows)
        return (hidden[:, :, None] * logits[:, None]).flatten(1)

    def _discrepancy(self, sources: list[Tensor], target: Tensor) -> Tensor:
        metric = self.matching.metric
        if type(metric) is not MMD:
            return self.matching([[self._outer(source) for source in sources]], [self._outer(target)], self.group)
        target, gaps = gather_rows(target, self.group), []
        for source in (gather_rows(source, self.group) for source in sources):
            hidden, logits = self._split(torch.cat([source, target]))
            gram = (hidden @ hidden.T) * (logits @ logits.T)  # the inner products of the outer products
            gaps.append(mmd_from_gram(gram, len(source), metric.scales, metric.bandwidth))
        return torch.stack(gaps).mean()

    def parameter_groups(self) -> list[dict[str, Any]]:
        return groups_with_own_rate(self, self.residual, self.residual_speed)

    def baseline(self) -> HiddenMatchingModule:
        return unadapted(self)
