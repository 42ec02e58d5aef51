"""auto on ordinary tables: its trees, its folds, and each adapter where it must and must not act."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from lightning_da import AutoModule, PairedDataModule, export_onnx, load_model
from lightning_da.methods.auto.adapters.weights import DensityRatio
from lightning_da.methods.auto.calibration import Calibration
from lightning_da.methods.auto.criteria import row_errors
from lightning_da.methods.auto.folds import folds, without_copies
from lightning_da.methods.auto.learners import trees
from lightning_da.methods.auto.learners.trees import BoostedTrees, ExtraTrees
from tests.methods.problems import score, solved


def overlapping(size, positives=0.5, seed=0, width=6):
    random = np.random.default_rng(seed)
    labels = (random.random(size) < positives).astype(int)
    return random.normal(size=(size, width)) + np.outer(labels, np.arange(width) < 3), labels


def crossed(size, seed):
    """A table whose label no linear model finds."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(size, 3)), columns=["a", "b", "c"])
    table["kind"] = random.choice(["oak", "elm", "ash"], size)
    return table, ((table["a"] > 0) ^ (table["kind"] == "oak")).to_numpy(int)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (ExtraTrees, ExtraTreesClassifier(100, max_depth=40, min_samples_leaf=3, random_state=1)),
        (BoostedTrees, HistGradientBoostingClassifier(early_stopping=False, random_state=1)),
    ],
)
def test_the_stored_trees_are_scikit_learns(ours, theirs, classes):
    rows = np.random.default_rng(0).normal(size=(400, 4)).astype(np.float32)
    labels = np.digitize(rows[:200, 0] * rows[:200, 1], [-0.2, 0.2][: classes - 1])
    forest = ours()
    forest.learn(torch.from_numpy(rows[:200]), torch.from_numpy(labels), 1)
    expected = theirs.fit(rows[:200], labels).predict_proba(rows[200:])
    np.testing.assert_allclose(forest(torch.from_numpy(rows[200:])), expected, atol=1e-5)


def test_trees_learn_a_mixed_table_and_go_into_checkpoints_and_onnx():
    (source, labels), (target, truth) = crossed(500, 0), crossed(200, 1)
    model = solved(source, labels, target)
    assert score(model, target, truth) >= 95
    expected = model.predict(target).probabilities
    model.save("model.ckpt")
    np.testing.assert_array_equal(load_model("model.ckpt").predict(target).probabilities, expected)
    session = pytest.importorskip("onnxruntime").InferenceSession(export_onnx("model.ckpt", "model.onnx"))
    feed = {name: target[name].to_numpy(object if name == "kind" else np.float32) for name in target}
    np.testing.assert_allclose(session.run(["probabilities"], feed)[0], expected, atol=1e-4)


def test_the_trees_learn_from_more_than_the_sample():
    random = np.random.default_rng(0)
    rows, classes = random.integers(12, size=(3300, 2)), random.integers(2, size=(12, 12))
    labels, rows = classes[rows[:, 0], rows[:, 1]], rows.astype(float)
    model = solved(rows[:3000], labels[:3000], rows[3000:], max_rows=60)
    assert score(model, rows[3000:], labels[3000:]) >= 95


def test_a_repeated_row_stays_in_one_fold_and_counts_once():
    rows, labels = (torch.from_numpy(part).repeat_interleave(4, 0) for part in overlapping(150))
    for known, held in folds(labels, 0, rows):
        assert not set(rows[known, 0].tolist()) & set(rows[held, 0].tolist())
    assert without_copies(rows, labels).sum() == 150
    assert without_copies(rows.sign(), labels).all()


def test_the_criteria_are_scikit_learns():
    rows, labels = overlapping(300, 0.2)
    positive = torch.from_numpy(rows[:, 0]).sigmoid()
    probabilities, truth = torch.stack([1 - positive, positive], 1), torch.from_numpy(labels)
    assert 1 - row_errors(probabilities, truth, "auc").mean() == pytest.approx(roc_auc_score(labels, positive))
    expected = balanced_accuracy_score(labels, positive > labels.mean())
    assert 1 - row_errors(probabilities, truth, "balanced_accuracy").mean() == pytest.approx(expected)


