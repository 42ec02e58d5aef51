"""From whatever a model returns to classes and probabilities, or to values."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from lightning_da.core.errors import InputError
from lightning_da.data.answers import class_key
from lightning_da.data.outside import Outputs, one_hot
from lightning_da.inputs.columns import listed

_SUM_TOLERANCE = 1e-4


class Returned(NamedTuple):
    """What a model gave for some rows. It has ``predicted``, ``scores`` or both."""

    predicted: np.ndarray | None = None
    """Of shape (rows,): classes, their positions, values, or the score of the second of two classes."""
    scores: np.ndarray | None = None
    """Probabilities or logits of shape (rows, classes), or of shape (rows, 1) for the second of two classes."""
    classes: list[Any] | None = None
    """Those of the scores, if the model names them."""
    confidence: np.ndarray | None = None
    """In place of ``scores``, the probability of each predicted class."""

    @property
    def has_fractions(self) -> bool:
        """Whether ``predicted`` cannot be classes."""
        return self.predicted is not None and self.predicted.dtype.kind == "f" and bool((self.predicted % 1).any())


@dataclasses.dataclass(frozen=True)
class Meaning:
    """How to read a model's returns. It is settled once, since a few rows' logits may look like probabilities."""

    classes: list[Any]
    """In the order of the scores. Empty for values."""
    scores: str = "probabilities"
    """Or ``percent`` or ``logits``."""
    predicted: str = "classes"
    """Or ``positions`` among them, or the second class's ``scores``."""

    @classmethod
    def of(
        cls, found: Sequence[Returned], labels: Sequence[np.ndarray | None], known: list[Any], named: Sequence[Any]
    ) -> "Meaning":
        """For a classifier.

        Args:
            found: What it gave for each domain.
            labels: Each of those domains' labels, if it is a source.
            known: The sources' classes, sorted.
            named: The classes in the order of the model's outputs, if the user has given them.
        """
        first, predicted = found[0], "classes"
        if any(each.has_fractions for each in found):
            found, predicted = [_as_scores(each) for each in found], "scores"
        scores = [each.scores for each in found if each.scores is not None]
        width = max(2, scores[0].shape[1]) if scores else None
        classes = _spelled(first.classes or list(named) or _in_usual_order(known, width), known)
        if width is not None and len(classes) != width:
            raise InputError(
                f"The model gives {scores[0].shape[1]} score{'s' * (scores[0].shape[1] > 1)} for each row, and there "
                f"are {len(classes)} classes: {listed(classes)}. Name the class of each score, in order, with "
                "data.classes. If it predicts a quantity, set data.task=regression."
            )
        given = [(each.predicted, own) for each, own in zip(found, labels, strict=True) if each.predicted is not None]
        in_order = _spelled(list(named) or known, known)
        if given and _are_positions(given, in_order, first.classes):
            predicted, classes = "positions", in_order
        elif given:
            classes = _with_predicted(classes, np.unique(np.concatenate([each for each, _ in given])).tolist())
        if not set(map(class_key, classes)) & set(map(class_key, known)):
            raise _unrelated(classes, known)
        least, most = (extreme([extreme(each) for each in scores] or [0]) for extreme in (np.min, np.max))
        return cls(
            classes, "logits" if least < 0 else "percent" if most > 1 + _SUM_TOLERANCE else "probabilities", predicted
        )

    def __call__(self, returned: Returned, place: object) -> Outputs:
        if not self.classes:
            return Outputs(_values(returned, place))
        predicted, scores, names, confidence = _as_scores(returned) if self.predicted == "scores" else returned
        if scores is not None:
            probabilities = self._probabilities(scores, None if self.predicted == "positions" else names)
            if predicted is None:
                return Outputs(np.asarray(self.classes)[probabilities.argmax(1)], probabilities)
            return Outputs(self._labels(predicted), probabilities)
        assert predicted is not None
        labels = self._labels(predicted)
        if confidence is None:
            return Outputs(labels)
        own = confidence[:, None] / (100 if confidence.max() > 1 + _SUM_TOLERANCE else 1)
        return Outputs(labels, np.where(one_hot(labels, self.classes), own, (1 - own) / (len(self.classes) - 1)))

    def as_its_own(self, labels: np.ndarray | None) -> np.ndarray | None:
        """Labels with any spaces round them that the model's classes have, and that the reader has trimmed."""
        padded = {name.strip(): name for name in self.classes if isinstance(name, str) and name != name.strip()}
        return (
            labels if labels is None or not padded else np.array([padded.get(each, each) for each in labels.tolist()])
        )

    def _labels(self, predicted: np.ndarray) -> np.ndarray:
        if self.predicted == "positions":
            return np.asarray(self.classes)[predicted.astype(float).astype(int)]
        names, inverse = np.unique(predicted, return_inverse=True)
        return np.asarray(_as_classes(names.tolist(), self.classes))[inverse]

    def _probabilities(self, scores: np.ndarray, names: list[Any] | None) -> np.ndarray:
        """Two files of one model may have their named columns in different orders."""
        if scores.shape[1] == 1:
            whole = {"logits": None, "percent": 100, "probabilities": 1}[self.scores]
            scores = np.hstack([np.zeros_like(scores) if whole is None else whole - scores, scores])
        if self.scores == "logits":
            scores = softmax(scores, axis=1)
        elif np.abs((sums := scores.sum(1, keepdims=True)) - 1).max() > _SUM_TOLERANCE:
            scores = (scores + 1e-12) / (sums + 1e-12 * scores.shape[1])
        own = self.classes[: scores.shape[1]] if names is None else _as_classes(names, self.classes)
        if len(own) != scores.shape[1] or not set(own) <= set(self.classes):
            raise InputError(f"The model's scores must be for the same classes throughout: {listed(self.classes)}.")
        ordered = np.zeros((len(scores), len(self.classes)))
        ordered[:, list(map(self.classes.index, own))] = scores
        return ordered


