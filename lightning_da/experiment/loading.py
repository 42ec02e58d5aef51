"""From a run's folder to a :class:`Result`."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lightning_da.core.errors import InputError, check_choice, check_options
from lightning_da.core.python_wording import speaking_python
from lightning_da.data.files import Files
from lightning_da.estimators.job import Job, target_index
from lightning_da.estimators.recipe import Recipe
from lightning_da.evaluation.result import Result
from lightning_da.experiment.entries import results_in
from lightning_da.experiment.next_batch import NextBatch, SourceFreeJob
from lightning_da.experiment.reloading import reload
from lightning_da.experiment.results import RESULTS, read_results
from lightning_da.experiment.settings import completed
from lightning_da.methods.network.own_encoder import EncoderLike


def load_result(
    folder: str | Path, task: str | None = None, *, encoder: EncoderLike | None = None, **data: Any
) -> Result:
    """Open a run that the command or :meth:`Result.save` wrote, with this release or an earlier one.

    Args:
        folder: The run's folder, or that of one of its tasks.
        task: The name of a task's folder, if the run has several.
        encoder: For a run with an encoder of your own: its class, or an instance. Only the models need it.
        data: Only for :meth:`Result.answer`, which fits again. By default it reads the files that the run did. If they
            have moved, or the data came from memory, give ``source``, ``target`` and so on as for :func:`fit`.
            For a result of :func:`assess`, ``model`` is your own, without which :attr:`Result.model` cannot predict.

    Examples:
        >>> import lightning_da
        >>> from sklearn.datasets import load_iris
        >>> iris = load_iris(as_frame=True).frame
        >>> lab, field = iris[::2], iris[1::2].drop(columns="target")
        >>> folder = lightning_da.fit(lab, field, label="target", model="nn").save("run", plots=False)
        >>> len(lightning_da.load_result(folder).predictions)
        75
    """
    with speaking_python():
        folder = Path(folder).expanduser()
        if folder.name == RESULTS:
            folder = folder.parent
        elif not (folder / RESULTS).exists() and (folder / "model.ckpt").exists():
            folder, task = folder.resolve().parent, folder.resolve().name
        if not (folder / RESULTS).is_file():
            raise InputError(f"There is no {RESULTS} in {folder}. Give the folder of one run.")
        job = read_results(folder / RESULTS)
        names = [entry["task"] for entry in job["runs"]]
        if not names:
            raise InputError(f"{folder} has no finished task. Let the run finish, or resume it.")
        if task is None and len(names) > 1:
            raise InputError(
                f'{folder} holds {len(names)} tasks: {", ".join(names)}. Choose one, as in task="{names[0]}".'
            )
        check_choice("task", task or names[0], names)
        if not data.keys() <= job["config"]["data"].keys():
            check_options("load_result", Files, data)
        (result,) = results_in(job | {"runs": [job["runs"][names.index(task or names[0])]]}, folder, encoder)
        if "model" in data:
            for each in filter(None, (result.model, result.baseline)):
                each.around(data["model"])
    return dataclasses.replace(result, refitter=_SavedJob(data, encoder))


@dataclasses.dataclass(frozen=True)
class _SavedJob:
    """Reads a saved run's data when the first answers come."""

    given: Mapping[str, Any]
    encoder: EncoderLike | None = None

    def answered(self, earlier: Result, labels: Any) -> Result:
        is_adapted = earlier.setup.config["data"].get("_target_") == "lightning_da.NextBatch"
        try:
            task_set, task, data = reload(earlier, **self.given, **{"encoder": self.encoder} if is_adapted else {})
        except (InputError, OSError) as error:
            other = " Without the source, result.model.adapted(target, answers) gives a model that has learned them."
            is_assessed = earlier.setup.choices.get("model") == "assessed"
            raise InputError(
                f"Answers need the data that the run was fitted on. {error}{'' if is_assessed else other}"
            ) from None
        config, model = completed(earlier.setup.config), earlier.model
        answers = earlier.contents.answers or data.training.answers
        index = target_index(self.given, task_set, task) if isinstance(task_set, Files) else None
        index = earlier.contents.index if index is None else index
        if isinstance(task_set, NextBatch):
            return SourceFreeJob(task_set, answers).answered(earlier, labels)
        recipe = Recipe(
            type(model)(**model.settings() | ({} if self.encoder is None else {"encoder": self.encoder})),
            earlier.seed,
            earlier.fitting.steps or None,
            accelerator="auto",
            baseline=config["baseline"],
            labels_to_ask=config["labels_to_ask"],
            keep_source_rows=config["keep_source_rows"],
            level=config["level"],
        )
        return Job(recipe, data.with_answers(answers), earlier.setup, index).answered(earlier, labels)
