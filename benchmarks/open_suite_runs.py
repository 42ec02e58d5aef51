"""One method on one shift. Predictions are kept in a folder, so that an interrupted suite continues."""

import hashlib
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import hydra
import numpy as np
from open_suite_shifts import Shift
from pytorch_lightning import Trainer
from sklearn.linear_model import LogisticRegression

from lightning_da import PairedDataModule, config_dir
from lightning_da.methods.base import Method
from lightning_da.training.quiet import quiet_lightning

LOGISTIC = "logistic"
_BASELINES: dict[str, Method] = {}


@dataclass
class Run:
    labels: np.ndarray
    baseline: np.ndarray
    """The labels from the method's own counterpart without adaptation."""
    cpu_seconds: float
    seconds: float
    choice: str


def run(shift: Shift, method: str, folder: Path, seed: int) -> Run:
    """``method`` is ``logistic``, or a ``model=`` preset followed by any overrides."""
    key = repr((method, seed, shift.preprocess, [part.fingerprint() for part in (*shift.sources, shift.target)]))
    path = folder / f"{hashlib.sha256(key.encode()).hexdigest()[:20]}.npz"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        np.savez(path, **vars(_logistic(shift) if method == LOGISTIC else _preset(shift, method, seed)))
    with np.load(path) as saved:
        return Run(**{key: value.item() if value.ndim == 0 else value for key, value in saved.items()})


def _logistic(shift: Shift) -> Run:
    data = shift.unlabelled()
    rows = np.concatenate([source.all().numpy() for source in data.sources])
    with warnings.catch_warnings(action="ignore"):
        fitted = LogisticRegression(max_iter=200).fit(rows, np.concatenate([part.labels for part in shift.sources]))
    labels = fitted.predict(data.target.all().numpy())
    return Run(labels, labels, 0.0, 0.0, "")


def _preset(shift: Shift, method: str, seed: int) -> Run:
    with hydra.initialize_config_dir(str(config_dir()), version_base="1.3"):
        config = hydra.compose("config", f"model={method}".split())
    model, data = hydra.utils.instantiate(config.model), shift.unlabelled(seed, config.data.batch_size)
    cpu, wall = time.process_time(), time.perf_counter()
    labels = _fitted(model, data).predict(data.target_domain).labels
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    unadapted = labels
    if (baseline := model.baseline()) is not None:
        key = repr((type(baseline), baseline.settings(), seed, [source.fingerprint() for source in shift.sources]))
        if key not in _BASELINES:
            _BASELINES[key] = _fitted(baseline, data)
        _BASELINES[key].attach(data)
        unadapted = _BASELINES[key].predict(data.target_domain).labels
    return Run(labels, unadapted, cpu, wall, getattr(model, "choice", ""))


def _fitted(model: Method, data: PairedDataModule) -> Method:
    data.steps_per_epoch = model.default_steps(data)
    with quiet_lightning(), warnings.catch_warnings(action="ignore"):
        Trainer(accelerator="cpu", max_steps=data.steps_per_epoch, barebones=True).fit(model, data)
    model.trainer = None
    return model
