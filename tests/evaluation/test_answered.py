"""The estimate with answers, against the truth of the rows that were not answered."""

import numpy as np
import pytest

from lightning_da import PairedDataModule
from lightning_da.evaluation.assessment import judge_classes
from lightning_da.evaluation.validators import Sample


def estimates(source, labels, target, truth, predicted, asked):
    """Without the answers and with them, and the accuracy on the other rows."""
    answers = [truth[row] if row in asked else None for row in range(len(truth))]
    both = (PairedDataModule(source, labels, target, answers=each).training for each in (None, answers))
    before, after = (judge_classes(Sample.of(data), data, predicted, None)[1] for data in both)
    return before, after, 100 * np.delete(predicted == truth, asked).mean()


def noisy(seed, boundary=0.0):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(1000, 4))
    return rows, (rows[:, 0] + 0.5 * random.normal(size=1000) > boundary).astype(np.int64)


def test_answers_show_labels_that_moved_while_the_rows_did_not():
    target, truth = noisy(1, boundary=1.2)
    before, after, accuracy = estimates(*noisy(0), target, truth, (target[:, 0] > 0).astype(np.int64), np.arange(50))
    assert after.low < accuracy < after.high < before.low


def test_doubtful_answers_narrow_the_range_under_a_shift_and_do_not_drag_it_to_their_own_accuracy():
    target, truth = noisy(1)
    predicted, asked = (target[:, 0] > 0).astype(np.int64), np.abs(target[:, 0]).argsort()[:400:4]
    target[:, 1:] += 4
    before, after, accuracy = estimates(*noisy(0), target, truth, predicted, asked)
    assert 100 * np.mean((predicted == truth)[asked]) < after.low < accuracy < after.high
    assert after.high - after.low < before.high - before.low


@pytest.mark.parametrize("n_classes", [6, 30])
def test_a_few_exceptions_to_clean_clusters_do_not_sink_the_estimate(n_classes):
    random = np.random.default_rng(0)
    centres, labels = 3 * random.normal(size=(n_classes, 20)), np.arange(900) % n_classes
    source, target = (centres[labels] + random.normal(size=(900, 20)) for _ in range(2))
    truth, asked = labels.copy(), np.arange(50)
    truth[:10] = (truth[:10] + 1) % n_classes
    _, after, accuracy = estimates(source, labels, target, truth, labels, asked)
    assert accuracy == 100
    assert after.value > 85
