"""A bounded sample of the target that holds every answered row."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from lightning_da.data.subsets import read_rows, sample_indices
from lightning_da.data.training_data import TrainingData


class Answered(NamedTuple):
    """The positions of the answered rows in a sample of the target, and their classes or values."""

    rows: Tensor
    labels: Tensor

    def clamp(self, probabilities: Tensor) -> Tensor:
        """``probabilities`` with the answered rows set to their answers."""
        return probabilities.index_copy(0, self.rows, one_hot(self.labels, probabilities.shape[1]).to(probabilities))


def target_sample(data: TrainingData, at_most: int, device: torch.device) -> tuple[np.ndarray, Tensor, Answered | None]:
    """Row numbers that include every answered one, those rows, and the answers by position among them."""
    chosen = np.union1d(sample_indices(len(data.target), at_most, data.schema.seed), data.answers.rows)
    positions = torch.from_numpy(chosen.searchsorted(data.answers.rows))
    answered = Answered(positions.to(device), data.answered_labels.to(device)) if data.answers else None
    return chosen, read_rows(data.target, chosen), answered
