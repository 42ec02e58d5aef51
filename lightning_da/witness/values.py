"""The witness for values: ridge and extra trees, weighted by their errors on held-out source rows."""

import dataclasses
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import RidgeCV

from lightning_da.core.values import COVERAGE
from lightning_da.data.training_data import TrainingData
from lightning_da.witness.sample import Encoder, Sample
from lightning_da.witness.views import Views

_TREES = 15
"""In each fold."""


class ErrorSigns(NamedTuple):
    """What the unlabelled rows show of a model's RMSE. Errors are in standard deviations of the source's labels."""

    noise: float
    """The witness's own RMSE on held-out source rows."""
    standard_error: float
    """Of the logarithm of that, from sampling both domains."""
    disagreement: float
    """The root mean square difference between the model and the reading of the target that is nearer to it."""
    separation: float
    """How well the domains can be told apart, from 0 to 1."""
    extrapolation: float
    """The root mean square difference between the two readings, counting only rows far outside the source."""

    def less_disagreement(self, counted: float) -> "ErrorSigns":
        """Without the part of the squared disagreement that the model's errors on the source show already."""
        return self._replace(disagreement=max(0.0, self.disagreement**2 - counted) ** 0.5)


class ErrorTrial(NamedTuple):
    """The signs that a witness fitted on the other sources showed on one source, and its errors there."""

    signs: ErrorSigns
    rmse: float
    allowance: float
    """What had to be added, in quadrature, to half the held-out rows' interval for it to hold 90% of this source."""


@dataclasses.dataclass(frozen=True)
class ValueWitness:
    """Standardised values, of shape (sampled rows, 1), for the source and for both readings of the target."""

    sample: Sample
    views: Views
    held_out: np.ndarray
    as_given: np.ndarray
    realigned: np.ndarray

    @classmethod
    def of(cls, sample: Sample) -> "ValueWitness":
        views, values, weights = Views.of(sample), sample.labels.numpy(), sample.weights
        found = np.hstack([views.cross_predict(learner, values, weights, 1) for learner in (_ridge, _forest)])
        shares = (np.average((found[: len(values)].T - values) ** 2, 1, weights) + 1e-12) ** -2
        return cls(sample, views, *views.by_part(found @ shares[:, None] / shares.sum()))

    @property
    def noise(self) -> float:
        """The RMSE on held-out source rows."""
        return float(np.sqrt(np.average(self._losses, weights=self.sample.weights))) + 1e-9

    @property
    def _losses(self) -> np.ndarray:
        return (self.held_out[:, 0] - self.sample.labels.numpy()) ** 2

    def signs(self, predicted: np.ndarray) -> ErrorSigns:
        """``predicted`` are a model's standardised values for the sampled target rows, of shape (rows, 1)."""
        sizes = np.array(self.views.effective_rows(self._losses, self.sample.weights))
        variation = max(2.0, self._losses.var() / self.noise**4)  # 2 for normal errors, and more for heavy tails
        return ErrorSigns(
            self.noise,
            standard_error=float(np.sqrt(np.log1p(variation * np.sum(1 / sizes))) / 2),
            disagreement=min(root_mean_square(predicted - reading) for reading in (self.as_given, self.realigned)),
            separation=self.views.separation,
            extrapolation=root_mean_square(self.views.outside * (self.as_given - self.realigned)[:, 0]),
        )

    def trials(self, predicted: np.ndarray) -> list[ErrorTrial]:
        """Empty with one source. Each trial's witness stands in for the model, with the reading nearer to it."""
        realigns = root_mean_square(predicted - self.realigned) < root_mean_square(predicted - self.as_given)
        trials = []
        for witness, truth in self._trial_witnesses:
            opinion = witness.realigned if realigns else witness.as_given
            errors = opinion[:, 0] - truth
            lacking = max(0.0, np.quantile(errors**2, COVERAGE) - np.quantile(witness._losses, COVERAGE))
            trials.append(ErrorTrial(witness.signs(opinion), root_mean_square(errors), float(lacking) ** 0.5))
        return trials

    @cached_property
    def _trial_witnesses(self) -> list[tuple["ValueWitness", np.ndarray]]:
        return [(ValueWitness.of(sample), truth) for sample, truth in self.sample.trials(self.views.source)]


_WITNESSES = WeakKeyDictionary[TrainingData, ValueWitness]()


def value_witness(data: TrainingData, encoder: Encoder | None = None) -> ValueWitness:
    """Fitted once for the intervals of a model and its baseline, and for the estimate."""
    if encoder is not None:
        return ValueWitness.of(Sample.of(data, encoder))
    if data not in _WITNESSES:
        _WITNESSES[data] = ValueWitness.of(Sample.of(data))
    return _WITNESSES[data]


def root_mean_square(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(errors, dtype=float))))


def _ridge(
    source: np.ndarray, values: np.ndarray, weights: np.ndarray, rows: np.ndarray, width: int, seed: int
) -> np.ndarray:
    return RidgeCV(np.logspace(-5, 3, 9)).fit(source.astype(float), values, weights).predict(rows)[:, None]


def _forest(
    source: np.ndarray, values: np.ndarray, weights: np.ndarray, rows: np.ndarray, width: int, seed: int
) -> np.ndarray:
    forest = ExtraTreesRegressor(_TREES, min_samples_leaf=2, max_features=0.5, random_state=seed)
    return forest.fit(source, values, weights).predict(rows)[:, None]
