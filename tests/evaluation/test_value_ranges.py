"""The RMSE's range and the intervals, against the truth that they never see."""

import numpy as np
import pytest
import torch

from lightning_da import AutoModule, Domain, DSFModule, PairedDataModule
from lightning_da.core.values import ValuePredictions
from lightning_da.evaluation.judgement import judge
from lightning_da.methods.heads.interval import Errors, Interval

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def domain(seed, size=300):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(size, 4))
    return rows + 8, 100 + 10 * rows[:, 0] - 6 * rows[:, 1] + random.normal(0, 2, size)


def measured(data, truth, model=AutoModule):
    """The judgement, the RMSE, the share of values in their intervals, and the intervals' mean width."""
    found = model().fit(data).predict(data.target_domain)
    covered = np.mean((found.lower <= truth) & (truth <= found.upper))
    rmse = np.sqrt(np.mean((found.values - truth) ** 2))
    return judge(data.training, found), rmse, covered, np.mean(found.upper - found.lower)


SOURCE, LABELS = domain(0)
TARGET, TRUTH = domain(1)


def test_without_a_shift_both_hold_and_nothing_warns():
    found, rmse, covered, width = measured(PairedDataModule(SOURCE, LABELS, TARGET), TRUTH)
    assert found.estimate.low < rmse < found.estimate.high < 2 * found.estimate.low
    assert covered > 0.85
    assert width < 5 * rmse
    assert not found.warnings
    assert not found.estimate.wide


@pytest.mark.parametrize("noise", [0, 5, 30])
def test_the_range_follows_a_worse_model(noise):
    values = 100 + (TARGET[:, :2] - 8) @ [10, -6] + np.random.default_rng(2).normal(0, noise, 300)
    found = judge(PairedDataModule(SOURCE, LABELS, TARGET).training, ValuePredictions(*[values] * 3)).estimate
    assert found.low < np.sqrt(np.mean((values - TRUTH) ** 2)) < found.high < 2 * found.low


def in_another_unit():
    target = TARGET.copy()
    target[::2, 0] /= 10
    return SOURCE, LABELS, target, TRUTH


def as_reflectance():
    random = np.random.default_rng(0)
    amounts, bands = random.uniform(0.2, 1, (200, 2)), np.exp(-(((np.arange(40) - np.c_[[10, 28]]) / 5) ** 2))
    spectra = 0.2 + amounts @ bands + random.normal(0, 0.002, (200, 40))
    return spectra[:100], 10 * amounts[:100, 0], 10 ** -spectra[100:], 10 * amounts[100:, 0]


@pytest.mark.parametrize("accident", [in_another_unit, as_reflectance])
def test_after_an_accident_both_widen_and_it_warns(accident):
    *given, truth = accident()
    found, rmse, covered, _ = measured(PairedDataModule(*given, wild="keep"), truth)
    assert rmse > truth.std()
    assert found.estimate.low < rmse < found.estimate.high
    assert found.estimate.wide
    assert covered > 0.6
    assert found.warnings[0].startswith("Far outside the source")


@pytest.mark.parametrize("model", [AutoModule, DSFModule])
def test_many_readings_of_a_patient_count_as_one(model):
    def patients(seed):
        random = np.random.default_rng(seed)
        rows = random.normal(size=(80, 6))
        values = 50 + 10 * rows[:, 0] + random.normal(0, 15, 80)
        readings = rows.repeat(5, 0) + random.normal(0, 0.05, (400, 6))
        return Domain(f"clinic{seed}", readings, values.repeat(5), groups=np.arange(80).repeat(5) + 80 * seed)

    found, rmse, covered, _ = measured(PairedDataModule(patients(0), target=patients(1)), patients(1).labels, model)
    assert found.estimate.low < rmse < found.estimate.high
    assert covered > 0.8


@pytest.mark.parametrize("bias", [0, 40])
def test_trials_among_the_sources_show_what_a_new_site_costs(bias):
    """Each site has a mark of its own, and may add a bias of its own to the values."""
    sites = []
    for site, sign in enumerate([1, -1, 1, -1, 1]):
        rows, values = domain(site, 120)
        marks = np.random.default_rng(site).normal(size=(120, 5)) + 3 * np.eye(5)[site]
        sites.append(Domain(f"site{site}", np.hstack([rows, marks]), values + sign * bias))
    pooled = Domain(
        "pooled", *(np.concatenate([getattr(site, part) for site in sites[:4]]) for part in ("rows", "labels"))
    )
    (one, _, few, before), (several, rmse, many, after) = (
        measured(PairedDataModule(sources, target=sites[4].rows, groups="none"), sites[4].labels)
        for sources in (pooled, sites[:4])
    )
    assert several.estimate.low < rmse < several.estimate.high
    if bias:
        assert many > few
        assert several.estimate.value > one.estimate.value
    else:
        assert many > 0.85
        assert after < 0.8 * before
        assert several.estimate.high < one.estimate.high


def test_a_weight_counts_like_copies_of_the_row():
    errors, features = torch.linspace(0.01, 1, 400), torch.randn(400, 2, generator=torch.Generator().manual_seed(0))
    weights, interval = torch.where(errors > 0.5, 1.0, 9.0), Interval()
    interval.calibrate(Errors(features, torch.zeros(400), errors, weights=weights), seed=0)
    expected = np.quantile(errors.repeat_interleave(weights.long()), 0.9)
    assert 1.645 * interval.source_error(torch.zeros(1)).item() == pytest.approx(expected, abs=0.02)
