"""Source-free adaptation of a fitted network."""

import torch
from torch import Tensor

from lightning_da.core.schema import TARGET
from lightning_da.data.training_data import TrainingData
from lightning_da.methods.base import Method
from lightning_da.methods.self_training.teacher import self_training
from lightning_da.methods.target_sample import target_sample

_ROWS, _BATCH, _STEPS = 5000, 256, 200
_ANCHOR = 0.3
"""The weight of staying with the old model's outputs, where there are only answers to learn from."""


def fine_tune(model: Method, optimizer: torch.optim.Optimizer, data: TrainingData) -> list[str]:
    """Train on self-training's labels, if there are any, and on the answers."""
    assert model.records is not None
    _, rows, answered = target_sample(data, _ROWS, model.device)
    rows, outcome = rows.to(model.device, model.dtype), model.schema.outcome

    def outputs(part: Tensor) -> Tensor:
        return model.infer(part, TARGET).outputs

    with torch.no_grad():
        wanted = outcome.activate(outputs(rows))
        trained, reasons = self_training(model.records.source, data, rows, wanted)
        wanted = wanted if trained is None else trained.vote_with(answered)
    if trained is None and answered is None:
        return reasons
    random = torch.Generator().manual_seed(data.schema.seed)
    for _ in range(_STEPS):
        batch = torch.randperm(len(rows), generator=random)[:_BATCH]
        loss = outcome.soft_loss(outputs(rows[batch]), wanted[batch])
        if trained is None and answered is not None:
            loss = _ANCHOR * loss + outcome.loss(outputs(rows[answered.rows]), answered.labels).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return [*reasons, f"The network is trained further on {'the answers' if trained is None else 'those labels'}."]
