"""Checkpoints in the middle of a fit, and a clean stop on SIGTERM."""

import signal
import sys
import time
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.plugins.io import TorchCheckpointIO

from lightning_da.core.distributed import global_sum
from lightning_da.core.errors import InputError
from lightning_da.core.termination import StopFlag, Terminated, set_handler
from lightning_da.inputs.pipeline import Pipeline
from lightning_da.storage.checkpoint import read_checkpoint, write_tensors
from lightning_da.storage.upgrades import upgraded
from lightning_da.training.datamodule import trainer_group


class AtomicCheckpointIO(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        write_tensors(Path(path), checkpoint)


class Restartable(Callback):
    """Saves to ``path`` every ``seconds``, and before stopping when any rank has had SIGTERM."""

    def __init__(self, path: Path, seconds: float, stop: StopFlag, seed: int) -> None:
        self.path, self.seconds, self.stop, self.seed = path, seconds, stop, seed
        self._saved = time.monotonic()

    def can_continue(self, pipeline: Pipeline) -> bool:
        """Whether there is a sound checkpoint of a fit on the rows that ``pipeline`` gives. Any other is named."""
        if not self.path.exists():
            return False
        try:
            state = upgraded(read_checkpoint(self.path)["state_dict"])
            fault = None if _scales_alike(state, pipeline) else "is from a version that scaled these data otherwise"
        except InputError:
            fault = "is cut off or damaged"
        if fault:
            print(f"{self.path} {fault}, so that fit starts again.", file=sys.stderr)
        return fault is None

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Lightning's own handler exits with 0, and hangs when only one rank is signalled.
        set_handler(signal.SIGTERM, self.stop.request)

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, *args: Any) -> None:
        # Checkpoints hold no generator state, so anything random in a user's metric draws from the step.
        seed = (self.seed * 1_000_003 + trainer.global_step) % 2**32
        torch.default_generator.manual_seed(seed)
        if pl_module.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *args: Any) -> None:
        stopping, due = self.stop.requested, time.monotonic() - self._saved >= self.seconds
        if (group := trainer_group(trainer)) is not None:
            votes = torch.tensor([stopping, due], dtype=torch.int32, device=pl_module.device)
            stopping, due = global_sum(votes, group).bool().tolist()
        if stopping or due:
            trainer.save_checkpoint(self.path, weights_only=False)
            self._saved = time.monotonic()
        if stopping:
            raise Terminated


def _scales_alike(state: dict[str, Any], pipeline: Pipeline) -> bool:
    return state["_extra_state"]["schema"]["preprocess"] == pipeline.schema.preprocess and all(
        torch.allclose(state[key].double(), values, rtol=1e-3, atol=1e-4)
        for key, values in pipeline.state_dict(prefix="pipeline.").items()
    )
