"""One transfer task: its baseline, its model, their scores and their files."""

import copy
import json
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch

from lightning_da.core.atomic import write_atomically
from lightning_da.core.errors import InputError, check_choice
from lightning_da.core.schema import Schema
from lightning_da.core.termination import StopFlag, Terminated
from lightning_da.data.answer_files import TO_LABEL, write_questions
from lightning_da.data.tasks import Task, TaskSet
from lightning_da.data.training_data import TrainingData
from lightning_da.evaluation.assessment import assess, rows_of
from lightning_da.evaluation.questions import rows_to_ask
from lightning_da.evaluation.refits import refit_scores
from lightning_da.evaluation.scores import Scores, score
from lightning_da.evaluation.shifted_columns import HISTOGRAMS, ShiftedColumns, shifted_columns
from lightning_da.experiment.hydra_app.building import build
from lightning_da.experiment.results import PROGRESS
from lightning_da.experiment.run_files import digest_of
from lightning_da.experiment.spec import (
    OBJECTIVES,
    ORACLE_OBJECTIVE,
    PRECISIONS,
    REFIT_OBJECTIVES,
    VALUE_OBJECTIVES,
    JobSpec,
)
from lightning_da.experiment.tracking.files import FileTracker, FinishedTask
from lightning_da.methods.auto.auto import Auto
from lightning_da.methods.base import Method
from lightning_da.storage.prediction_files import with_answers, write_predictions
from lightning_da.training.callbacks.curves import CurveRecorder
from lightning_da.training.callbacks.restart import Restartable
from lightning_da.training.cluster import Cluster
from lightning_da.training.fitting import fit
from lightning_da.training.modules import PairedDataModule

_MODEL_FILES = {"predictions": "predictions.csv", "checkpoint": "model.ckpt"}
_BASELINE_FILES = {"predictions": "baseline_predictions.csv", "checkpoint": "baseline.ckpt"}


class Fitted(NamedTuple):
    model: Method
    baseline: Method | None
    details: dict[str, Any]
    """For the task's entry."""
    curves: list[dict[str, float]]


