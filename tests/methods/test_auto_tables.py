"""auto on ordinary tables: its trees, its folds, its criteria, and row weights."""

import re

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from lightning_da import AutoModule, PairedDataModule, export_onnx, load_model
from lightning_da.methods.auto.calibration import Calibration
from lightning_da.methods.auto.criteria import row_errors
from lightning_da.methods.auto.labelled import Labelled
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


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (ExtraTrees, ExtraTreesClassifier(100, max_depth=40, min_samples_leaf=3, random_state=1)),
        (BoostedTrees, HistGradientBoostingClassifier(early_stopping=False, random_state=1)),
    ],
)
def test_the_stored_trees_are_scikit_learns(ours, theirs, seed):
    """On columns with long tails, few values, or a large offset; two or three classes; weighted or not."""
    random = np.random.default_rng(seed)
    normal = random.normal(size=(500, 4))
    rows = np.c_[np.exp(5 * normal[:, 0]), normal[:, 1].round(1), 1e4 + normal[:, 2], normal[:, 3]].astype(np.float32)
    labels = np.digitize(normal[:400, 0] * normal[:400, 1] + normal[:400, 2] / 4, [-0.2, 0.2][: 1 + seed % 2])
    weights = random.uniform(0.5, 2, 400) if seed >= 2 else None
    forest = ours()
    forest.learn(
        Labelled(*(None if part is None else torch.from_numpy(part) for part in (rows[:400], labels, weights))), 1
    )
    found, expected = forest(torch.from_numpy(rows)), theirs.fit(rows[:400], labels, weights).predict_proba(rows)
    np.testing.assert_allclose(found[:400], expected[:400], atol=1e-5)
    assert np.isclose(found[400:], expected[400:], atol=1e-5).all(1).mean() >= 0.98  # a new row may be in the clearance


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
    for known, held in Labelled(rows, labels).folds(2, 0):
        assert not set(rows[known, 0].tolist()) & set(rows[held, 0].tolist())
    assert Labelled(rows, labels).distinct().sum() == 150
    assert Labelled(rows.sign(), labels).distinct().all()


def readings(n_patients, seed):
    """Ten near copies of each patient, whose class has nothing to do with the columns."""
    random = np.random.default_rng(seed)
    patients = np.arange(n_patients).repeat(10)
    rows = random.normal(size=(n_patients, 5))[patients] + random.normal(0, 0.02, (len(patients), 5))
    return rows, random.integers(2, size=n_patients)[patients], patients


def test_the_held_out_score_keeps_a_group_on_one_side():
    (source, labels, patients), (target, *_) = readings(60, 0), readings(20, 1)
    scores = [
        float(re.search(r"held-out source rows is ([\d.]+)%", AutoModule().fit(data).reasons[0])[1])
        for data in (PairedDataModule(source, labels, target, groups=groups) for groups in (patients, "none"))
    ]
    assert scores[0] < 68
    assert scores[1] > 95


def test_row_weights_reach_every_member_as_in_scikit_learn():
    (source, labels), (target, _) = overlapping(400), overlapping(100, seed=1)
    source, target, weights = source.astype(np.float32), target.astype(np.float32), np.where(labels == 1, 1.8, 0.2)
    weights = (weights / weights.mean()).astype(np.float32)
    members = (
        make_pipeline(StandardScaler(), LogisticRegression(C=0.3)).fit(
            source, labels, logisticregression__sample_weight=weights
        ),
        ExtraTreesClassifier(100, min_samples_leaf=3, random_state=0).fit(source, labels, weights),
        HistGradientBoostingClassifier(early_stopping=False).fit(source, labels, weights),
    )
    expected = np.mean([member.predict_proba(target) for member in members], axis=0)
    model = AutoModule().fit(PairedDataModule(source, labels, target, weights=weights))
    np.testing.assert_allclose(model.stages.predictor(torch.from_numpy(target)), expected, atol=0.02)
    assert model.predict(target).labels.mean() > solved(source, labels, target).predict(target).labels.mean() + 0.1


def test_resampling_repeats_each_row_by_its_weight():
    rows, labels = torch.arange(4.0)[:, None], torch.tensor([0, 0, 1, 1])
    resampled = Labelled(rows, labels, torch.tensor([2, 0, 1, 1.0])).resampled()
    assert resampled.rows[:, 0].tolist() == [0, 0, 2, 3]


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


def test_rare_classes_are_found_when_balanced_accuracy_is_asked_for():
    (source, labels), (target, truth) = overlapping(1500, 0.04), overlapping(1500, 0.04, seed=1)
    plain, balanced = (
        balanced_accuracy_score(truth, solved(source, labels, target, choose_by=name).predict(target).labels)
        for name in ("accuracy", "balanced_accuracy")
    )
    assert balanced > 0.72 > 0.62 > plain


def test_extra_trees_that_draw_from_a_large_source_keep_its_fine_detail(monkeypatch):
    monkeypatch.setattr(trees, "_ROWS_OF_A_TREE", 1000)
    random = np.random.default_rng(0)
    cells, classes = random.integers(20, size=(4500, 2)), random.integers(2, size=(20, 20))
    rows, labels, forest = torch.tensor(cells).float(), torch.tensor(classes[tuple(cells.T)]), ExtraTrees()
    forest.learn(Labelled(rows[:4000], labels[:4000]), seed=0)
    assert (forest(rows[4000:]).argmax(1) == labels[4000:]).float().mean() > 0.98


def test_extra_trees_stay_small_with_many_classes(monkeypatch):
    monkeypatch.setattr(trees, "_LEAF_VALUES", 2**18)
    forest = ExtraTrees()
    forest.learn(Labelled(torch.randn(600, 4, generator=torch.Generator().manual_seed(0)), torch.arange(600) % 100), 0)
    assert 10 < len(forest.roots) < 100
    assert forest.values.numel() < 2 * 2**18


def test_a_checkpoint_holds_only_the_classes_that_a_leaf_has(tmp_path):
    rows, labels = np.random.default_rng(0).normal(size=(600, 4)), np.arange(600) % 100
    model = solved(rows, labels, rows[:50], adapt=False)
    model.save("model.ckpt")
    assert (tmp_path / "model.ckpt").stat().st_size < model.stages.predictor.extra.values.nbytes / 5
    np.testing.assert_array_equal(
        load_model("model.ckpt").predict(rows).probabilities, model.predict(rows).probabilities
    )


def test_a_class_of_one_row_is_never_scored_as_found():
    rows = np.random.default_rng(0).normal(size=(120, 3))
    labels = np.r_[np.arange(100), np.arange(20)]
    reason = solved(rows, labels, rows[:20] + 0.1, adapt=False).reasons[0]
    assert float(re.search(r"held-out source rows is ([\d.]+)%", reason)[1]) < 5
