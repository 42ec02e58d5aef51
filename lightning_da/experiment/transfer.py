"""One transfer task: its baseline, its model, their scores and their files."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import torch

from lightning_da.core.atomic import write_atomically
from lightning_da.core.errors import InputError
from lightning_da.core.outcome import Predictions
from lightning_da.core.termination import StopFlag, Terminated
from lightning_da.data.tasks import Task, TaskSet
from lightning_da.evaluation.assessment import assess
from lightning_da.evaluation.refits import refit_scores
from lightning_da.evaluation.scores import Scores, score
from lightning_da.evaluation.shifted_columns import HISTOGRAMS, shifted_columns
from lightning_da.experiment.hydra_app.building import build
from lightning_da.experiment.results import PROGRESS
from lightning_da.experiment.spec import ORACLE_OBJECTIVE, PRECISIONS, REFIT_OBJECTIVES, JobSpec
from lightning_da.experiment.tracking.files import FileTracker, FinishedTask
from lightning_da.methods.auto.auto import Auto
from lightning_da.methods.base import Method
from lightning_da.storage.prediction_files import write_predictions
from lightning_da.training.callbacks.curves import CurveRecorder
from lightning_da.training.callbacks.restart import Restartable
from lightning_da.training.cluster import Cluster
from lightning_da.training.fitting import fit
from lightning_da.training.modules import PairedDataModule

_MODEL_FILES = {"predictions": "predictions.csv", "checkpoint": "model.ckpt"}
_BASELINE_FILES = {"predictions": "baseline_predictions.csv", "checkpoint": "baseline.ckpt"}


class TaskRunner:
    """Every rank calls ``run`` for the same tasks in the same order. The first writes the files."""

    def __init__(self, spec: JobSpec, task_set: TaskSet, cluster: Cluster, tracker: FileTracker) -> None:
        self.spec, self.config, self.task_set, self.cluster = spec, spec.config, task_set, cluster
        self.tracker, self.stop = tracker, StopFlag()
        self.precision = PRECISIONS[str(self.config["trainer"]["precision"])]
        # A baseline sees no target row, so tasks with the same sources share one.
        self._baselines: dict[tuple[str, ...], Method] = {}

    def datamodule(self, task: Task) -> PairedDataModule:
        double = self.precision == "64-true"
        return self.task_set.datamodule(task, self.config["seed"], torch.float64 if double else torch.float32)

    def new_model(self) -> Method:
        torch.manual_seed(self.config["seed"])
        return build(self.config, "model")

    def run(self, task: Task, data: PairedDataModule) -> tuple[dict[str, Any], list[str]]:
        """The task's entry for results.json, and notes for its reader."""
        model = self.new_model()
        baseline = model.baseline() if self.config["baseline"] else None
        if baseline is not None:
            baseline = self._fitted_baseline(baseline, task, data)

        listener = partial(self.tracker.log_step, task.name) if self.cluster.is_first else None
        curves = CurveRecorder(self.config["trainer"]["log_every_n_steps"], listener)
        steps = self._fit(model, data, task, "model", [curves])
        seconds = curves.seconds

        predictions = self._predict(model, data)
        unadapted = None if baseline is None else self._predict(baseline, data)
        compared = None if unadapted is None else unadapted.probabilities
        assessment = self.cluster.on_first(partial(assess, model, data.training, predictions.probabilities, compared))
        if self.config["validators"] == "all" or self.config["objective"] in REFIT_OBJECTIVES:
            assessment["validators"] |= refit_scores(data.without_target_labels(), partial(self._refit, task))
        shifts = self.cluster.on_first(partial(shifted_columns, data.source_domains, data.target_domain.unlabelled()))

        scores = self._score(data, predictions)
        own = _entry(task, scores, _MODEL_FILES)
        if unadapted is not None:
            other = _entry(task, self._score(data, unadapted), _BASELINE_FILES)
        else:  # a model that does not adapt is its own baseline
            other = own if self.config["baseline"] else dict.fromkeys(own)
        run = {
            "task": task.name,
            "source": list(task.sources),
            "target": task.target,
            "seed": self.config["seed"],
            **{name: value for key in own for name, value in ((key, own[key]), (f"baseline_{key}", other[key]))},
            "objective": self._objective(assessment["validators"], own["accuracy"]),
            "steps": steps,
            "fit_seconds": round(seconds, 2),
            **assessment,
            "column_counts": shifts.counts,
            "shifted_columns": shifts.entries,
        }
        if isinstance(model, Auto):
            run["auto"] = model.summary()
            run["warnings"] = [*model.warnings, *run["warnings"]]
        title, folder = f"{' + '.join(task.sources)} → {task.target}", self.spec.folder / task.name
        confusion = None if scores is None else scores.confusion
        finished = FinishedTask(task.name, title, folder, model, data, run, curves.rows, confusion)

        def write() -> None:
            _save(finished, model, predictions, _MODEL_FILES)
            if baseline is not None and unadapted is not None:
                _save(finished, baseline, unadapted, _BASELINE_FILES)
            if shifts.histograms:
                write_atomically(folder / HISTOGRAMS, json.dumps(shifts.histograms, ensure_ascii=False))
            self.tracker.log_task(finished)

        self.cluster.on_first(write)
        return run, self._notes(finished)

    def _score(self, data: PairedDataModule, predictions: Predictions) -> Scores | None:
        truth = data.target_domain.labels  # the only place where a job reads them
        return None if truth is None else self.cluster.on_first(partial(score, data.schema.outcome, truth, predictions))

    def _objective(self, validators: dict[str, Any], accuracy: float | None) -> float:
        name = self.config["objective"]
        value = (validators | {"discrepancy": -validators["discrepancy_after"], ORACLE_OBJECTIVE: accuracy})[name]
        if value is None:
            raise InputError(f"objective={name} needs a source class with two rows or more. Choose another objective.")
        return value

    def _refit(self, task: Task, data: PairedDataModule, role: str) -> Method:
        model = self.new_model()
        self._fit(model, data, task, role, [])
        return model

    def _progress_file(self, task: Task, name: str) -> Path:
        return self.spec.folder / PROGRESS / task.name / f"{name}.ckpt"

    def _fit(self, model: Method, data: PairedDataModule, task: Task, role: str, callbacks: list[CurveRecorder]) -> int:
        if self.cluster.any(self.stop.requested):
            raise Terminated
        label = f"{task.name} {self.spec.choices.get('model') if role == 'model' else role}"
        width = max(len(each.name) for each in self.task_set.tasks()) + 13
        restart = Restartable(
            self._progress_file(task, role), self.config["checkpoint_seconds"], self.stop, self.config["seed"]
        )
        options = self.config["trainer"] | {"precision": self.precision}
        return fit(model, data, options, self.cluster, restart, label.ljust(width), [*callbacks])

    def _fitted_baseline(self, baseline: Method, task: Task, data: PairedDataModule) -> Method:
        if task.sources not in self._baselines:
            self._fit(baseline, data, task, "baseline", [])
            self._baselines[task.sources] = baseline
        baseline = self._baselines[task.sources]
        baseline.attach(data.training)  # for this target's own preprocessing statistics
        return baseline

    def _predict(self, model: Method, data: PairedDataModule) -> Predictions:
        return model.predict(data.target_domain.unlabelled(), group=self.cluster.group)

    def _notes(self, task: FinishedTask) -> list[str]:
        notes, schema = [], task.data.schema
        if task.confusion is not None and (unknown := task.confusion.names[schema.n_classes :]):
            rows = task.confusion.counts[schema.n_classes :].sum()
            notes.append(
                f"{schema.target_name} has classes that {' + '.join(schema.source_names)} lacks "
                f"({', '.join(unknown[:10])}); their {rows} rows are scored as wrong."
            )
        if "mixed" in self.precision and not task.model.allows_mixed_precision(task.data.training):
            notes.append("This model's solver needs full precision, so it ran in float32.")
        return notes


def _entry(task: Task, scores: Scores | None, files: dict[str, str]) -> dict[str, Any]:
    """What results.json holds for the model, and again for its baseline."""
    return {
        "accuracy": scores and scores.overall["accuracy"],
        "scores": scores and scores.overall,
        **{key: f"{task.name}/{name}" for key, name in files.items()},
        "class_scores": scores and scores.by_class,
    }


def _save(task: FinishedTask, model: Method, predictions: Predictions, files: dict[str, str]) -> None:
    columns = task.data.schema.outcome.columns(predictions)
    write_predictions(task.folder / files["predictions"], task.data.target_domain.ids, columns)
    model.save(task.folder / files["checkpoint"])
