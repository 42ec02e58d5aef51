"""A period's estimate and its scores.

The run's estimate is moved by the change in the model's confidence (Guillory et al. 2021). Where columns that matter
have moved, the period is read in two ways, as the run's witness reads the target: as given, and with those columns
realigned. The value lies between the two readings, and the range spans both.
"""

import math
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from lightning_da.core.expectation import AnyPredictions, Expectation, certainty
from lightning_da.core.outcome import UNKNOWN_CLASS, Classes, OpenClasses, OpenPredictions, Predictions
from lightning_da.core.values import ValuePredictions, Values

_NORMAL = NormalDist().inv_cdf(0.95)
_BEYOND_CHANCE = NormalDist().inv_cdf(0.999)
_NOTABLE_POINTS, _NOTABLE_RATIO = 5, 1.1


def as_outputs(outcome: Classes | Values, predictions: AnyPredictions) -> np.ndarray:
    """The predictions as one structured array, in which a class is its position."""
    fields = predictions._asdict()
    if isinstance(outcome, Classes):
        codes, names = pd.factorize(fields["labels"])
        fields["labels"] = outcome.encode(names).int().numpy()[codes]
    outputs = np.empty(len(predictions[0]), [(name, each.dtype, each.shape[1:]) for name, each in fields.items()])
    for name, values in fields.items():
        outputs[name] = values
    return outputs


def as_predictions(outcome: Classes | Values, outputs: np.ndarray) -> AnyPredictions:
    kind: Any = {Values: ValuePredictions, Classes: Predictions, OpenClasses: OpenPredictions}[type(outcome)]
    return kind(*(np.ascontiguousarray(outputs[name]) for name in kind._fields))


def estimate(expected: Expectation | None, predictions: AnyPredictions, gap: float) -> dict[str, float]:
    """The accuracy in percent or the RMSE, with a 90% range. Without ``expected``, the model is taken at its word."""
    own, n_rows = certainty(predictions), len(predictions[0])
    if isinstance(predictions, ValuePredictions):
        error = own / (2 * _NORMAL)
        found = _error(expected or Expectation(error, error, error, own), own, n_rows, gap)
    else:
        found = _accuracy(expected or Expectation(own, own, own, own), own, n_rows, gap)
    return {name: float(f"{each:.4g}") for name, each in zip(("value", "low", "high"), found, strict=True)}


def _accuracy(run: Expectation, confidence: float, n_rows: int, gap: float) -> list[float]:
    given = min(100.0, max(0.0, run.value + confidence - run.certainty))
    share = (given / 100 * n_rows + 1) / (n_rows + 2)  # so that a few rows never look certain
    sampling = 100 * _NORMAL * math.sqrt(share * (1 - share) / n_rows)
    low = given - max(gap, 0) - math.hypot(run.value - run.low, sampling)
    high = given - min(gap, 0) + math.hypot(run.high - run.value, sampling)
    return np.clip([given - gap / 2, low, high], 0, 100).tolist()


def _error(run: Expectation, width: float, n_rows: int, gap: float) -> list[float]:
    given, sampling = run.value * (width / run.certainty if run.certainty else 1), _NORMAL / math.sqrt(2 * n_rows)
    down, up = (math.exp(math.hypot(math.log(end / run.value) if end else 0, sampling)) for end in (run.low, run.high))
    return [math.hypot(given, gap / math.sqrt(2)), given / down, math.hypot(given * up, gap * math.exp(sampling))]


def scores(outcome: Classes | Values, labels: np.ndarray, predictions: Any) -> dict[str, float | None]:
    """Those of a run. ``labels`` and the predicted classes are positions."""
    from lightning_da.evaluation.scores import score  # a log without labels need not wait for scikit-learn

    if isinstance(outcome, OpenClasses):
        names = np.where(predictions.labels == outcome.width, UNKNOWN_CLASS, predictions.labels.astype(str))
        predictions = predictions._replace(labels=names)
    if isinstance(outcome, Classes):
        outcome, labels = Classes(list(range(outcome.width))), labels.astype(int)
    overall = score(outcome, labels, predictions).overall
    return {name: None if value is None else float(f"{value:.6g}") for name, value in overall.items()}


def is_worse(expected: Expectation, labels: np.ndarray, predictions: AnyPredictions) -> bool:
    """Whether the labels put the model notably beyond the worse end of its run's range, and by more than chance."""
    if isinstance(predictions, ValuePredictions):
        losses, worst = np.square(predictions.values - labels), (_NOTABLE_RATIO * expected.high) ** 2
        deviation = max(float(losses.std()), math.sqrt(2) * worst)  # at least that of normal errors
    else:
        losses, worst = predictions.labels != labels, min(1, 1 - (expected.low - _NOTABLE_POINTS) / 100)
        deviation = math.sqrt(worst * (1 - worst))
    return bool(losses.mean() > worst + _BEYOND_CHANCE * deviation / math.sqrt(len(losses)))
