"""The estimate and the verdict of a regression, from a second opinion that shares nothing with any method."""

import dataclasses
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import BayesianRidge, RidgeCV
from threadpoolctl import threadpool_limits

from lightning_da.evaluation.estimate import Estimate
from lightning_da.evaluation.validators import Sample
from lightning_da.evaluation.verdict import HELPED, MAY_HAVE_HARMED, NO_BASELINE, UNCLEAR, Verdict
from lightning_da.evaluation.witness import folds_of, geometry_of, views_of

_TREES = 15
_UNSEEN = 0.7
"""In deviations of the labels: the error that a shift which parts the domains wholly may add unseen."""
_SLACK, _ANSWERED_SLACK = 1.4, 1.25
"""How many times smaller a model's error may be than the witness supposes."""
_CLEAR, _LEAST_CHANGE = 0.05, 0.2
_FEWEST_ANSWERS = 5


class Reading(NamedTuple):
    values: np.ndarray
    noise: float

    def error(self, predicted: np.ndarray) -> float:
        """Half of a disagreement is put down to the witness, whose own error is in the noise already."""
        return float(np.sqrt(self.noise**2 + np.mean((predicted - self.values) ** 2) / 2))


@dataclasses.dataclass(frozen=True)
class ValueWitness:
    """Ridge and extra trees. Values are standardised, and ``predicted`` always has one for every target row."""

    readings: list[Reading]
    """As given and realigned; or the one that the answers make of both."""
    rows: np.ndarray
    separation: float
    n_answers: int = 0

    @classmethod
    def of(cls, sample: Sample) -> "ValueWitness":
        values, seed = sample.labels.numpy(), sample.seed % 2**32
        folds = folds_of(sample.source.numpy(), sample.target.numpy(), np.zeros(len(values), int), seed)
        with threadpool_limits(1):
            source, *targets = views_of(sample.source.numpy(), sample.target.numpy(), seed)
            rows, found = np.vstack(targets), np.zeros((2, len(source) + 2 * len(targets[0])))
            for fold in (names := np.unique(folds)):
                known = folds != fold if len(names) > 1 and (folds != fold).sum() > 1 else np.ones(len(folds), bool)
                forest = ExtraTreesRegressor(_TREES, min_samples_leaf=2, max_features=0.5, random_state=seed)
                for own, learner in zip(found, (RidgeCV(np.logspace(-5, 3, 9)), forest), strict=True):
                    learner.fit(source[known].astype(float), values[known])
                    own[np.flatnonzero(folds == fold)] = learner.predict(source[folds == fold])
                    own[len(source) :] += learner.predict(rows) / len(names)
        shares = (((found[:, : len(source)] - values) ** 2).mean(1) + 1e-12) ** -2
        held_out, opinions = np.split(shares @ found / shares.sum(), [len(source)])
        noise = float(np.sqrt(np.mean((held_out - values) ** 2)))
        separation = geometry_of(source, targets[0], folds)[1]
        return cls([Reading(each, noise) for each in np.split(opinions, 2)], sample.target_rows, separation)

    def answered(self, rows: np.ndarray, values: np.ndarray) -> "ValueWitness":
        """Regress the answers on both readings, and keep the other rows."""
        sampled, is_open = np.isin(rows, self.rows), ~np.isin(self.rows, rows)
        if sampled.sum() < _FEWEST_ANSWERS:
            return self
        first, second = (reading.values for reading in self.readings)
        own, inputs = self.rows.searchsorted(rows[sampled]), np.stack([first + second, first - second], 1)
        fitted = BayesianRidge().fit(inputs[own], values[sampled] - inputs[own, 0] / 2)
        change, deviation = fitted.predict(inputs[is_open], return_std=True)
        reading = Reading(inputs[is_open, 0] / 2 + change, float(np.sqrt(np.mean(deviation**2))))
        return ValueWitness([reading], self.rows[is_open], 0.0, int(sampled.sum()))

    def estimate(self, predicted: np.ndarray, scale: float) -> Estimate:
        """Of the root mean square error, in the labels' unit. The model is taken to have read the shift rightly."""
        value = min(reading.error(predicted[self.rows]) for reading in self.readings)
        if self.n_answers:
            factor = _ANSWERED_SLACK * float(np.exp(1.28 / np.sqrt(2 * self.n_answers)))
            return Estimate(scale * value, scale * value / factor, scale * value * factor / 1.1, [])
        high = float(np.sqrt((1.15 * value) ** 2 + _UNSEEN**2 * self.separation))
        return Estimate(scale * value, scale * value / _SLACK, scale * high, [])

    def verdict(self, adapted: np.ndarray, baseline: np.ndarray | None) -> Verdict:
        if baseline is None:
            return Verdict(UNCLEAR, [NO_BASELINE], [])
        new, old = adapted[self.rows], baseline[self.rows]
        change = float(np.sqrt(np.mean((new - old) ** 2))) / (self.readings[0].noise + 1e-12)
        evidence = [f"Adaptation moved the predictions by {change:.2f} times their usual error."]
        if change < _LEAST_CHANGE:
            return Verdict(UNCLEAR, [*evidence, "The error cannot have moved by more than that."], [])
        gains = [1 - reading.error(new) / reading.error(old) for reading in self.readings]
        evidence.append(
            f"Corrected by the {self.n_answers} answers, an independent model "
            f"puts the change in error at {-gains[0]:+.0%}."
            if self.n_answers
            else f"An independent model puts the change in error at {-gains[0]:+.0%} if the target's values mean what "
            f"the source's do, and at {-gains[1]:+.0%} if the measurements moved."
        )
        if min(gains) < -_CLEAR < _CLEAR < max(gains):
            return Verdict(UNCLEAR, [*evidence, "The answer depends on the kind of shift. Answer to_label.csv."], [])
        gain = np.mean(gains)
        return Verdict(HELPED if gain > _CLEAR else MAY_HAVE_HARMED if gain < -_CLEAR else UNCLEAR, evidence, [])
