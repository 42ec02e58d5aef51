"""The scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from lightning_da.core.errors import InputError
from lightning_da.core.outcome import UNKNOWN_CLASS
from lightning_da.core.schema import CLASSIFICATION
from lightning_da.estimators.base import Adapting


class DomainAdaptationClassifier(ClassifierMixin, Adapting):
    __doc__ = f"""{Adapting.__doc__}    classes_: The classes, in the order of ``predict_proba``'s columns.
    """
    _task = CLASSIFICATION

    def _checked_labels(self, y: np.ndarray) -> np.ndarray:
        check_classification_targets(y)
        self._source_classes = np.unique(y)
        if len(self._source_classes) < 2:
            raise InputError(f"y has one class, {y[0]}. A source needs at least two.")
        return y

    def fit(self, X: Any, y: Any, X_target: Any = None, domains: Any = None, y_target: Any = None) -> Self:
        super().fit(X, y, X_target, domains, y_target)
        own = self.__dict__.pop("_source_classes")
        self.classes_ = own if len(own) == len(self.model_.classes) else np.sort(np.array(self.model_.classes))
        return self

    fit.__doc__ = Adapting.fit.__doc__

    def _classified(self, X: Any, domain: str) -> tuple[np.ndarray, np.ndarray | None]:
        """The probabilities, and any unknown scores."""
        predictions, answers = self._predictions(X, domain)
        probabilities, scores = predictions.probabilities, getattr(predictions, "unknown_score", None)
        if answers:
            outcome = self.model_.outcome
            probabilities[answers.rows] = outcome.as_vectors(outcome.encode(answers.labels))
            if scores is not None:
                scores[answers.rows] = 0
        return probabilities[:, np.argsort(np.array(self.model_.classes))], scores

    def predict_proba(self, X: Any, domain: str = "target") -> np.ndarray:
        """Class probabilities; only ``auto`` calibrates. ``domain`` is ``target``, ``source`` or a source's name."""
        return self._classified(X, domain)[0]

    def predict(self, X: Any, domain: str = "target") -> np.ndarray:
        """The most probable classes. If the model has ``unknown=True``, some may be the text ``unknown``."""
        probabilities, scores = self._classified(X, domain)
        labels = self.classes_[probabilities.argmax(1)]
        return labels if scores is None else np.where(scores > 0.5, UNKNOWN_CLASS, labels.astype(object))
