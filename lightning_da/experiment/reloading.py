"""A finished task's data, read again."""

from typing import Any, NamedTuple

import torch

from lightning_da.core.errors import InputError
from lightning_da.data.tasks import Task, TaskSet
from lightning_da.estimators.configs import IN_MEMORY
from lightning_da.evaluation.result import Result
from lightning_da.experiment.hydra_app.building import build
from lightning_da.experiment.settings import completed, resumed
from lightning_da.experiment.spec import dtype_name
from lightning_da.training.modules import PairedDataModule


class Reloaded(NamedTuple):
    task_set: TaskSet
    task: Task
    data: PairedDataModule


def reload(result: Result, **given: Any) -> Reloaded:
    """The data set, the task and its DataModule, which are checked to be those that ``result`` was fitted on.

    Args:
        given: Options of the data that replace the config's, such as a ``source`` that has moved or was no file.
    """
    config = completed(resumed(result.setup.config, result.setup.config))  # so that files are read as they were
    config["data"].pop("encoder", None)  # the caller supplies it; a name in a run's files is never imported
    if "answers" in config["data"] and result.contents.answers:
        config["data"]["answers"] = None  # the result has them, and their file may be gone
    if lacking := [key for key, value in config["data"].items() if value == IN_MEMORY and key not in given]:
        example = ", ".join(f"{key}=..." for key in lacking)
        raise InputError(
            f"The run's {' and '.join(lacking)} came from memory, and a run does not store its data. "
            f"Give the same again: load_result(folder, {example})."
        )
    task_set: TaskSet = build(config, "data", **given)
    tasks = task_set.tasks()
    task = tasks[0] if given and len(tasks) == 1 else result.task  # a file and its DataFrame have different names
    stored, now = result.setup.fingerprints, task_set.fingerprints() if task in tasks else {}
    before, after = ((*each.sources, each.target) for each in (result.task, task))
    if len(before) != len(after) or task not in tasks:
        raise InputError(f"That data does not hold the run's task, {result.task.name}. Give the data that it ran on.")
    renamed = dict(zip(after, before, strict=True))
    for name, fingerprint in now.items():
        if stored.get(renamed.get(name, name), fingerprint) != fingerprint:
            raise InputError(f"{name} has changed since the run. Restore it, or run the job again.")
    return Reloaded(task_set, task, task_set.datamodule(task, result.seed, getattr(torch, dtype_name(config))))
