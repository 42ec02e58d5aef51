import numpy as np
from sklearn.linear_model import LogisticRegression

from lightning_da import GSMAXModule
from tests.methods.problems import clusters, score
from tests.methods.support import solved
from tests.support import shifted_blobs


def test_with_one_unit_and_no_smoothness_it_is_softmax_regression():
    source, labels, target, _ = shifted_blobs()
    length = np.sqrt(source.var(0).sum())
    theirs = LogisticRegression(C=1 / (2 * 0.01 * len(source)), tol=1e-10).fit(source / length, labels)
    ours = solved(GSMAXModule(units=1, smoothness=0, ridge=0.01), source, labels, target)
    np.testing.assert_allclose(ours.predict(target).probabilities, theirs.predict_proba(target / length), atol=1e-3)


def test_several_units_let_a_class_lie_in_two_places():
    source, corners, target, truth = clusters()
    source, target = (
        np.array([[1, 1], [1, -1], [-1, -1], [-1, 1]])[at] + 0.1 * rows[:, :2]
        for at, rows in ((corners, source), (truth, target))
    )
    one, three = (score(solved(GSMAXModule(n, 0), source, corners % 2, target), target, truth % 2) for n in (1, 3))
    assert one < 80 < 99 < three


def test_smoothness_follows_drifting_classes():
    source, labels, target, truth = clusters(drift=0.42)
    adapted, plain = (solved(model, source, labels, target) for model in (GSMAXModule(), GSMAXModule().baseline()))
    assert score(adapted, target, truth) > score(plain, target, truth) + 3
