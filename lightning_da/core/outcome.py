"""What is predicted. The outcome owns its encoding, its loss, its decoding and its scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from lightning_da.core.errors import InputError

UNKNOWN_CLASS = "unknown"


class Predictions(NamedTuple):
    """One entry a row, in the input's order."""

    labels: np.ndarray
    """The predicted classes, as the source named them."""
    confidence: np.ndarray
    """The top class probability. It is not calibrated."""
    probabilities: np.ndarray
    """Of shape (rows, classes), with the classes in the order of ``model.classes``."""


class OpenPredictions(NamedTuple):
    """:class:`Predictions` from a model with ``unknown=True``."""

    labels: np.ndarray
    """As text: a class, or ``unknown`` where ``unknown_score`` is over 0.5."""
    confidence: np.ndarray
    probabilities: np.ndarray
    """Of the known classes, supposing that the row is of one."""
    unknown_score: np.ndarray
    """From 0 to 1."""


def check_finite(activated: Tensor, first_row: int) -> None:
    if not activated.isfinite().all():
        row = int(activated.isfinite().all(1).logical_not().nonzero()[0]) + first_row
        raise InputError(f"The prediction for row {row} is not finite. Check that row for NaN or huge values.")


class Confusion(NamedTuple):
    """Counts by true class (rows) and predicted class (columns)."""

    names: list[str]
    counts: np.ndarray

    @property
    def accuracy(self) -> float:
        """Percent over rows."""
        return float(100 * self.counts.trace() / self.counts.sum())

    def by_class(self) -> list[tuple[str, int, float]]:
        """Name, number of rows and accuracy of each class that occurs."""
        sizes, right = self.counts.sum(1).tolist(), self.counts.diagonal()
        return [(self.names[i], size, float(100 * right[i] / size)) for i, size in enumerate(sizes) if size]


@dataclass(frozen=True)
class Classes:
    """One of ``names`` for each row. A method's outputs are a logit for each."""

    names: list[Any]
    loss_name: ClassVar[str] = "classification"

    @staticmethod
    def why_not(labels: np.ndarray | None, place: str) -> str | None:
        """Why no method can take ``labels``, or ``None`` if one can."""
        if labels is None or labels.ndim != 1:
            shape = "" if labels is None else f"; got shape {labels.shape}"
            return f"The labels of {place} must be one a row, not one-hot{shape}."
        return None

    @classmethod
    def of(cls, labels: Sequence[np.ndarray], place: str) -> "Classes":
        """The classes that occur in any of ``labels``, sorted."""
        names = np.unique(np.concatenate(labels)).tolist()
        if len(names) < 2:
            raise InputError(f"Every row of {place} has the label {names[0]!r}. A source needs at least two classes.")
        return cls(names)

    @property
    def width(self) -> int:
        """The number of outputs."""
        return len(self.names)

    def encode(self, labels: np.ndarray) -> Tensor:
        """Each label's position in ``names``, or ``width`` if it is not there. 3 and "3" are the same."""
        position = {str(name): index for index, name in enumerate(self.names)}
        names, inverse = np.unique(labels, return_inverse=True)
        return torch.tensor([position.get(str(name), self.width) for name in names.tolist()])[inverse]

    def as_vectors(self, encoded: Tensor) -> Tensor:
        """What a least-squares fit should give for each row."""
        return encoded[:, None] == torch.arange(self.width, device=encoded.device)

    def loss(self, outputs: Tensor, encoded: Tensor) -> Tensor:
        """One value a row."""
        return cross_entropy(outputs, encoded, reduction="none")

    def activate(self, outputs: Tensor) -> Tensor:
        """The class probabilities."""
        return outputs.softmax(1)

    def decode(self, probabilities: Tensor, first_row: int = 1) -> Any:
        check_finite(probabilities, first_row)
        confidence, indices = probabilities.max(1)
        return Predictions(np.asarray(self.names)[indices.numpy()], confidence.numpy(), probabilities.numpy())

    def columns(self, predictions: Any, probabilities: bool = False) -> dict[str, np.ndarray]:
        """The predictions as a table's columns, by name."""
        by_class = zip(self.names, predictions.probabilities.T, strict=True) if probabilities else ()
        columns = {"prediction": predictions.labels, "confidence": predictions.confidence}
        return columns | {f"probability_{name}": values for name, values in by_class}

    def row_scores(self, outputs: Tensor, encoded: Tensor) -> dict[str, Tensor]:
        """The scores that are means over rows, with one value a row."""
        return {"accuracy": 100 * (outputs.argmax(1) == encoded).double()}

    def score(self, truth: np.ndarray, predicted: np.ndarray) -> Confusion:
        """Classes that only ``truth`` has come last. They are never predicted, so their rows count as wrong."""
        names = [str(name) for name in self.names]
        every = Classes(list(dict.fromkeys([*names, *map(str, np.unique(truth).tolist())])))
        cells = every.encode(truth) * every.width + every.encode(predicted)
        return Confusion(every.names, cells.bincount(minlength=every.width**2).reshape(every.width, -1).numpy())


@dataclass(frozen=True)
class OpenClasses(Classes):
    """Classes, or none of them. The activated outputs end with a score for that."""

    def decode(self, probabilities: Tensor, first_row: int = 1) -> OpenPredictions:
        known, scores = super().decode(probabilities[:, :-1], first_row), probabilities[:, -1].numpy()
        labels = np.where(scores > 0.5, UNKNOWN_CLASS, known.labels.astype(str))
        confidence = np.where(scores > 0.5, scores, known.confidence)
        return OpenPredictions(labels, confidence, known.probabilities, scores)

    def columns(self, predictions: Any, probabilities: bool = False) -> dict[str, np.ndarray]:
        nearest = np.asarray(self.names)[predictions.probabilities.argmax(1)]
        own = {"unknown_score": predictions.unknown_score, "nearest_class": nearest}
        return super().columns(predictions) | own | super().columns(predictions, probabilities)

    def row_scores(self, outputs: Tensor, encoded: Tensor) -> dict[str, Tensor]:
        """Of activated outputs. A row of another class is right if it is called unknown."""
        predicted = torch.where(outputs[:, -1] > 0.5, self.width, outputs[:, :-1].argmax(1))
        return {"accuracy": 100 * (predicted == encoded).double()}
