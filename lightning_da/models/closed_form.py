"""Models that are solved in one go."""

from typing import Any

import torch
from torch import nn

from lightning_da.data.datamodule import PairedDataModule
from lightning_da.models.base import AdaptationModule


class ClosedFormModule(AdaptationModule):
    """Fits in one Trainer step. Every rank solves the whole problem, so the strategy cannot change the answer."""

    def __init__(self) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.placeholder = nn.Parameter(torch.zeros(()))  # DDP refuses a module with nothing to train

    def solve(self, data: PairedDataModule) -> None:
        """Fill the buffers from ``data.sources``, ``data.source_labels`` and ``data.target``."""
        raise NotImplementedError

    def default_steps(self, data: PairedDataModule) -> int:
        return 1

    def configure_optimizers(self) -> None:
        return None

    def on_train_start(self) -> None:
        with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
            self.solve(self.data)

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> int:
        self.trainer.fit_loop.max_epochs = self.current_epoch + 1
        return -1  # ends the epoch, and with it the fit

    def training_step(self, batch: Any, batch_idx: int) -> None:
        """Never reached; the Trainer insists that it exists."""
