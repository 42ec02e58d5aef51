"""What is predicted. The outcome owns its encoding, its loss, its decoding and its scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from lightning_da.core.errors import InputError

UNKNOWN_CLASS = "unknown"
UNKNOWN_SCORE, UNKNOWN_THRESHOLD = "unknown_score", 0.5

Columns: TypeAlias = Mapping[str, Tensor]
"""What a model's heads add to a prediction, by name. Each has the shape (rows,)."""
NO_COLUMNS: Mapping[str, Any] = MappingProxyType({})


class HasExtraColumns:
    """Every kind of predictions is a tuple of a fixed length, so further columns stand beside it."""

    extra: Mapping[str, np.ndarray] = NO_COLUMNS
    """The columns of any heads that the tuple has no field for, by name."""

    def with_extra(self, columns: Columns) -> Self:
        fields = self._fields  # type: ignore[attr-defined]
        self.extra = {name: values.numpy() for name, values in columns.items() if name not in fields}
        return self


class _ClassFields(NamedTuple):
    labels: np.ndarray
    """The predicted classes, as the source named them."""
    confidence: np.ndarray
    """The top class probability. Only ``auto`` calibrates it."""
    probabilities: np.ndarray
    """Of shape (rows, classes), with the classes in the order of ``model.classes``."""


class Predictions(_ClassFields, HasExtraColumns):
    """``labels``, ``confidence`` and ``probabilities``, with one entry a row, in the input's order."""


class _OpenFields(NamedTuple):
    labels: np.ndarray
    """As text: a class, or ``unknown`` where ``unknown_score`` is over 0.5."""
    confidence: np.ndarray
    probabilities: np.ndarray
    """Of the known classes, supposing that the row is of one."""
    unknown_score: np.ndarray
    """From 0 to 1."""


class OpenPredictions(_OpenFields, HasExtraColumns):
    """:class:`Predictions` from a model with ``unknown=True``, followed by ``unknown_score``."""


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

    def soft_loss(self, outputs: Tensor, activated: Tensor) -> Tensor:
        """The mean loss against what another model predicts."""
        return cross_entropy(outputs, activated)

    def strata(self, encoded: Tensor) -> Tensor:
        """An integer for each row, by which samples and folds are balanced: its class."""
        return encoded

    def from_mean(self, mean: Tensor) -> Tensor:
        """The encoded label that stands for a stratum, from the mean of its encoded labels."""
        return mean.round().long()

    def require_classes(self, message: str) -> None:
        """An outcome that has no classes raises an error with this message."""

    def activate(self, outputs: Tensor) -> Tensor:
        """The class probabilities."""
        return outputs.softmax(1)

    def decode(self, activated: Tensor, columns: Columns = NO_COLUMNS) -> Any:
        """The predictions as users get them."""
        confidence, indices = activated.max(1)
        labels = np.asarray(self.names)[indices.numpy()]
        return Predictions(labels, confidence.numpy(), activated.numpy()).with_extra(columns)

    def exported(self, activated: Tensor, columns: Columns) -> dict[str, Tensor]:
        """The first outputs of an ONNX graph, by name."""
        return {"probabilities": activated}

    def columns(self, predictions: Any, probabilities: bool = False) -> dict[str, np.ndarray]:
        """The predictions as a table's columns, by name."""
        by_class = zip(self.names, predictions.probabilities.T, strict=True) if probabilities else ()
        columns = {"prediction": predictions.labels, "confidence": predictions.confidence, **predictions.extra}
        return columns | {f"probability_{name}": values for name, values in by_class}

    def row_scores(self, outputs: Tensor, encoded: Tensor, columns: Columns = NO_COLUMNS) -> dict[str, Tensor]:
        """The scores that are means over rows, with one value a row. The outputs may be activated or not."""
        return {"accuracy": 100 * (outputs.argmax(1) == encoded).double()}

    def score(self, truth: np.ndarray, predicted: np.ndarray) -> Confusion:
        """Classes that only ``truth`` has come last. They are never predicted, so their rows count as wrong."""
        names = [str(name) for name in self.names]
        every = Classes(list(dict.fromkeys([*names, *map(str, np.unique(truth).tolist())])))
        cells = every.encode(truth) * every.width + every.encode(predicted)
        return Confusion(every.names, cells.bincount(minlength=every.width**2).reshape(every.width, -1).numpy())


@dataclass(frozen=True)
class OpenClasses(Classes):
    """Classes, or none of them. A head gives the score for that."""

    def decode(self, activated: Tensor, columns: Columns = NO_COLUMNS) -> OpenPredictions:
        known, scores = super().decode(activated), columns[UNKNOWN_SCORE].numpy()
        labels = np.where(scores > UNKNOWN_THRESHOLD, UNKNOWN_CLASS, known.labels.astype(str))
        confidence = np.where(scores > UNKNOWN_THRESHOLD, scores, known.confidence)
        return OpenPredictions(labels, confidence, known.probabilities, scores).with_extra(columns)

    def columns(self, predictions: Any, probabilities: bool = False) -> dict[str, np.ndarray]:
        nearest = np.asarray(self.names)[predictions.probabilities.argmax(1)]
        own = {UNKNOWN_SCORE: predictions.unknown_score, "nearest_class": nearest}
        return super().columns(predictions) | own | super().columns(predictions, probabilities)

    def row_scores(self, outputs: Tensor, encoded: Tensor, columns: Columns = NO_COLUMNS) -> dict[str, Tensor]:
        """A row of another class is right if it is called unknown."""
        predicted = torch.where(columns[UNKNOWN_SCORE] > UNKNOWN_THRESHOLD, self.width, outputs.argmax(1))
        return {"accuracy": 100 * (predicted == encoded).double()}
