"""The run that asked the questions which a job's answers reply to."""

from contextlib import suppress
from pathlib import Path

from lightning_da.core.errors import InputError
from lightning_da.data.tasks import TaskSet
from lightning_da.evaluation.result import Result
from lightning_da.evaluation.rounds import Round, round_between
from lightning_da.experiment.entries import results_in
from lightning_da.experiment.results import RESULTS, read_results


def round_since_asking(result: Result, task_set: TaskSet) -> Round | None:
    """``None`` unless the latest answers still lie in the folder of a run on this very target."""
    if not task_set.answer_paths:
        return None
    path: Path = task_set.answer_paths[-1].resolve()
    folder, target = path if path.is_dir() else path.parent.parent, task_set.domain(result.task.target)
    with suppress(InputError, OSError):
        job = read_results(folder / RESULTS)
        same = [entry for entry in job["runs"] if entry["task"] == result.task.name]
        if same and job.get("fingerprints", {}).get(target.name) == target.fingerprint():
            (earlier,) = results_in(job | {"runs": same}, folder)
            return round_between(earlier, result) if earlier.measure == result.measure else None
    return None
