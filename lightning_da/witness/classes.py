"""The witness for classes: extra trees and a linear discriminant, calibrated on held-out source rows."""

import dataclasses
import warnings
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import adjusted_mutual_info_score
from sklearn.preprocessing import normalize

from lightning_da.core.linalg import nearest_rows
from lightning_da.witness.sample import Sample
from lightning_da.witness.views import Views

_TREES = 15
"""In each fold."""
_LEAF_VALUES = 2**23
"""With thousands of classes the forests are smaller, to hold about this many class counts."""
_SHRINKAGE = 0.1
_SHARPNESS = np.geomspace(0.03, 8, 25)
_NEIGHBOURS = 10
_EM_ROUNDS = 30


class AccuracySigns(NamedTuple):
    """What the unlabelled rows show of a model's accuracy. All are shares, from 0 to 1."""

    expected: float
    """The witness's mean probability of the predicted classes, over both readings of the target."""
    standard_error: float
    """Of that, from sampling both domains."""
    ambiguity: float
    """How far each reading lies from that mean."""
    shift: float
    """The square root of how well the domains can be told apart."""
    share_change: float
    """The total variation between the witness's class shares in the two domains."""
    share_gain: float
    """By how much the expectation is higher if only the class shares changed, as far as the domains' rows mingle."""
    cluster_gain: float
    """The errors that a model could avoid by following the target's clusters, which the witness hardly does."""


class AccuracyTrial(NamedTuple):
    """The signs that a witness fitted on the other sources showed on one source, and the share that it got right."""

    signs: AccuracySigns
    accuracy: float


@dataclasses.dataclass(frozen=True)
class ClassWitness:
    """Class probabilities, of shape (sampled rows, classes), for the source and for both readings of the target."""

    sample: Sample
    views: Views
    held_out: np.ndarray
    as_given: np.ndarray
    realigned: np.ndarray

    @classmethod
    def of(cls, sample: Sample) -> "ClassWitness":
        views, labels, weights = Views.of(sample), sample.labels.numpy(), sample.weights
        learners = (_forest, _discriminant)
        logits = [views.cross_predict(learner, labels, weights, sample.n_classes) for learner in learners]
        mean = np.mean([_calibrated(each, labels, weights) for each in logits], axis=0)
        return cls(sample, views, *views.by_part(_calibrated(np.log(mean + 1e-4), labels, weights)))

    def signs(self, predicted: np.ndarray, scored: np.ndarray | None = None) -> AccuracySigns:
        """``predicted`` holds a model's class numbers for the sampled rows. ``scored`` masks those that count."""
        rows = np.flatnonzero(scored) if scored is not None and scored.any() else np.arange(len(predicted))
        predicted, weights = predicted[rows], self.sample.weights
        readings = [float(self.smoothed(each)[rows, predicted].mean()) for each in (self.as_given, self.realigned)]
        expected, separation = float(np.mean(readings)), self.views.separation
        sizes = np.array(self.views.effective_rows(self.held_out.argmax(1) != self.sample.labels.numpy(), weights))
        shares = (expected * sizes + 1) / (sizes + 2)  # so that a few rows never look certain
        return AccuracySigns(
            expected,
            standard_error=float(np.sqrt(np.sum(shares * (1 - shares) / sizes))),
            ambiguity=abs(readings[0] - readings[1]) / 2,
            shift=separation**0.5,
            share_change=float(np.abs(self.as_given.mean(0) - np.average(self.held_out, 0, weights)).sum() / 2),
            share_gain=(1 - separation) * max(0.0, float(self.reweighted()[rows, predicted].mean()) - expected),
            cluster_gain=separation * self.clustering * (1 - expected),
        )

    def trials(self) -> list[AccuracyTrial]:
        """Empty with one source. Each trial's witness stands in for the model, with the mean of its readings."""
        trials = []
        for sample, truth in self.sample.trials(self.views.source):
            witness = ClassWitness.of(sample)
            predicted = witness.smoothed((witness.as_given + witness.realigned) / 2).argmax(1)
            trials.append(AccuracyTrial(witness.signs(predicted), float(np.mean(predicted == truth))))
        return trials

    def reweighted(self) -> np.ndarray:
        """``as_given`` if only the class shares changed, which EM estimates (Saerens et al. 2002)."""
        sizes = np.bincount(self.sample.labels, self.sample.weights, self.sample.n_classes)
        shares, reading = sizes.clip(min=1) / sizes.sum(), self.as_given
        for _ in range(_EM_ROUNDS):
            reading = normalize(self.as_given * (reading.mean(0) / shares), "l1")
        return reading

    def smoothed(self, reading: np.ndarray) -> np.ndarray:
        """As far as classes are clusters, a row's neighbours add their evidence to its own."""
        joint = (reading + 0.02 / reading.shape[1]) * (self.of_neighbours(reading) + 0.01) / (reading.mean(0) + 0.01)
        return reading + self.clustering * (normalize(joint, "l1") - reading)

    def of_neighbours(self, reading: np.ndarray) -> np.ndarray:
        """The mean probabilities of each target row's nearest target rows."""
        return sum(reading[column] for column in self._neighbours.T) / self._neighbours.shape[1]

    @cached_property
    def clustering(self) -> float:
        """How far the source's classes are clusters: their adjusted mutual information with k-means, at least 0."""
        means = KMeans(min(self.sample.n_classes, len(self.held_out)), n_init=2, random_state=self.views.seed)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # on few distinct rows, or many classes
            clusters = means.fit_predict(normalize(self.views.source))
            return max(0.0, float(adjusted_mutual_info_score(clusters, self.sample.labels)))

    @cached_property
    def _neighbours(self) -> np.ndarray:
        return nearest_rows(torch.from_numpy(self.views.realigned), _NEIGHBOURS).numpy()


def _forest(
    source: np.ndarray, labels: np.ndarray, weights: np.ndarray, rows: np.ndarray, width: int, seed: int
) -> np.ndarray:
    trees = int(np.clip(_LEAF_VALUES // (len(source) * width), 1, _TREES))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # on many classes in few rows
        forest = ExtraTreesClassifier(trees, min_samples_leaf=2, random_state=seed).fit(source, labels, weights)
    votes = np.zeros((len(rows), width))
    votes[:, forest.classes_] = forest.predict_proba(rows)
    return np.log(votes + 0.01)


def _discriminant(
    source: np.ndarray, labels: np.ndarray, weights: np.ndarray, rows: np.ndarray, width: int, seed: int
) -> np.ndarray:
    sizes, means = np.bincount(labels, weights, width), np.zeros((width, source.shape[1]))
    np.add.at(means, labels, weights[:, None] * source)
    means /= sizes.clip(min=1e-12)[:, None]
    residuals = source - means[labels]
    scatter = (residuals.T * weights) @ residuals / weights.sum()
    scatter += (_SHRINKAGE * scatter.diagonal().mean() + 1e-6) * np.eye(len(scatter))
    slopes = np.linalg.solve(scatter, means.T)
    logits = rows @ slopes - (means.T * slopes).sum(0) / 2 + np.log(sizes.clip(min=1e-12))
    logits[:, sizes == 0] = logits[:, sizes > 0].min(1, keepdims=True)
    return logits


def _calibrated(logits: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Probabilities at the temperature with the least Brier score on the first rows, which have these labels."""

    def brier(sharpness: float) -> float:
        held = softmax(float(sharpness) * logits[: len(labels)], axis=1)
        return float(weights @ (np.square(held).sum(1) - 2 * held[np.arange(len(labels)), labels]))

    return softmax(float(min(_SHARPNESS[::-1], key=brier)) * logits, axis=1)
