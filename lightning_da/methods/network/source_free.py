"""A fitted network follows a new target without its source."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, mse_loss

from lightning_da.core.errors import InputError
from lightning_da.core.schema import TARGET
from lightning_da.data.training_data import TrainingData
from lightning_da.methods.self_training.teacher import self_training
from lightning_da.methods.target_sample import target_sample

if TYPE_CHECKING:
    from lightning_da.methods.network.network import Network

_ROWS, _BATCH, _STEPS = 5000, 256, 200
_ANCHOR = 0.3
"""The weight of staying with the old model's outputs, where there are only answers to learn from."""


def follow(model: "Network", data: TrainingData) -> list[str]:
    """Train on self-training's labels, if there are any, and on the answers."""
    assert model.records is not None
    if model.head.out_features < model.schema.n_classes:
        raise InputError(
            f'A network cannot take a new class, "{model.classes[-1]}", without its source. auto and dsf can.'
        )
    _, rows, answered = target_sample(data, _ROWS, model.device)
    rows, is_value = rows.to(model.device, model.dtype), model.schema.is_regression

    def outputs(part: Tensor) -> Tensor:
        return model.head(model.embed(part, TARGET))

    with torch.no_grad():
        wanted = outputs(rows) if is_value else outputs(rows).softmax(1)
        trained, reasons = self_training(model.records.source, data, rows, wanted)
        wanted = wanted if trained is None else trained.vote_with(answered)
    if trained is None and answered is None:
        return reasons
    optimizer = torch.optim.Adam([*model.layers.parameters(), *model.head.parameters()], model.lr)
    random = torch.Generator().manual_seed(data.schema.seed)
    for _ in range(_STEPS):
        batch = torch.randperm(len(rows), generator=random)[:_BATCH]
        loss = (mse_loss if is_value else cross_entropy)(outputs(rows[batch]), wanted[batch])
        if trained is None and answered is not None:
            loss = _ANCHOR * loss + model.schema.outcome.loss(outputs(rows[answered.rows]), answered.labels).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return [*reasons, f"The network is trained further on {'the answers' if trained is None else 'those labels'}."]
