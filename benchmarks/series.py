"""``auto`` with ``backbone=series`` on six sets of raw series, beside aeon's MiniRocket: accuracy and speed.

It needs ``wider`` under the data root, and the ``benchmark`` extra. Finished fits are kept in ``--folder``, so the
script can be stopped and run again.
"""

import argparse
import json
import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from figures import Figures, markdown_table
from performance_timing import interleaved
from suite.kept import kept
from suite.printing import Check, at_least, verdict_table

import lightning_da
from lightning_da.core.locations import data_root
from lightning_da.data.training_data import TrainingData
from lightning_da.inputs.series_features.kernels import Kernels
from lightning_da.methods.auto.adapters import views as adapters
from lightning_da.methods.auto.learners import views as learner
from lightning_da.methods.self_training import co_training
from lightning_da.methods.self_training.committee import COMMITTEE

SETS = ("hapt", "watch", "spoken_digits", "ecg_beats", "pebble", "chest_accel")
VARIANTS: dict[str, Callable[[], Any]] = {
    "As shipped": nullcontext,
    "The views have equal votes": partial(mock.patch.object, learner, "ERROR_FLOOR", 100.0),
    "Ten times the ridge penalty": partial(mock.patch.object, learner, "PENALTY", 1.0),
    "The classifier keeps 10% of the vote": partial(mock.patch.object, adapters, "CLASSIFIER_VOTE", 0.1),
    "Self-training shrinks more": partial(mock.patch.object, co_training, "MEMBERS", (COMMITTEE[0], COMMITTEE[2])),
}
Found = list[Check | Figures]
Labelled = tuple[np.ndarray, np.ndarray]


def files_of(name: str, task: int) -> list[Path]:
    root = data_root() / "wider"
    return [root / each for each in json.loads((root / "index.json").read_text())[name]["pairs"][task]]


def standardised(name: str, task: int) -> tuple[Labelled, Labelled]:
    """The source and the target, with each channel standardised by the source."""
    (source, labels), (target, truth) = (
        (each["X"].astype(np.float32), each["y"]) for each in map(np.load, files_of(name, task))
    )
    mean, deviation = source.mean((0, 2), keepdims=True), source.std((0, 2), keepdims=True)
    return ((source - mean) / deviation, labels), ((target - mean) / deviation, truth)


def on_every_task(folder: Path, part: str, measure: Callable[[str, int], Any]) -> np.ndarray:
    """Of shape (sets, tasks, ...)."""
    return np.array([[kept(folder, f"{part} {s} {task}", partial(measure, s, task)) for task in (0, 1)] for s in SETS])


def minirocket(name: str, task: int) -> float:
    from aeon.classification.convolution_based import MiniRocketClassifier

    source, target = standardised(name, task)
    return 100 * MiniRocketClassifier(random_state=0).fit(*source).score(*target)


def ours(name: str, task: int) -> list[float]:
    result = lightning_da.fit(*files_of(name, task), backbone="series")
    estimate = result.estimate
    return [result.baseline_scores["accuracy"], result.scores["accuracy"], estimate.value, estimate.low, estimate.high]


def accuracy(folder: Path) -> Found:
    rival, found = on_every_task(folder, "minirocket", minirocket), on_every_task(folder, "auto", ours)
    baseline, adapted, estimate, low, high = found.transpose(2, 0, 1)
    holds = (low <= adapted) & (adapted <= high)
    columns = np.stack([each.mean(1) for each in (rival, baseline, adapted, estimate)], 1)
    rows = [[f"`{name}`", *own, f"{held.sum()} of 2"] for name, own, held in zip(SETS, columns, holds, strict=True)]
    rows.append(["Mean", *columns.mean(0), f"{holds.sum()} of {holds.size}"])
    header = ["Set", "MiniRocket", "`auto`, not adapted", "`auto`", "Its estimate", "Truth in the estimate's range"]
    text = (
        f"{markdown_table(header, rows)}\n\nThe estimate's range is {(high - low).mean():.0f} points wide on average."
    )
    return [
        Figures("series-accuracy", text),
        at_least("auto on the six sets", adapted.mean(), 65),
        at_least("Its least lead over MiniRocket on a set", (adapted - rival).mean(1).min(), -3),
    ]


