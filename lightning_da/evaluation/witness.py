"""A second opinion on the target's classes, from a small classifier that shares nothing with any method."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import softmax
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

from lightning_da.evaluation.validators import Sample

_FOLDS = 4
_TREES = 15
"""In each fold."""
_LEAF_VALUES = 2**23
"""With thousands of classes the forests are smaller, to hold about this many class counts."""
_MOST_COLUMNS, _COMPONENTS = 160, 64
_SHRINKAGE = 0.1
_SHARPNESS = np.geomspace(0.03, 8, 25)
_NEIGHBOURS = 10
_REACH = 0.95
_EM_ROUNDS = 30
_PLACES = 16


@dataclass(frozen=True)
class Witness:
    """Extra trees and a linear discriminant, fitted on the sampled source and calibrated on its held-out rows.

    Without labels, one cannot tell what kind of shift the target shows. So the witness reads it in two ways.
    """

    as_given: np.ndarray
    """Class probabilities of the sampled target rows, if a value means there what it does in the source."""
    realigned: np.ndarray
    """The same if the measurements moved: each column is given the source's mean and deviation."""
    source_sizes: np.ndarray
    """The sampled rows of each class."""
    clustering: float
    """How far the source's true classes are clusters, from 0 to 1."""
    rows: np.ndarray
    """The numbers of the sampled target rows."""
    remoteness: np.ndarray
    """Each target row's distance to the source, over the distance within which 95% of held-out source rows lie."""
    separation: float
    """0 if target rows are no nearer to each other than to the source, and 1 if all of them are."""
    neighbours: np.ndarray
    """Each target row's nearest target rows."""
    places: np.ndarray
    """The target rows' leading principal components."""

    @classmethod
    def of(cls, sample: Sample) -> "Witness":
        labels, seed = sample.labels.numpy(), sample.seed % 2**32
        folds = folds_of(sample.source.numpy(), sample.target.numpy(), labels, seed)
        with threadpool_limits(1):  # at this size more threads only wait for each other
            source, *targets = views_of(sample.source.numpy(), sample.target.numpy(), seed)
            opinions = _opinions(source, labels, np.vstack(targets), folds, sample.n_classes, seed)
        as_given, realigned = np.split(opinions, 2)
        clustering = max(0.0, sample.source_cluster_agreement)
        sizes = np.bincount(labels, minlength=sample.n_classes)
        geometry = geometry_of(source, targets[0], folds)
        return cls(as_given, realigned, sizes, clustering, sample.target_rows, *geometry, places_of(targets[0]))

    def reweighted(self) -> np.ndarray:
        """``as_given`` if only the class shares changed, which EM estimates (Saerens et al. 2002)."""
        shares, reading = self.source_sizes.clip(min=1) / self.source_sizes.sum(), self.as_given
        for _ in range(_EM_ROUNDS):
            reading = self.as_given * (reading.mean(0) / shares)
            reading /= reading.sum(1, keepdims=True)
        return reading

    def informed(self, reading: np.ndarray) -> np.ndarray:
        """As far as classes are clusters, a row's neighbours add their probabilities to its own."""
        joint = (reading + 0.02 / reading.shape[1]) * (self.of_neighbours(reading) + 0.01) / (reading.mean(0) + 0.01)
        return reading + self.clustering * (joint / joint.sum(1, keepdims=True) - reading)

    def of_neighbours(self, reading: np.ndarray) -> np.ndarray:
        """The mean probabilities of each row's neighbours."""
        return sum(reading[column] for column in self.neighbours.T) / self.neighbours.shape[1]


