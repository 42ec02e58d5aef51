"""The interval round a predicted value. docs/regression.md says what it does and does not guarantee."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from lightning_da.core.folds import fold_numbers
from lightning_da.core.linalg import leading_axes
from lightning_da.core.outcome import Classes
from lightning_da.core.schema import TARGET
from lightning_da.core.values import COVERAGE, Values
from lightning_da.data.training_data import TrainingData
from lightning_da.inputs.drift import Profile
from lightning_da.methods.heads.base import Inference, Model, PredictionHead

if TYPE_CHECKING:
    from lightning_da.witness.values import ValueWitness

_AXES, _FLOOR = 32, 0.01
_NORMAL = 1.645
_FARTHEST = 3.0
_LEAST_SHAPE = 0.4
_PRIOR_ANSWERS = 5
"""The interval before any answer counts for this many of them."""


class Errors(NamedTuple):
    """Of some labelled rows, from models that did not see them."""

    features: Tensor
    predicted: Tensor
    truth: Tensor
    groups: np.ndarray | None = None
    weights: Tensor | None = None


class Interval(PredictionHead):
    """A split-conformal interval from the source's errors at that size of prediction, widened for the shift.

    A row's part of the shift is how far its features lie outside the source's. The domain's part is the same for all.
    Widths are in deviations of the labels.
    """

    names = ("half_width",)
    centre: Tensor
    axes: Tensor
    whitening: Tensor
    """With ``centre`` and ``axes``, the source's features as a Gaussian."""
    residual_variance: Tensor
    """The variance that the axes leave."""
    usual_distance: Tensor
    """The squared Mahalanobis distance that 90% of the source's rows stay within."""
    width_at_zero: Tensor
    width_slope: Tensor
    least_width: Tensor
    """On the source, the half width is a line in the predicted value, and at least this."""
    shift_width: Tensor
    """The domain's part."""
    answer_factor: Tensor
    """What the answers scale the whole width by."""

    def __init__(self) -> None:
        super().__init__()
        for name in ("centre", "axes", "whitening"):
            self.register_buffer(name, torch.zeros(0))
        for name in ("width_slope", "least_width", "shift_width"):
            self.register_buffer(name, torch.zeros(()))
        for name in ("residual_variance", "usual_distance", "answer_factor"):
            self.register_buffer(name, torch.ones(()))
        self.register_buffer("width_at_zero", torch.tensor(_NORMAL))

    @classmethod
    def applies_to(cls, model: Model) -> bool:
        return model.schema.is_regression

    def fit(self, model: Model, data: TrainingData) -> None:
        """For a model whose errors are known only on rows that it was fitted to, which understate them.

        So they are enlarged to those of the witness on held-out rows. The answers can only widen the interval.
        """

        def predict(rows: Tensor, domain: int) -> tuple[Tensor, Tensor]:
            inference = model.infer(rows.to(model.device, model.dtype), domain)
            return inference.features, inference.outputs[:, 0]

        from lightning_da.witness.values import value_witness  # predicting must not import scikit-learn

        is_flat = len(data.schema.row_shape) == 1
        witness = value_witness(data, None if is_flat else lambda rows: predict(rows, TARGET)[0])
        sample = witness.sample
        sources = zip(data.sources, sample.source_rows, strict=True)
        parts = [predict(rows, source.domain) for source, chosen in sources for _, rows in source.chunks(chosen)]
        features, predicted = (torch.cat(each) for each in zip(*parts, strict=True))
        on_target = _on_target(witness, data, lambda rows: predict(rows, TARGET)[1])
        truth = sample.labels.to(predicted)
        errors = truth - predicted
        enlarged = predicted + max(1, witness.noise / (errors.square().mean().sqrt().item() + 1e-9)) * errors
        weights = torch.from_numpy(sample.weights)
        self.calibrate(Errors(features, predicted, enlarged, sample.groups, weights), data.schema.seed)
        self._widen(witness, on_target, counted=max(0.0, errors.square().mean().item() - witness.noise**2))
        if data.answers:
            answered = Errors(*predict(data.answered_rows, TARGET), data.answered_labels.to(truth))
            self.recalibrate(answered, may_narrow=False)

    def calibrate(self, source: Errors, seed: int, offset_error: float = 0) -> None:
        """Fit to held-out errors on the source. :meth:`allow_for_shift` comes next.

        Args:
            offset_error: The standard error of an offset that all predictions share.
        """
        sizes, predicted = (source.truth - source.predicted).abs(), source.predicted
        moved = predicted - predicted.mean()
        slope = (moved @ sizes) / (moved @ moved + 10 * moved.square().mean() + 1e-12)
        level, least = sizes.mean() - slope * predicted.mean(), _LEAST_SHAPE * sizes.mean() + 1e-6
        factor = _conformal(sizes / (level + slope * predicted).clamp(min=least), source.weights)
        self.width_at_zero, self.width_slope, self.least_width = factor * level, factor * slope, factor * least

        halves = fold_numbers(len(sizes), 2, seed, groups=source.groups)
        known, held = source.features[halves == 0], source.features[halves == halves.max()]
        self.centre = known.mean(0)
        self.axes = leading_axes(known - self.centre, max(1, min(_AXES, len(known) // 4)), seed)
        variances = ((known - self.centre) @ self.axes).square().mean(0)
        floor = _FLOOR * variances.mean() + 1e-30
        self.whitening = (variances + floor).rsqrt()
        self.residual_variance = self._parts(held)[1].mean() + floor
        self.usual_distance = self._distances(held).quantile(COVERAGE) + 1e-6
        self.shift_width = predicted.new_tensor(_NORMAL * offset_error)
        self.answer_factor = predicted.new_ones(())

    def allow_for_shift(self, data: TrainingData, predict: Callable[[Tensor], Tensor]) -> None:
        """Widen by what shifts like this one have cost on other data, and on any trials among the sources.

        Args:
            predict: From target rows that have passed the pipeline to standardised values of shape (rows,).
        """
        from lightning_da.witness.values import value_witness

        witness = value_witness(data)
        self._widen(witness, _on_target(witness, data, predict))

    def _widen(self, witness: "ValueWitness", predicted: np.ndarray, counted: float = 0) -> None:
        """``counted`` is the part of the squared disagreement that the model's errors on the source show already."""
        from lightning_da.witness.ranges import interval_allowance

        signs = witness.signs(predicted)
        signs = signs._replace(disagreement=max(0.0, signs.disagreement**2 - counted) ** 0.5)
        allowance = interval_allowance(signs, witness.trials(predicted))
        self.shift_width = self.shift_width.hypot(self.shift_width.new_tensor(allowance))

    def retarget(self, data: TrainingData, old_target: Profile) -> None:
        """Allow for the column that moved most. The domain's part never shrinks without answers."""
        from lightning_da.witness.ranges import interval_allowance
        from lightning_da.witness.values import ErrorSigns

        if moved := old_target.moved(data.target.rows, data.pipeline):
            self.shift_width.clamp_(
                min=interval_allowance(ErrorSigns(0, 0, 0, separation=moved[0]["size"], extrapolation=0))
            )

    def recalibrate(self, answered: Errors, may_narrow: bool) -> None:
        """Scale the interval so that it holds 90% of the answers. The fewer they are, the less it moves."""
        ratios = (answered.truth - answered.predicted).abs() / self._half_width(answered.features, answered.predicted)
        trust = len(ratios) / (len(ratios) + _PRIOR_ANSWERS)
        factor = 1 + trust * (_conformal(ratios).item() - 1)
        self.answer_factor *= factor if may_narrow else max(factor, 1)

    def source_error(self, predicted: Tensor) -> Tensor:
        """The deviation of the source's errors, at these predictions."""
        return torch.maximum(self.width_at_zero + self.width_slope * predicted, self.least_width) / _NORMAL

    def _parts(self, features: Tensor) -> tuple[Tensor, Tensor]:
        centred = features - self.centre
        along = centred @ self.axes
        return (along * self.whitening).square().sum(1), (centred - along @ self.axes.T).square().sum(1)

    def _distances(self, features: Tensor) -> Tensor:
        along, across = self._parts(features)
        return along + across / self.residual_variance

    def _half_width(self, features: Tensor, predicted: Tensor) -> Tensor:
        own = _NORMAL * self.source_error(predicted)
        if len(self.centre):
            own = own * (self._distances(features) / self.usual_distance).sqrt().sqrt().clamp(1.0, _FARTHEST)
        return self.answer_factor * (own.square() + self.shift_width.square()).sqrt()

    def forward(self, inference: Inference) -> Tensor:
        return self._half_width(inference.features, inference.outputs[:, 0])[:, None]

    def columns(self, own: Tensor, activated: Tensor, outcome: Classes | Values) -> dict[str, Tensor]:
        value, half, in_units = activated[:, 0].double(), own[:, 0].double(), cast(Values, outcome).in_label_units
        return {"lower": in_units(value - half), "upper": in_units(value + half)}


def _conformal(ratios: Tensor, weights: Tensor | None = None) -> Tensor:
    """What one more of them, of average weight, stays below with the promised probability; of too few, the largest."""
    ordered, order = ratios.sort()
    counts = torch.ones(len(ratios), dtype=torch.float64) if weights is None else weights.cpu().double()[order.cpu()]
    position = torch.searchsorted(counts.cumsum(0) / counts.mean(), (len(ratios) + 1) * COVERAGE - 1e-9)
    return ordered[min(int(position), len(ratios) - 1)]


def _on_target(witness: "ValueWitness", data: TrainingData, predict: Callable[[Tensor], Tensor]) -> np.ndarray:
    """The predictions for the witness's sample of the target, of shape (rows, 1)."""
    return torch.cat([predict(rows).cpu() for _, rows in data.target.chunks(witness.sample.target_rows)])[
        :, None
    ].numpy()
