"""A model that was fitted elsewhere, as one of the package's methods."""

import copy
import dataclasses
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from lightning_da.core.distributed import Group
from lightning_da.core.errors import InputError
from lightning_da.core.outcome import Predictions
from lightning_da.core.schema import TARGET
from lightning_da.core.values import ValuePredictions, Values
from lightning_da.data.answers import Answers, LeftOut
from lightning_da.data.domain import Domain
from lightning_da.data.outside import Outputs
from lightning_da.data.outside import one_hot as certain
from lightning_da.data.training_data import TrainingData
from lightning_da.inputs.encoding.encoding import Encoded
from lightning_da.inputs.encoding.words import Counts
from lightning_da.inputs.later_files import LaterFile
from lightning_da.inputs.row_domains import OWN, DomainChoice, RowDomains, positions_by_domain
from lightning_da.inputs.rows import chunk_indices
from lightning_da.methods.auto.adapters.answers import ANSWERS
from lightning_da.methods.auto.auto import Auto
from lightning_da.methods.auto.corrections import Corrections
from lightning_da.methods.auto.gaussian_processes import fit_regression
from lightning_da.methods.auto.solving import solve
from lightning_da.methods.base import Method
from lightning_da.methods.chunks import evaluating
from lightning_da.methods.heads.base import Inference
from lightning_da.methods.heads.interval import Errors, Interval
from lightning_da.methods.outside.calling import as_table, check_model
from lightning_da.methods.outside.model import OutsideModel
from lightning_da.methods.target_sample import target_sample

_CHUNK_ROWS, _FEWEST_ROWS, _CELLS = 1000, 200, 2**23
_LEAST_PROBABILITY = 1e-4
_SHARPNESSES = torch.logspace(-1.5, 1, 26)
_LEAD = 1.001
"""The factor by which the model's own class stays ahead of one that the second opinion prefers."""


