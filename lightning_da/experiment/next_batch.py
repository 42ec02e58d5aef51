"""The job behind ``python -m lightning_da.adapt``: a saved model, new rows, and no source."""

import dataclasses
import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from lightning_da.core.errors import InputError, check_choice
from lightning_da.core.schema import SHIFTS, TARGET, UNKNOWN
from lightning_da.data.answers import Answers
from lightning_da.data.domain import Domain
from lightning_da.data.naming import names_of_files
from lightning_da.data.tasks import Paths, Task, TaskSet
from lightning_da.data.training_data import TrainingData
from lightning_da.estimators.fitted import Fitted
from lightning_da.estimators.given_answers import read_answers, usual_values
from lightning_da.estimators.job import answered_setup
from lightning_da.evaluation.assessment import TaskData
from lightning_da.evaluation.channel_shift import drawn_windows
from lightning_da.evaluation.result import Fitting, Result
from lightning_da.evaluation.shifted_columns import ShiftedColumns
from lightning_da.experiment.hydra_app.building import named_encoder
from lightning_da.experiment.run_files import digest_of
from lightning_da.experiment.settings import completed
from lightning_da.experiment.spec import REFIT_OBJECTIVES
from lightning_da.experiment.transfer import TaskRunner
from lightning_da.inputs.columns import listed
from lightning_da.inputs.contents import Request
from lightning_da.inputs.feature_owners import feature_owners
from lightning_da.inputs.labels import merged_spellings
from lightning_da.inputs.readers.formats import check_exists
from lightning_da.inputs.rows import blocks, count_gaps, is_matrix, is_wild
from lightning_da.inputs.series.moved_channels import channel_statistics
from lightning_da.methods.base import Method
from lightning_da.methods.network.own_encoder import EncoderLike
from lightning_da.methods.source_free import adapt, next_data, summary_of
from lightning_da.storage.loading import load_method
from lightning_da.storage.predicting import find_checkpoint

_MOST_LISTED = 100


class NextBatch(TaskSet):
    """New rows for a saved model, read as its training files were.

    Args:
        checkpoint: A model.ckpt, or a run's folder that holds just one.
        input: The new rows. Any labels in them are only used for scoring.
        encoder: For a model with an encoder of your own: its class or an instance; or the name to import, or a
            YAML file with its ``_target_``.

    The other arguments are those of :class:`Files`.
    """

    def __init__(
        self,
        checkpoint: str | Path | None,
        input: str | Path | None,
        answers: Paths = None,
        classes: Sequence[Any] | None = None,
        shift: str = UNKNOWN,
        *,
        id: str | None = None,
        variable: str | None = None,
        header: bool | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        decimal: str | None = None,
        date_order: str | None = None,
        image_root: str | None = None,
        samples_in: str | None = None,
        encoder: EncoderLike | str | None = None,
    ) -> None:
        super().__init__(None, False, None, 0, answers, classes)
        if checkpoint is None or input is None:
            raise InputError("Name the model and the new rows: checkpoint=run input=next_month.csv.")
        check_choice("data.shift", shift, SHIFTS)
        self.checkpoint, self.path, self.shift = find_checkpoint(str(checkpoint)), Path(str(input)).expanduser(), shift
        reading: dict[str, Any] = {
            "id": id,
            "variable": variable,
            "header": header,
            "sheet": sheet,
            "encoding": encoding,
        }
        reading |= {"decimal": decimal, "date_order": date_order, "image_root": image_root, "samples_in": samples_in}
        self.reading = {name: value for name, value in reading.items() if value is not None}
        self.encoder = named_encoder(encoder) if isinstance(encoder, str) else encoder
        self._notes: list[str] = []

    @cached_property
    def model(self) -> Method:
        summary_of(model := load_method(self.checkpoint, encoder=self.encoder))
        return model

    def tasks(self) -> list[Task]:
        schema, name = self.model.schema, names_of_files([self.path], 0)[0]
        return [Task((schema.target_name,), f"{name} (new)" if name in schema.source_names else name)]

    def read(self, name: str) -> Domain:
        check_exists(self.path)
        pipeline, schema = self.model.pipeline, self.model.schema
        new = pipeline.read(self.path, TARGET, self.model.device, adapting=True, **self.reading)
        labels = new.labels
        if labels is not None and schema.classes:
            labels = merged_spellings([np.array(schema.classes), np.asarray(labels)], "given")[0][1]
            if new.paths is not None and not set(map(str, schema.classes)) & set(map(str, labels)):  # type: ignore[arg-type]
                labels = None  # its folders are dates or cameras
        gaps = 0 if new.windows else count_gaps(new.rows.rows)  # type: ignore[arg-type]
        filled = [f"{self.path.name}: missing values ({gaps}) were filled as before."] if gaps else []
        self._notes = [*new.notes, *filled]
        if new.domains is not None and (own := int((new.domains.names != "target").sum())):
            self._notes.append(
                f"{self.path.name}: {own:,} rows are of a source domain, and count as new rows here. "
                "Adapt to one batch at a time, in a file of its own."
            )
        domain = Domain(name, new.rows.rows, labels, new.ids, schema.columns).with_paths(new.paths)
        domain.windows, domain.scored = new.windows, new.scored
        if pipeline.series is not None:
            domain = domain.with_series_features(domain.rows, pipeline.series.digest)
        if pipeline.encoding is not None:
            domain = domain.encoded(new.rows, schema.columns, new.columns or [], pipeline.encoding.digest)
        return domain if schema.classes else domain.with_values()

    def notes(self) -> list[str]:
        own = (
            f"The baseline is the model that this run started from, {self.checkpoint}. Without the source, "
            "the estimate, the verdict and the pictures go by rows drawn from its summary, and are rougher."
        )
        return [own, *self._notes, *super().notes()]

    def fingerprints(self) -> dict[str, str]:
        target = self.domain(self.tasks()[0].target)
        return {
            "the checkpoint": digest_of(self.checkpoint),
            target.name: target.fingerprint(),
        } | self._answered_fingerprints()

    def inputs(self, task: Task) -> tuple[list[Domain], list[str], dict[str, Any]]:
        return [self.domain(task.target)], self.model.schema.preprocess, self.model.schema.origin

    def known_classes(self, task: Task) -> list[Any] | None:
        return self.model.classes or None

    def usual_values(self, task: Task) -> np.ndarray | None:
        return usual_values(self.model.schema)

    def answers_request(self) -> Request:
        options = self.model.schema.origin.get("files", {}).get("options", {}) | self.reading
        return dataclasses.replace(
            super().answers_request(), encoding=options.get("encoding"), decimal=options.get("decimal")
        )

    def task_data(self, task: Task, seed: int, answers: Answers | None = None) -> TaskData:
        """With the source's rows drawn from the model's summary. ``answers`` replace those that were read."""
        target, answers = self.domain(task.target), self.answers(task) if answers is None else answers
        return TaskData(next_data(self.model, target.unlabelled(), answers, self.shift, seed), [], target, task=task)

    def datamodule(
        self,
        task: Task | None = None,
        seed: int | None = None,
        dtype: torch.dtype = torch.float32,
        own_labels: bool = False,
    ) -> Any:
        """Without a source there is no DataModule, so this gives :meth:`task_data`."""
        return self.task_data(task or self.tasks()[0], seed or 0)


