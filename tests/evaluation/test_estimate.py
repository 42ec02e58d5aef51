"""The estimate of target accuracy, against the truth that it never sees."""

import dataclasses

import numpy as np
import pytest
import torch

from lightning_da import Domain, PairedDataModule
from lightning_da.core.outcome import Predictions
from lightning_da.evaluation.judgement import judge
from lightning_da.witness.classes import ClassWitness
from lightning_da.witness.ranges import accuracy_range
from lightning_da.witness.sample import Sample

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def domain(size, seed, width=6):
    """The first column's sign is right about the class three times in four."""
    random = np.random.default_rng(seed)
    rows = random.normal(size=(size, width))
    return rows, (rows[:, 0] + random.normal(size=size) > 0).astype(np.int64)


def best_guess(rows):
    return (rows[:, 0] > 0).astype(np.int64)


def judged(source, labels, target, predicted, **changes):
    """The model is sure of every row, as a nearest neighbour is."""
    data = dataclasses.replace(PairedDataModule(source, labels, target).training, **changes)
    return judge(data, Predictions(predicted, np.ones(len(predicted)), np.eye(2)[predicted]))


def estimated(*arguments, **changes):
    return judged(*arguments, **changes).estimate


SOURCE, LABELS = domain(1000, 0)
TARGET, TRUTH = domain(1000, 1)


@pytest.mark.parametrize(
    "predicted",
    [best_guess(TARGET), 1 - best_guess(TARGET), best_guess(TARGET[:, 1:]), np.zeros(1000, np.int64)],
    ids=["best", "worst", "by another column", "constant"],
)
def test_without_a_shift_the_range_is_narrow_and_holds_good_and_bad_models(predicted):
    found = estimated(SOURCE, LABELS, TARGET, predicted)
    assert found.low < 100 * np.mean(predicted == TRUTH) < found.high < found.low + 12
    assert found.low < found.value < found.high
    assert not found.wide


def test_it_follows_a_population_that_moved_to_easier_rows():
    rows, labels = domain(4000, 2)
    easy = np.abs(rows[:, 0]) > 1
    truth = 100 * np.mean(best_guess(rows[easy]) == labels[easy])
    assert truth > 88
    found = estimated(SOURCE, LABELS, rows[easy], best_guess(rows[easy]))
    assert 85 < found.value < truth < found.high


@pytest.mark.parametrize("offset", [[30, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 1e9], [8] * 6])
@pytest.mark.parametrize("adapted", [False, True])
def test_far_outside_the_source_it_is_wide_and_says_so(offset, adapted):
    predicted = best_guess(TARGET if adapted else TARGET + offset)
    judgement = judged(SOURCE, LABELS, TARGET + offset, predicted)
    found = judgement.estimate
    assert found.low < 100 * np.mean(predicted == TRUTH) < found.high
    assert found.high - found.low > 30
    assert found.wide
    assert judgement.warnings[-1].startswith("Far outside the source: 100% of the target's rows")


def test_repeated_source_rows_do_not_inflate_it():
    rows, labels = domain(200, 0, width=20)
    target, truth = domain(1000, 1, width=20)
    nearest = labels[np.linalg.norm(target[:, None] - rows, axis=2).argmin(1)]
    found = estimated(rows.repeat(8, 0), labels.repeat(8), target, nearest)
    assert found.value == pytest.approx(100 * np.mean(nearest == truth), abs=6)


def test_rows_that_recur_in_the_target_count_as_known():
    flags = np.random.default_rng(0).integers(2, size=(800, 2))
    either = flags[:, 0] ^ flags[:, 1]
    assert estimated(1.0 * flags[:400], either[:400], 1.0 * flags[400:], either[400:]).low > 95


def test_a_wild_cell_and_the_columns_units_change_little():
    source, units = SOURCE.copy(), np.geomspace(1e-4, 1e6, 6)
    source[0, 0] = -9999
    plain = estimated(SOURCE, LABELS, TARGET, best_guess(TARGET))
    found = estimated(source * units, LABELS, TARGET * units, best_guess(TARGET))
    assert found.entry() == pytest.approx(plain.entry(), abs=2)


