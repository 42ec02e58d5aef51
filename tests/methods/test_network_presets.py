"""What DANN and RTN add to the hidden-layer network."""

import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from lightning_da import DANNModule, Domain, HiddenMatchingModule, PairedDataModule, RTNModule
from lightning_da.metrics import CMD, MMD, NoDiscrepancy
from tests.support import fit, shifted_blobs

PLAIN = {"hidden": [7, 5], "dropout": 0.0, "ramp": "none"}


def first_batch(model, n_sources=1):
    source, labels, target, _ = shifted_blobs()
    sources = [Domain(f"s{i}", source[i * 9 :] + i, labels[i * 9 :]) for i in range(n_sources)]
    data = PairedDataModule(sources, target=target, batch_size=None, dtype=torch.float64)
    model.double().attach(data)
    return next(iter(data.train_dataloader()))


def gradient(loss, module):
    return torch.cat([part.ravel() for part in torch.autograd.grad(loss, [*module.parameters()], retain_graph=True)])


@pytest.mark.parametrize("n_sources", [1, 2])
def test_dann_reverses_the_domain_gradient_for_the_features_only(n_sources):
    model = DANNModule(**PLAIN, adversarial_weight=0.3)
    batch = first_batch(model, n_sources)
    source, target = (model.discriminator(model.embed(rows, 0)) for rows in (batch.source, batch.target))
    expected = 0
    for index in range(n_sources):
        own = source[:, index] if batch.domains is None else source[batch.domains == index, index]
        for logits, label in ((own, 1.0), (target[:, index], 0.0)):
            expected += binary_cross_entropy_with_logits(logits, torch.full_like(logits, label)) / (2 * n_sources)
    domain = model.objective(batch)["domain"]
    torch.testing.assert_close(domain, expected)
    torch.testing.assert_close(gradient(domain, model.discriminator), gradient(expected, model.discriminator))
    assert gradient(expected, model.layers).norm() > 1e-4
    torch.testing.assert_close(gradient(domain, model.layers), -0.3 * gradient(expected, model.layers))


@pytest.mark.parametrize("metric", [MMD(), MMD([1.0], bandwidth=0.5), CMD()], ids=str)
@pytest.mark.parametrize("n_sources", [1, 2])
def test_the_rtn_loss_with_its_outer_products_formed(metric, n_sources):
    model = RTNModule(**PLAIN, metric=metric, metric_weight=0.7, entropy_weight=0.2)
    batch = first_batch(model, n_sources)
    torch.nn.init.normal_(model.residual[-1].weight)
    hidden = [model.embed(rows, 0) for rows in (batch.source, batch.target)]
    source_logits, target_logits = logits = [model.classify(rows) for rows in hidden]
    source, target = (torch.einsum("nh,nc->nhc", *pair).flatten(1) for pair in zip(hidden, logits, strict=True))
    parts = [source] if batch.domains is None else [source[batch.domains == index] for index in range(n_sources)]
    expected = (
        cross_entropy(source_logits + model.residual(source_logits), batch.labels)
        + 0.2 * torch.distributions.Categorical(logits=target_logits).entropy().mean()
        + 0.7 * sum(metric(part, target) for part in parts) / n_sources
    )
    loss = model.objective(batch)["loss"]
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(gradient(loss, model), gradient(expected, model))


def test_rtn_predicts_without_the_residual():
    model = RTNModule(**PLAIN)
    rows = first_batch(model).target
    before = model(rows)
    torch.nn.init.normal_(model.residual[-1].weight)
    assert torch.equal(model(rows), before)


@pytest.mark.parametrize("kind", [DANNModule, RTNModule])
def test_the_baseline_is_the_source_only_network(kind):
    """By default too, so that one baseline figure serves every network."""
    source, labels, target, _ = shifted_blobs()
    ours, plain = (
        fit(model, PairedDataModule(source, labels, target), steps=3)
        for model in (kind().baseline(), HiddenMatchingModule(metric=NoDiscrepancy()))
    )
    assert ours.settings() == plain.settings()
    assert (ours.predict(target).probabilities == plain.predict(target).probabilities).all()


def test_dann_without_its_reversed_gradient_learns_what_the_baseline_does():
    source, labels, target, _ = shifted_blobs()
    off, baseline, on = (
        torch.tensor(fit(model, PairedDataModule(source, labels, target), steps=10).transform(target))
        for model in (DANNModule(adversarial_weight=0), DANNModule().baseline(), DANNModule())
    )
    torch.testing.assert_close(off, baseline)
    assert (on - baseline).abs().max() > 1e-3


def test_dann_refuses_a_metric(cli):
    assert "would do nothing" in cli("model=dann", "metric=cmd", check=False).err


@pytest.mark.parametrize(("kind", "part"), [(DANNModule, "discriminator"), (RTNModule, "residual")])
def test_the_added_part_has_its_own_learning_rate(kind, part):
    model = kind(lr=0.01, **{f"{part}_speed": 5})
    first_batch(model)
    network, added = model.parameter_groups()
    assert len(network["params"]) + len(added["params"]) == len([*model.parameters()])
    assert added["params"][0] is getattr(model, part)[0].weight
    assert added["lr"] == 0.05
