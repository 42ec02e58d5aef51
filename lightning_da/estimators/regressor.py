"""The scikit-learn regressor."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from lightning_da.core.errors import InputError
from lightning_da.core.schema import REGRESSION
from lightning_da.estimators.base import Adapting
from lightning_da.inputs.row_domains import OWN, DomainChoice


class DomainAdaptationRegressor(RegressorMixin, Adapting):
    __doc__ = f"""{Adapting.__doc__}
    Examples:
        >>> from lightning_da import DomainAdaptationRegressor
        >>> from sklearn.datasets import load_iris
        >>> iris = load_iris().data
        >>> X, petal_width = iris[:, :3], iris[:, 3]
        >>> regressor = DomainAdaptationRegressor().fit(X[::2], petal_width[::2], X_target=X[1::2])
        >>> regressor.score(X[1::2], petal_width[1::2]) > 0.9
        True
    """
    _task = REGRESSION

    def _checked_labels(self, y: np.ndarray) -> np.ndarray:
        if len(y) < 2:
            raise InputError("X has one sample. A source needs at least two.")
        return y

    def _values(self, X: Any, domain: DomainChoice, level: float | None = None) -> np.ndarray:
        predictions, answers = self._predictions(X, domain, level)
        values = np.column_stack(predictions)
        values[answers.rows] = answers.labels[:, None]
        return values

    def predict(self, X: Any, domain: DomainChoice = OWN) -> np.ndarray:
        """The values.

        ``domain`` is ``target``, ``source``, a source's name, or a name for each row.
        """
        return self._values(X, domain)[:, 0]

    def predict_interval(self, X: Any, domain: DomainChoice = OWN, *, level: float | None = None) -> np.ndarray:
        """The ends, of shape (rows, 2), of intervals for a share ``level`` of the values; by default 0.9."""
        return self._values(X, domain, level)[:, 1:]