@pytest.mark.parametrize(("n_source", "n_target", "width"), [(2, 1, 1), (3, 2, 500), (8, 1000, 6), (1000, 3, 6)])
@pytest.mark.parametrize("constant", [False, True])
def test_a_few_rows_give_a_wide_range(n_source, n_target, width, constant):
    source, target = (domain(size, seed, width)[0] * (not constant) for seed, size in enumerate((n_source, n_target)))
    found = estimated(source, np.arange(n_source) % 2, target, best_guess(target))
    assert 0 <= found.low <= found.value <= found.high <= 100
    assert found.high - found.low > 30


def test_it_follows_a_model_that_corrects_for_other_class_shares():
    rows, labels = domain(2400, 3, width=1)
    kept = (labels == 1) | (np.arange(2400) % 8 == 0)
    predicted = (rows[kept, 0] > -1.2).astype(np.int64)
    truth = 100 * np.mean(predicted == labels[kept])
    assert truth > 88
    found = estimated(*domain(1000, 0, width=1), rows[kept], predicted)
    assert found.low < truth < found.high


def patients(seed, readings=10):
    """Eighty patients whose class is a coin's toss, and whose readings are nearly alike."""
    random = np.random.default_rng(seed)
    rows = random.normal(size=(80, 6)).repeat(readings, 0) + random.normal(0, 0.05, (80 * readings, 6))
    return rows, random.integers(2, size=80).repeat(readings), np.arange(80).repeat(readings) + 80 * seed


@pytest.mark.parametrize("readings", [1, 10])
def test_many_readings_of_a_patient_count_as_one(readings):
    (source, labels, groups), (target, truth, others) = patients(0, readings), patients(1, readings)
    nearest = labels[np.linalg.norm(target[:, None] - source, axis=2).argmin(1)]
    data = PairedDataModule(Domain("old", source, labels, groups=groups), target=Domain("new", target, groups=others))
    signs = ClassWitness.of(Sample.of(data.training)).signs(nearest)
    assert signs.expected == pytest.approx(0.5, abs=0.05)
    assert signs.standard_error == pytest.approx(np.sqrt(2 * 0.25 / 80), rel=0.1)
    assert accuracy_range(signs).low < np.mean(nearest == truth) < accuracy_range(signs).high


@pytest.mark.parametrize("weight", [0, 0.001])
def test_rows_without_weight_do_not_count(weight):
    source, labels = np.vstack([SOURCE, domain(1000, 2)[0]]), np.concatenate([LABELS, 1 - domain(1000, 2)[1]])
    weights = torch.tensor([2.0, weight]).repeat_interleave(1000)
    found = estimated(source, labels, TARGET, best_guess(TARGET), source_weights=[weights])
    assert found.entry() == pytest.approx(estimated(SOURCE, LABELS, TARGET, best_guess(TARGET)).entry(), abs=4)


@pytest.mark.parametrize("own_rule", [False, True])
def test_trials_among_the_sources_show_whether_the_rule_carries_over(own_rule):
    """Each site is marked by a column. Either all share one rule, or each has its own that no other site shows."""
    sites = []
    for site in range(5):
        rows = np.random.default_rng(site).normal(size=(300, 10))
        rows[:, 5 + site] += 5
        sites.append(Domain(f"site{site}", rows, (rows[:, site if own_rule else 0] > 0).astype(np.int64)))
    witness = ClassWitness.of(Sample.of(PairedDataModule(sites[:4], target=sites[4].rows).training))
    signs, trials = witness.signs(witness.as_given.argmax(1)), witness.trials()
    truth = np.mean(witness.as_given.argmax(1) == sites[4].labels)
    before, after = accuracy_range(signs), accuracy_range(signs, trials)
    assert len(trials) == 4
    assert after.low < truth <= after.high
    assert after.low < before.low - 0.03 if own_rule else after.low > before.low + 0.03
