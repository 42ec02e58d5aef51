import numpy as np
import pytest
import torch
from scipy.special import softmax
from scipy.stats import entropy
from torch.nn.functional import one_hot

from lightning_da import DSFModule, HiddenMatchingModule, InputError, PairedDataModule, load_model
from lightning_da.methods.terms.shares import TargetShares
from lightning_da.methods.terms.target import class_confusion, conditional_gap, information_loss
from lightning_da.metrics import LinearMMD, NoDiscrepancy
from tests.methods.problems import clusters, score
from tests.support import fit

LOGITS = np.random.default_rng(0).normal(0, 3, (12, 3))


def test_information_loss():
    probabilities, shares = softmax(LOGITS, 1), np.array([0.5, 0.3, 0.2])
    expected = entropy(probabilities, axis=1).mean() + entropy(probabilities.mean(0), shares)
    assert information_loss(torch.tensor(LOGITS), torch.tensor(shares)).item() == pytest.approx(expected)


def test_class_confusion_follows_the_papers_steps():
    probabilities = softmax(LOGITS / 2.5, 1)
    weights = 1 + np.exp(-entropy(probabilities, axis=1))
    confusion = probabilities.T @ np.diag(12 * weights / weights.sum()) @ probabilities
    confusion /= confusion.sum(1, keepdims=True)
    assert class_confusion(torch.tensor(LOGITS)).item() == pytest.approx((confusion.sum() - confusion.trace()) / 3)


def test_the_conditional_gap_ignores_class_shares_but_not_a_moved_class():
    rows, labels = torch.tensor(LOGITS), torch.arange(12) % 3
    kept = labels < 2
    guesses = one_hot(labels[kept], 3).double()
    assert conditional_gap(rows, labels, rows[kept], guesses).item() == pytest.approx(0, abs=1e-12)
    moved = rows[kept] + 2 * (labels[kept] == 0)[:, None]
    assert conditional_gap(rows, labels, moved, guesses).item() == pytest.approx(0.5 * 12 / LOGITS.var(0).sum())


def test_shares_are_recovered_through_a_confused_classifier():
    confusion = torch.tensor([[0.6, 0.3, 0.1], [0.2, 0.7, 0.1], [0.2, 0.2, 0.6]])
    labels, estimate = torch.arange(30) % 3, TargetShares(3, inertia=0.3)
    for _ in range(60):
        estimate.update(confusion[labels], labels, confusion[[0] * 7 + [1] * 2 + [2]])
    torch.testing.assert_close(estimate.shares, torch.tensor([0.7, 0.2, 0.1]), atol=1e-3, rtol=0)
    assert estimate.resample(labels, labels).bincount().tolist() == [21, 6, 3]


def trained(kind, steps, problem, **settings):
    data = PairedDataModule(*problem[:3], batch_size=None if kind is DSFModule else 64)
    small = {"n_components": 12} if kind is DSFModule else {"hidden": 16, "lr": 0.02}
    return fit(kind(**small, **settings), data, steps)


@pytest.mark.parametrize("term", ["information", "confusion", "conditional"])
def test_a_term_alone_adapts_the_network_and_is_off_in_its_baseline(term):
    problem = clusters(drift=0.42)
    model = trained(HiddenMatchingModule, 60, problem, metric=NoDiscrepancy(), **{f"{term}_weight": 1.0})
    baseline = fit(model.baseline(), PairedDataModule(*problem[:3], batch_size=64), 60)
    assert term in model.terms
    assert not baseline.adapts
    assert score(model, *problem[2:]) > score(baseline, *problem[2:]) + 3


def test_matching_survives_missing_classes_with_label_shift():
    problem, strong = clusters(target_classes=2), {"metric": LinearMMD(), "metric_weight": 10.0}
    plain, aware = (
        trained(HiddenMatchingModule, 80, problem, matched_layers=["output"], label_shift=flag, ramp="linear", **strong)
        for flag in (False, True)
    )
    assert score(aware, *problem[2:]) >= 98 > score(plain, *problem[2:]) + 10
    aware.save("model.ckpt")
    assert load_model("model.ckpt").target_shares.shares[:2].sum() > 0.9


def test_dsf_takes_both_of_its_terms():
    problem = clusters(drift=0.2)
    weak, strong = (trained(DSFModule, 2, problem, conditional_weight=weight) for weight in (1e-6, 30.0))
    assert strong.terms["conditional"] < weak.terms["conditional"] / 2
    source, labels, target, truth = clusters(n_target=240)
    kept = (truth > 0) | (np.arange(240) < 60)
    shares = trained(DSFModule, 3, (source, labels, target[kept]), label_shift=True).target_shares.shares
    assert shares[0] < 0.18 < shares[1:].min()


@pytest.mark.parametrize("kind", [HiddenMatchingModule, DSFModule])
def test_bad_settings_are_refused(kind):
    with pytest.raises(InputError, match="label_shift would do nothing"):
        kind(metric=NoDiscrepancy(), label_shift=True)
    with pytest.raises(InputError, match="conditional_weight must be"):
        kind(conditional_weight=-1)
