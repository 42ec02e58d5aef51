"""One task of a job: fit, predict on every rank, and on the first assess the model and write its files."""

import dataclasses
from pathlib import Path
from typing import Any, Generic, TypeVar

from lightning_da.core.errors import InputError
from lightning_da.core.termination import StopFlag
from lightning_da.core.values import check_level
from lightning_da.data.tasks import Task, TaskSet
from lightning_da.data.training_data import TrainingData
from lightning_da.estimators.fitted import Fitted
from lightning_da.evaluation.assessment import Predicted, TaskData, prediction_columns
from lightning_da.evaluation.measures import MEASURES
from lightning_da.evaluation.result import Result, Setup
from lightning_da.evaluation.shifted_columns import ShiftedColumns
from lightning_da.evaluation.wording import class_notes
from lightning_da.experiment.earlier_run import round_since_asking
from lightning_da.experiment.entries import Entry, as_entry
from lightning_da.experiment.objectives import objective_of, settled_objective
from lightning_da.experiment.run_files import QUESTIONS, kept_note
from lightning_da.experiment.spec import JobSpec
from lightning_da.experiment.task_files import Written, write_findings, write_model
from lightning_da.experiment.tracking.files import FileTracker, FinishedTask
from lightning_da.methods.base import Method
from lightning_da.training.cluster import Cluster
from lightning_da.training.modules import PairedDataModule

Data = TypeVar("Data", PairedDataModule, TaskData)


class TaskRunner(Generic[Data]):
    """Every rank calls ``run`` for the same tasks in the same order. A subclass says how a model is come by."""

    def __init__(self, spec: JobSpec, task_set: TaskSet, cluster: Cluster, tracker: FileTracker) -> None:
        self.spec, self.config, self.task_set, self.cluster = spec, spec.config, task_set, cluster
        self.tracker, self.stop, self.objective = tracker, StopFlag(), self.config["objective"]

    def data(self, task: Task) -> Data:
        raise NotImplementedError

    def new_model(self) -> Method:
        raise NotImplementedError

    def fit(self, task: Task, data: Data) -> Fitted:
        raise NotImplementedError

    def more_validators(self, task: Task, data: Data) -> dict[str, float | None]:
        """Those that every rank takes part in."""
        return {}

    def shifts(self, data: Data) -> ShiftedColumns | None:
        """The shifted columns, where they cannot be found from the sources."""
        return None

    def notes(self, result: Result, data: Data) -> list[str]:
        return class_notes(result)

    def check(self, model: Method, data: TrainingData) -> None:
        """Refuse settings that do not suit the data, before anything is fitted or replaced."""
        if data.unfit is not None:
            raise InputError(data.unfit)
        model.check_task(data.schema)
        check_level(self.spec.option("level"), data.schema.outcome)
        model.default_steps(data)
        model.check_storable()
        self.objective = settled_objective(self.config, MEASURES[data.schema.outcome.loss_name])

    def run(self, task: Task, data: Data) -> tuple[Entry, list[str]]:
        """The task's entry for results.json, and notes for its reader."""
        fitted = self.fit(task, data).at_level(self.spec.option("level"))
        fitted = fitted if self.spec.option("keep_source_rows") else fitted.without_source_rows()
        own = TaskData(data.training, data.source_domains, data.target_domain, task=task)
        model, baseline = fitted.model, fitted.separate_baseline
        predicted = Predicted(self._predict(model, own), None if baseline is None else self._predict(baseline, own))
        folder = self.spec.folder / task.name

        def write_models() -> Written:
            written = write_model(folder, model, prediction_columns(model, predicted.model, own))
            if baseline is not None and predicted.baseline is not None:
                columns = prediction_columns(baseline, predicted.baseline, own)
                written |= write_model(folder, baseline, columns, is_baseline=True)
            return written

        # First, so that nobody waits for the pictures or loses a model to them.
        written, validators = self.cluster.on_first(write_models), self.more_validators(task, data)

        def finish() -> tuple[Entry, list[str]]:
            setup = Setup(self.spec.choices, self.config, warnings=self.task_set.warnings())
            result: Result = fitted.assessed(
                own, setup, self.spec.option("labels_to_ask"), self.shifts(data), predicted
            )
            model.save(self.spec.folder / str(written["checkpoint"]))  # again, now that it has its estimate
            result.judgement.validators.update(validators)
            objective, last_round = objective_of(result, self.objective), round_since_asking(result, self.task_set)
            result = dataclasses.replace(result, objective=objective, last_round=last_round or result.last_round)
            entry = as_entry(result, written | write_findings(folder, result))
            self.tracker.log_task(FinishedTask(result, folder, entry, own))
            kept: list[str] = [] if Path(entry["to_label"]).name == QUESTIONS else [kept_note(entry["to_label"])]
            return entry, [*self.notes(result, data), *kept]

        return self.cluster.on_first(finish)

    def _predict(self, model: Method, data: TaskData) -> Any:
        return model.predict(data.target_domain.unlabelled(), group=self.cluster.group)
