"""What a prediction head is, and what it may see of its model."""

from typing import TYPE_CHECKING, ClassVar, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from lightning_da.core.outcome import Classes
from lightning_da.core.schema import Schema
from lightning_da.core.values import Values
from lightning_da.data.training_data import TrainingData
from lightning_da.inputs.drift import Profile

if TYPE_CHECKING:
    from lightning_da.inputs.encoding.words import Counts


class Inference(NamedTuple):
    """Some rows on their way through a model."""

    rows: Tensor
    """As the pipeline gave them."""
    features: Tensor
    """The adapted features, of shape (rows, width)."""
    outputs: Tensor
    """Class logits of shape (rows, classes), or standardised values of shape (rows, 1)."""


class Model(Protocol):
    """The members of ``Method`` that a head may use."""

    unknown: bool

    @property
    def schema(self) -> Schema: ...

    @property
    def device(self) -> torch.device: ...

    @property
    def dtype(self) -> torch.dtype: ...

    def infer(self, rows: Tensor, domain: int, words: "Counts | None" = None) -> Inference: ...


class PredictionHead(nn.Module):
    """Adds columns to each prediction: in ``predict``, predictions.csv and ONNX.

    A subclass supplies ``names``, ``applies_to`` and ``forward``, and is entered in ``registry.HEADS``. It takes no
    constructor argument, and keeps what it learns in buffers, which may change shape in fitting.
    """

    names: ClassVar[tuple[str, ...]]
    """One for each column that ``forward`` gives."""

    @classmethod
    def applies_to(cls, model: Model) -> bool:
        """Whether a new model gets this head. A loaded model has the heads that it was saved with."""
        raise NotImplementedError

    def prepare(self, data: TrainingData) -> np.ndarray | None:
        """Learn from the data before the model does. Returns the target rows that the model may use, if not all."""
        return None

    def fit(self, model: Model, data: TrainingData) -> None:
        """Learn from the fitted model. It is in evaluation mode, and gradients are off."""

    def retarget(self, data: TrainingData, old_target: Profile) -> np.ndarray | None:
        """Like ``prepare``, when a fitted model is about to be adapted to another target without its source."""
        return None

    def forward(self, inference: Inference) -> Tensor:
        """Of shape (rows, len(names)). Each row's result depends on that row alone."""
        raise NotImplementedError

    def columns(self, own: Tensor, activated: Tensor, outcome: Classes | Values) -> dict[str, Tensor]:
        """The columns that users get, from what ``forward`` gave and the model's probabilities or values."""
        return dict(zip(self.names, own.unbind(1), strict=True))