class TaskRunner:
    """Every rank calls ``run`` for the same tasks in the same order. The first writes the files."""

    def __init__(self, spec: JobSpec, task_set: TaskSet, cluster: Cluster, tracker: FileTracker) -> None:
        self.spec, self.config, self.task_set, self.cluster = spec, spec.config, task_set, cluster
        self.tracker, self.stop, self.objective = tracker, StopFlag(), self.config["objective"]
        self.precision = PRECISIONS[str(self.config["trainer"]["precision"])]
        # A baseline sees no target row, so tasks with the same sources share one.
        self._baselines: dict[tuple[str, ...], Method] = {}

    def datamodule(self, task: Task) -> PairedDataModule:
        double = self.precision == "64-true"
        return self.task_set.datamodule(task, self.config["seed"], torch.float64 if double else torch.float32)

    def new_model(self) -> Method:
        torch.manual_seed(self.config["seed"])
        return build(self.config, "model")

    def check(self, model: Method, data: TrainingData) -> None:
        """Refuse settings that do not suit the data, before anything is fitted or replaced."""
        if data.unfit is not None:
            raise InputError(data.unfit)
        model.check_task(data.schema)
        model.default_steps(data)
        model.check_storable()
        if data.schema.is_regression:
            self.objective = VALUE_OBJECTIVES[0] if self.objective == OBJECTIVES[0] else self.objective
            check_choice("For a regression, objective", self.objective, VALUE_OBJECTIVES)
            check_choice("For a regression, validators", self.config["validators"], ("quick",))

    def fit(self, task: Task, data: PairedDataModule) -> Fitted:
        model = self.new_model()
        baseline = model.baseline_for(data.schema) if self.config["baseline"] else None
        if baseline is not None:
            baseline = self._fitted_baseline(baseline, task, data)
        listener = partial(self.tracker.log_step, task.name) if self.cluster.is_first else None
        curves = CurveRecorder(self.config["trainer"]["log_every_n_steps"], listener)
        steps = self._fit(model, data, task, "model", [curves])
        return Fitted(model, baseline, {"steps": steps, "fit_seconds": round(curves.seconds, 2)}, curves.rows)

    def shifts(self, data: PairedDataModule) -> ShiftedColumns:
        if data.schema.from_names:
            return ShiftedColumns([], {"compared": 0, "shifted": 0}, {})
        return shifted_columns(data.source_domains, data.target_domain.unlabelled())

    def run(self, task: Task, data: PairedDataModule) -> tuple[dict[str, Any], list[str]]:
        """The task's entry for results.json, and notes for its reader."""
        model, baseline, details, curves = self.fit(task, data)
        if not self.spec.option("keep_source_rows"):
            model, baseline = model.forget_source_rows(), baseline and copy.deepcopy(baseline).forget_source_rows()
        predictions, unadapted = (each and self._predict(each, data) for each in (model, baseline))
        folder = self.spec.folder / task.name
        for each, found, files in ((model, predictions, _MODEL_FILES), (baseline, unadapted, _BASELINE_FILES)):
            if each is not None:  # first, so that nobody waits for the pictures or loses a model to them
                self.cluster.on_first(partial(_save, folder, data, each, found, files))
        assessment = self.cluster.on_first(partial(assess, model, data.training, predictions, unadapted))
        if self.config["validators"] == "all" or self.objective in REFIT_OBJECTIVES:
            assessment["validators"] |= refit_scores(data.without_target_labels(), partial(self._refit, task))
        shifts = self.cluster.on_first(partial(self.shifts, data))

        scores = self._score(data, predictions)
        own = _entry(task, data.schema, scores, _MODEL_FILES)
        if unadapted is not None:
            other = _entry(task, data.schema, self._score(data, unadapted), _BASELINE_FILES)
        else:  # a model that does not adapt is its own baseline
            other = own if self.config["baseline"] else dict.fromkeys(own)
        run = {
            "task": task.name,
            "source": list(task.sources),
            "target": task.target,
            "seed": self.config["seed"],
            **{name: value for key in own for name, value in ((key, own[key]), (f"baseline_{key}", other[key]))},
            "objective": self._objective(assessment, own),
            **details,
            **assessment,
            "column_counts": shifts.counts,
            "shifted_columns": shifts.entries,
            "answers": len(data.training.answers.rows),
            "to_label": f"{task.name}/{TO_LABEL}",
        }
        if isinstance(model, Auto):
            run["auto"] = model.summary()
            run["warnings"] = [*model.warnings, *run["warnings"]]
        title = f"{' + '.join(task.sources)} → {task.target}"
        finished = FinishedTask(
            task.name,
            title,
            folder,
            model,
            data,
            run,
            curves,
            *((scores.confusion, scores.pairs) if scores else (None,)),
        )

        def write() -> None:
            if shifts.histograms:
                write_atomically(folder / HISTOGRAMS, json.dumps(shifts.histograms, ensure_ascii=False))
            asked = rows_to_ask(model, data.training, predictions, self.spec.option("labels_to_ask"))
            write_questions(folder / TO_LABEL, data.target_domain, asked, data.training.answers)
            run["to_label_digest"] = digest_of(folder / TO_LABEL)
            self.tracker.log_task(finished)

        self.cluster.on_first(write)
        return run, self._notes(finished)

    def _score(self, data: PairedDataModule, predictions: Any) -> Scores | None:
        truth = data.target_domain.labels  # the only place where a job reads them
        rows = data.training.answers.others(len(data.target_domain))
        if truth is None or len(rows) == 0:
            return None
        if data.training.answers:
            truth, predictions = truth[rows], rows_of(predictions, rows)
        return self.cluster.on_first(partial(score, data.schema.outcome, truth, predictions))

    def _objective(self, assessment: dict[str, Any], entry: dict[str, Any]) -> float:
        validators, estimate = assessment["validators"], (assessment["estimate"] or {}).get("value")
        others = {
            "discrepancy": -validators["discrepancy_after"],
            "estimate": estimate and (-estimate if "r2" in entry else estimate),
            ORACLE_OBJECTIVE: entry.get("r2", entry["accuracy"]),
        }
        if (value := (validators | others)[self.objective]) is None:
            raise InputError(
                f"objective={self.objective} has too few labelled rows to go by. Choose another objective."
            )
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
        if data.training.answers or data.schema.is_regression:  # then it, or its interval, is this target's
            self._fit(baseline, data, task, "baseline", [])
            return baseline
        if task.sources not in self._baselines:
            self._fit(baseline, data, task, "baseline", [])
            self._baselines[task.sources] = baseline
        baseline = self._baselines[task.sources]
        baseline.attach(data.training)  # for this target's own preprocessing statistics
        return baseline

    def _predict(self, model: Method, data: PairedDataModule) -> Any:
        return model.predict(data.target_domain.unlabelled(), group=self.cluster.group)

    def _notes(self, task: FinishedTask) -> list[str]:
        notes, schema = [], task.data.schema
        if (
            task.confusion is not None
            and not task.model.unknown
            and (unknown := task.confusion.names[schema.n_classes :])
        ):
            rows = task.confusion.counts[schema.n_classes :].sum()
            notes.append(
                f"{schema.target_name} has classes that {' + '.join(schema.source_names)} lacks "
                f"({', '.join(unknown[:10])}); their {rows} rows are scored as wrong. model.unknown=true may flag them."
            )
        if "mixed" in self.precision and not task.model.allows_mixed_precision(task.data.training):
            notes.append("This model's solver needs full precision, so it ran in float32.")
        return notes


def _entry(task: Task, schema: Schema, scores: Scores | None, files: dict[str, str]) -> dict[str, Any]:
    """What results.json holds for the model, and again for its baseline."""
    return {
        **{key: scores and scores.overall.get(key) for key in ("accuracy", *["r2"] * schema.is_regression)},
        "scores": scores and scores.overall,
        **{key: f"{task.name}/{name}" for key, name in files.items()},
        "class_scores": scores and scores.by_class,
    }


def _save(folder: Path, data: PairedDataModule, model: Method, predictions: Any, files: dict[str, str]) -> None:
    """Answered rows keep their answers."""
    columns, answers = model.outcome.columns(predictions), data.training.answers
    columns = with_answers(columns, *answers) if answers else columns
    write_predictions(folder / files["predictions"], data.target_domain.ids, columns)
    model.save(folder / files["checkpoint"])
