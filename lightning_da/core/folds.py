"""The one splitter for cross-validation."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

_MOST_GROUPS_TO_BALANCE = 200
"""``StratifiedGroupKFold`` loops over the groups in Python. Among more, chance evens out the folds' sizes."""


def fold_numbers(
    n_rows: int, n_folds: int, seed: int, strata: ArrayLike | None = None, groups: ArrayLike | None = None
) -> np.ndarray:
    """The fold in which each row is held out, of shape (n_rows,).

    Folds count from 0 and none is empty. There are fewer than ``n_folds`` if there are fewer groups, or if no stratum
    could fill that many. One row, or one group, makes a single fold.

    Args:
        strata: A class or a range of values for each row. Each is spread evenly over the folds.
        groups: A code for each row. Rows with the same code are in the same fold.
    """
    if strata is None and groups is None:
        return np.random.default_rng(seed).permutation(n_rows) % n_folds
    from sklearn.model_selection import StratifiedGroupKFold  # slow to import, and reading a table may not need it

    classes = np.zeros(n_rows, int) if strata is None else _codes(strata)
    if groups is None:
        return _stratified(classes, n_folds, seed)
    codes = _codes(groups)
    n_groups = int(codes.max(initial=-1)) + 1
    n_splits = min(n_folds, n_groups)
    if n_splits < 2 or n_groups > _MOST_GROUPS_TO_BALANCE or np.bincount(classes).max() < n_splits:
        return _stratified(_commonest(classes, codes), n_folds, seed)[codes]
    folds = np.empty(n_rows, int)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about strata too small for every fold
        splitter = StratifiedGroupKFold(n_splits, shuffle=True, random_state=seed % 2**32)
        for fold, (_, held) in enumerate(splitter.split(codes, classes, codes)):
            folds[held] = fold
    return _codes(folds)


def _stratified(classes: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
    from sklearn.model_selection import StratifiedKFold

    if np.bincount(classes).max(initial=0) < 2:
        classes = np.zeros_like(classes)
    folds = np.zeros(len(classes), int)
    if (n_splits := min(n_folds, np.bincount(classes).max(initial=0))) > 1:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about strata too small for every fold
            splitter = StratifiedKFold(n_splits, shuffle=True, random_state=seed % 2**32)
            for fold, (_, held) in enumerate(splitter.split(classes, classes)):
                folds[held] = fold
    return folds


def _commonest(classes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The commonest class in each group."""
    n_classes = int(classes.max(initial=0)) + 1
    pairs, counts = np.unique(groups * n_classes + classes, return_counts=True)
    pairs = pairs[np.argsort(-counts, kind="stable")]
    return pairs[np.unique(pairs // n_classes, return_index=True)[1]] % n_classes


def _codes(values: ArrayLike) -> np.ndarray:
    return np.unique(np.asarray(values), return_inverse=True)[1].astype(np.int64)
