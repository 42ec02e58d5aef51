import numpy as np
import pytest
from sklearn.model_selection import StratifiedKFold

from lightning_da.core.folds import fold_numbers


def test_without_groups_the_folds_are_scikit_learns():
    labels = np.random.default_rng(0).integers(0, 3, 100)
    folds = fold_numbers(100, 5, 7, labels)
    for fold, (_, held) in enumerate(StratifiedKFold(5, shuffle=True, random_state=7).split(labels, labels)):
        assert np.flatnonzero(folds == fold).tolist() == held.tolist()


@pytest.mark.parametrize("n_groups", [20, 1000])
def test_groups_stay_whole_and_classes_spread_evenly(n_groups):
    groups = np.repeat(np.arange(n_groups) * 7, 4)
    labels = groups % 2
    folds = fold_numbers(len(groups), 5, 0, labels, groups)
    assert (folds.reshape(-1, 4) == folds[::4, None]).all()
    assert set(np.bincount(folds * 2 + labels)) == {len(groups) // 10}
    assert (folds != fold_numbers(len(groups), 5, 1, labels, groups)).any()


@pytest.mark.filterwarnings("error")
def test_tiny_classes_and_few_groups_never_fail():
    rng = np.random.default_rng(0)
    for seed in range(300):
        n_rows, n_folds = rng.integers(1, 14), rng.integers(2, 6)
        strata = rng.integers(0, rng.integers(1, 12), n_rows) if seed % 2 else None
        groups = rng.integers(0, rng.integers(1, 9), n_rows) if seed % 3 else None
        folds = fold_numbers(n_rows, n_folds, seed, strata, groups)
        units = np.arange(n_rows) if groups is None else groups
        assert set(folds) == set(range(folds.max() + 1))
        assert min(2, len(set(units))) <= folds.max() + 1 <= n_folds
        assert len(set(zip(units, folds, strict=True))) == len(set(units))
