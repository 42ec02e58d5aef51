"""What ``auto`` is asked to do: the data, and the user's settings."""

from dataclasses import dataclass
from typing import Any

import torch

from lightning_da.data.training_data import TrainingData
from lightning_da.methods.companions.summary import SourceSummary


@dataclass(frozen=True)
class Problem:
    """The settings are those of :class:`AutoModule`."""

    data: TrainingData
    device: torch.device
    max_rows: int
    adapt: bool
    learner: Any
    criterion: str
    shift: str
    class_names: bool
    summary: SourceSummary | None = None
    """Given when a fitted model adapts without its source. The source rows of ``data`` are then drawn from it."""

    @property
    def seed(self) -> int:
        return self.data.schema.seed

    @property
    def width(self) -> int:
        """The number of outputs."""
        return self.data.schema.outcome.width
