"""The fits behind calibration.json, on made runs whose right numbers are known."""

import importlib

import numpy as np
import pytest
from scipy.stats import norm

from lightning_da.witness.classes import AccuracySigns
from lightning_da.witness.ranges import CALIBRATION, accuracy_range, error_range, interval_allowance
from lightning_da.witness.values import ErrorSigns
from tests.processes import REPOSITORY


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY / "benchmarks")
    return importlib.import_module("calibration")


def test_the_record_of_ranges(script):
    record = script.Record.of([(0.5, 0.6, 0.7), (0.5, 0.6, 0.9)], [0.65, 0.4])
    assert record == pytest.approx((50, 50, 30, 30 + 20 * 10 / 2, 12.5))


def test_the_fitted_range_holds_nine_new_accuracies_in_ten(script):
    random, runs = np.random.default_rng(0), []
    for index in range(1200):
        shift = dict(zip(AccuracySigns._fields[3:], random.random(4), strict=True))
        signs = AccuracySigns(0.8, 0.01, 0, **shift)
        accuracy = 0.8 + random.normal(0, 0.01) - signs.shift * random.exponential(0.1)
        runs.append(script.Judged("tables", str(index), "", "auto", signs, [], accuracy, 0, None))
    slopes = script.accuracy_slopes(runs[:600])
    assert {end: list(own) for end, own in slopes.items()} == {
        end: list(own) for end, own in CALIBRATION["accuracy"].items()
    }
    assert slopes["low"]["shift"] == pytest.approx(-0.1 * np.log(0.035), abs=0.06)
    ranges = [accuracy_range(run.signs, (), slopes) for run in runs[600:]]
    assert 90 < script.Record.of(ranges, [run.accuracy for run in runs[600:]]).in_range < 99


def test_the_fitted_interval_is_that_of_the_added_noise(script):
    """A shift adds normal errors whose variance is about a quarter of the separation's root."""
    runs = []
    for separation in np.linspace(0.2, 1, 9):
        rmse = np.sqrt(0.3**2 + separation / np.sqrt(separation + 0.1) / 4)
        errors, half = rmse * norm.ppf(0.5 + (np.arange(200) + 0.5) / 400), 1.645 * 0.3
        needed = np.sqrt((errors**2 - half**2).clip(min=0)).tolist()
        runs.append(script.Regressed("", "", ErrorSigns(0.3, 0.02, 0, separation, 0), [], 0, rmse, needed, half))
    numbers = script.value_slopes(runs)
    assert interval_allowance(runs[-1].signs, (), numbers["interval"]) == pytest.approx(
        np.sqrt((norm.ppf(0.965) * runs[-1].rmse) ** 2 - half**2), rel=0.03
    )
    assert error_range(runs[-1].signs, (), numbers["rmse"]).value == pytest.approx(runs[-1].rmse, rel=0.03)