def test_calibration_finds_the_temperature():
    logits = torch.randn(4000, 3, generator=(seeded := torch.Generator().manual_seed(0)))
    labels = logits.softmax(1).multinomial(1, generator=seeded)[:, 0]
    assert Calibration().fit((2 * logits).softmax(1), labels).sharpness == pytest.approx(0.5, abs=0.05)


def test_a_change_of_class_shares_is_corrected_and_not_aligned_away():
    (source, labels), (target, truth) = overlapping(1000, 0.15), overlapping(1000, 0.85, seed=1)
    model = solved(source, labels, target)
    assert model.adapters == ["class_shares"]
    assert score(model, target, truth) > 84 > 70 > score(solved(source, labels, target, adapt=False), target, truth)


def test_rare_classes_are_found_when_balanced_accuracy_is_asked_for():
    (source, labels), (target, truth) = overlapping(1500, 0.04), overlapping(1500, 0.04, seed=1)
    plain, balanced = (
        balanced_accuracy_score(truth, solved(source, labels, target, choose_by=name).predict(target).labels)
        for name in ("accuracy", "balanced_accuracy")
    )
    assert balanced > 0.72 > 0.62 > plain


@pytest.mark.parametrize(
    ("broken", "adapter"), [(lambda values: 10 * values + 32, "alignment"), (lambda values: 3.0, "dropped_columns")]
)
def test_a_column_in_another_unit_is_converted_and_a_stuck_one_dropped(broken, adapter):
    (source, labels), (target, truth) = overlapping(600), overlapping(600, seed=1)
    target[:, 0] = broken(target[:, 0])
    model = AutoModule().fit(PairedDataModule(source, labels, target, wild="keep"))
    assert adapter in model.adapters
    assert "column 1" in " ".join(model.reasons)
    assert score(model, target, truth) > 72


def test_data_shift_settles_what_the_rows_cannot():
    source, target = np.random.default_rng(0).normal(size=(2, 400, 3))
    labels, target = source[:, 0] > 0, target + 1
    assert "Set the one that you know" in solved(source, labels, target).warnings[0]
    for shift, truth in (("measurement", target[:, 0] > 1), ("population", target[:, 0] > 0)):
        model = solved(source, labels, target, shift=shift)
        assert score(model, target, truth) > 90
        assert model.warnings == []


def test_importance_weights_move_the_source_toward_the_target():
    source, target = torch.randn(2, 3000, 2, generator=torch.Generator().manual_seed(0))
    weights = DensityRatio(source, target + torch.tensor([0.5, 0])).weights(source)
    np.testing.assert_allclose(weights @ source / len(source), [0.4, 0], atol=0.08)


def test_extra_trees_that_draw_from_a_large_source_keep_its_fine_detail(monkeypatch):
    monkeypatch.setattr(trees, "_ROWS_OF_A_TREE", 1000)
    random = np.random.default_rng(0)
    cells, classes = random.integers(20, size=(4500, 2)), random.integers(2, size=(20, 20))
    rows, labels, forest = torch.tensor(cells).float(), torch.tensor(classes[tuple(cells.T)]), ExtraTrees()
    forest.learn(rows[:4000], labels[:4000], seed=0)
    assert (forest(rows[4000:]).argmax(1) == labels[4000:]).float().mean() > 0.98


def test_extra_trees_stay_small_with_many_classes(monkeypatch):
    monkeypatch.setattr(trees, "_LEAF_VALUES", 2**18)
    forest = ExtraTrees()
    forest.learn(torch.randn(600, 4, generator=torch.Generator().manual_seed(0)), torch.arange(600) % 100, seed=0)
    assert 10 < len(forest.roots) < 100
    assert forest.values.numel() < 2 * 2**18
