"""A finished task's model and data, read again for pictures."""

from pathlib import Path
from typing import Any

from lightning_da.core.errors import InputError
from lightning_da.data.tasks import Task, TaskSet
from lightning_da.experiment.hydra_app.building import build
from lightning_da.methods.base import Method
from lightning_da.storage.loading import load_method
from lightning_da.training.modules import PairedDataModule


def reload(folder: Path, results: dict[str, Any], run: dict[str, Any]) -> tuple[Method, PairedDataModule]:
    """``run`` is an entry of ``results``, which were found in ``folder``."""
    model = load_method(folder / run["checkpoint"])
    task_set: TaskSet = build(results["config"], "data")
    data = task_set.datamodule(Task(tuple(run["source"]), run["target"]), run["seed"])
    for name, fingerprint in task_set.fingerprints().items():
        if fingerprint != results["fingerprints"].get(name):
            raise InputError(f"{name} has changed since {folder} ran. Restore it, or run the job again.")
    return model, data
