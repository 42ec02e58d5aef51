"""Runs on each rank, and alone: computes gradients in float64 and saves them for comparison."""

import hydra
import numpy as np
import torch
from omegaconf import OmegaConf
from pytorch_lightning import Callback
from torch.nn.parallel import DistributedDataParallel

from lightning_da import Domain, DSFModule, LayerMatching, PairedDataModule
from lightning_da.experiment.cluster import Cluster
from lightning_da.experiment.ranks import Ranks
from lightning_da.metrics import CMD
from lightning_da.metrics.base import as_discrepancy
from lightning_da.models.closed_form import ClosedFormModule
from tests.core.test_network import squared_gap
from tests.core.user_modules import Supervised
from tests.metrics.test_streaming import CASES as STREAMING
from tests.support import compose, feature_models, fit, options, quiet_trainer, shifted_blobs

METRICS = [*options("metric"), "trimmed", "function"]
# Rows on each rank, for the source and the target.
SHARDS = {
    "uneven": {1: ([8], [7]), 2: ([5, 3], [2, 5]), 3: ([4, 1, 3], [1, 1, 5])},
    "empty": {1: ([8], [7]), 2: ([8, 0], [0, 7]), 3: ([5, 0, 3], [0, 0, 7])},
}
MODELS = [f"model={name}" for name in feature_models()]
MODELS += [
    f"model={model} metric={metric}"
    for model in ("dwmd", "dsf")
    for metric in options("metric")
    if (model, metric) not in (("dwmd", "dwmd"), ("dsf", "linear_mmd"))
]
MODELS += ["model=dwmd model.hidden=[7,5] model.activation=relu", "layer_matching"]
MODELS += [
    "model=dwmd model.information_weight=1 model.confusion_weight=1 model.conditional_weight=1 model.label_shift=true",
    "model=source_only model.information_weight=1",
    "model=dsf model.conditional_weight=1 model.label_shift=true",
]
# Two sources in uneven shards; and so few rows that some ranks have none of a domain.
BATCHES = ["uneven", "empty"]

SOURCE, LABELS, TARGET, TARGET_LABELS = shifted_blobs(13, 11, width=4)


def configs():
    """Composed once, since that takes longer than the computation."""
    cases = {name: f"metric={name}" for name in options("metric")} | {"trimmed": "metric.weighting=trimmed_mean"}
    cases |= {case: case for case in MODELS if case != "layer_matching"}
    return {name: OmegaConf.to_container(compose(*line.split()), resolve=True) for name, line in cases.items()}


def metric_gradient(config, shards, cluster):
    if config is None:
        metric = as_discrepancy(lambda source, target: squared_gap(source.sort(0).values[2:], target))
    else:
        metric = hydra.utils.instantiate(config["metric"])
    torch.manual_seed(0)
    layer = torch.nn.Linear(4, 3).double()
    network = layer if cluster.group is None else DistributedDataParallel(layer)
    source, target = own_rows(shards, cluster)
    outputs = network(torch.cat([source, target])).sigmoid()
    value = metric(outputs[: len(source)], outputs[len(source) :], cluster.group)
    value.backward()
    return torch.cat([value.detach()[None], layer.weight.grad.flatten(), layer.bias.grad])


def own_rows(shards, cluster):
    rank = cluster.ranks.rank if cluster.ranks else 0
    parts = zip((SOURCE, TARGET), SHARDS[shards][cluster.size], strict=True)
    return [torch.tensor(rows[: sum(sizes)]).split(sizes)[rank] for rows, sizes in parts]


class FirstGradient(Callback):
    gradient = torch.zeros(0, dtype=torch.float64)

    def on_before_optimizer_step(self, trainer, module, optimizer):
        if not len(self.gradient):
            self.gradient = torch.cat([parameter.grad.flatten() for parameter in module.parameters()])


def model_outcome(case, config, batches, cluster):
    recorder, batch_size = FirstGradient(), 7 if batches == "uneven" else 2
    if case == "layer_matching":
        torch.manual_seed(0)
        model, callbacks = Supervised(4), [recorder, LayerMatching("body", CMD())]
    else:
        model, callbacks = hydra.utils.instantiate(config["model"]), [recorder]
        if config["data"]["batch_size"] is None and batches == "uneven":
            batch_size = None  # L-BFGS, for DSF
    sources = [Domain("a", SOURCE[:4], LABELS[:4]), Domain("b", SOURCE[4:], LABELS[4:])]
    size = len(TARGET) if batches == "uneven" or isinstance(model, ClosedFormModule) else 1
    if batches == "empty" and isinstance(model, DSFModule):
        # Normalising one row's columns leaves no gradient. With these sizes some ranks still have none of a domain.
        batch_size, size = 5, 2
    target = Domain("c", TARGET[:size], TARGET_LABELS[:size])
    data = PairedDataModule(sources, target=target, batch_size=batch_size, dtype=torch.float64)
    fit(model, data, steps=1, callbacks=callbacks, precision="64-true", **cluster.trainer_arguments())
    if case == "layer_matching":
        return {"gradient": recorder.gradient}
    predictions = model.predict(TARGET, group=cluster.group)
    outcome = {"gradient": recorder.gradient, "probabilities": torch.tensor(predictions.probabilities)}
    if case == "model=dwmd":
        trainer = quiet_trainer(precision="64-true", **cluster.trainer_arguments())
        outcome["accuracy"] = torch.tensor(trainer.test(model, data, verbose=False)[0]["target_accuracy"])
        outcome["predict"] = torch.tensor(np.concatenate([part.probabilities for part in trainer.predict(model, data)]))
    return outcome


def whole_data_gap(index, cluster):
    kind, _, settings = STREAMING[index]
    metric = kind(4, **settings)
    metric.update(*own_rows("empty", cluster))
    return metric.compute()


def main(rank, size, folder, configs):
    ranks = Ranks(rank, size, rank, 1, f"file://{folder}/store-{size}") if size > 1 else None
    cluster = Cluster(ranks, {"devices": size, "accelerator": "cpu"}, {"backend": "gloo", "timeout_minutes": 2})
    results = {
        (name, shards): metric_gradient(configs.get(name), shards, cluster) for name in METRICS for shards in SHARDS
    }
    results |= {("streaming", index): whole_data_gap(index, cluster) for index in range(len(STREAMING))}
    results |= {
        (case, batches): model_outcome(case, configs.get(case), batches, cluster)
        for case in MODELS
        for batches in BATCHES
    }
    torch.save(results, f"{folder}/{size}-{rank}.pt")
