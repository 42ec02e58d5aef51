"""Self-training of a linear model: the target rows that it is surest of join the source, more in each round."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from lightning_da.methods.auto.learners.linear import Linear

_ROUNDS = 6
_LAST_SHARE = 0.8


def predicted_shares(logits: Tensor) -> Tensor:
    return logits.argmax(1).bincount(minlength=logits.shape[1]) / len(logits)


def self_train(model: Linear, source: Any, labels: np.ndarray, target: Any, logits: Tensor, pull: float) -> None:
    """Refit ``model``, starting from its ``logits`` on the target.

    Args:
        pull: How far the shares in which rows are taken lie from the predicted ones toward the source's.
    """
    from scipy import sparse

    stack = sparse.vstack if sparse.issparse(source) else np.vstack
    own = torch.from_numpy(np.bincount(labels) / len(labels)).float()
    for step in range(1, _ROUNDS + 1):
        counts = predicted_shares(logits).lerp(own, pull) * len(logits) * _LAST_SHARE * step / _ROUNDS
        rows, guesses = _surest(logits, counts.long())
        model.learn(stack([source, target[rows]]), np.concatenate([labels, guesses]))
        logits = model.logits(target)


def _surest(logits: Tensor, counts: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Each class's rows with the widest margins. A row that two classes ask for goes to neither."""
    best = logits.topk(2).values
    margins = logits - torch.where(logits == best[:, :1], best[:, 1:], best[:, :1])
    asked = margins.argsort(dim=0, descending=True, stable=True).argsort(0) < counts
    rows = torch.nonzero(asked.sum(1) == 1)[:, 0]
    return rows.numpy(), asked[rows].int().argmax(1).numpy()
