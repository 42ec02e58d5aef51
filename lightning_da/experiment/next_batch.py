"""The job behind ``python -m lightning_da.adapt``: a saved model, new rows, and no source."""

import dataclasses
import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import torch

from lightning_da.core.errors import InputError, check_choice
from lightning_da.core.schema import SHIFTS, TARGET, UNKNOWN, Schema
from lightning_da.data.domain import Domain
from lightning_da.data.naming import names_of_files
from lightning_da.data.tasks import Paths, Task, TaskSet
from lightning_da.data.training_data import TrainingData
from lightning_da.evaluation.shifted_columns import ShiftedColumns
from lightning_da.experiment.run_files import digest_of
from lightning_da.experiment.spec import REFIT_OBJECTIVES
from lightning_da.experiment.transfer import Fitted, TaskRunner
from lightning_da.inputs.contents import Request
from lightning_da.inputs.labels import merged_spellings
from lightning_da.inputs.readers.formats import check_exists
from lightning_da.inputs.rows import count_gaps
from lightning_da.methods.auto.auto import Auto
from lightning_da.methods.base import Method
from lightning_da.methods.following import followed, next_data, records_of
from lightning_da.storage.loading import load_method
from lightning_da.storage.predicting import find_checkpoint

_MOST_LISTED = 100


class _Data(NamedTuple):
    """What a job reads of a DataModule."""

    training: TrainingData
    target_domain: Domain

    @property
    def schema(self) -> Schema:
        return self.training.schema


class NextBatch(TaskSet):
    """New rows for a saved model, read as its training files were.

    Args:
        checkpoint: A model.ckpt, or a run's folder that holds just one.
        input: The new rows. Any labels in them are only used for scoring.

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
        self._notes: list[str] = []

    @cached_property
    def model(self) -> Method:
        records_of(model := load_method(self.checkpoint))
        return model

    def tasks(self) -> list[Task]:
        schema, name = self.model.schema, names_of_files([self.path], 0)[0]
        return [Task((schema.target_name,), f"{name} (new)" if name in schema.source_names else name)]

    def read(self, name: str) -> Domain:
        check_exists(self.path)
        pipeline, schema = self.model.pipeline, self.model.schema
        new = pipeline.read(self.path, TARGET, self.model.device, adapting=True, **self.reading)
        labels = new.labels
        if labels is not None and not schema.is_regression:
            labels = merged_spellings([np.array(schema.classes), labels])[0][1]
            if new.paths is not None and not set(map(str, schema.classes)) & set(map(str, labels)):  # type: ignore[arg-type]
                labels = None  # its folders are dates or cameras
        gaps = count_gaps(new.rows.rows)  # type: ignore[arg-type]
        self._notes = new.notes + [f"{self.path.name}: missing values ({gaps}) were filled as before."] * bool(gaps)
        domain = Domain(name, new.rows.rows, labels, new.ids, schema.columns).with_paths(new.paths)
        if pipeline.encoding is not None:
            domain = domain.encoded(new.rows, schema.columns, new.columns or [], pipeline.encoding.digest)
        return domain.with_values() if schema.is_regression else domain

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

    def answers_request(self) -> Request:
        options = self.model.schema.origin.get("files", {}).get("options", {}) | self.reading
        return dataclasses.replace(
            super().answers_request(), encoding=options.get("encoding"), decimal=options.get("decimal")
        )

    def datamodule(
        self,
        task: Task | None = None,
        seed: int | None = None,
        dtype: torch.dtype = torch.float32,
        own_labels: bool = False,
    ) -> Any:
        task = task or self.tasks()[0]
        target = self.domain(task.target)
        return _Data(next_data(self.model, target.unlabelled(), self.answers(task), self.shift, seed or 0), target)


class AdaptRunner(TaskRunner):
    """The model that it starts from is the baseline."""

    def new_model(self) -> Method:
        return cast(NextBatch, self.task_set).model.to(self.cluster.device)

    def check(self, model: Method, data: TrainingData) -> None:
        if self.objective in REFIT_OBJECTIVES:
            raise InputError(f"objective={self.objective} needs the source. Choose another objective.")
        super().check(model, data)

    def fit(self, task: Task, data: Any) -> Fitted:
        old, start = self.new_model(), time.perf_counter()
        model, reasons = followed(old, data.training)
        details = {"steps": 0, "fit_seconds": round(time.perf_counter() - start, 2)}
        return Fitted(model, old, details | ({} if isinstance(model, Auto) else {"reasons": reasons}), [])

    def shifts(self, data: Any) -> ShiftedColumns:
        """Against the rows that the old model was adapted to."""
        old, target = self.new_model(), data.target_domain
        moved = records_of(old).target.moved(target.rows, old.pipeline)
        return ShiftedColumns(
            moved[:_MOST_LISTED], {"compared": sum(1 for _ in target.typed_columns()), "shifted": len(moved)}, {}
        )
