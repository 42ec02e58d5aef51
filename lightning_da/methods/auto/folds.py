"""Seeded halves of the source."""

import numpy as np
import torch
from torch import Tensor


def folds(labels: Tensor, seed: int) -> list[tuple[Tensor, Tensor]]:
    """Masks of the known and the held rows, for each half of each class. A class's only row is always known."""
    order = torch.from_numpy(np.random.default_rng(seed).permutation(len(labels))).to(labels.device)
    mask = torch.zeros_like(labels, dtype=torch.bool)
    for label in labels.unique():
        mask[order[labels[order] == label][::2]] = True
    return [(mask, ~mask), (~mask | (labels.bincount()[labels] == 1), mask)]
