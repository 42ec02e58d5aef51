"""What ``auto`` is asked to do: the data, and the user's settings."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from lightning_da.data.subsets import sample_indices
from lightning_da.data.training_data import TrainingData
from lightning_da.methods.source_summary import SourceSummary

BEST = "auto"
"""The ``learner`` that is chosen by the data."""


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
    has_moved: bool = True
    """Then, whether the target may differ from the one that the model had."""

    @property
    def seed(self) -> int:
        return self.data.schema.seed

    @property
    def width(self) -> int:
        """The number of outputs."""
        return self.data.schema.outcome.width

    @property
    def views(self) -> dict[str, slice] | None:
        """Where each view of a series is in a row, if the views are to vote on its class."""
        series = self.data.pipeline.series
        return None if series is None or self.learner != BEST or self.data.schema.is_regression else series.views

    def is_next_round_of(self, earlier: "Problem") -> bool:
        """Whether only the answers differ, and all of them lie in the sample of the target that is taken anyway."""
        data, old = self.data, earlier.data
        sampled = sample_indices(len(data.target), self.max_rows, self.seed)
        parts = ("sources", "source_labels", "source_groups", "source_weights", "target")
        return (
            bool(data.answers)
            and replace(self, data=old) == earlier
            and self.seed == earlier.seed
            and all(getattr(data, name) is getattr(old, name) for name in parts)
            and all(np.isin(each.answers.rows, sampled).all() for each in (data, old))
        )