@cache
def prepared(name: str, task: int) -> tuple[TrainingData, lightning_da.Domain]:
    data = lightning_da.Files(*files_of(name, task), backbone="series").datamodule(seed=0)
    return data.training, data.target_domain


def score(data: TrainingData, target: lightning_da.Domain, adapt: bool = True) -> float:
    data.shared.clear()  # so that no fit builds on another variant's
    return 100 * float(np.mean(lightning_da.AutoModule(adapt=adapt).fit(data).predict(target).labels == target.labels))


def choices(folder: Path) -> Found:
    """Each set is scored with the variant that is best on the other five."""
    by_variant = []
    for variant, patch in VARIANTS.items():
        with patch():
            by_variant.append(on_every_task(folder, variant, lambda *task: score(*prepared(*task))).mean(1))
    scores = np.array(by_variant)
    left_out = scores[(scores.sum(1, keepdims=True) - scores).argmax(0), range(len(SETS))].mean()
    rows = [*zip(VARIANTS, scores.mean(1), strict=True), ("For each set, the best variant on the other five", left_out)]
    return [Figures("series-choices", markdown_table(["Variant", "Mean accuracy"], rows))]


def with_some_classes(share: float, name: str, task: int) -> list[float]:
    data, target = prepared(name, task)
    classes = np.random.default_rng([SETS.index(name), task]).permutation(np.unique(target.labels))
    rows = np.flatnonzero(np.isin(target.labels, classes[: max(1, int(share * len(classes)))]))
    return [score(data.with_target_rows(rows), target.part(rows), adapt) for adapt in (False, True)]


def missing_classes(folder: Path) -> Found:
    rows = []
    for title, share in (("A random half of the classes", 0.5), ("One random class", 0.0)):
        found = on_every_task(folder, title, partial(with_some_classes, share)).reshape(-1, 2)
        rows.append([title, *found.mean(0), max(0.0, -np.diff(found).min())])
    header = ["The target has only", "Not adapted", "`auto`", "Its largest loss on a task"]
    return [Figures("series-missing-classes", markdown_table(header, rows))]


def speeds(name: str, n_features: int) -> np.ndarray:
    """Windows a second of processor time, of our kernels and of aeon's: the medians of five turns each."""
    from aeon.transformations.collection.convolution_based import MiniRocket

    (source, _), (target, _) = standardised(name, 0)
    kernels = Kernels.fit(torch.from_numpy(source).double(), n_features, torch.Generator().manual_seed(0))
    rivals = [lambda: kernels(torch.from_numpy(target).double())]
    rivals.append(partial(MiniRocket(n_features, n_jobs=1, random_state=0).fit(source).transform, target))
    if len(widths := {transform().shape[1] for transform in rivals}) > 1:  # which also compiles aeon's
        raise ValueError(f"The two must give as many features; got {widths}.")
    return len(target) / np.array(interleaved(*rivals, repeats=5))


def speed(folder: Path) -> Found:
    torch.set_num_threads(1)
    rows, ratios = [], []
    for name in SETS:
        rows.append([f"`{name}`", " × ".join(map(str, standardised(name, 0)[0][0].shape[1:]))])  # noqa: RUF001
        for n_features in (2016, 10_080):
            own, rival = speeds(name, n_features)
            rows[-1] += [f"{own:,.0f}", f"{own / rival:.2f}"]
            ratios.append(own / rival)
    header = ["Set", "Channels and steps", "2,016 features", "Times aeon's", "10,080 features", "Times aeon's"]
    return [
        Figures("series-speed", markdown_table(header, rows)),
        at_least("Our speed over aeon's, geometric mean", float(np.exp(np.log(ratios).mean())), 1),
        at_least("Our speed over aeon's, at worst", min(ratios), 0.7),
    ]


PARTS = {"accuracy": accuracy, "choices": choices, "missing_classes": missing_classes, "speed": speed}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--folder", type=Path, default=Path("outputs/series"))
    parser.add_argument("--write", action="store_true", help="put the tables into the manual")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    return verdict_table([each for part in arguments.parts for each in PARTS[part](arguments.folder)], arguments.write)


if __name__ == "__main__":
    sys.exit(main())
