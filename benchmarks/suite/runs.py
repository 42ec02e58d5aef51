"""One method on one task. Each method's predictions are kept in a folder of its own, so that it can be rerun alone."""

import re
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import hydra
import numpy as np

from lightning_da import PairedDataModule
from lightning_da.core.atomic import atomic_path
from lightning_da.methods.base import Method
from lightning_da.training.fitting import fit_alone
from lightning_da.training.shell import SolvingShell
from suite.references import REFERENCES, encode
from suite.tasks import Task, compose

_BASELINES: dict[str, Method] = {}
_KEPT_BASELINES = 8


@dataclass
class Run:
    classes: np.ndarray
    probabilities: np.ndarray
    baseline: np.ndarray
    """The probabilities from the method's own counterpart without adaptation."""
    cpu_seconds: float
    seconds: float
    choice: str = ""

    @property
    def labels(self) -> np.ndarray:
        return self.classes[self.probabilities.argmax(1)]

    @property
    def baseline_labels(self) -> np.ndarray:
        return self.classes[self.baseline.argmax(1)]


def kept_at(task: Task, method: str, folder: Path, seed: int) -> Path:
    return folder / re.sub(r"[^\w.=-]", "_", method) / f"{'-'.join(task.digests)}-{seed}.npz"


def run(task: Task, method: str, folder: Path, seed: int) -> Run:
    """``method`` is a reference, or a ``model=`` preset followed by any overrides."""
    path = kept_at(task, method, folder, seed)
    if not path.exists():
        result = fresh_run(task, method, seed)
        with atomic_path(path) as partial, partial.open("wb") as file:
            np.savez(file, **vars(result))
    with np.load(path) as saved:
        return Run(**{key: value.item() if value.ndim == 0 else value for key, value in saved.items()})


def fresh_run(task: Task, method: str, seed: int) -> Run:
    with warnings.catch_warnings(action="ignore"):
        if method in REFERENCES:
            return _reference(task, method, seed)
        return _preset(task, method, seed)


def _reference(task: Task, method: str, seed: int) -> Run:
    source, labels, target = task.frames()
    rows, new = encode(source, target)
    cpu, wall = time.process_time(), time.perf_counter()
    probabilities = REFERENCES[method](rows, labels, new, seed)
    return Run(np.unique(labels), probabilities, probabilities, time.process_time() - cpu, time.perf_counter() - wall)


def _preset(task: Task, method: str, seed: int) -> Run:
    config = compose([*task.overrides, *f"model={method}".split(), f"seed={seed}"])
    model, data = hydra.utils.instantiate(config.model), task.unlabelled(config)
    cpu, wall = time.process_time(), time.perf_counter()
    adapted = unadapted = _fitted(model, data).predict(data.target_domain).probabilities
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    if (baseline := model.baseline()) is not None:
        key = repr((type(baseline), baseline.settings(), method, seed, task.digests[:-1], task.overrides))
        if key not in _BASELINES:
            if len(_BASELINES) == _KEPT_BASELINES:
                _BASELINES.clear()
            _BASELINES[key] = _fitted(baseline, data)
        _BASELINES[key].attach(data.training)
        unadapted = _BASELINES[key].predict(data.target_domain).probabilities
    return Run(np.array(model.classes), adapted, unadapted, cpu, wall, getattr(model, "choice", ""))


def _fitted(model: Method, data: PairedDataModule) -> Method:
    if isinstance(model, SolvingShell):
        return model.fit(data)
    fit_alone(model, data, model.default_steps(data), "cpu")
    return model
