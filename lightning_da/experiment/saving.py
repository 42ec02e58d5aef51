"""A :class:`Result` as an ordinary run's folder."""

import dataclasses
from contextlib import closing
from pathlib import Path

from lightning_da.core.errors import InputError, check_flag
from lightning_da.evaluation.assessment import InMemory
from lightning_da.evaluation.result import Result
from lightning_da.experiment.entries import as_entry
from lightning_da.experiment.objectives import default_objective, objective_of
from lightning_da.experiment.results import RESULTS, ResultsFile
from lightning_da.experiment.spec import JobSpec
from lightning_da.experiment.task_files import write_findings, write_model
from lightning_da.experiment.tracking.files import FileTracker, FinishedTask


def save(result: Result, folder: Path, overwrite: bool, plots: bool) -> Path:
    """As a job would, it locks the folder, and replaces only an earlier run's files, once the new ones are whole."""
    check_flag("overwrite", overwrite)
    check_flag("plots", plots)
    result.model.check_storable()
    if folder.is_file():
        raise InputError(f"{folder} is a file, and a result is saved as a folder. Choose another name.")
    if not overwrite and (folder / RESULTS).exists():
        raise InputError(f"{folder} already holds results. Choose another folder, or pass overwrite=True.")
    setup, contents, objective = result.setup, result.contents, default_objective(result.measure)
    result = dataclasses.replace(result, objective=objective_of(result, objective))
    data = contents.data if isinstance(contents, InMemory) else None
    config = setup.config | {
        "output_dir": str(folder),
        "resume": False,
        "overwrite": overwrite,
        "logger": {"_target_": "lightning_da.FileTracker", "plots": plots},
    }
    spec = JobSpec(config, setup.choices, [], str(folder.absolute()), named_folder=True, in_sweep=False)
    with closing(ResultsFile(spec)) as file:
        file.results["objective"] |= {"name": objective, "uses_target_labels": False}
        file.begin([result.task.name], setup.fingerprints, {"warnings": setup.warnings, "columns": setup.columns})
        try:
            task = file.folder / result.task.name
            written = write_model(task, result.model, contents.predictions)
            if result.baseline_kind == "separate" and contents.baseline_predictions is not None:
                written |= write_model(task, result.baseline, contents.baseline_predictions, is_baseline=True)
            entry = as_entry(result, written | write_findings(task, result))
            FileTracker(plots).log_task(FinishedTask(result, task, entry, data))
            file.add(entry, setup.notes)
            file.finish()
        except BaseException as error:
            file.stop("failed", repr(error))
            raise
    return folder
