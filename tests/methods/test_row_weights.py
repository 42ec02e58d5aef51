"""Row weights in every method but auto. A whole weight must count as that many copies of its row."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import lightning_da as da
from lightning_da.methods.dsf.readout import Readout
from lightning_da.methods.dsf.sparse_filtering import class_mean_start, regression_loss
from tests.methods.problems import clusters, score
from tests.support import feature_models, instantiate, shifted_blobs

SOURCE, LABELS, TARGET, _ = shifted_blobs(24, 20, width=4)
COPIES = np.random.default_rng(0).integers(0, 4, 24)
REPEATED = np.arange(24).repeat(COPIES)


def weighted(data, weights):
    weights = torch.tensor(weights / weights.mean(), dtype=data.target.dtype)
    return replace(data.training, source_weights=list(weights.split(data.schema.source_sizes)))


def whole(rows, labels, **options):
    return da.PairedDataModule(rows, labels, TARGET, batch_size=None, dtype=torch.float64, **options)


def test_the_network_trains_as_on_repeated_rows():
    def trained(data):
        model = instantiate("model", "model=source_only", "model.dropout=0", "model.lr=0.05")
        return model.double().fit(data, 10).predict(TARGET).probabilities

    expected = trained(whole(SOURCE[REPEATED], LABELS[REPEATED]))
    np.testing.assert_allclose(trained(weighted(whole(SOURCE, LABELS), COPIES)), expected, atol=1e-8)
    assert np.abs(trained(whole(SOURCE, LABELS)) - expected).max() > 0.01


def test_dsfs_regression_readout_and_start_are_those_of_repeated_rows():
    features, wanted = torch.tensor(SOURCE), torch.eye(3).double()[LABELS]
    weights = torch.tensor(COPIES / COPIES.mean())
    torch.testing.assert_close(
        regression_loss(features, wanted, 1, 0.01, weights=weights),
        regression_loss(features[REPEATED], wanted[REPEATED], 1, 0.01),
    )
    by_weight, by_copies = Readout(0.01), Readout(0.01)
    by_weight.fill(features, wanted[:, 0], weights)
    by_copies.fill(features[REPEATED], wanted[REPEATED, 0])
    torch.testing.assert_close(by_weight.weight, by_copies.weight)

    def directions(data):
        start = class_mean_start(data.sources, data.source_labels, torch.zeros(4, 3), False, data.source_weights)
        return start / start.norm(dim=0)

    torch.testing.assert_close(
        directions(weighted(whole(SOURCE, LABELS), COPIES)),
        directions(whole(SOURCE[REPEATED], LABELS[REPEATED]).training),
    )


def test_each_row_of_a_batch_comes_with_its_own_weight():
    numbered = np.arange(1.0, 25)[:, None]
    sources = [da.Domain("a", numbered[:9], LABELS[:9]), da.Domain("b", numbered[9:], LABELS[9:])]
    batches = weighted(da.PairedDataModule(sources, target=numbered, batch_size=7), numbered[:, 0]).batches()
    for step in range(5):
        torch.testing.assert_close(batches[step].weights, batches[step].source[:, 0] / 12.5)


@pytest.mark.parametrize("name", ["dwmd", "dann", "dsf", "nn"])
def test_wrong_labels_that_weigh_next_to_nothing_do_no_harm(name):
    source, labels, target, truth = clusters(180, 80, width=12)
    is_wrong = np.arange(180) >= 60
    data = da.PairedDataModule(source, (labels + is_wrong) % 4, target, batch_size=None if name == "dsf" else 64)
    steps = 3 if name == "dsf" else 60
    plain, careful = (
        score(instantiate("model", f"model={name}").fit(each, steps), target, truth)
        for each in (data, weighted(data, np.where(is_wrong, 1e-6, 1)))
    )
    assert plain < 60
    assert careful > 95


@pytest.mark.parametrize("name", [name for name in feature_models() if name != "auto"])
def test_a_model_uses_the_weights_or_says_that_it_cannot(name):
    data = da.PairedDataModule(SOURCE, LABELS, TARGET, batch_size=None)
    model = instantiate("model", f"model={name}")
    if not model.takes_weights:
        with pytest.raises(da.InputError, match=r"cannot use row weights\. Leave data\.weights out, or choose"):
            model.fit(weighted(data, COPIES))
        return
    plain = instantiate("model", f"model={name}").fit(data, 2).predict(SOURCE, "source").probabilities
    assert not np.array_equal(model.fit(weighted(data, COPIES), 2).predict(SOURCE, "source").probabilities, plain)
    assert (baseline := model.baseline()) is None or baseline.takes_weights


def test_a_class_whose_rows_all_weigh_nothing_breaks_nothing():
    data = weighted(da.PairedDataModule(SOURCE, LABELS, TARGET, batch_size=None), 1.0 * (LABELS != 1))
    assert np.isfinite(da.DSFModule(4).fit(data, 1).predict(TARGET).probabilities).all()
