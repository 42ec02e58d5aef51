"""The scikit-learn classifier."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length

from lightning_da.core.errors import InputError
from lightning_da.core.outcome import UNKNOWN_CLASS, UNKNOWN_THRESHOLD
from lightning_da.core.schema import CLASSIFICATION
from lightning_da.data.domain import as_label_array
from lightning_da.estimators.base import Adapting
from lightning_da.inputs.row_domains import OWN, DomainChoice


class DomainAdaptationClassifier(ClassifierMixin, Adapting):
    __doc__ = f"""{Adapting.__doc__}    classes_: The classes, in the order of ``predict_proba``'s columns.

    Examples:
        >>> from lightning_da import DomainAdaptationClassifier
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> classifier = DomainAdaptationClassifier("nn").fit(X[::2], y[::2], X_target=X[1::2])
        >>> classifier.predict(X[[1, 145]]).tolist()
        [0, 2]
    """
    _task = CLASSIFICATION

    def _checked_labels(self, y: np.ndarray) -> np.ndarray:
        y = as_label_array(y, "y") if y.dtype == object else y
        with warnings.catch_warnings():  # the product's own warning about so many classes says more
            warnings.filterwarnings("ignore", "The number of unique classes")
            check_classification_targets(y)
        self._source_classes = np.unique(y)
        if len(self._source_classes) < 2:
            raise InputError(f"y has one class, {y[0]}. A source needs at least two.")
        return y

    def _note_labels(self) -> None:
        own = self.__dict__.pop("_source_classes")
        self.classes_ = own if len(own) == len(self.model_.classes) else np.sort(np.array(self.model_.classes))

    def _classified(self, X: Any, domain: DomainChoice) -> tuple[np.ndarray, np.ndarray | None]:
        """The probabilities, and any unknown scores."""
        predictions, answers = self._predictions(X, domain)
        probabilities, scores = predictions.probabilities, getattr(predictions, "unknown_score", None)
        if answers:
            outcome = self.model_.outcome
            probabilities[answers.rows] = outcome.as_vectors(outcome.encode(answers.labels))
            if scores is not None:
                scores[answers.rows] = 0
        return probabilities[:, np.argsort(np.array(self.model_.classes))], scores

    def predict_proba(self, X: Any, domain: DomainChoice = OWN) -> np.ndarray:
        """Class probabilities; only ``auto`` calibrates.

        ``domain`` is ``target``, ``source``, a source's name, or a name for each row.
        """
        return self._classified(X, domain)[0]

    def predict(self, X: Any, domain: DomainChoice = OWN) -> np.ndarray:
        """The most probable classes. If the model has ``unknown=True``, some may be the text ``unknown``."""
        probabilities, scores = self._classified(X, domain)
        labels = self.classes_[probabilities.argmax(1)]
        return labels if scores is None else np.where(scores > UNKNOWN_THRESHOLD, UNKNOWN_CLASS, labels.astype(object))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, from 0 to 1. With ``unknown=True``, a row of another class is right if called unknown."""
        predicted, truth = self.predict(X), np.asarray(y)
        if not self.model_.unknown:
            truth = as_label_array(truth, "y") if truth.dtype == object else y
            return float(accuracy_score(truth, predicted, sample_weight=sample_weight))
        check_consistent_length(predicted, truth, sample_weight)
        names: dict[Any, Any] = {key: name for name in self.classes_.tolist() for key in (name, str(name))}
        expected = np.array([names.get(label, UNKNOWN_CLASS) for label in truth.ravel().tolist()], object)
        return float(np.average(expected == predicted, weights=sample_weight))
