"""A job on one rank: load the data, run each task that is not done, and keep the results."""

import dataclasses
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from lightning_da.core.console import tolerate_any_text
from lightning_da.core.errors import InputError
from lightning_da.core.failures import explain
from lightning_da.core.termination import Terminated, on_sigterm, stop_now
from lightning_da.data.tasks import TaskSet
from lightning_da.experiment.hydra_app.building import build
from lightning_da.experiment.next_batch import AdaptRunner
from lightning_da.experiment.results import ResultsFile, config_changes
from lightning_da.experiment.spec import ORACLE_OBJECTIVE, JobSpec
from lightning_da.experiment.summary import print_stopped, print_summary
from lightning_da.experiment.training_runner import TrainingRunner
from lightning_da.experiment.transfer import TaskRunner
from lightning_da.storage.checkpoint import is_sound
from lightning_da.storage.prediction_files import is_whole
from lightning_da.training.cluster import Cluster
from lightning_da.training.quiet import quiet_lightning
from lightning_da.training.ranks import Ranks


def run_tasks(spec: JobSpec, ranks: Ranks | None, on_start: Callable[[], None] = lambda: None) -> float:
    """Run the job and return its objective. ``on_start`` is called once results.json is this job's."""
    tolerate_any_text()
    with quiet_lightning(), on_sigterm(stop_now), ExitStack() as cleanup:
        cluster = Cluster(ranks, spec.config["trainer"], spec.config["strategy"])
        changes = config_changes(cluster.on_first(lambda: spec.config), spec.config)
        if cluster.any(bool(changes)):
            raise InputError(
                f"The ranks were started with different settings ({'; '.join(changes[:6]) or 'see their errors'}). "
                "If they belong to two jobs, give each its own MASTER_PORT."
            )
        # Ranks that torchrun started have each put their own clock in the folder's name.
        job = _Job(dataclasses.replace(spec, output_dir=cluster.on_first(lambda: spec.output_dir)), cluster, cleanup)
        cluster.on_first(job.claim_folder)
        try:
            return job.run(on_start)
        except BaseException as error:
            if cluster.is_first:
                job.record(error)
            raise


class _Job:
    file: ResultsFile  # on the first rank only

    def __init__(self, spec: JobSpec, cluster: Cluster, cleanup: ExitStack) -> None:
        self.spec, self.cluster, self.cleanup = spec, cluster, cleanup

    def claim_folder(self) -> None:
        self.file = ResultsFile(self.spec)
        self.cleanup.callback(self.file.close)

    def run(self, on_start: Callable[[], None]) -> float:
        cluster = self.cluster
        config = cluster.on_first(lambda: self.file.results["config"])
        if "metric" in config:
            build(config, "metric")  # on its own first, so that its errors are not blamed on the model
        task_set: TaskSet = build(config, "data")
        spec = dataclasses.replace(self.spec, config=config, output_dir=cluster.on_first(lambda: str(self.file.folder)))
        runner: TaskRunner = (AdaptRunner if spec.adapts_checkpoint else TrainingRunner)(
            spec, task_set, cluster, build(config, "logger")
        )
        model, tasks = runner.new_model(), task_set.tasks()
        fingerprints = task_set.fingerprints()
        for task in tasks:
            if config["objective"] == ORACLE_OBJECTIVE and task_set.domain(task.target).labels is None:
                raise InputError(f"objective={ORACLE_OBJECTIVE} needs labels, and {task.target} has none.")
        # Bad data in any task, and settings that do not suit it, are refused before anything is fitted or replaced.
        data = runner.data(tasks[0])
        runner.check(model, data.training)
        seen = {tasks[0].sources, tasks[0].target}
        for task in tasks[1:]:
            if not seen >= {task.sources, task.target}:
                runner.data(task)
                seen |= {task.sources, task.target}

        def is_intact(path: Path, target: str) -> bool:
            return is_sound(path) if path.suffix == ".ckpt" else is_whole(path, len(task_set.domain(target)))

        def begin() -> list[str]:
            self.file.results["objective"]["name"] = runner.objective
            details = {"hardware": cluster.describe(), "warnings": task_set.warnings(), "columns": task_set.columns()}
            self.file.begin([task.name for task in tasks], fingerprints, details, is_intact)
            on_start()
            self.file.note(task_set.notes())
            self.cleanup.callback(lambda: runner.tracker.finish(self.file.results))
            runner.tracker.start(self.file.results, self.spec.folder)
            self.file.save()
            return [run["task"] for run in self.file.results["runs"]]

        done = cluster.on_first(begin)
        with on_sigterm(runner.stop.request):
            for task in (task for task in tasks if task.name not in done):
                run, notes = runner.run(task, data if task is tasks[0] else runner.data(task))
                cluster.on_first(lambda: self.file.add(run, notes))  # noqa: B023 - called at once
            objective = cluster.on_first(self._finish)
        if cluster.any(runner.stop.requested):
            raise Terminated  # the job is whole, but a sweep must not go on
        return objective

    def _finish(self) -> float:
        self.file.finish()
        print_summary(self.file.results, self.spec.folder)
        return self.file.results["objective"]["value"]

    def record(self, error: BaseException) -> None:
        if self.file.results["status"] == "finished":
            return
        if isinstance(error, Terminated | KeyboardInterrupt):
            self.file.stop("interrupted", None)
            if self.file.has_work or self.spec.in_sweep:
                print_stopped(self.spec.folder.parent if self.spec.in_sweep else self.spec.folder)
            else:
                print("Stopped before anything was saved. To start again, run the same command.", file=sys.stderr)
        else:
            self.file.stop("failed", explain(error) or repr(error))
            if isinstance(error, OSError) and self.file.has_work:
                print("Adding resume=true, in place of any overwrite=true, keeps what is done.", file=sys.stderr)
        if self.file.begun and self.file.folder != self.file.home:
            print(f"The earlier results in {self.file.home} are unchanged.", file=sys.stderr)
