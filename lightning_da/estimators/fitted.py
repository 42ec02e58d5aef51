"""A model and its baseline as they come from fitting, on their way to a :class:`Result`."""

import copy
import dataclasses
from typing import NamedTuple

from lightning_da.core.expectation import Expectation, certainty
from lightning_da.evaluation.assessment import Predicted, TaskData, assess
from lightning_da.evaluation.result import Fitting, Result, Setup
from lightning_da.evaluation.shifted_columns import ShiftedColumns
from lightning_da.methods.base import Method


class Fitted(NamedTuple):
    model: Method
    baseline: Method | None
    """The model itself, if that does not adapt."""
    fitting: Fitting
    reasons: list[str] | None = None
    """How it was adapted, if the model does not say so itself."""

    @property
    def separate_baseline(self) -> Method | None:
        return None if self.baseline is self.model else self.baseline

    def without_source_rows(self) -> "Fitted":
        """The baseline is copied first, since other tasks may share it."""
        self.model.forget_source_rows()
        if self.separate_baseline is None:
            return self
        return self._replace(baseline=copy.deepcopy(self.separate_baseline).forget_source_rows())

    def at_level(self, level: float | None) -> "Fitted":
        """With both models' intervals at that level, if there is one."""
        if level is None:
            return self
        model, other = self.model.at_level(level), self.separate_baseline
        return self._replace(model=model, baseline=other.at_level(level) if other else self.baseline and model)

    def assessed(
        self,
        data: TaskData,
        setup: Setup,
        labels_to_ask: int,
        shifts: ShiftedColumns | None = None,
        predicted: Predicted | None = None,
    ) -> Result:
        """What :func:`assess` gives, with how the model was come by. The model keeps the estimate."""
        if predicted is None:
            target, baseline = data.target_domain.unlabelled(), self.separate_baseline
            predicted = Predicted(self.model.predict(target), None if baseline is None else baseline.predict(target))
        result = assess(
            self.model, data, self.baseline, labels_to_ask=labels_to_ask, predicted=predicted, shifts=shifts
        )
        if (estimate := result.estimate) is not None:
            self.model.expected = Expectation(estimate.value, estimate.low, estimate.high, certainty(predicted.model))
        adaptation = dataclasses.replace(result.adaptation, reasons=result.adaptation.reasons or self.reasons or [])
        return dataclasses.replace(result, adaptation=adaptation, fitting=self.fitting, setup=setup)
