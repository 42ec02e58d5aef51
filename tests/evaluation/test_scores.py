"""The scores, against scikit-learn on whole probability matrices and against cases worked by hand."""

import math

import numpy as np
import pytest
import torch
from sklearn import metrics

from lightning_da.core.outcome import Classes
from lightning_da.evaluation import scores


def scored(names, truth, probabilities):
    outcome = Classes(names)
    return scores.score(outcome, np.array(truth), outcome.decode(torch.tensor(np.array(probabilities))))


def problem(width, rows=400):
    random = np.random.default_rng(width)
    truth = random.choice(width, rows, p=np.arange(1, width + 1) / sum(range(width + 1)))
    return truth, torch.tensor(random.normal(0, 1.5, (rows, width)) + 2 * np.eye(width)[truth]).softmax(1).numpy()


@pytest.mark.parametrize("width", [2, 5])
def test_they_agree_with_the_references(width):
    truth, probabilities = problem(width)
    predicted, confidence = probabilities.argmax(1), probabilities.max(1)
    errors = np.bincount((15 * confidence).astype(int), (predicted == truth) - confidence)
    found = scored(list(range(width)), truth, probabilities)
    ranked = probabilities[:, 1] if width == 2 else probabilities
    assert found.overall == pytest.approx(
        {
            "accuracy": 100 * metrics.accuracy_score(truth, predicted),
            "balanced_accuracy": 100 * metrics.balanced_accuracy_score(truth, predicted),
            "macro_f1": 100 * metrics.f1_score(truth, predicted, average="macro"),
            "auc": 100 * metrics.roc_auc_score(truth, ranked, multi_class="ovr"),
            "log_loss": metrics.log_loss(truth, probabilities),
            "calibration_error": 100 * np.abs(errors).sum() / len(truth),
        }
    )


def test_classes_that_one_side_lacks():
    probabilities = [[0.8, 0.1, 0.1], [0.2, 0.7, 0.1], [0.6, 0.3, 0.1], [0.5, 0.4, 0.1]]
    found = scored(["ash", "elm", "fir"], ["ash", "ash", "ash", "yew"], probabilities)
    assert [list(entry.values()) for entry in found.by_class] == [
        ["ash", 3, *[pytest.approx(200 / 3)] * 3],
        ["elm", 0, 0, None, 0],
        ["fir", 0, None, None, None],
        ["yew", 1, None, 0, 0],
    ]
    assert found.overall == pytest.approx(
        {
            "accuracy": 50,
            "balanced_accuracy": 100 / 3,
            "macro_f1": 200 / 9,
            "auc": 100 * (2 / 3 + 1 / 2) / 2,
            "log_loss": -math.log(0.8 * 0.2 * 0.6 * 2**-52) / 4,
            "calibration_error": 100 * (0.2 + 0.7 + 0.4 + 0.5) / 4,
        }
    )


def test_a_target_of_one_class_has_no_auc_and_full_confidence_is_in_the_last_bin():
    found = scored([3, 7], ["7", "7"], [[1.0, 0.0], [0.05, 0.95]]).overall
    assert (found["auc"], found["balanced_accuracy"]) == (None, 50)
    assert found["calibration_error"] == pytest.approx(100 * (0.975 - 0.5))


def test_the_auc_of_a_very_large_table_is_close_to_the_exact_one(monkeypatch):
    truth, probabilities = problem(5, rows=4000)
    exact = 100 * metrics.roc_auc_score(truth, probabilities, multi_class="ovr")
    monkeypatch.setattr(scores, "_AUC_CELLS", 5000)
    assert 0 < abs(scored(list(range(5)), truth, probabilities).overall["auc"] - exact) < 1
