"""The 1-D network on six sets of raw series: the seven methods' accuracy, their tuning, and the time of a step.

Each fit is composed as ``python -m lightning_da data=files backbone=cnn1d ...`` composes it, and is scored at its last
step. Finished fits are kept in ``--folder``, so the script can be stopped and run again.
"""

import argparse
import json
import os
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import hydra
import numpy as np
import torch
from figures import markdown_table, write_figures
from performance_timing import accuracy, fit, interleaved
from suite.kept import kept
from torch import nn

import lightning_da as da
from lightning_da.backbones.cnn1d import CNN1D, augment_series

SETS = ("hapt", "watch", "ecg_beats", "pebble", "chest_accel", "spoken_digits")
SEEDS, TUNING_SEED = (0, 1, 2), 3


class Method(NamedTuple):
    overrides: str
    tuned: str
    """The one option that is tuned."""
    grid: tuple[float, float, float]


METHODS = {
    "Source only": Method("model=source_only", "model.encoder_lr", (0.001, 0.003, 0.01)),
    "Batch statistics": Method(
        "model=source_only model.batch_norm=by_domain", "model.encoder_lr", (0.001, 0.003, 0.01)
    ),
    "DWMD": Method("model=dwmd", "model.metric_weight", (0.17, 0.5, 1.5)),
    "CMD": Method("model=dwmd metric=cmd", "model.metric_weight", (0.13, 0.4, 1.2)),
    "MMD": Method("model=dwmd metric=mmd", "model.metric_weight", (1.3, 4.0, 12.0)),
    "DANN": Method("model=dann", "model.adversarial_weight", (0.1, 0.3, 0.9)),
    "dwmd_plus": Method("model=dwmd_plus", "model.metric_weight", (1.3, 4.0, 12.0)),
}


def composed(root: Path, pair: list[str], overrides: str, seed: int) -> tuple[Any, Any]:
    """The command's model and its data."""
    with hydra.initialize_config_dir(str(da.config_dir()), version_base="1.3"):
        config = hydra.compose("config", ["data=files", "backbone=cnn1d", *overrides.split()])
    config.data.source, config.data.target = (str(root / name) for name in pair)
    return hydra.utils.instantiate(config.model), hydra.utils.instantiate(config.data).datamodule(seed=seed)


def scores(root: Path, folder: Path, overrides: str, seed: int, tasks: int = 2) -> np.ndarray:
    """The target accuracies, of shape (sets, tasks)."""

    def measure(pair: list[str]) -> float:
        model, data = composed(root, pair, overrides, seed)
        return accuracy(model.fit(data.without_target_labels()), data)

    def score(pair: list[str]) -> float:
        return kept(folder, f"{overrides} {pair[0]} {seed}", partial(measure, pair))

    index = json.loads((root / "index.json").read_text())
    return np.array([[score(pair) for pair in index[name]["pairs"][:tasks]] for name in SETS])


def accuracy_table(root: Path, folder: Path) -> str:
    by_seed = [[scores(root, folder, method.overrides, seed).mean(1) for method in METHODS.values()] for seed in SEEDS]
    found = dict(zip(METHODS, np.stack(by_seed, axis=2), strict=True))
    rows: list[list[object]] = [[name, *(own[at].mean() for own in found.values())] for at, name in enumerate(SETS)]
    rows.append(["Mean of the first five", *(own[:5].mean() for own in found.values())])
    rows.append(["**Mean of all six**", *(f"**{own.mean():.1f}**" for own in found.values())])
    rows.append(["Its deviation over the seeds", *(own.mean(0).std(ddof=1) for own in found.values())])
    return markdown_table(["Set", *METHODS], rows)


def tuning_table(root: Path, folder: Path) -> str:
    """On the first task of each set. The last column scores each set with the value that is best on the other five."""
    rows = []
    for name, (overrides, option, grid) in METHODS.items():
        by_set = np.array(
            [scores(root, folder, f"{overrides} {option}={value}", TUNING_SEED, 1).mean(1) for value in grid]
        )
        chosen = (by_set.sum(1, keepdims=True) - by_set).argmax(0)
        cells = (f"{own.mean():.1f} at {value:g}" for value, own in zip(grid, by_set, strict=True))
        rows.append([name, f"`{option}`", *cells, by_set[chosen, range(len(SETS))].mean()])
    return markdown_table(["Method", "Option", "Lower", "Default", "Higher", "Chosen on the other sets"], rows)


def step_table(root: Path, folder: Path, steps: int = 300) -> str:
    """Whole fits, against loops that pass both domains through the same layers."""
    model, data = composed(root, ["hapt/subject12.npz", "hapt/subject16.npz"], "model=dwmd", 0)
    source, target, labels = data.sources[0].all(), data.target.all(), data.source_labels[0]

    def loop(adapts: bool) -> None:
        encoder, metric = CNN1D(*source.shape[1:]), da.metrics.DWMD()
        body = nn.Sequential(encoder, nn.Linear(encoder.output.num_features, 256), nn.Sigmoid())
        head = nn.Sequential(nn.Dropout(), nn.Linear(256, data.schema.n_classes))
        optimizer = torch.optim.Adam([*body.parameters(), *head.parameters()])
        for step in range(steps):
            first, second = torch.randint(len(source), (32,)), torch.randint(len(target), (32,))
            hidden = [body(augment_series(rows, adapts, (step,))) for rows in (source[first], target[second])]
            loss = nn.functional.cross_entropy(head(torch.cat(hidden))[:32], labels[first])
            optimizer.zero_grad()
            (loss + metric.default_weight * metric(*hidden) if adapts else loss).backward()
            optimizer.step()

    def new() -> Any:
        return type(model)(**model.settings())

    contenders = {
        "A bare torch loop, without DWMD or augmentation": partial(loop, adapts=False),
        "The same loop with both": partial(loop, adapts=True),
        "This package, in `lightning_da.fit` and the estimators": lambda: new().fit(data, steps),
        "This package, under a Lightning Trainer without callbacks": lambda: fit(new(), data, steps),
    }
    times = interleaved(*contenders.values(), repeats=3)
    rows = (
        [name, 1e3 * own / steps, f"{own / times[0]:.2f}", f"{own / times[1]:.2f}"]
        for name, own in zip(contenders, times, strict=True)
    )
    return markdown_table(["Training", "Milliseconds a step", "Over the first", "Over the second"], rows)


TABLES = {"accuracy": accuracy_table, "tuning": tuning_table, "step": step_table}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, default=os.environ.get("LIGHTNING_DA_DATA"), help="holds wider/")
    parser.add_argument("--folder", type=Path, default=Path("outputs/encoders"), help="keeps the finished fits")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--write", action="store_true", help="put the tables into the manual")
    arguments = parser.parse_args()
    if arguments.root is None:
        parser.error("name the data with --root, or with LIGHTNING_DA_DATA")
    torch.set_num_threads(1)
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.tables:
        print(table := TABLES[name](arguments.root / "wider", arguments.folder), end="\n\n", flush=True)
        if arguments.write:
            write_figures(f"cnn1d {name}", table)


if __name__ == "__main__":
    main()
