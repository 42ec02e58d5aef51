"""One task in this process: fit, assess, and fit again when answers come."""

import dataclasses
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from lightning_da.data.files import Files
from lightning_da.data.tasks import Task
from lightning_da.estimators.configs import IN_MEMORY
from lightning_da.estimators.fitted import Fitted
from lightning_da.estimators.given_answers import read_answers
from lightning_da.estimators.recipe import Recipe
from lightning_da.evaluation.assessment import TaskData
from lightning_da.evaluation.result import Fitting, Result, Setup
from lightning_da.evaluation.shifted_columns import ShiftedColumns
from lightning_da.evaluation.wording import class_notes
from lightning_da.methods.base import Method
from lightning_da.training.modules import PairedDataModule

if TYPE_CHECKING:
    import pandas as pd


@dataclasses.dataclass(frozen=True)
class Job:
    recipe: Recipe
    data: PairedDataModule
    setup: Setup
    index: "pd.Index | None" = None
    """The target's, if it came as a DataFrame."""

    @property
    def task_data(self) -> TaskData:
        return TaskData(self.data.training, self.data.source_domains, self.data.target_domain, self.index)

    def fit(self) -> tuple[Method, Fitting]:
        model, start = self.recipe.new_model(), time.perf_counter()
        steps = self.recipe.train(model, self.data)
        return model, Fitting(steps, round(time.perf_counter() - start, 2))

    def result(self, model: Method, fitting: Fitting, shifts: ShiftedColumns | None = None) -> Result:
        """Fit the baseline of what :meth:`fit` gave, and assess both."""
        fitted = Fitted(model, self.recipe.baseline_of(model, self.data), fitting).at_level(self.recipe.level)
        fitted = fitted if self.recipe.keep_source_rows else fitted.without_source_rows()
        result = fitted.assessed(self.task_data, self.setup, self.recipe.labels_to_ask, shifts)
        setup = dataclasses.replace(self.setup, notes=list(dict.fromkeys([*self.setup.notes, *class_notes(result)])))
        return dataclasses.replace(result, setup=setup, refitter=self)

    def with_fingerprints(self) -> "Job":
        """By which a saved result tells whether it is given the same data again."""
        found = {domain.name: domain.fingerprint() for domain in (*self.data.source_domains, self.data.target_domain)}
        return dataclasses.replace(self, setup=dataclasses.replace(self.setup, fingerprints=found))

    def with_answers(self, labels: Any) -> "Job":
        """With ``labels`` added to its answers."""
        answers, notes = read_answers(labels, self.task_data, self.setup.config["data"])
        data = self.data.with_answers(self.data.training.answers.updated(answers))
        return dataclasses.replace(self, data=data, setup=answered_setup(self.setup, notes))

    def answered(self, earlier: Result, labels: Any) -> Result:
        job = self.with_answers(labels)
        return job.result(*job.fit(), shifts=earlier.shifts)


def answered_setup(setup: Setup, notes: list[str]) -> Setup:
    """Its config no longer names all the answers."""
    config = setup.config | {"data": setup.config["data"] | {"answers": IN_MEMORY}}
    return dataclasses.replace(setup, config=config, notes=[*setup.notes, *notes])


def target_index(given: Mapping[str, Any], task_set: Files, task: Task) -> "pd.Index | None":
    """The target rows' index, if ``given``, the arguments of :class:`Files`, has them in a pandas DataFrame."""
    windows = task_set.domain(task.target).windows
    if windows is not None and windows.spans:  # a log's rows are steps, and the target's are windows
        return None
    table: Any = given.get("source") if given.get("target") is None else given["target"]
    table = table[0] if isinstance(table, list | tuple) else table
    return table.index[task_set.target_positions(task)] if hasattr(table, "iloc") else None
