"""The CUDA path, on one GPU: against the CPU, in mixed precision, under NCCL, and on two ranks that share it."""

import pandas as pd
import pytest
import torch
from torch.nn.parallel import DistributedDataParallel

from lightning_da import HiddenMatchingModule, PairedDataModule, load_model
from lightning_da.core.distributed import global_mean, mean_over
from lightning_da.methods.network.batch_norm import global_batch_norm
from lightning_da.training.cluster import Cluster
from lightning_da.training.ranks import Ranks
from tests import processes
from tests.ddp.gradients import own_rows
from tests.experiment.outputs import assert_same_predictions, assert_same_weights, results_in
from tests.methods.test_cnn1d import waves
from tests.metrics.test_contract import pair
from tests.support import compose, feature_models, fit, instantiate, options, shifted_blobs

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

ON_GPU = ("trainer.accelerator=cuda", "logger.plots=false")


@pytest.mark.parametrize("name", options("metric"))
def test_a_metric_has_the_value_and_gradient_that_it_has_on_the_cpu(name):
    outcomes = []
    for device in ("cpu", "cuda"):
        source, target = (rows.to(device) for rows in pair(0, 200, 130, 16))
        value = instantiate("metric", f"metric={name}")(source.requires_grad_(), target)
        outcomes.append((value, *torch.autograd.grad(value, source)))
    torch.testing.assert_close(*outcomes, rtol=1e-5, atol=1e-9, check_device=False)


@pytest.mark.parametrize("name", feature_models())
def test_a_model_fitted_on_the_gpu_predicts_as_one_fitted_on_the_cpu(name):
    source, labels, target, _ = shifted_blobs()
    no_dropout = ["model.dropout=0"] if "dropout" in compose(f"model={name}").model else []  # the generators differ
    for device in ("cpu", "cuda"):
        data = PairedDataModule(source, labels, target, batch_size=16, preprocess="zscore", dtype=torch.float64)
        model = instantiate("model", f"model={name}", *no_dropout)
        fit(model, data, steps=3, accelerator=device, devices=1, precision="64-true").save(f"{device}.ckpt")
    expected = load_model("cpu.ckpt").predict(target).probabilities
    for device in ("cpu", "cuda"):
        torch.testing.assert_close(
            load_model("cuda.ckpt", device).predict(target).probabilities, expected, rtol=0, atol=1e-4
        )


@pytest.mark.parametrize("precision", ["32-true", "16-mixed", "bf16-mixed"])
def test_the_1d_network_learns_on_the_gpu_and_predicts_the_same_on_the_cpu(precision):
    (source, labels), (target, truth) = waves(), waves(gain=20, seed=1)
    data = PairedDataModule(source, labels, target, batch_size=32, backbone="cnn1d")
    fit(HiddenMatchingModule(), data, steps=60, accelerator="cuda", devices=1, precision=precision).save("model.ckpt")
    on_cpu, on_gpu = (load_model("model.ckpt", device).predict(target) for device in ("cpu", "cuda"))
    assert (on_gpu.labels == truth).mean() > 0.95
    torch.testing.assert_close(on_cpu.probabilities, on_gpu.probabilities, rtol=0, atol=1e-2)


@pytest.mark.parametrize("precision", ["16-mixed", "bf16-mixed"])
@pytest.mark.parametrize(
    "model", ["model=dwmd", "model=dsf", "model=dsf data.batch_size=256", "model=rtn", "model=spl"]
)
def test_mixed_precision_reaches_the_accuracy_of_full_precision(cli, model, precision):
    arguments = [
        *ON_GPU,
        *model.split(),
        "baseline=false",
        *([] if model == "model=dsf" else ["trainer.max_steps=100"]),
    ]
    full, mixed = (cli(*arguments, f"trainer.precision={each}", folder=each).results for each in ("32", precision))
    assert mixed["hardware"]["device"] != "cpu"
    assert mixed["mean_accuracy"] == pytest.approx(full["mean_accuracy"], abs=2)


def test_jobs_under_nccl_match_those_without_a_process_group(cli, tmp_path):
    arguments = ["trainer.accelerator=cuda", "trainer.max_steps=5", "-m", "model=dwmd,dan,dsf_paper,nn"]
    rank = {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "1", "NCCL_SOCKET_IFNAME": "lo"}
    rank |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(processes.free_port())}
    job = processes.start(processes.run_main, *arguments, "output_dir=nccl", "strategy.backend=nccl", **rank)
    alone = cli(*arguments).folder
    assert processes.exit_code(job) == 0
    for number in "0123":
        assert_same_predictions(tmp_path / "nccl" / number, alone / number)


def test_sigterm_and_resume_on_the_gpu(cli, tmp_path):
    arguments = [*ON_GPU, "baseline=false", "trainer.max_steps=200"]
    job = processes.start(processes.run_main, *arguments, "output_dir=out", "checkpoint_seconds=0")
    processes.wait_until((tmp_path / "out/.progress/clean-worn/model.ckpt").exists, job)
    job.terminate()
    assert (processes.exit_code(job), results_in(tmp_path / "out")["status"]) == (143, "interrupted")
    resumed, unbroken = cli(*arguments, "resume=true").folder, cli(*arguments, folder="unbroken").folder
    assert_same_weights(resumed, unbroken)
    assert len(pd.read_csv(resumed / "clean-worn/curves.csv")) == 101


def save_gradients(rank, size, folder):
    """NCCL refuses two ranks on one GPU, so these talk through gloo."""
    ranks = Ranks(rank, size, rank, 1, f"file://{folder}/store") if size > 1 else None
    cluster = Cluster(ranks, {"devices": size, "accelerator": "cpu"}, {"backend": "gloo", "timeout_minutes": 2})
    found = {}
    for name in options("metric"):
        for shards in ("uneven", "empty"):
            torch.manual_seed(0)
            layer = torch.nn.Linear(4, 3).double().cuda()
            network = DistributedDataParallel(layer) if size > 1 else layer
            source, target = own_rows(shards, cluster)
            outputs = network(torch.cat([source, target]).cuda()).sigmoid().split([len(source), len(target)])
            instantiate("metric", f"metric={name}")(*outputs, cluster.group).backward()
            found[name, shards] = layer.weight.grad.cpu()
    for shards in ("uneven", "empty"):
        weight = torch.ones(4, dtype=torch.float64, device="cuda", requires_grad=True)
        rows = own_rows(shards, cluster)[0].cuda()
        normalised = global_batch_norm((rows * weight).tanh(), weight, None, 1e-5, cluster.group)
        mean_over(normalised.pow(3).sum(1), cluster.group).backward()
        found["batch_norm", shards] = global_mean(weight.grad, 1, cluster.group).cpu()
    torch.save(found, folder / f"{size}-{rank}.pt")


def test_two_ranks_on_the_gpu_have_the_gradients_of_one(tmp_path):
    running = [processes.start(save_gradients, rank, size, tmp_path) for rank, size in ((0, 1), (0, 2), (1, 2))]
    assert [processes.exit_code(process) for process in running] == [0, 0, 0]
    for rank in (0, 1):
        torch.testing.assert_close(torch.load(f"2-{rank}.pt"), torch.load("1-0.pt"), rtol=0, atol=1e-10)
