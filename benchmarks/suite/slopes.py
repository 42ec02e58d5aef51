"""Fits the numbers of lightning_da/witness/calibration.json by quantile regression, to all sets or to all but one."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize

from lightning_da.witness.answers import AnswerSigns
from lightning_da.witness.ranges import (
    NORMAL,
    answered_accuracy_range,
    answered_error_range,
    error_range,
    interval_allowance,
)
from suite.answered import WithAnswers
from suite.judgement import AUTO, Judged
from suite.regressions import Regressed

_TAIL = 0.035
"""The ends are fitted beyond 5%, as a quantile of a few dozen sets leaves more outside on new ones."""
_LEVELS = {"low": _TAIL, "value": 0.5, "high": 1 - _TAIL}
_SIGNS = {"low": ("shift",), "high": ("share_change", "share_gain", "cluster_gain")}
"""What each end of the accuracy's range depends on."""
_SMOOTHING, _ANSWERED_SMOOTHING, _LOG_SMOOTHING = 0.02, 0.005, 0.05
"""Only one or two sets lie beyond a 5% quantile. Smoothing the loss lets those near it count too (He et al. 2023)."""


def _pinball(misses: np.ndarray, level: float, smoothing: float) -> np.ndarray:
    """The loss of a quantile that the truth exceeds by ``misses``."""
    return level * misses + smoothing * np.logaddexp(0, -misses / smoothing)


def _least(loss: Callable[[np.ndarray], float], count: int) -> list[float]:
    return minimize(loss, np.full(count, 0.3), bounds=[(0, None)] * count, method="L-BFGS-B").x.round(3).tolist()


def accuracy_slopes(runs: Sequence[Judged]) -> dict[str, dict[str, float]]:
    """Each data set counts alike in each part, and in it ``auto`` counts as much as the other methods together."""
    keys = [(run.part, run.data_set, run.method == AUTO) for run in runs]
    sizes = Counter(keys)
    weights = np.array([1 / sizes[key] for key in keys])
    surplus = np.array([run.accuracy - run.signs.expected for run in runs])
    margins = np.array([run.signs.ambiguity + NORMAL * run.signs.standard_error for run in runs])

    def fitted(names: Sequence[str], beyond: np.ndarray) -> dict[str, float]:
        signs = np.array([[getattr(run.signs, name) for name in names] for run in runs])
        slopes = _least(lambda own: weights @ _pinball(beyond - signs @ own, 1 - _TAIL, _SMOOTHING), len(names))
        return dict(zip(names, slopes, strict=True))

    return {"low": fitted(_SIGNS["low"], -surplus - margins), "high": fitted(_SIGNS["high"], surplus - margins)}


def value_slopes(runs: Sequence[Regressed]) -> dict[str, Any]:
    """Those of the RMSE's range, on a logarithmic scale, and those of the intervals."""

    def rmse_loss(slopes: np.ndarray) -> float:
        own = dict(zip(_LEVELS, slopes, strict=True))
        misses = np.log([run.rmse / np.array(error_range(run.signs, (), own)) for run in runs])
        return _pinball(misses, np.array(list(_LEVELS.values())), _LOG_SMOOTHING).sum()

    names, needed = ("separation",), np.array([run.needed for run in runs])
    halves = np.array([[run.half_width] for run in runs])

    def interval_loss(slopes: np.ndarray) -> float:
        """The interval score, as a quantile of the absolute error."""
        allowances = np.array(
            [[interval_allowance(run.signs, (), dict(zip(names, slopes, strict=True)))] for run in runs]
        )
        return (
            _pinball(np.hypot(halves, needed) - np.hypot(halves, allowances), 1 - 2 * _TAIL, _SMOOTHING).mean(1).sum()
        )

    return {
        "rmse": dict(zip(_LEVELS, _least(rmse_loss, len(_LEVELS)), strict=True)),
        "interval": dict(zip(names, _least(interval_loss, len(names)), strict=True)),
    }


def answered_accuracy_numbers(runs: Sequence[WithAnswers]) -> dict[str, float]:
    names, truths = ("underconfidence", "prior", "unlike", "few"), np.array([[run.truth] for run in runs])

    def loss(numbers: np.ndarray) -> float:
        own = dict(zip(names, numbers + 1e-6, strict=True))
        ranges = np.array([answered_accuracy_range(AnswerSigns(*run.left_out), own) for run in runs])
        return _pinball(truths - ranges, np.array([0.05, 0.5, 0.95]), _ANSWERED_SMOOTHING)[:, ::2].sum()

    return dict(zip(names, _least(loss, len(names)), strict=True))


def answered_rmse_numbers(runs: Sequence[WithAnswers]) -> dict[str, float]:
    names, truths = ("tails", "unlike"), np.array([[run.truth] for run in runs])

    def loss(numbers: np.ndarray) -> float:
        own = dict(zip(names, numbers, strict=True))
        ranges = np.array([answered_error_range(np.array(run.left_out), own) for run in runs])
        return _pinball(np.log(truths / ranges), np.array(list(_LEVELS.values())), _LOG_SMOOTHING).sum()

    return dict(zip(names, _least(loss, len(names)), strict=True))
