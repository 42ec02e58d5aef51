"""The policy for a fitted ``auto`` and new target rows, with only a summary of the source.

Far less can be checked than with the source, so it changes less.
"""

from typing import TYPE_CHECKING

from torch import Tensor

from lightning_da.core.schema import MEASUREMENT, POPULATION, SHIFT_KEY, TARGET, UNKNOWN
from lightning_da.data.training_data import TrainingData
from lightning_da.inputs.encoding.encoding import Encoded
from lightning_da.methods.auto import limits
from lightning_da.methods.auto.adapters.columns import columns_of, distinct_values
from lightning_da.methods.auto.adapters.correction import Correction
from lightning_da.methods.auto.base_policy import ALIGNMENT, ANSWERS, SELF_TRAINING
from lightning_da.methods.auto.calibration import Calibration
from lightning_da.methods.auto.problem import target_sample
from lightning_da.methods.auto.values.policy import recalibrate, shift_length
from lightning_da.methods.companions.spread import Spread
from lightning_da.methods.self_training.labelled_rows import LabelledRows
from lightning_da.methods.self_training.teacher import self_training

if TYPE_CHECKING:
    from lightning_da.methods.auto.auto import Auto

_MOST_STEPS = 20


class Following:
    def __init__(self, model: "Auto", data: TrainingData) -> None:
        assert model.records is not None
        self.model, self.data, self.summary = model, data, model.records.source
        _, rows, self.answered = target_sample(data, model.max_rows, model.device)
        self.rows, self.reasons = rows.to(model.device, model.dtype), list[str]()
        self.shift = model.shift or data.schema.origin.get(SHIFT_KEY, UNKNOWN)
        self.is_table = data.pipeline.has_categories or data.schema.n_features < limits.NARROW
        self.has_clusters = limits.are_clusters(self.summary.clustering, data.schema.n_features)

    def run(self) -> list[str]:
        model, trained = self.model, False
        if model.linear is not None or len(self.rows) < limits.FEWEST_TEXTS:
            self.reasons.append("Without the source, nothing is learned from unlabelled text, or from so few rows.")
        else:
            self._align(self.data.labelled_sample(model.max_rows)[0].to(self.rows) * model.scale)
            trained = self._self_train()
        if self.answered is not None:
            self._note(ANSWERS)
            if not trained:
                self._correct()
        return self.reasons

    def _note(self, adapter: str) -> None:
        self.model.adapters = [*(name for name in self.model.adapters if name != adapter), adapter]

    def _align(self, source: Tensor) -> None:
        model, rows = self.model, self.model.aligned(self.rows, TARGET)
        movable = distinct_values(rows[:1000]) > _MOST_STEPS
        for column in columns_of(self.data.pipeline.encoding, None, len(movable)):
            movable[column.span] &= column.levels is None
        offset = (source.mean(0) - rows.mean(0)) * movable
        if self.shift == UNKNOWN and movable.any() and not self.has_clusters and not self.is_table:
            moved = shift_length(source[:, movable], offset[movable], self.data.schema.seed) > limits.INSTRUMENT
        else:
            moved = self.shift == MEASUREMENT
        if moved:
            model.offset = model.offset + offset
            self._note(ALIGNMENT)
            self.reasons.append("Each measured column gets the source's mean, as an instrument has moved.")
        elif self.shift != POPULATION:
            self.reasons.append(
                "The columns are not realigned. If an instrument has moved, set data.shift=measurement."
            )

    def _self_train(self) -> bool:
        model = self.model
        before = model.classify_in(model.embed(self.rows, TARGET), TARGET).softmax(1)
        trained, reasons = self_training(self.summary, self.data, model.aligned(self.rows, TARGET), before, model.scale)
        self.reasons += reasons
        if trained is None:
            return False
        trained.keep(kept := LabelledRows(), self.answered, keeps_source=False)
        model.take_labelled_rows(kept, Calibration().to(self.rows))
        self._note(SELF_TRAINING)
        return True

    def _correct(self) -> None:
        model, answered = self.model, self.answered
        assert answered is not None
        chunk = Encoded(self.data.target.rows, self.data.target.words).take(self.data.answers.rows)
        outputs = model.outputs(chunk._replace(rows=chunk.rows.to(model.device)))
        rows = self.rows if model.linear is not None else model.aligned(self.rows, TARGET)
        noise = model.doubt.source_error(outputs[:, 0]) if isinstance(model.doubt, Spread) else None
        correction = Correction().fit(outputs[None], rows[answered.rows], answered.labels, rows, self.is_table, noise)
        model.corrections.append(correction)
        if isinstance(model.doubt, Spread):
            recalibrate(model.doubt, rows[answered.rows], answered.labels, correction.left_out)
        self.reasons.append(f"The answers put {1 - correction.unchanged:.0%} of the weight on changing the model.")
