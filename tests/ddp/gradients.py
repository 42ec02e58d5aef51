"""Runs on each rank, and alone: computes gradients in float64 and saves them for comparison."""

import os

import hydra
import numpy as np
import pytorch_lightning
import torch
from lightning import pytorch as lightning_pytorch
from lightning.pytorch.plugins.environments import LightningEnvironment
from omegaconf import OmegaConf
from torch.nn.parallel import DistributedDataParallel

import lightning_da
from lightning_da import Domain, unified
from lightning_da.methods.network import batch_norm
from lightning_da.metrics import CMD
from lightning_da.metrics.base import as_discrepancy
from lightning_da.terms import Adversarial, ConditionalAdversarial
from lightning_da.training.cluster import Cluster
from lightning_da.training.ranks import Ranks
from lightning_da.training.shell import SolvingShell
from tests.methods.test_network import squared_gap
from tests.methods.user_terms import Rebuild
from tests.metrics.test_streaming import CASES as STREAMING
from tests.support import compose, feature_models, fit, options, quiet_trainer, shifted_blobs
from tests.training.user_modules import Classifier, Supervised

OWN_TERM = "+model.terms.mine._target_=tests.methods.user_terms.Rebuild"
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
    f"model=source_only {OWN_TERM}",
    f"model=dann {OWN_TERM} +term=[joint_match,conditional] model.label_shift=true",
    f"model=rtn {OWN_TERM} +term=[adversarial,information] model.label_shift=true",
    *(f"model=dwmd_conditional metric={metric}" for metric in ("mmd", "cmd", "coral")),
    "model=cdan +term=[margin_disparity,joint_transport] model.label_shift=true",
    "layer_matching with dict items",
]
MODELS += [
    f"unified {case}" for case in ("model=dwmd", "model=dsf", "model=spl", f"model=dann {OWN_TERM}", "layer_matching")
]
MODELS += [f"{kind} model={model}" for kind in ("answers", "values", "weights") for model in ("dwmd", "dsf")]
MODELS += ["values model=source_only +term=inverse_gram"]
OWN_ENCODER = "+encoder._target_=tests.methods.user_encoders.Awkward"
MODELS += [f"model={model} {OWN_ENCODER}" for model in ("dwmd", "dann model.batch_norm=shared")]
MODELS += [f"answers model=source_only {OWN_ENCODER} model.batch_norm=by_domain", "series model=dwmd_plus"]
MODELS += ["layer_matching with terms"]
# Two sources in uneven shards; and so few rows that some ranks have none of a domain.
BATCHES = ["uneven", "empty"]

SOURCE, LABELS, TARGET, TARGET_LABELS = shifted_blobs(13, 11, width=4)
WINDOWS = np.random.default_rng(0).normal(size=(24, 2, 12))


def configs():
    """Composed once, since that takes longer than the computation."""
    cases = {name: f"metric={name}" for name in options("metric")} | {"trimmed": "metric.weighting=trimmed_mean"}
    cases |= {case: case[case.index("model=") :] for case in MODELS if "layer_matching" not in case}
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


class FirstGradient:
    gradient = torch.zeros(0, dtype=torch.float64)

    def on_before_optimizer_step(self, trainer, module, optimizer):
        if not len(self.gradient):
            used = (parameter for name, parameter in module.named_parameters() if ".unused." not in name)
            self.gradient = torch.cat([parameter.grad.flatten() for parameter in used])


class UnifiedSupervised(Classifier, lightning_pytorch.LightningModule): ...


class ByKey(Supervised):
    def training_step(self, batch):
        return super().training_step((batch["x"], batch["y"]))


class Records(torch.utils.data.TensorDataset):
    def __getitem__(self, index):
        return dict(zip("xy", super().__getitem__(index), strict=True))


def ddp_arguments(lightning, cluster):
    if lightning is pytorch_lightning:
        return cluster.trainer_arguments()
    if cluster.ranks is None:
        return {}
    os.environ["LOCAL_RANK"] = str(cluster.ranks.rank)  # so that Lightning starts no process
    return {
        "strategy": "ddp",
        "devices": cluster.size,
        "plugins": [LightningEnvironment()],
    }


def model_outcome(case, config, batches, cluster):
    lightning, da = (lightning_pytorch, unified) if case.startswith("unified") else (pytorch_lightning, lightning_da)
    recorder, batch_size = type("Recorder", (FirstGradient, lightning.Callback), {})(), 7 if batches == "uneven" else 2
    if "layer_matching" in case:
        torch.manual_seed(0)
        kind = ByKey if "dict" in case else UnifiedSupervised if da is unified else Supervised
        terms = [Adversarial(width=5), Rebuild(), ConditionalAdversarial(width=5)] if "terms" in case else None
        model, callbacks = kind(4), [recorder, matching := da.LayerMatching("body", CMD(), terms=terms)]
    else:
        target = config["model"]["_target_"].replace("lightning_da", da.__name__)
        torch.manual_seed(0)
        settings = {"_target_": target} | ({"backbone": "cnn1d"} if case.startswith("series") else {})
        model, callbacks = hydra.utils.instantiate(config["model"], **settings), [recorder]
        if config["data"]["batch_size"] is None and batches == "uneven":
            batch_size = None  # L-BFGS, for DSF
    source_rows, target_rows = (WINDOWS[:13], WINDOWS[13:]) if case.startswith("series") else (SOURCE, TARGET)
    sources = [Domain("a", source_rows[:4], LABELS[:4]), Domain("b", source_rows[4:], LABELS[4:])]
    size = len(TARGET) if batches == "uneven" or isinstance(model, SolvingShell) else 1
    if batches == "empty" and isinstance(model, da.DSFModule):
        # Normalising one row's columns leaves no gradient. With these sizes some ranks still have none of a domain.
        batch_size, size = 5, 2
    target = Domain("c", target_rows[:size], TARGET_LABELS[:size])
    if "dict" in case:
        sources = [Domain(each.name, Records(*map(torch.tensor, (each.rows, each.labels)))) for each in sources]
    answers = (
        dict(enumerate(TARGET_LABELS[: min(size, 4)])) if case.startswith(("answers", "values", "weights")) else None
    )
    task = "regression" if case.startswith("values") else "auto"
    weights = np.linspace(0.1, 2, 13) if case.startswith("weights") else None
    data = da.PairedDataModule(
        sources, target=target, batch_size=batch_size, dtype=torch.float64, task=task, answers=answers, weights=weights
    )
    fit(
        model,
        data,
        steps=1,
        callbacks=callbacks,
        precision="64-true",
        kind=lightning.Trainer,
        **ddp_arguments(lightning, cluster),
    )
    if "layer_matching" in case:
        trained = [each.detach().flatten() for each in matching.terms.parameters()]
        return {"gradient": recorder.gradient} | ({"terms": torch.cat(trained)} if trained else {})
    predictions = model.predict(target_rows, group=cluster.group)
    outcome = {"gradient": recorder.gradient, "outputs": torch.tensor(predictions[2])}
    if case in ("model=dwmd", "unified model=dwmd"):
        trainer = quiet_trainer(lightning.Trainer, precision="64-true", **ddp_arguments(lightning, cluster))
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
    batch_norm.FEWEST_MEASURED = 1  # so that even these few rows are normalised by domain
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
