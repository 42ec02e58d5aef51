"""A fit's training curves and duration, which survive a restart."""

import time
from collections.abc import Callable
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer


class CurveRecorder(Callback):
    """Records the model's ``terms`` about 100 times in a fit, or every ``every`` steps."""

    def __init__(self, every: int | None, listener: Callable[[dict[str, float]], None] | None = None) -> None:
        self.every, self.listener = every, listener
        self.rows: list[dict[str, float]] = []
        self._started = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *args: Any) -> None:
        step, last = trainer.global_step, trainer.estimated_stepping_batches
        if step in (1, last) or step % (self.every or max(1, int(last) // 100)) == 0:
            terms: dict[str, Any] = pl_module.terms  # type: ignore[assignment]
            self.rows.append({"step": step} | {name: value.item() for name, value in terms.items()})
            if self.listener is not None:
                self.listener(self.rows[-1])

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows, "seconds": self.seconds}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.rows, self._started = state_dict["rows"], time.monotonic() - state_dict["seconds"]