def folds_of(source: np.ndarray, target: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray:
    """Each source row's fold. Repeats share one, unless the target repeats them too."""
    order, folds = np.random.default_rng(seed).permutation(len(labels)), np.empty(len(labels), int)
    folds[order[labels[order].argsort(kind="stable")]] = np.arange(len(labels)) % _FOLDS
    recurring, first, shared = {row.tobytes() for row in target}, dict[bytes, int](), folds.copy()
    for index, row in enumerate(source):
        if (key := row.tobytes()) not in recurring:
            shared[index] = first.setdefault(key, folds[index])
    return shared if np.ptp(shared) else folds


def views_of(source: np.ndarray, target: np.ndarray, seed: int) -> list[np.ndarray]:
    """The source, the target as given and the target realigned, in common units and few columns."""
    source, target = (_tamed(rows.astype(np.float64)) for rows in (source, target))
    own, other = (np.where(np.ptp(rows, axis=0) > 0, rows.std(0), 0) for rows in (source, target))
    unit, is_wide = np.hypot(own, other), source.shape[1] > _MOST_COLUMNS
    if is_wide:  # so that a column that hardly varies is not blown up to noise
        unit = np.maximum(unit, np.median(unit))
    unit = np.where(unit > 0, unit, np.maximum(np.abs(source[0] - target[0]), 1e-30))
    gain = np.divide(own, other, out=np.ones_like(own), where=(own > 0) & (other > 0))
    centre = source.mean(0)
    views = [rows / unit for rows in (source - centre, target - centre, (target - target.mean(0)) * gain)]
    views = [rows.clip(-1e6, 1e6).astype(np.float32) for rows in views]
    if not is_wide:
        return views
    axes = randomized_svd(np.vstack(views[::2]), _COMPONENTS, n_iter=2, random_state=seed)[2].T
    return [rows @ axes for rows in views]


def _tamed(rows: np.ndarray) -> np.ndarray:
    """Each column's few most extreme cells are drawn in to the next, so that a wild one does not set its scale."""
    if len(rows) < 50:
        return rows
    ends = [1 + len(rows) // 500, -2 - len(rows) // 500]
    return rows.clip(*np.sort(rows, axis=0)[ends])


def _opinions(
    source: np.ndarray, labels: np.ndarray, rows: np.ndarray, folds: np.ndarray, n_classes: int, seed: int
) -> np.ndarray:
    """The calibrated probabilities of ``rows``, from the learners of all folds."""
    learners, names = (_forest, _discriminant), np.unique(folds)
    logits = np.zeros((len(learners), len(source) + len(rows), n_classes), np.float32)
    for fold in names:
        held, known = np.flatnonzero(folds == fold), folds != fold
        for learner, sums in zip(learners, logits, strict=True):
            asked = np.vstack([source[held], rows])
            found = learner(source[known], labels[known], asked, n_classes, seed + int(fold))
            sums[held] = found[: len(held)]
            sums[len(source) :] += found[len(held) :] / len(names)
    mean = np.mean([_calibrated(each, labels) for each in logits], axis=0)
    return _calibrated(np.log(mean + 1e-4), labels)[len(source) :]


def _forest(source: np.ndarray, labels: np.ndarray, rows: np.ndarray, n_classes: int, seed: int) -> np.ndarray:
    trees = int(np.clip(_LEAF_VALUES // (len(source) * n_classes), 1, _TREES))
    forest = ExtraTreesClassifier(trees, min_samples_leaf=2, random_state=seed % 2**32).fit(source, labels)
    votes = np.zeros((len(rows), n_classes))
    votes[:, forest.classes_] = forest.predict_proba(rows)
    return np.log(votes + 0.01)


def _discriminant(source: np.ndarray, labels: np.ndarray, rows: np.ndarray, n_classes: int, seed: int) -> np.ndarray:
    sizes = np.bincount(labels, minlength=n_classes)
    means = np.zeros((n_classes, source.shape[1]))
    np.add.at(means, labels, source)
    means /= sizes.clip(min=1)[:, None]
    residuals = source - means[labels]
    scatter = residuals.T @ residuals / len(source)
    scatter += (_SHRINKAGE * scatter.diagonal().mean() + 1e-6) * np.eye(len(scatter))
    weights = np.linalg.solve(scatter, means.T)
    logits = rows @ weights - (means.T * weights).sum(0) / 2 + np.log(sizes.clip(min=1))
    logits[:, sizes == 0] = logits[:, sizes > 0].min(1, keepdims=True)
    return logits


def _calibrated(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """At the temperature with the least Brier score on the first rows, which have these labels."""

    def brier(sharpness: float) -> float:
        held = softmax(float(sharpness) * logits[: len(labels)], axis=1)
        return float(np.square(held).sum() - 2 * held[np.arange(len(labels)), labels].sum())

    return softmax(float(min(_SHARPNESS[::-1], key=brier)) * logits, axis=1)


def geometry_of(source: np.ndarray, target: np.ndarray, folds: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
    """The remoteness, the separation and the neighbours."""
    own, other = torch.from_numpy(source), torch.from_numpy(target)
    same_fold = torch.from_numpy(folds[:, None] == folds)
    within = torch.cdist(own, own).masked_fill_(same_fold, torch.inf).amin(1)
    across, among = torch.cdist(other, own), torch.cdist(other, other).fill_diagonal_(torch.inf)
    reach = max(within.quantile(_REACH).item(), 0.01)
    remoteness = across.amin(1) / reach
    neighbours = among.topk(max(1, min(_NEIGHBOURS, len(target) - 1)), largest=False).indices
    ties = torch.rand(len(target), len(source) + len(target), generator=torch.Generator().manual_seed(0)) * reach / 100
    pooled = (torch.cat([across, among], 1) + ties).topk(min(_NEIGHBOURS, len(source)), largest=False).indices
    chance = (len(target) - 1) / (len(source) + len(target) - 1)
    separation = abs((pooled >= len(source)).double().mean().item() - chance) / (1 - chance)
    return remoteness.numpy(), min(separation, 1.0), neighbours.numpy()


def places_of(rows: np.ndarray) -> np.ndarray:
    """Their leading principal components, scaled so that the variances sum to 1."""
    centred = rows.astype(np.float64) - rows.mean(0)
    places = centred @ np.linalg.eigh(centred.T @ centred)[1][:, : -_PLACES - 1 : -1]
    return places / (np.sqrt(places.var(0).sum()) + 1e-30)
