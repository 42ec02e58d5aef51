"""Models that are fitted by gradient steps."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from lightning_da.data.loaders import PairedBatch
from lightning_da.errors import DivergenceError, check_number
from lightning_da.models.base import AdaptationModule
from lightning_da.models.matching import Matching, MetricLike

_RUNAWAY_FACTOR = 1e4


class TrainedModule(AdaptationModule):
    """A subclass supplies ``objective`` and ``configure_optimizers``, and calls ``matching.expand`` in ``build``."""

    def __init__(self, metric: MetricLike) -> None:
        super().__init__()
        self.matching = Matching(metric)
        self._first_loss: float | None = None

    def objective(self, batch: PairedBatch) -> dict[str, Tensor]:
        """``loss`` and its parts. Each is reduced over ``self.group``, so is the same on every rank."""
        raise NotImplementedError

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"metric": self.matching.describe()}

    def weight_for_metric(self, name: str, given: float | None) -> float:
        """``given``, or by default the weight that suits the metric."""
        weight = self.matching.metric.default_weight if given is None else given
        check_number(name, weight, at_least=0)
        return weight

    def adam(self, parameters: Iterable[Any], lr: float, weight_decay: float = 0.0) -> torch.optim.Adam:
        fused = not self.trainer.gradient_clip_val  # Lightning cannot clip for a fused optimiser in mixed precision
        return torch.optim.Adam(parameters, lr=lr, weight_decay=weight_decay, fused=fused)

    def training_step(self, batch: PairedBatch, batch_idx: int) -> Tensor:
        terms = self.objective(batch)
        self.terms = {name: value.detach() for name, value in terms.items()}
        if self._first_loss is None:
            self._first_loss = self.terms["loss"].item()
            self._check_loss()
        return terms["loss"]

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        # Only on logging steps: self.log is slow, and reading the loss waits for the GPU.
        every = self.trainer.log_every_n_steps  # type: ignore[attr-defined]
        if self.global_step % (every or 50) == 0:
            self._check_loss()
            if every and self.loggers:
                self.log_dict(self.terms, batch_size=1)

    def on_train_end(self) -> None:
        if self.terms:
            self._check_loss()
        if not all(parameter.isfinite().all() for parameter in self.parameters()):
            raise self._diverged("a weight is no longer finite")

    def _check_loss(self) -> None:
        loss, first = self.terms["loss"].item(), self._first_loss or 0.0
        if not math.isfinite(loss):
            raise self._diverged(f"the loss is {loss}")
        if loss > _RUNAWAY_FACTOR * max(abs(first), 1):
            raise self._diverged(f"the loss rose from {first:.3g} to {loss:.3g}")

    def _diverged(self, evidence: str) -> DivergenceError:
        return DivergenceError(
            f"Training diverged by step {self.global_step}: {evidence}. Lower model.lr or the loss weights, "
            "or scale the features with data.preprocess=standardize. With your own Dataset, check it for NaN."
        )
