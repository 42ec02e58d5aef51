"""The learner for class names without a source."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from lightning_da.methods.auto.learners.base import Learner

_SHARPNESS = 100


class NearestName(Learner):
    """Learns from one row for each class: its name's embedding."""

    names: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("names", torch.zeros(0))

    def learn(self, rows: Tensor, labels: Tensor, seed: int) -> None:
        self.names = normalize(rows[labels.argsort()])

    def probabilities(self, features: Tensor) -> Tensor:
        return (_SHARPNESS * normalize(features) @ self.names.T).softmax(1)
