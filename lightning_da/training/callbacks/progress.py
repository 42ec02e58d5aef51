"""One line of progress for a fit."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn


class FitProgress(Callback):
    """A live bar on a terminal. In a log file, one line when the fit ends."""

    def __init__(self, description: str) -> None:
        columns = (TextColumn("{task.description}", markup=False), BarColumn(24), MofNCompleteColumn())
        self.progress = Progress(*columns, TimeElapsedColumn(), console=Console(stderr=True), refresh_per_second=4)
        self.bar = self.progress.add_task(description, total=None)

    @contextmanager
    def as_one_step(self) -> Iterator[None]:
        """Around a fit that has no Trainer."""
        self.progress.update(self.bar, total=1)
        with self.progress:
            yield
            self.progress.advance(self.bar)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.progress.update(self.bar, total=trainer.estimated_stepping_batches, completed=trainer.global_step)
        self.progress.start()

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *args: Any) -> None:
        self.progress.update(self.bar, completed=trainer.global_step)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        steps = max(1, trainer.global_step)
        self.progress.update(self.bar, total=steps, completed=steps)
        self.progress.stop()

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        if self.progress.live.is_started:
            self.progress.stop()
