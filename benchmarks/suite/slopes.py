"""Fits the numbers of lightning_da/witness/calibration.json by quantile regression, to all sets or to all but one."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize

from lightning_da.core.values import COVERAGE
from lightning_da.witness.ranges import NORMAL, error_range, interval_allowance
from suite.judgement import AUTO, Judged
from suite.regressions import Regressed

_LEVELS = {"low": 0.05, "value": 0.5, "high": 0.95}
_SIGNS = {
    "low": ("separation", "ambiguity"),
    "value": ("separation", "extra_confidence"),
    "high": ("share_change", "extra_confidence"),
}
"""What each end of the accuracy's range depends on."""
_SMOOTHING, _LOG_SMOOTHING = 0.02, 0.05
"""Only one or two sets lie beyond a 5% quantile. Smoothing the loss lets those near it count too (He et al. 2023)."""


def _pinball(misses: np.ndarray, level: float, smoothing: float) -> np.ndarray:
    """The loss of a quantile that the truth exceeds by ``misses``."""
    return level * misses + smoothing * np.logaddexp(0, -misses / smoothing)


def _least(loss: Callable[[np.ndarray], float], count: int, signed: bool = False) -> list[float]:
    bounds = [(None if signed else 0, None)] * count
    return minimize(loss, np.full(count, 0.3), bounds=bounds, method="L-BFGS-B").x.round(3).tolist()


def accuracy_slopes(runs: Sequence[Judged]) -> dict[str, dict[str, float]]:
    """Each data set counts alike in each part, and in it ``auto`` counts as much as the other methods together."""
    keys = [(run.part, run.data_set, run.method == AUTO) for run in runs]
    sizes = Counter(keys)
    weights = np.array([1 / sizes[key] for key in keys])
    surplus, errors = np.array([(run.accuracy - run.signs.expected, run.signs.standard_error) for run in runs]).T

    def fitted(end: str, side: int) -> dict[str, float]:
        signs = np.array([[getattr(run.signs, name) for name in _SIGNS[end]] for run in runs]) * (side or 1)
        misses = surplus - side * NORMAL * errors
        slopes = _least(
            lambda x: weights @ _pinball(misses - signs @ x, _LEVELS[end], _SMOOTHING), signs.shape[1], not side
        )
        return dict(zip(_SIGNS[end], slopes, strict=True))

    return {end: fitted(end, side) for end, side in zip(_LEVELS, (-1, 0, 1), strict=True)}


def value_slopes(runs: Sequence[Regressed]) -> dict[str, Any]:
    """Those of the RMSE's range, on a logarithmic scale, and those of the intervals."""

    def rmse_loss(slopes: np.ndarray) -> float:
        own = dict(zip(_LEVELS, slopes, strict=True))
        misses = np.log([run.rmse / np.array(error_range(run.signs, (), own)) for run in runs])
        return _pinball(misses, np.array(list(_LEVELS.values())), _LOG_SMOOTHING).sum()

    names, needed = ("separation", "disagreement"), np.array([run.needed for run in runs])
    halves = np.array([[run.half_width] for run in runs])

    def interval_loss(slopes: np.ndarray) -> float:
        """The interval score, as a quantile of the absolute error."""
        allowances = np.array(
            [[interval_allowance(run.signs, (), dict(zip(names, slopes, strict=True)))] for run in runs]
        )
        return _pinball(np.hypot(halves, needed) - np.hypot(halves, allowances), COVERAGE, _SMOOTHING).mean(1).sum()

    return {
        "rmse": dict(zip(_LEVELS, _least(rmse_loss, len(_LEVELS)), strict=True)),
        "interval": dict(zip(names, _least(interval_loss, len(names)), strict=True)),
    }
