"""What the estimate and the verdict saw of each cached run, beside the truth. Each is worked out once and kept."""

import hashlib
import json
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lightning_da.evaluation.verdict import class_verdict
from lightning_da.witness.classes import AccuracySigns, AccuracyTrial, ClassWitness
from lightning_da.witness.sample import Sample
from suite import real_shifts, shifts
from suite.kept import kept
from suite.references import BLEND
from suite.runs import Run, run
from suite.tasks import FilePair, Task, compose

AUTO = "auto"
TABLES, HALVES, SIGNALS, OFFICE = "tables", "halves of one domain", "signals", "Office-31"
FEATURES, SOURCES = "other features", "several sources"


class Judged(NamedTuple):
    """One method on one task."""

    part: str
    data_set: str
    """Tasks that share rows have the same one, and are left out together."""
    task: str
    method: str
    signs: AccuracySigns
    trials: list[AccuracyTrial]
    accuracy: float
    gain: float
    """Over the method's baseline. Like the accuracy, it is a share."""
    verdict: str | None
    """``None`` if the method predicts what its baseline does."""


def halves(pair: FilePair, folder: Path) -> FilePair:
    """The pair's source, split at random."""
    paths = [folder / "halves" / pair.source.parent.name / f"{name}.csv" for name in ("half", "rest")]
    if not paths[1].exists():
        table = pd.read_csv(pair.source, dtype=str, keep_default_na=False)
        first = np.random.default_rng(0).permutation(len(table)) < len(table) // 2
        paths[0].parent.mkdir(parents=True, exist_ok=True)
        for path, rows in zip(paths, (first, ~first), strict=True):
            table[rows].to_csv(path, index=False)
    return FilePair(*paths)


def _tasks(folder: Path) -> Iterator[tuple[str, str, Task, Sequence[str]]]:
    """Each task's part and data set, the task, and the methods that are judged on it."""
    for name, pairs in real_shifts.sets("tables").items():
        yield from ((TABLES, name, task, (AUTO, BLEND, "coral")) for task in pairs())
        yield HALVES, name, halves(pairs()[0], folder), (AUTO,)
    for name, pairs in real_shifts.sets("signals").items():
        yield from ((SIGNALS, name, task, (AUTO, BLEND)) for task in pairs())
    rows: Mapping[str, Callable[[], Iterable[Task]]]
    for part, rows in ((FEATURES, shifts.FEATURES), (SOURCES, shifts.SEVERAL_SOURCES)):
        for name, tasks in rows.items():
            data_set = next((word for word in ("Gas", "MNIST", "Wines") if word in name), "Office")
            yield from ((OFFICE if name.startswith(OFFICE) else part, data_set, task, (AUTO,)) for task in tasks())


def judged(folder: Path, seed: int = 0) -> Iterator[Judged]:
    """Every run. Its record is kept under a digest of its predictions, so it follows a method that has changed."""
    for part, data_set, task, methods in _tasks(folder):
        print(f"{data_set}: {task.name}", file=sys.stderr)
        witness = cache(partial(_witness, task, seed))
        for method in methods:
            found = run(task, method, folder, seed)
            digest = hashlib.sha256(json.dumps(task.digests).encode() + found.probabilities.tobytes()).hexdigest()[:16]
            record = kept(folder / "judged", digest, partial(_record, task, found, witness))
            trials = [AccuracyTrial(AccuracySigns(*signs), accuracy) for signs, accuracy in record.pop("trials")]
            yield Judged(part, data_set, task.name, method, AccuracySigns(*record.pop("signs")), trials, **record)


def _witness(task: Task, seed: int) -> ClassWitness:
    with warnings.catch_warnings(action="ignore"):
        return ClassWitness.of(Sample.of(task.unlabelled(compose([*task.overrides, f"seed={seed}"])).training))


def _record(task: Task, found: Run, fitted: Callable[[], ClassWitness]) -> dict[str, Any]:
    witness, accuracy = fitted(), task.accuracy(found.labels) / 100
    adapted, baseline = (each[witness.sample.target_rows].argmax(1) for each in (found.probabilities, found.baseline))
    verdict = class_verdict(witness, adapted, baseline).outcome
    return {
        "signs": witness.signs(adapted),
        "trials": witness.trials(),
        "accuracy": accuracy,
        "gain": accuracy - task.accuracy(found.baseline_labels) / 100,
        "verdict": None if (found.labels == found.baseline_labels).all() else verdict,
    }