class Assessed(Auto):
    """Your own model's predictions, as they are until answers correct them. :func:`assess` makes one.

    The answers are regressed as ``auto``'s are. That regression may start from your model's predictions, or from a
    second opinion: ``auto`` itself, which is fitted on the source when the first answers come.
    A checkpoint holds the correction and the second opinion, and never your model.

    Args:
        adapt: ``False`` ignores the answers.

    Examples:
        >>> import numpy as np
        >>> from lightning_da import assess
        >>> rows = np.random.default_rng(0).normal(size=(60, 2))
        >>> model = assess(lambda given: given[:, 0] > 0, rows[:30], rows[30:], rows[:30].sum(1) > 0).model
        >>> model.predict(np.array([[2.0, 0.0], [-2.0, 0.0]])).labels.tolist()
        [True, False]
    """

    needs_raw_rows, source_free, takes_names = True, False, False
    sharpness: Tensor
    """The power that makes your model as sure, on the mean, as the second opinion is."""

    def __init__(self, adapt: bool = True) -> None:
        super().__init__(adapt=adapt)
        self.outside: OutsideModel | None = None

    def build(self) -> None:
        super().build()
        self.corrections = Corrections()
        self.register_buffer("sharpness", torch.ones(()))

    def around(self, model: Any) -> Self:
        """Give a loaded checkpoint the model that was assessed, so that it predicts again."""
        check_model(model)
        self.outside = dataclasses.replace(self._outside, model=model)
        return self

    @property
    def _outside(self) -> OutsideModel:
        if self.outside is None:
            raise InputError("This model has assessed nothing yet. Use lightning_da.assess(model, source, target).")
        return self.outside

    @property
    def can_predict_anew(self) -> bool:
        return self._outside.model is not None

    def baseline(self) -> "Assessed | None":
        return self.sibling(Assessed)(adapt=False) if self.adapt else None

    # Fitting

    def attach(self, data: TrainingData) -> None:
        if data.target_domain is None or data.target_domain.outside is None:
            raise InputError("This model needs another's predictions. Use lightning_da.assess, or data=predictions.")
        super().attach(data)
        self.outside = cast(OutsideModel, data.target_domain.outside.model)

    def solve(self, data: TrainingData) -> None:
        assert data.target_domain is not None
        given, interval = self._outputs(data.target_domain), getattr(self.heads, "interval", None)
        self.corrections, self.left_out, self.adapters, self.reasons = Corrections(), None, [], []
        if isinstance(interval, Interval):
            interval.fit_to_outside(data, given.predicted, self.device)
        if not (data.answers and self.adapt):
            return
        if "second opinion" not in data.shared:
            data.shared["second opinion"] = solve(self._problem(data.with_answers(Answers()))).stages
        self.stages = data.shared["second opinion"]
        size = min(self.max_rows, max(_FEWEST_ROWS, _CELLS // math.prod(self.schema.row_shape)))
        chosen, rows, answered = target_sample(data, size, self.device)
        assert answered is not None
        rows, words = rows.to(self.device, self.dtype), data.target.words
        second = self._second_opinion(rows, None if words is None else words[chosen])
        outputs, outcome = given.part(chosen), self.schema.outcome
        if not self.schema.is_regression:
            self.sharpness = _matching_sharpness(self._logits(outputs), second[0])
        readings, answers = self._readings(outputs, second), outcome.as_vectors(answered.labels).to(rows)
        fit = fit_regression(rows, readings, answered.rows, answers, rows.new_zeros(outcome.width), self.schema.seed)
        self.corrections.append(fit.regression)
        taken = answered.rows[fit.taken]
        if isinstance(interval, Interval):
            errors = Errors(rows[taken], fit.left_out[:, 0], answers[fit.taken, 0])
            interval.recalibrate(errors, may_narrow=True)
        before, after = (self._activated(each) for each in (readings[0, taken], fit.left_out))
        self.left_out = LeftOut(data.answers.rows[fit.taken.cpu().numpy()], before, after)
        self.adapters, self.reasons = [ANSWERS], [_weights(fit.shares.tolist(), len(second))]

    def _activated(self, outputs: Tensor) -> np.ndarray:
        """Probabilities, or values in the labels' unit."""
        outcome = self.schema.outcome
        found = outcome.in_label_units(outputs[:, 0]) if isinstance(outcome, Values) else outputs.softmax(1)
        return found.cpu().numpy()

    # What the correction starts from

    def _probabilities(self, outputs: Outputs) -> np.ndarray:
        """In the order of ``self.classes``."""
        if outputs.probabilities is None:
            return certain(outputs.predicted, self.classes)
        ordered = np.zeros((len(outputs.predicted), len(self.classes)))
        ordered[:, self.outcome.encode(np.asarray(self._outside.meaning.classes)).numpy()] = outputs.probabilities
        return ordered

    def _logits(self, outputs: Outputs) -> Tensor:
        return self.sharpness.new_tensor(self._probabilities(outputs)).clamp(min=_LEAST_PROBABILITY).log()

    def _second_opinion(self, rows: Tensor, words: "Counts | None") -> Tensor:
        """``auto``'s outputs under each reading of the shift, of shape (readings, n, outputs)."""
        parts = []
        for start in range(0, len(rows), _CHUNK_ROWS):
            chunk, width = slice(start, start + _CHUNK_ROWS), self.schema.outcome.width
            own = None if words is None else words[chunk]
            parts.append(self.stages.readings(self.stages.aligned(rows[chunk]), width, own))
        return torch.cat(parts, 1)

    def _readings(self, outputs: Outputs, second: Tensor) -> Tensor:
        """Your model's outputs, followed by the second opinion's.

        A classifier may be too sure, or give no probabilities, and the estimate with answers rests on them. So the
        first reading, which stands unless the answers speak against it, has your model's classes with the mean
        probabilities of both models.
        """
        encoded = self.outcome.encode(outputs.predicted).to(second.device)
        if self.schema.is_regression:
            return torch.cat([encoded.to(second)[None, :, None], second])
        logits, width = self._logits(outputs), second.shape[2]
        mean = ((self.sharpness * logits).softmax(1) + second[0].softmax(1)) / 2
        is_own = one_hot(encoded, width + 1)[:, :width].bool()
        kept = torch.where(is_own, torch.maximum(mean, _LEAD * mean.masked_fill(is_own, 0).amax(1, True)), mean)
        return torch.cat([kept.log()[None], logits[None], second])

    # Predicting

    def embed(self, rows: Tensor, domain: int) -> Tensor:
        return rows.flatten(1)

    def infer(self, rows: Tensor, domain: int, words: "Counts | None" = None) -> Inference:
        raise InputError(
            "This model corrects the predictions of your own, so it cannot be exported or run on encoded rows. "
            "Give model.predict the rows as your own model takes them."
        )

    def predict(self, rows: Any, domain: DomainChoice = OWN, group: Group = None, *, level: float | None = None) -> Any:
        """Your model's predictions, with what the answers taught.

        Args:
            rows: As your model takes them, or a file. Where stored predictions stood in for it, with those columns.
            domain: As for the package's own models. Rows of a source are not corrected.
            group: Not used: every rank predicts every row.
            level: For values, as for :meth:`at_level`.
        """
        if level is not None:
            return self.at_level(level).predict(rows, domain)
        if isinstance(rows, str | Path):
            new = LaterFile(self.pipeline, Path(rows).expanduser(), TARGET, str(self.device)).whole()
            rows = new.table or new.rows
        outputs = self._outputs(rows)
        if (own := RowDomains.given(rows, domain, self.pipeline)) is None:
            return self._corrected(outputs, rows, cast(str, domain))
        encoded, positions = self._encoded(rows, "target"), positions_by_domain(own.names, len(outputs.predicted))
        parts = [self._corrected(outputs.part(at), encoded.part(at), name) for name, at in positions.items()]
        order = np.concatenate(list(positions.values())).argsort()
        return type(parts[0])(*(np.concatenate(each)[order] for each in zip(*parts, strict=True)))

    def _outputs(self, rows: Any) -> Outputs:
        if isinstance(rows, Encoded) and self.pipeline.encoding is None:  # a file's plain numbers
            return self._outside(rows.rows)
        if not isinstance(rows, Domain):
            return self._outside(rows)
        if rows.outside is None:
            return self._outside(rows.table, rows.name)
        return rows.outside.outputs or self._outside(rows.outside.rows, rows.name)

    def predict_in_chunks(self, rows: Any, domain: str = "target") -> Iterator[Any]:
        yield self.predict(rows, domain)

    def _corrected(self, outputs: Outputs, rows: Any, domain: str) -> Predictions | ValuePredictions:
        """The predictions for ``rows``, raw or encoded, for which your model gave ``outputs``."""
        index, outcome = self.schema.domain_index(domain), self.schema.outcome
        corrects = bool(self.corrections) and index == TARGET
        if not corrects and not isinstance(outcome, Values):
            probabilities = self._probabilities(outputs)
            confidence = (probabilities * certain(outputs.predicted, self.classes)).sum(1)
            return Predictions(outputs.predicted, confidence, probabilities)
        encoded, parts = self._encoded(rows, domain), []
        with evaluating(self):
            for indices in chunk_indices(encoded.rows):
                chunk, own = encoded.take(indices), outputs.part(indices)
                features = self.pipeline(chunk.rows.to(self.device), index).to(self.dtype).flatten(1)
                if corrects:
                    readings = self._readings(own, self._second_opinion(features, chunk.words))
                    found = self.corrections[0](readings, features)
                else:
                    found = outcome.encode(own.predicted).to(features)[:, None]
                parts.append(self._scores(Inference(features, features, found)).cpu())
        decoded = self._decode(torch.cat(parts))
        if corrects:
            return decoded
        values = outputs.predicted  # which standardising would round, and which may be negative where no label is
        return ValuePredictions(values, np.minimum(decoded.lower, values), np.maximum(decoded.upper, values))

    def _encoded(self, given: Any, domain: str) -> Encoded:
        is_deep = isinstance(given, np.ndarray | Tensor) and given.ndim > 2 and self.pipeline.windowing is None
        return super()._encoded(given.reshape(len(given), -1) if is_deep else as_table(given), domain)

    # Keeping

    def forget_source_rows(self) -> Self:
        if not self.corrections:
            return self
        self.stages = copy.deepcopy(self.stages)  # the next round of answers shares them
        return Method.forget_source_rows(self)

    def get_extra_state(self) -> dict[str, Any]:
        return super().get_extra_state() | {"outside": self._outside.plain()}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        super().set_extra_state(state)
        self.outside = OutsideModel.of(state["outside"])


def _matching_sharpness(logits: Tensor, others: Tensor) -> Tensor:
    """The factor at which ``logits`` have the mean confidence of ``others``."""
    wanted = others.softmax(1).amax(1).mean()
    gaps = torch.stack([((each * logits).softmax(1).amax(1).mean() - wanted).abs() for each in _SHARPNESSES])
    return _SHARPNESSES.to(logits)[gaps.argmin()].clone()


def _weights(shares: list[float], second_readings: int) -> str:
    unchanged, *corrected, alone = shares
    own, second = sum(corrected[:-second_readings]), sum(corrected[-second_readings:])
    return (
        f"By their leave-one-out errors, the answers put {unchanged:.0%} of the weight on your model as it is, "
        f"{own:.0%} on correcting it, {second:.0%} on a second model that was fitted on the source, and {alone:.0%} "
        "on the answers alone."
    )