def _as_scores(returned: Returned) -> Returned:
    assert returned.predicted is not None
    return returned._replace(predicted=None, scores=returned.predicted.astype(float)[:, None])


def _values(returned: Returned, place: object) -> np.ndarray:
    if returned.predicted is None or returned.predicted.dtype.kind not in "biuf":
        raise InputError(
            f"The labels are a quantity, and the model does not give one number for each row of {place}. "
            "Assess a model that predicts these labels."
        )
    return returned.predicted.astype(np.float64)


def _in_usual_order(known: list[Any], width: int | None) -> list[Any]:
    """Sorted, as scikit-learn has them. Whole numbers below a larger number of scores are their positions."""
    are_positions = width is not None and all(isinstance(name, int) and 0 <= name < width for name in known)
    return list(range(width)) if width is not None and are_positions and width > len(known) else known


def _as_classes(names: Sequence[Any], classes: Sequence[Any]) -> list[Any]:
    """As ``classes`` spell them, where they have them."""
    exact, close = {str(name): name for name in classes}, {_key(name): name for name in reversed(classes)}
    return [exact.get(str(name), close.get(_key(name), name)) for name in names]


def _key(name: Any) -> str:
    return class_key({"true": 1, "false": 0}.get(str(name).lower(), name))


def _spelled(names: Sequence[Any], known: Sequence[Any]) -> list[Any]:
    """A model's classes as the source has them. One that differs only by spaces that the reader trims keeps its own."""
    pairs = zip(names, _as_classes(names, known), strict=True)
    spelled = [own if isinstance(own, str) and own.strip() == other else other for own, other in pairs]
    return [int(name) if isinstance(name, float) and name.is_integer() else name for name in spelled]


def _with_predicted(classes: list[Any], predicted: list[Any]) -> list[Any]:
    spelled = _spelled(predicted, classes)
    if not set(map(_key, spelled)) & set(map(_key, classes)):
        raise _unrelated(predicted, classes)
    padded = {name.strip(): name for name in spelled if isinstance(name, str)}
    return list(dict.fromkeys([*(padded.get(name, name) for name in classes), *spelled]))


def _unrelated(predicted: Sequence[Any], known: Sequence[Any]) -> InputError:
    return InputError(
        f"The model predicts {listed(predicted)}, and the source's classes are {listed(known)}. "
        "Give the source the labels that the model was fitted on."
    )


def _are_positions(
    given: Sequence[tuple[np.ndarray, np.ndarray | None]], classes: list[Any], own: list[Any] | None
) -> bool:
    """Whether the model counts the classes from 0, as one does that was fitted on encoded labels."""
    keys = set(map(_key, own or np.unique(np.concatenate([predicted for predicted, _ in given])).tolist()))
    if keys <= set(map(_key, classes)) or not keys <= set(map(_key, range(len(classes)))):
        return False
    if own is not None:
        return len(own) == len(classes)
    by_position, by_name = (Meaning(classes, predicted=way) for way in ("positions", "classes"))

    def right(meaning: Meaning) -> int:
        pairs = ((meaning._labels(predicted), labels) for predicted, labels in given if labels is not None)
        return sum(int(np.sum(found.astype(str) == labels.astype(str))) for found, labels in pairs)

    return right(by_position) >= right(by_name)
