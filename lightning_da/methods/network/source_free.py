"""Source-free adaptation of a fitted network."""

from collections.abc import Callable

import torch
from torch import Tensor

from lightning_da.data.training_data import TrainingData
from lightning_da.methods.base import Method
from lightning_da.methods.self_training.teacher import self_training
from lightning_da.methods.target_sample import target_sample

_ROWS, _BATCH, _STEPS = 5000, 256, 200
_ANCHOR = 0.3
"""The weight of staying with the old model's outputs, where there are only answers to learn from."""


def fine_tune(
    model: Method,
    encode: Callable[[Tensor], Tensor],
    outputs: Callable[[Tensor], Tensor],
    optimizer: torch.optim.Optimizer,
    data: TrainingData,
) -> list[str]:
    """Train ``outputs(encode(rows))``, less its encoder, on self-training's labels, if any, and on the answers."""
    assert model.source_summary is not None
    are_vectors = len(model.schema.row_shape) == 1  # self-training goes by distances, which mean little otherwise
    if not are_vectors and not data.answers:
        return []
    _, rows, answered = target_sample(data, _ROWS, model.device)
    rows, outcome = rows.to(model.device, model.dtype), model.schema.outcome

    def on_source(own: Tensor) -> Tensor:
        return outcome.activate(model.infer(own, 0).outputs)

    with torch.no_grad():
        encoded = torch.cat([encode(part) for part in rows.view(-1, *model.schema.row_shape).split(_BATCH)])
        wanted = outcome.activate(outputs(encoded))
        trained, reasons = (
            self_training(model.source_summary, data, rows, wanted, on_source) if are_vectors else (None, [])
        )
        wanted = wanted if trained is None else trained.vote_with(answered)
    if trained is None and answered is None:
        return reasons
    random = torch.Generator().manual_seed(data.schema.seed)
    for _ in range(_STEPS):
        batch = torch.randperm(len(rows), generator=random)[:_BATCH]
        loss = outcome.soft_loss(outputs(encoded[batch]), wanted[batch])
        if trained is None and answered is not None:
            loss = _ANCHOR * loss + outcome.loss(outputs(encoded[answered.rows]), answered.labels).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return [*reasons, f"The network is trained further on {'the answers' if trained is None else 'those labels'}."]