def _adapted(old: Method, data: TaskData) -> Fitted:
    """The model that it starts from is the baseline."""
    start = time.perf_counter()
    model, reasons = adapt(old, data.training)
    return Fitted(model, old, Fitting(seconds=round(time.perf_counter() - start, 2)), reasons)


class AdaptRunner(TaskRunner[TaskData]):
    task_set: NextBatch

    def data(self, task: Task) -> TaskData:
        return self.task_set.task_data(task, self.config["seed"])

    def new_model(self) -> Method:
        return self.task_set.model.to(self.cluster.device)

    def check(self, model: Method, data: TrainingData) -> None:
        if self.objective in REFIT_OBJECTIVES:
            raise InputError(f"objective={self.objective} needs the source. Choose another objective.")
        super().check(model, data)

    def fit(self, task: Task, data: TaskData) -> Fitted:
        return _adapted(self.new_model(), data)

    def notes(self, result: Result, data: TaskData) -> list[str]:
        pipeline, rows = data.training.pipeline, data.training.target.rows
        if (limits := pipeline.limits(TARGET)) is None or not is_matrix(rows):
            return super().notes(result, data)
        counts = sum((is_wild(block, limits).sum(0) for block in blocks(rows)), np.zeros(rows.shape[1], int))
        counts[list(pipeline.repairs.left_out)] = 0
        names = listed(owner.column for owner, count in zip(feature_owners(pipeline), counts, strict=True) if count)
        note = f"Cells far from the rest of their column ({counts.sum():,}) are taken as gaps, in {names}. Check them."
        return [*super().notes(result, data), *([note] if names else [])]

    def shifts(self, data: TaskData) -> ShiftedColumns:
        """Against the rows that the old model was adapted to."""
        old, target = self.new_model(), data.target_domain
        if old.records is None:  # its rows have no columns
            return ShiftedColumns([], {"compared": 0, "shifted": 0}, {})
        if target.windows is not None and (profile := old.records.channels) is not None:
            channels = profile.moved(channel_statistics([target.windows]), target.windows.channel_names)
            entries, drawn = [each.entry for each in channels], drawn_windows([], target.unlabelled(), channels)
            counts = {"compared": target.windows.shape[1], "shifted": len(entries)}
            return ShiftedColumns(entries[:_MOST_LISTED], counts, {}, drawn)
        moved = old.records.target.moved(target.rows, old.pipeline)
        return ShiftedColumns(
            moved[:_MOST_LISTED], {"compared": sum(1 for _ in target.typed_columns()), "shifted": len(moved)}, {}
        )


@dataclasses.dataclass(frozen=True)
class SourceFreeJob:
    """Takes further answers for a run of the adapt command, in this process."""

    batch: NextBatch
    answers: Answers

    def answered(self, earlier: Result, labels: Any) -> Result:
        task, config = self.batch.tasks()[0], completed(earlier.setup.config)
        new, notes = read_answers(labels, self.batch.task_data(task, earlier.seed, self.answers), config["data"])
        job = dataclasses.replace(self, answers=self.answers.updated(new))
        data = self.batch.task_data(task, earlier.seed, job.answers)
        fitted = _adapted(self.batch.model, data)
        fitted = fitted if config["keep_source_rows"] else fitted.without_source_rows()
        result = fitted.assessed(data, answered_setup(earlier.setup, notes), config["labels_to_ask"], earlier.shifts)
        return dataclasses.replace(result, refitter=job)
