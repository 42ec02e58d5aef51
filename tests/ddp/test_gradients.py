"""Two and three real processes compute what one does on the union of their rows."""

import pytest
import torch

from lightning_da import DSFModule, HiddenMatchingModule, PairedDataModule
from tests import processes
from tests.ddp import gradients
from tests.support import fit, shifted_blobs


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    ranks = [(rank, size) for size in (1, 2, 3) for rank in range(size)]
    configs = gradients.configs()
    running = [processes.start(gradients.main, rank, size, folder, configs) for rank, size in ranks]
    assert [processes.exit_code(process) for process in running] == [0] * 6
    return [torch.load(folder / f"{size}-{rank}.pt") for rank, size in ranks]


def assert_same(actual, expected, tolerance=1e-10):
    """To ``tolerance``, absolutely and also relative to the largest entry."""
    largest = expected.abs().max().item() if expected.numel() else 0
    torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance * min(1, largest))


@pytest.mark.parametrize("shards", gradients.SHARDS)
@pytest.mark.parametrize("name", gradients.METRICS)
def test_a_metrics_value_and_gradient(results, name, shards):
    alone, *ranks = (result[name, shards] for result in results)
    assert alone.abs().max() > 0 or name == "none"
    for on_a_rank in ranks:
        assert_same(on_a_rank, alone)


@pytest.mark.parametrize("batches", gradients.BATCHES)
@pytest.mark.parametrize("case", gradients.MODELS)
def test_a_models_gradient_and_predictions(results, case, batches):
    alone, *ranks = (result[case, batches] for result in results)
    assert not len(alone["gradient"]) or alone["gradient"].abs().max() > 1e-6  # closed-form models have none
    for on_a_rank in ranks:
        assert_same(on_a_rank["gradient"], alone["gradient"])
        # These come after an optimiser step, and ten iterations of L-BFGS amplify rounding.
        for key in alone.keys() - {"gradient"}:
            assert_same(on_a_rank[key], alone[key], tolerance=1e-5)


@pytest.mark.parametrize("index", range(len(gradients.STREAMING)))
def test_a_torchmetrics_metric_adds_up_over_ranks(results, index):
    alone, *ranks = (result["streaming", index] for result in results)
    for on_a_rank in ranks:
        assert_same(on_a_rank, alone)


@pytest.mark.parametrize(("kind", "strategy"), [(DSFModule, "ddp_spawn"), (HiddenMatchingModule, "ddp_fork")])
def test_a_plain_trainer_with_lightnings_own_launcher_brings_the_model_back(kind, strategy):
    assert processes.exit_code(processes.start(fit_alone_and_on_two, kind, strategy)) == 0


def fit_alone_and_on_two(kind, strategy):
    source, labels, target, _ = shifted_blobs()
    two, one = (
        fit(kind(8), PairedDataModule(source, labels, target, batch_size=15), steps=5, **options).predict(target)
        for options in ({"strategy": strategy, "devices": 2}, {})
    )
    torch.testing.assert_close(two.probabilities, one.probabilities, rtol=0, atol=1e-4)
