"""The sampled domains as the witness sees them, and how far apart they lie. No model's prediction is read."""

import dataclasses
import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.extmath import randomized_svd

from lightning_da.core.folds import fold_numbers
from lightning_da.witness.sample import Sample

_FOLDS = 4
_MOST_COLUMNS, _COMPONENTS = 160, 64
_DOMAIN_ROWS, _DOMAIN_TREES, _NEIGHBOURS = 1000, 15, 10
_JITTER = 0.1
"""In a column's units. Without it, trees tell the source's cross-fitted target encoding from the target's exact one."""
_REACH = 0.95

Learner = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int, int], np.ndarray]
"""From rows, their labels and weights, other rows, the outputs' width and a seed, to those other rows' outputs."""


@dataclasses.dataclass(frozen=True)
class Views:
    """Rows in common units and few columns.

    Without labels, one cannot tell what kind of shift the target shows, so it is read in two ways.
    """

    source: np.ndarray
    as_given: np.ndarray
    """The target, if a value means there what it does in the source."""
    realigned: np.ndarray
    """The target if the measurements moved: each column is given the source's mean and deviation."""
    groups: np.ndarray
    """A code for each source row. Without named or inferred groups, only copies of a row share one."""
    target_groups: np.ndarray
    folds: np.ndarray
    """The fold in which each source row is held out."""
    seed: int

    @classmethod
    def of(cls, sample: Sample) -> "Views":
        source, target, seed = sample.source.numpy(), sample.target.numpy(), sample.seed % 2**31
        groups = _copies(source, target) if sample.groups is None else sample.groups
        target_groups = sample.target_groups
        if target_groups is None:
            target_groups = groups.max() + 1 + _copies(target, source)
        folds = fold_numbers(len(source), _FOLDS, seed, sample.strata, groups)
        return cls(*_in_common_units(source, target, seed), groups, target_groups, folds, seed)

    def cross_predict(self, learner: Learner, labels: np.ndarray, weights: np.ndarray, width: int) -> np.ndarray:
        """Outputs of shape (rows, width): the source's when held out, then each reading's as a mean over the folds."""
        targets, n_folds = np.vstack([self.as_given, self.realigned]), self.folds.max() + 1
        outputs = np.zeros((len(self.source) + len(targets), width), np.float32)
        for fold in range(n_folds):
            held, known = np.flatnonzero(self.folds == fold), self.folds != fold
            known = known if known.sum() > 1 else np.ones_like(known)  # a source too small to split
            rows = np.vstack([self.source[held], targets])
            found = learner(self.source[known], labels[known], weights[known], rows, width, self.seed + fold)
            outputs[held] = found[: len(held)]
            outputs[len(self.source) :] += found[len(held) :] / n_folds
        return outputs

    def by_part(self, outputs: np.ndarray) -> list[np.ndarray]:
        """The source's rows of such outputs, those of the target as given, and those of the target realigned."""
        return np.split(outputs, [len(self.source), len(self.source) + len(self.as_given)])

    @cached_property
    def separation(self) -> float:
        """How well held-out groups of the two domains can be told apart, as twice the AUC less 1.

        It is the better of extra trees, which notice one column, and nearest neighbours, which notice many small
        changes. It is near 0 for two samples of one population, and 1 if there is too little to hold out.
        """
        random = np.random.default_rng(self.seed)
        chosen = [random.permutation(len(rows))[:_DOMAIN_ROWS] for rows in (self.source, self.as_given)]
        rows = np.vstack([self.source[chosen[0]], self.as_given[chosen[1]]])
        rows += _JITTER * random.standard_normal(rows.shape, np.float32)
        groups = np.concatenate([self.groups[chosen[0]], self.target_groups[chosen[1]]])
        in_target = np.arange(len(rows)) >= len(chosen[0])
        # With the run's own seed, the splitter would undo the order of a file that was shuffled with that seed.
        halves = fold_numbers(len(rows), 2, int(random.integers(2**31)), in_target, groups)
        if len(np.unique(2 * halves + in_target)) < 4:
            return 1.0

        def auc(classifier: ExtraTreesClassifier | KNeighborsClassifier, held: np.ndarray) -> float:
            votes = classifier.fit(rows[~held], in_target[~held]).predict_proba(rows[held])
            return float(roc_auc_score(in_target[held], votes[:, 1]))

        classifiers = (
            ExtraTreesClassifier(_DOMAIN_TREES, min_samples_leaf=3, random_state=self.seed),
            KNeighborsClassifier(min(_NEIGHBOURS, np.bincount(halves).min()), algorithm="brute"),
        )
        found = max(auc(each, halves == 0) + auc(each, halves == 1) - 1 for each in classifiers)
        # One standard error of that for equal domains (Mann and Whitney 1947) is put down to chance.
        chance = min(0.5, math.sqrt(sum(1 / len(np.unique(groups[side])) for side in (in_target, ~in_target)) / 3))
        return max(0.0, (found - chance) / (1 - chance))

    @cached_property
    def outside(self) -> np.ndarray:
        """How far outside the source each target row lies, from 0 to 1.

        The measure is the distance within which 95% of held-out source rows have a neighbour. A row counts as 0 up to
        twice that from its nearest source row, and as 1 from three times.
        """
        source, target = torch.from_numpy(self.source), torch.from_numpy(self.as_given)
        same_fold = torch.from_numpy(self.folds[:, None] == self.folds)
        within = torch.cdist(source, source).masked_fill_(same_fold, torch.inf).amin(1).numpy()
        reach = max(np.quantile(within, _REACH, method="higher"), 0.01)
        return (torch.cdist(target, source).amin(1).numpy() / reach - 2).clip(0, 1)

    def effective_rows(self, losses: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
        """How many independent rows the source and the target are worth, for the mean of a loss (Kish 1965).

        Args:
            losses: Of the held-out source rows. They show how alike the rows of one group fare.
            weights: Of the same rows.
        """
        codes = np.unique(self.groups, return_inverse=True)[1]
        sizes, centred = np.bincount(codes), losses - np.mean(losses)
        products, pairs = np.sum(np.bincount(codes, centred) ** 2) - centred @ centred, sizes @ (sizes - 1)
        correlation = np.clip(products / (pairs * centred.var()), 0, 1) if pairs and centred.var() else 1.0

        def worth(groups: np.ndarray, own: np.ndarray) -> float:
            by_group = np.bincount(np.unique(groups, return_inverse=True)[1], own)
            return float(own.sum() ** 2 / (correlation * by_group @ by_group + (1 - correlation) * own @ own))

        return worth(self.groups, weights), worth(self.target_groups, np.ones(len(self.target_groups)))


def _copies(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """A code for each row, which its copies share. A row that ``others`` has too recurs by nature, and stands alone."""
    recurring, first = {row.tobytes() for row in others}, dict[bytes, int]()
    keys = enumerate(row.tobytes() for row in rows)
    return np.array([index if key in recurring else first.setdefault(key, index) for index, key in keys])


def _in_common_units(source: np.ndarray, target: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The source, the target as given and the target realigned."""
    source, target = (_tamed(rows.astype(np.float64)) for rows in (source, target))
    own, other = (np.where(np.ptp(rows, axis=0) > 0, rows.std(0), 0) for rows in (source, target))
    # The range stands in for the deviation of a rare flag, and both domains' for a column that the source holds fixed.
    unit = np.where(
        own > 0, np.maximum(own, np.ptp(source, axis=0) / 6), np.ptp(np.vstack([source[:1], target]), axis=0)
    )
    is_wide = source.shape[1] > _MOST_COLUMNS
    if is_wide:  # so that a column that hardly varies is not blown up to noise
        unit = np.maximum(unit, np.median(unit))
    unit = np.maximum(unit, 1e-30)
    gain = np.divide(own, other, out=np.ones_like(own), where=(own > 0) & (other > 0))
    centre = source.mean(0)
    views = (source - centre, target - centre, (target - target.mean(0)) * gain)
    source, as_given, realigned = ((rows / unit).clip(-1e6, 1e6).astype(np.float32) for rows in views)
    if not is_wide:
        return source, as_given, realigned
    axes = randomized_svd(np.vstack([source, realigned]), _COMPONENTS, n_iter=2, random_state=seed)[2].T
    return source @ axes, as_given @ axes, realigned @ axes


def _tamed(rows: np.ndarray) -> np.ndarray:
    """Each column's few most extreme cells are drawn in to the next, so that a wild one does not set its scale."""
    if len(rows) < 50:
        return rows
    ends = [1 + len(rows) // 500, -2 - len(rows) // 500]
    return rows.clip(*np.sort(rows, axis=0)[ends])
