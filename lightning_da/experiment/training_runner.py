"""The tasks of ``python -m lightning_da``, whose models are fitted on a source."""

from functools import partial

import torch

from lightning_da.core.termination import Terminated
from lightning_da.data.tasks import Task, TaskSet
from lightning_da.estimators.fitted import Fitted
from lightning_da.evaluation.refits import refit_scores
from lightning_da.evaluation.result import Fitting, Result
from lightning_da.experiment.hydra_app.building import build
from lightning_da.experiment.results import PROGRESS
from lightning_da.experiment.spec import PRECISIONS, REFIT_OBJECTIVES, JobSpec, dtype_name
from lightning_da.experiment.tracking.files import FileTracker
from lightning_da.experiment.transfer import TaskRunner
from lightning_da.methods.base import Method
from lightning_da.training.callbacks.curves import CurveRecorder
from lightning_da.training.callbacks.restart import Restartable
from lightning_da.training.cluster import Cluster
from lightning_da.training.fitting import fit
from lightning_da.training.modules import PairedDataModule
from lightning_da.training.shell import Shell


class TrainingRunner(TaskRunner[PairedDataModule]):
    def __init__(self, spec: JobSpec, task_set: TaskSet, cluster: Cluster, tracker: FileTracker) -> None:
        super().__init__(spec, task_set, cluster, tracker)
        self.precision = PRECISIONS[str(self.config["trainer"]["precision"])]
        self._baselines: dict[tuple[str, ...], Method] = {}

    def data(self, task: Task) -> PairedDataModule:
        return self.task_set.datamodule(task, self.config["seed"], getattr(torch, dtype_name(self.config)))

    def new_model(self) -> Shell:
        torch.manual_seed(self.config["seed"])
        return build(self.config, "model")

    def fit(self, task: Task, data: PairedDataModule) -> Fitted:
        model = self.new_model()
        baseline: Method | None = model
        if (unfitted := model.baseline_for(data.schema, bool(data.training.answers))) is not None:
            baseline = self._fitted_baseline(unfitted, task, data) if self.config["baseline"] else None
        listener = partial(self.tracker.log_step, task.name) if self.cluster.is_first else None
        curves = CurveRecorder(self.config["trainer"]["log_every_n_steps"], listener)
        steps = self._fit(model, data, task, "model", [curves])
        return Fitted(model, baseline, Fitting(steps, round(curves.seconds, 2), curves.rows))

    def more_validators(self, task: Task, data: PairedDataModule) -> dict[str, float | None]:
        if self.config["validators"] != "all" and self.objective not in REFIT_OBJECTIVES:
            return {}
        return refit_scores(data.without_target_labels(), partial(self._refit, task))

    def notes(self, result: Result, data: PairedDataModule) -> list[str]:
        notes = super().notes(result, data)
        if "mixed" in self.precision and not result.model.allows_mixed_precision(data.training):
            notes.append("This model's solver needs full precision, so it ran in float32.")
        return notes

    def _refit(self, task: Task, data: PairedDataModule, role: str) -> Method:
        model = self.new_model()
        self._fit(model, data, task, role, [])
        return model

    def _fit(self, model: Method, data: PairedDataModule, task: Task, role: str, callbacks: list[CurveRecorder]) -> int:
        if self.cluster.any(self.stop.requested):
            raise Terminated
        label = f"{task.name} {self.spec.choices.get('model') if role == 'model' else role}"
        width = max(len(each.name) for each in self.task_set.tasks()) + 13
        progress = self.spec.folder / PROGRESS / task.name / f"{role}.ckpt"
        restart = Restartable(progress, self.config["checkpoint_seconds"], self.stop, self.config["seed"])
        options = self.config["trainer"] | {"precision": self.precision}
        return fit(model, data, options, self.cluster, restart, label.ljust(width), [*callbacks])

    def _fitted_baseline(self, baseline: Method, task: Task, data: PairedDataModule) -> Method:
        """Tasks with the same sources share one, unless it has learned from the target: by answers, or in a head."""
        if not data.training.answers and task.sources in self._baselines:
            baseline = self._baselines[task.sources]
            baseline.attach(data.training)  # for this target's own preprocessing statistics
            return baseline
        self._fit(baseline, data, task, "baseline", [])
        if not data.training.answers and not list(baseline.heads.each()):
            self._baselines[task.sources] = baseline
        return baseline
