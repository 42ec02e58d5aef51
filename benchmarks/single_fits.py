"""The figures of docs/results.md that no sweep gives, fitted one by one. It continues where it stopped.

python benchmarks/single_fits.py outputs/studies/single_fits.json [ROW ...]
"""

import argparse
import functools
import json
from pathlib import Path
from statistics import fmean, stdev

import hydra
import numpy as np
import torch

from lightning_da import Benchmark, PairedDataModule, config_dir

DOMAINS = {"A": "amazon", "D": "dslr", "W": "webcam"}
TASKS, SEEDS = ("AW", "DW", "WD", "AD", "DA", "WA"), (0, 1, 2)
NETWORKS = {
    "unadapted": "model=dwmd_conditional metric=none",
    "dwmd_conditional": "model=dwmd_conditional",
    "dwmd_plus": "model=dwmd_plus",
    "information": "model=dwmd_plus metric=none",
    "conditional_mmd": "model=dwmd_conditional metric=mmd",
    "conditional_cmd": "model=dwmd_conditional metric=cmd",
    **{name: f"model={name}" for name in ("mcc", "mdd", "cdan", "jdot")},
}


def composed(overrides):
    with hydra.initialize_config_dir(str(config_dir()), version_base="1.3"):
        return hydra.compose("config", ["+experiment=office31", *overrides.split()])


@functools.cache
def domain(benchmark, features, initial):
    return Benchmark(benchmark, features).domain(DOMAINS[initial])


def ours(overrides, task, seed, n_classes=None):
    """With ``n_classes``, the target keeps only its first so many."""
    config = composed(overrides)
    source, target = (domain(config.data.name, config.backbone.features, initial) for initial in task)
    kept = np.isin(target.labels, np.unique(target.labels)[:n_classes])
    options = {"batch_size": config.data.batch_size, "preprocess": list(config.data.preprocess), "seed": seed}
    data = PairedDataModule(source.rows, source.labels, target.rows[kept], **options)
    model = hydra.utils.instantiate(config.model).fit(data)
    return 100 * np.mean(model.predict(target.rows[kept]).labels == target.labels[kept])


def stacked(task):
    """Rows, labels and domains as skada takes them, and the target's labels for scoring."""
    source, target = (domain("office31", "resnet50", initial) for initial in task)
    classes, labels = np.unique(source.labels, return_inverse=True)
    rows, sizes = np.vstack([source.rows, target.rows]).astype(np.float32), [len(source), len(target)]
    return rows, np.r_[labels, [-1] * len(target)], np.repeat([1, -1], sizes), np.searchsorted(classes, target.labels)


@functools.cache
def skada_mapping(task):
    import skada

    rows, labels, domains, _ = stacked(task)
    return skada.LinearOTMappingAdapter(reg=1.0).fit_transform(rows, labels, sample_domain=domains)


def skada_linear_ot(classifier, task, seed):
    """``LinearOTMapping``'s defaults, which end in an SVC; or its map with our classifier."""
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.svm import SVC

    (_, labels, domains, truth), rows = stacked(task), skada_mapping(task)
    fitted = (SVC() if classifier == "svc" else KNeighborsClassifier(1)).fit(rows[domains > 0], labels[domains > 0])
    return 100 * np.mean(fitted.predict(rows[domains < 0]) == truth)


def skada_jdot(task, seed):
    """With the layers, weights, optimiser and batches of ``model=jdot``, and about as many steps. It has no ramp."""
    from skada.deep import DeepJDOT
    from skorch.callbacks import LRScheduler

    rows, labels, domains, truth = stacked(task)
    config, nn = composed("model=jdot"), torch.nn
    term, batch_size = config.model.terms.joint_transport, config.data.batch_size
    epochs = round(400 / (np.sum(domains > 0) // batch_size))
    torch.manual_seed(seed)

    class Layers(nn.Sequential):
        def forward(self, rows, sample_weight=None):
            return super().forward(rows)

    model = DeepJDOT(
        Layers(nn.Linear(rows.shape[1], 256), nn.Sigmoid(), nn.Dropout(0.5), nn.Linear(256, labels.max() + 1)),
        layer_name="1",
        reg_dist=term.weight * term.distance_weight,
        reg_cl=term.weight,
        optimizer=torch.optim.Adam,
        optimizer__weight_decay=config.model.weight_decay,
        lr=config.model.lr,
        callbacks=[LRScheduler("CosineAnnealingLR", T_max=epochs)],
        batch_size=batch_size,
        max_epochs=epochs,
        train_split=None,
        verbose=0,
    ).fit(rows, labels, sample_domain=domains)
    return 100 * np.mean(model.predict(rows[domains < 0], sample_domain=domains[domains < 0]) == truth)


def row(function, *arguments, tasks=TASKS, seeds=(0,), **options):
    return functools.partial(function, *arguments, **options), tasks, seeds


ROWS = {
    **{name: row(ours, overrides, seeds=SEEDS) for name, overrides in NETWORKS.items()},
    "skada_jdot": row(skada_jdot),
    "linear_ot": row(ours, "model=linear_ot"),
    **{f"skada_linear_ot_{classifier}": row(skada_linear_ot, classifier) for classifier in ("nn", "svc")},
    **{
        f"ten_classes_{name}": row(ours, overrides, tasks=["AW"], seeds=SEEDS, n_classes=10)
        for name, overrides in {"unadapted": NETWORKS["unadapted"], "dwmd_plus": "model=dwmd_plus"}.items()
    },
    **{
        name: row(ours, f"data=office_caltech10 backbone=decaf6 model=gsmax {option}", tasks=["DW", "WD"])
        for name, option in {"gsmax": "", "gsmax_unadapted": "model.smoothness=0"}.items()
    },
}


def cells(found, name, digits=1):
    """A row's accuracy on each task, and then their mean with its deviation over the seeds, or only the first's."""
    _, tasks, seeds = ROWS[name]
    table = [[found.get(f"{name} {task} {seed}") for task in tasks] for seed in seeds]
    table = table[:1] if any(None in line for line in table) else table
    if None in table[0]:
        return ["not run"] * (len(tasks) + 1)
    means = list(map(fmean, table))
    overall = f"{fmean(means):.2f}" + (f" ± {stdev(means):.2f}" if len(means) > 1 else "")
    return [*(f"{fmean(column):.{digits}f}" for column in zip(*table, strict=True)), overall]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path, help="where the accuracies are kept")
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}; by default all")
    parser.add_argument("--first-seed", action="store_true", help="run only that one")
    options = parser.parse_intermixed_args()
    found = json.loads(options.file.read_text()) if options.file.exists() else {}
    options.file.parent.mkdir(parents=True, exist_ok=True)
    for name in options.rows or ROWS:
        function, tasks, seeds = ROWS[name]
        for seed in seeds[:1] if options.first_seed else seeds:
            for task in tasks:
                if (key := f"{name} {task} {seed}") not in found:
                    found[key] = function(task, seed)
                    options.file.write_text(json.dumps(found, indent=1))
        print(name, *cells(found, name), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
