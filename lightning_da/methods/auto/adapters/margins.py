"""Self-training of a linear model: the target rows that it is surest of join the source, more in each round."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lightning_da.inputs.encoding.words import inverse_frequencies
from lightning_da.methods.auto.adapters.self_training import SELF_TRAINING
from lightning_da.methods.auto.candidate import Candidate
from lightning_da.methods.auto.fitting import text
from lightning_da.methods.auto.labelled import Labelled
from lightning_da.methods.auto.learners.linear import Linear
from lightning_da.methods.auto.problem import Problem
from lightning_da.methods.self_training.teacher import FEWEST_ROWS

_ROUNDS = 6
_LAST_SHARE = 0.8
_LEAST_PULL, _NO_PULL_AT = 0.25, 0.25


def self_train_on_words(problem: Problem, current: Candidate) -> Candidate:
    """The classes of texts are seldom clusters, so the linear model is refitted with its own surest predictions.

    A new vocabulary biases the predicted class shares a little, so rows are taken in shares drawn toward the
    source's. A large change is more likely to be real.
    """
    if len(problem.data.target) < FEWEST_ROWS:
        return current.noting("There are too few target rows to learn from.")
    (source, labelled), target = text.labelled_sample(problem), text.unlabelled_sample(problem)
    model = copy.deepcopy(current.predictor(Linear))
    logits = model.logits(model.inputs(target))
    moved = (predicted_shares(logits) - _shares(labelled)).abs().sum().item() / 2
    pull = max(_LEAST_PULL, 1 - moved / _NO_PULL_AT)
    if source.words is not None:
        model.idf = torch.from_numpy(inverse_frequencies(text.joined([source, target]).words))
    self_train(model, model.inputs(source), labelled, model.inputs(target), logits, pull)
    current = current.with_stages(predictor=model).because("the target's texts have words of their own to learn from")
    return current.noting(
        "It is refitted with the target rows that it is surest of. Its class shares differ from the source's by "
        "{moved:.0%} of the rows, and those rows are taken in shares drawn {pull:.0%} of the way back.",
        SELF_TRAINING,
        moved=moved,
        pull=pull,
    )


def predicted_shares(logits: Tensor) -> Tensor:
    return logits.argmax(1).bincount(minlength=logits.shape[1]) / len(logits)


def self_train(model: Linear, source: Any, labelled: Labelled, target: Any, logits: Tensor, pull: float) -> None:
    """Refit ``model``, starting from its ``logits`` on the target.

    Args:
        pull: How far the shares in which rows are taken lie from the predicted ones toward the source's.
    """
    from scipy import sparse

    stack = sparse.vstack if sparse.issparse(source) else np.vstack
    for step in range(1, _ROUNDS + 1):
        counts = predicted_shares(logits).lerp(_shares(labelled), pull) * len(logits) * _LAST_SHARE * step / _ROUNDS
        rows, guesses = _surest(logits, counts.long())
        weights = None if labelled.weights is None else torch.cat([labelled.weights, torch.ones(len(rows))])
        model.learn(stack([source, target[rows]]), torch.cat([labelled.labels, guesses]), weights)
        logits = model.logits(target)


def _shares(labelled: Labelled) -> Tensor:
    sizes = labelled.labels.bincount(labelled.weights).float()
    return sizes / sizes.sum()


def _surest(logits: Tensor, counts: Tensor) -> tuple[np.ndarray, Tensor]:
    """Each class's rows with the widest margins. A row that two classes ask for goes to neither."""
    best = logits.topk(2).values
    margins = logits - torch.where(logits == best[:, :1], best[:, 1:], best[:, :1])
    asked = margins.argsort(dim=0, descending=True, stable=True).argsort(0) < counts
    rows = torch.nonzero(asked.sum(1) == 1)[:, 0]
    return rows.numpy(), asked[rows].int().argmax(1)
