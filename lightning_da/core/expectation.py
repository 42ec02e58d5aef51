"""What a model keeps of its run's estimate, from which the monitor reckons that of later rows."""

from typing import NamedTuple

import numpy as np

from lightning_da.core.outcome import OpenPredictions, Predictions
from lightning_da.core.values import ValuePredictions

AnyPredictions = Predictions | OpenPredictions | ValuePredictions


class Expectation(NamedTuple):
    """The estimated accuracy in percent or RMSE on the target, with its range, and the :func:`certainty` there."""

    value: float
    low: float
    high: float
    certainty: float


def certainty(predictions: AnyPredictions) -> float:
    """The mean confidence in percent; or for values, the root mean square width of the intervals."""
    if isinstance(predictions, ValuePredictions):
        return float(np.sqrt(np.mean(np.square(predictions.upper - predictions.lower))))
    return 100 * float(predictions.confidence.mean(dtype=float))
