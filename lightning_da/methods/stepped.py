"""Methods that are fitted by gradient steps."""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from lightning_da.core.distributed import shard
from lightning_da.core.errors import DivergenceError, check_integer
from lightning_da.data.answers import Answers
from lightning_da.data.loaders import Batch, Loader
from lightning_da.data.prepared import PreparedRows
from lightning_da.data.training_data import TrainingData
from lightning_da.methods.base import Method

CHECK_EVERY = 50
"""Steps between looks at the loss, since reading it waits for the GPU."""
_RUNAWAY_FACTOR = 1e4


class Stepped(Method):
    """In place of ``solve``, a subclass supplies ``objective``, ``new_optimizer`` and ``default_steps``.

    Whatever drives it calls ``begin_step`` and ``batch_loss`` for each batch, and ``finish`` at the end.
    """

    def __init__(self) -> None:
        super().__init__()
        self._steps_done = 0
        self.is_unsettled = False
        """Whether ``settle`` has work to do."""
        self._first_loss: float | None = None
        self._answered: tuple[PreparedRows, Answers, int] | None = None

    def objective(self, batch: Batch) -> dict[str, Tensor]:
        """``loss`` and its parts. Each is reduced over ``self.group``, so is the same on every rank."""
        raise NotImplementedError

    def new_optimizer(self, data: TrainingData, total_steps: float) -> tuple[Optimizer, LRScheduler | None]:
        """The optimiser, and its schedule by step if it has one. ``total_steps`` may be infinite."""
        raise NotImplementedError

    def attach(self, data: TrainingData) -> None:
        super().attach(data)
        answers = data.answers._replace(rows=np.arange(len(data.answers.rows)))
        self._answered = (
            (data.target.part(data.answers.rows), answers, data.batch_size or len(answers.rows)) if answers else None
        )

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_answered": None}  # the next fit attaches its own

    def answered_batch(self) -> tuple[Tensor, Tensor] | None:
        """This rank's part of the step's answered rows and their labels: all of them, or a batch drawn by the step."""
        if self._answered is None:
            return None
        rows, answers, size = self._answered
        random = np.random.default_rng([self.schema.seed, self.global_step, 2])
        chosen = np.sort(random.permutation(len(rows))[:size])
        own = shard(len(chosen), self.group)
        labels, seeds = (
            self.schema.outcome.encode(answers.labels)[chosen[own]],
            random.integers(2**32, size=len(chosen)),
        )
        return rows.take(chosen[own], seeds[own]).to(self.device), labels.to(self.device)

    def begin_step(self) -> None:
        """Called once a batch, however often an optimiser evaluates the loss on it."""

    def settle(self, data: TrainingData) -> None:
        """Bring whatever prediction needs beyond the weights up to date."""

    @property
    def global_step(self) -> int:
        return self._steps_done

    @property
    def training_device(self) -> torch.device:
        """Where the model will be once training starts."""
        return self.device

    @property
    def clips_gradients(self) -> bool:
        return False

    def adam(self, parameters: Iterable[Any], lr: float, weight_decay: float = 0.0) -> torch.optim.Adam:
        # Gradients cannot be clipped for a fused optimiser in mixed precision.
        return torch.optim.Adam(parameters, lr=lr, weight_decay=weight_decay, fused=not self.clips_gradients)

    def weight_for_metric(self, name: str, given: float | None) -> float:
        """``given``, or by default the weight that suits the model's metric."""
        return self.matching.weight(name, given)  # type: ignore[operator,union-attr]

    def batch_loss(self, batch: Batch) -> Tensor:
        terms = self.objective(batch)
        self.terms = {name: value.detach() for name, value in terms.items()}
        if self._first_loss is None:
            self._first_loss = self.terms["loss"].item()
            self.check_loss()
        return terms["loss"]

    def finish(self, data: TrainingData) -> None:
        if self.terms:
            self.check_loss()
        if not all(parameter.isfinite().all() for parameter in self.parameters()):
            raise self._diverged("a weight is no longer finite")
        self.settle(data)
        self.fit_heads(data)

    def _fit(self, data: TrainingData, steps: int | None) -> None:
        steps = self.default_steps(data) if steps is None else steps
        check_integer("steps", steps)
        self._steps_done = 0
        optimizer, scheduler = self.train().new_optimizer(data, steps)

        def evaluate(batch: Batch) -> Any:
            optimizer.zero_grad()
            (loss := self.batch_loss(batch)).backward()
            return loss

        for batch in Loader(data.batches(), steps, num_workers=0, same=data.batch_size is None):
            self.begin_step()
            optimizer.step(
                partial(evaluate, batch._make(part if part is None else part.to(self.device) for part in batch))
            )
            if scheduler is not None:
                scheduler.step()
            self._steps_done += 1
            if self._steps_done % CHECK_EVERY == 0:
                self.check_loss()
        self.finish(data)

    def check_loss(self) -> None:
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
