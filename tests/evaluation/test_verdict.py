import re

import numpy as np
import pytest
import torch
from sklearn.neighbors import NearestCentroid

from lightning_da import Domain, NearestNeighbourModule, PairedDataModule
from lightning_da.evaluation.refits import refit_scores
from lightning_da.evaluation.validators import Agreements
from lightning_da.evaluation.verdict import class_verdict, share_warnings
from lightning_da.witness.classes import ClassWitness
from lightning_da.witness.sample import Sample
from tests.methods.problems import clusters
from tests.support import fit

SOURCE, LABELS, TARGET, TRUTH = clusters(drift=0.2)
NOISY = np.where(np.arange(160) < 50, (TRUTH + 1) % 4, TRUTH)


@pytest.fixture(scope="module")
def sample():
    return Sample.of(PairedDataModule(SOURCE, LABELS, TARGET).training)


def verdict(sample, adapted, baseline):
    return class_verdict(ClassWitness.of(sample), adapted, baseline)


def test_only_reverse_accuracy_sees_swapped_classes(sample):
    sample = Agreements(sample)
    right, swapped, constant = torch.tensor(TRUTH), torch.tensor((TRUTH + 2) % 4), torch.zeros(160, dtype=torch.int64)
    for agreement in (sample.cluster_agreement, sample.neighbour_agreement):
        assert [agreement(each) for each in (right, swapped, constant)] == pytest.approx([1, 1, 0], abs=0.01)
    assert [sample.reverse_accuracy(each) for each in (right, swapped, constant)] == pytest.approx([100, 0, 25], abs=1)


@pytest.mark.parametrize(
    ("adapted", "baseline", "outcome"),
    [
        (TRUTH, NOISY, "helped"),
        (NOISY, TRUTH, "may_have_harmed"),
        ((TRUTH + 2) % 4, NOISY, "may_have_harmed"),
        (TRUTH, TRUTH, "unclear"),
        (TRUTH, None, "unclear"),
    ],
)
def test_the_outcome(sample, adapted, baseline, outcome):
    found = verdict(sample, adapted, baseline)
    assert found.outcome == outcome
    assert found.evidence


def test_following_clusters_that_are_not_the_classes_is_not_called_a_help():
    """Two blobs, whose shares of the classes differ a little. The true boundary cuts through both."""
    random = np.random.default_rng(0)
    blobs, rows = np.arange(1200) % 2, random.normal(size=(1200, 12))
    truth = (rows[:, 1] + 0.6 * (2 * blobs - 1) + random.normal(0, 0.5, 1200) > 0).astype(np.int64)
    fair_guess = (rows[:, 1] + 0.6 * (2 * blobs - 1) > 0).astype(np.int64)
    rows[:, 0] += 8 * blobs
    assert np.mean(blobs == truth) < np.mean(fair_guess == truth) - 0.1
    sample = Sample.of(PairedDataModule(rows[:600], truth[:600], rows[600:]).training)
    assert Agreements(sample).cluster_agreement(torch.tensor(blobs[600:])) > 0.95
    witness = ClassWitness.of(sample)
    assert class_verdict(witness, blobs[600:], fair_guess[600:]).outcome == "may_have_harmed"
    assert class_verdict(witness, fair_guess[600:], blobs[600:]).outcome == "helped"


def two_classes(share, offset):
    """A column's sign gives the class. The source has 10% of positives, and the target's column is offset."""
    random = np.random.default_rng(0)
    labels, truth = (random.random((2, 600)) < [[0.1], [share]]).astype(np.int64)
    source, target = (random.normal(4.0 * each[:, None] - 2, 1, (600, 2)) for each in (labels, truth))
    target += offset
    centred = target - target.mean(0) + source.mean(0)
    aligned, plain = ((rows.sum(1) > 0).astype(np.int64) for rows in (centred, target))
    witness = ClassWitness.of(Sample.of(PairedDataModule(source, labels, target).training))
    gain = 100 * (np.mean(aligned == truth) - np.mean(plain == truth))
    return gain, class_verdict(witness, aligned, plain)


def test_aligning_away_a_change_of_class_shares_is_a_harm():
    gain, found = two_classes(share=0.9, offset=0)
    assert gain < -50
    assert found.outcome == "may_have_harmed"
    assert found.evidence[-1].startswith("Unless the measurements moved")


def test_a_gain_under_only_one_reading_is_not_called_a_help():
    gain, found = two_classes(share=0.1, offset=2)
    assert gain > 20
    assert found.outcome != "helped"
    as_given, realigned = map(float, re.findall(r"at (\S+) points", " ".join(found.evidence)))
    assert as_given < -2 < 20 < realigned


def test_following_a_real_change_of_class_shares_is_not_called_a_harm():
    random = np.random.default_rng(0)
    labels, truth = (random.random((2, 2000)) < [[0.2], [0.8]]).astype(np.int64)
    source, target = (random.normal(each[:, None] - 0.5, 1, (2000, 2)) for each in (labels, truth))
    plain, corrected = ((target.sum(1) > cut).astype(np.int64) for cut in (np.log(4), -np.log(4)))
    assert np.mean(corrected == truth) > np.mean(plain == truth) + 0.2
    witness = ClassWitness.of(Sample.of(PairedDataModule(source, labels, target).training))
    found = class_verdict(witness, corrected, plain)
    assert found.outcome == "unclear"
    assert found.evidence[-1].startswith("The answer depends on the kind of shift")


def test_a_gain_that_only_the_clusters_show_is_left_open():
    source, labels, target, truth = clusters(80, 80, drift=0.42)
    baseline = NearestCentroid().fit(source, labels).predict(target)
    assert np.mean(baseline == truth) < 0.9
    found = verdict(Sample.of(PairedDataModule(source, labels, target).training), truth, baseline)
    assert found.outcome == "unclear"
    assert "would not show here" in found.evidence[-1]


def test_collapsed_classes_and_changed_shares_are_named(sample):
    found = verdict(sample, np.minimum(TRUTH, 1), TRUTH)
    assert found.outcome == "may_have_harmed"
    names, sizes = ["ash", "elm", "fir", "oak"], np.bincount(LABELS)
    assert share_warnings(np.bincount(TRUTH), sizes, names) == []
    warnings = share_warnings(np.bincount(np.minimum(TRUTH, 1), minlength=4), sizes, names)
    assert '"fir", "oak"' in warnings[0]
    assert "Class elm is 25% of the source and 75% of the predictions" in warnings[1]


def test_the_sample_is_bounded():
    large = Sample.of(PairedDataModule(*clusters(9000, 9000)[:3]).training)
    assert len(large.source) == len(large.target) == 2000


def refitted(source, labels, target):
    return refit_scores(PairedDataModule(source, labels, target), lambda data, _: fit(NearestNeighbourModule(), data))


def test_refits_score_rows_that_the_model_has_not_seen():
    sources = [Domain(name, SOURCE[rows], LABELS[rows]) for name, rows in (("a", slice(60)), ("b", slice(60, 160)))]
    assert refitted(sources, None, TARGET) == {"source_holdout": 100, "circular": 100}
    assert refitted(SOURCE, np.random.default_rng(0).permutation(LABELS), TARGET)["source_holdout"] < 50
    assert refitted(SOURCE, LABELS, TARGET[TRUTH == 0]) == {"source_holdout": 100, "circular": 25}
    assert refitted(SOURCE[:4], LABELS[:4], TARGET) == {"source_holdout": None, "circular": None}
