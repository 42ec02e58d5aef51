"""CDAN, MDD, MCC, DeepJDOT and the class-wise terms, against skada's losses and their equations."""

import numpy as np
import pytest
import torch
from sklearn import config_context
from torch.nn.functional import binary_cross_entropy, one_hot

from lightning_da import PairedDataModule, terms
from lightning_da.metrics import LinearMMD
from tests.methods.problems import clusters, score
from tests.support import instantiate

with config_context():  # importing it switches metadata routing on
    deep = pytest.importorskip("skada.deep")


def step_for(term, classes=3, width=5, n_source=12, n_target=12, domains=None):
    """A step whose hidden layers are leaves, and ``term`` built for it."""
    torch.manual_seed(0)
    head, shapes = torch.nn.Linear(width, classes), terms.Shapes([width], classes, 1 if domains is None else 2)
    torch.nn.init.normal_(head.weight)
    layers = [torch.randn(n, width, requires_grad=True) for n in (n_source, n_target)]
    source, target = (terms.Side([layer], head, lambda rows: rows, torch.float32) for layer in layers)
    term.build(shapes)
    return terms.Step(source, target, torch.arange(n_source) % classes, domains, shapes, 1.0, 1.0, None)


def assert_same_loss(ours, theirs, step, factor=1.0):
    """The values are equal, and our gradient by the features is ``factor`` times theirs."""
    torch.testing.assert_close(ours, theirs)
    leaves = [step.source.features, step.target.features]
    found, expected = (
        torch.autograd.grad(loss, leaves, retain_graph=True, materialize_grads=True) for loss in (ours, theirs)
    )
    assert expected[1].abs().max() > 1e-4
    torch.testing.assert_close(found, tuple(factor * each for each in expected))


def source_probability(term, side):
    products = torch.einsum("nc,nd->ncd", side.outputs.softmax(1), side.features)
    return term.discriminator(products.flatten(1)).sigmoid()[:, 0]


def test_cdan_is_half_of_skadas_loss_with_a_reversed_gradient():
    step = step_for(term := terms.ConditionalAdversarial(0.7, by_certainty=False))
    source, target = (1 - source_probability(term, side) for side in (step.source, step.target))
    theirs = deep.CDANLoss()(source, target, step.source.features, step.target.features)
    assert_same_loss(term(step), theirs / 2, step, factor=-0.7)


def test_cdan_weights_rows_by_their_certainty():
    step, expected = step_for(term := terms.ConditionalAdversarial(1.0)), 0
    for side, label in ((step.source, 1.0), (step.target, 0.0)):
        weights = 1 + (-torch.distributions.Categorical(logits=side.outputs.detach()).entropy()).exp()
        labels = torch.full_like(weights, label)
        expected += binary_cross_entropy(source_probability(term, side), labels, weights / weights.mean()) / 2
    assert_same_loss(term(step), expected, step, factor=-1)


def test_cdans_sketch_keeps_the_outer_products_inner_products():
    step, seen = step_for(term := terms.ConditionalAdversarial(), classes=70, width=60), []
    term.discriminator.register_forward_pre_hook(lambda module, given: seen.extend(given))
    term(step)
    rows = torch.cat([step.source.features, step.target.features])
    probabilities = torch.cat([step.source.outputs, step.target.outputs]).softmax(1)
    expected = (rows @ rows.T) * (probabilities @ probabilities.T)
    assert seen[0].shape == (24, 1024)
    assert (seen[0] @ seen[0].T - expected).norm() < 0.3 * expected.norm()


def test_mdd_is_skadas_loss_with_a_reversed_gradient():
    """skada smooths the probabilities, and pairs each target row with every row's class; so it gets one at a time."""
    step, loss = step_for(term := terms.MarginDisparity(0.7, margin=4.0)), deep.MDDLoss(gamma=4.0)
    loss.disc_criterion_t.smoothing = 0
    source, target = (term.discriminator(side.features) for side in (step.source, step.target))
    pairs = zip(step.target.outputs.split(1), target.split(1), strict=True)
    theirs = torch.stack([loss(step.source.outputs, first, source, second) for first, second in pairs]).mean()
    assert_same_loss(term(step), theirs, step, factor=-0.7)


def test_mcc_has_skadas_value():
    """Not its gradient, which skada also passes through the rows' weights."""
    step = step_for(term := terms.ClassConfusion())
    torch.testing.assert_close(term(step), deep.MCCLoss(T=2.5)(step.target.outputs))


def test_jdot_is_skadas_loss():
    step = step_for(term := terms.JointTransport(distance_weight=0.3))
    loss = deep.DeepJDOTLoss(reg_dist=0.3, reg_cl=1)
    assert_same_loss(
        term(step), loss(step.labels, step.target.outputs, step.source.features, step.target.features), step
    )


def test_class_matching_averages_over_each_sources_own_classes():
    domains = torch.tensor([0, 0, 1, 0, 0, 1, 1, 1, 1, 1, 1, 1])  # the first source lacks class 2
    step = step_for(term := terms.ClassMatch(LinearMMD()), n_target=4, domains=domains)
    sharp = step.target.outputs.detach().softmax(1).double() ** 8
    sharp, expected = (sharp / sharp.sum(1, keepdim=True)).float(), 0
    assert sharp.sum(0).min() < 1 < sharp.sum(0).max()
    for source, classes in enumerate([[0, 1], [0, 1, 2]]):
        weights = sharp.sum(0)[classes].clamp(max=1)
        for weight, label in zip(weights / weights.sum(), classes, strict=True):
            ours = step.source.features[(domains == source) & (step.labels == label)].mean(0)
            theirs = sharp[:, label] @ step.target.features / sharp[:, label].sum()
            expected += weight * (ours - theirs).square().sum() / 2
    assert_same_loss(term(step), expected, step)


@pytest.mark.parametrize("present", [4, 2])
def test_partial_information_expects_only_the_classes_that_are_predicted(present):
    step = step_for(term := terms.PartialInformation(), classes=4)
    step.target.outputs = 30.0 * one_hot(torch.arange(12) % present, 4)
    assert [term(step) for _ in range(1100)][-1] == pytest.approx(0, abs=1e-4)
    assert terms.Information()(step) == pytest.approx(np.log(4 / present), abs=1e-4)


@pytest.mark.parametrize("batch", [8, 32, 128])
def test_partial_information_forgets_a_class_by_the_rows_it_has_seen_not_the_steps(batch):
    step = step_for(term := terms.PartialInformation(), classes=4)
    step.target.outputs = 30.0 * one_hot(torch.arange(batch) % 2, 4)
    for _ in range(2560 // batch):
        term(step)
    assert term.predicted[3] == pytest.approx(0.25 / np.e, rel=0.03)


@pytest.mark.parametrize("preset", ["dwmd_conditional", "dwmd_plus", "cdan", "mdd", "mcc", "jdot"])
def test_a_preset_follows_drifting_classes(preset):
    source, labels, target, truth = clusters(drift=0.42)
    data = PairedDataModule(source, labels, target, batch_size=64)
    model = instantiate("model", f"model={preset}", "model.hidden=[16]", "model.lr=0.02", "model.dropout=0")
    assert score(model.fit(data, 80), target, truth) > score(model.baseline().fit(data, 80), target, truth) + 3
