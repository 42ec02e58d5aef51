"""The interval round a predicted value. docs/regression.md says what it does and does not guarantee."""

import warnings
from collections.abc import Callable
from statistics import NormalDist
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from lightning_da.core.folds import fold_numbers
from lightning_da.core.linalg import leading_axes
from lightning_da.core.outcome import Classes
from lightning_da.core.schema import TARGET
from lightning_da.core.values import COVERAGE, HIGHEST_LEVEL, Values
from lightning_da.data.training_data import TrainingData
from lightning_da.inputs.drift import Profile
from lightning_da.methods.heads.base import Inference, Model, PredictionHead

if TYPE_CHECKING:
    from lightning_da.witness.values import ErrorSigns, ErrorTrial, ValueWitness

_AXES, _FLOOR = 32, 0.01
_NORMAL = 1.645
_FARTHEST = 3.0
_LEAST_SHAPE = 0.4
_PRIOR_ANSWERS = 5
"""The interval before any answer counts for this many of them."""
_LEVELS = (*(percent / 100 for percent in range(1, 100)), 0.995, HIGHEST_LEVEL)
"""Those at which the quantiles of the source's errors are kept."""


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
    Widths are in deviations of the labels, and are fitted at the level of 90%. For another level, the source's part
    follows the quantiles of the source's errors, and the domain's part follows those of a normal distribution.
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
    quantiles: Tensor
    """Of the source's errors at each of ``_LEVELS``, over that at 90%. Checkpoints of earlier releases have none."""
    level: Tensor
    """The share of the true values that the intervals are to hold."""
    source_factor: Tensor
    shift_factor: Tensor
    """What that level scales each part by."""

    def __init__(self) -> None:
        super().__init__()
        for name in ("centre", "axes", "whitening", "quantiles"):
            self.register_buffer(name, torch.zeros(0))
        for name in ("width_slope", "least_width", "shift_width"):
            self.register_buffer(name, torch.zeros(()))
        for name in ("residual_variance", "usual_distance", "answer_factor", "source_factor", "shift_factor"):
            self.register_buffer(name, torch.ones(()))
        self.register_buffer("width_at_zero", torch.tensor(_NORMAL))
        self.register_buffer("level", torch.tensor(COVERAGE))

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

    def fit_to_outside(self, data: TrainingData, values: np.ndarray, device: torch.device) -> None:
        """For a model that was fitted elsewhere, and predicts these values for the target.

        Its errors on the source count unless they flatter it. The witness's held-out errors then take their place.
        """
        from lightning_da.witness.source_score import honest_predictions, source_signs
        from lightning_da.witness.values import value_witness

        witness = value_witness(data)
        sample, predicted = witness.sample, torch.from_numpy(honest_predictions(data, witness))
        parts = (each.to(device, sample.source.dtype) for each in (sample.source.flatten(1), predicted, sample.labels))
        features, predicted, truth = parts
        errors = Errors(features, predicted, truth, sample.groups, torch.from_numpy(sample.weights))
        self.to(device).calibrate(errors, data.schema.seed)
        on_target = data.schema.outcome.encode(values[sample.target_rows]).numpy()[:, None]
        signs, on_source = witness.signs(on_target), source_signs(data, witness)
        self._allow_for(signs if on_source is None else on_source.for_error(signs), witness.trials(on_target))

    def calibrate(self, source: Errors, seed: int, offset_error: float = 0) -> None:
        """Fit to held-out errors on the source. :meth:`allow_for_shift` comes next.

        Args:
            offset_error: The standard error of an offset that all predictions share.
        """
        sizes, predicted = (source.truth - source.predicted).abs(), source.predicted
        moved = predicted - predicted.mean()
        slope = (moved @ sizes) / (moved @ moved + 10 * moved.square().mean() + 1e-12)
        level, least = sizes.mean() - slope * predicted.mean(), _LEAST_SHAPE * sizes.mean() + 1e-6
        quantiles = _conformal(sizes / (level + slope * predicted).clamp(min=least), source.weights, _LEVELS)
        factor = quantiles[_LEVELS.index(COVERAGE)]
        self.quantiles = (quantiles + 1e-9) / (factor + 1e-9)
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
        self._allow_for(witness.signs(predicted).less_disagreement(counted), witness.trials(predicted))

    def _allow_for(self, signs: "ErrorSigns", trials: "list[ErrorTrial]") -> None:
        from lightning_da.witness.ranges import interval_allowance

        self.shift_width = self.shift_width.hypot(self.shift_width.new_tensor(interval_allowance(signs, trials)))

    def set_level(self, level: float) -> None:
        """From now on, give intervals that are to hold this share of the true values."""
        if len(self.quantiles) == 0 and level != COVERAGE:
            warnings.warn(
                f"The intervals stay at {COVERAGE:.0%}: this model was saved by an earlier release, which kept "
                "nothing for another level. Fit it again to choose one.",
                stacklevel=3,
            )
        elif len(self.quantiles):
            own = np.interp(level, [0, *_LEVELS], [0, *self.quantiles.tolist()])
            self.level, self.source_factor, self.shift_factor = (
                self.level.new_tensor(each) for each in (level, own, _deviations(level) / _deviations(COVERAGE))
            )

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
        ratios = (answered.truth - answered.predicted).abs() / self._half_width(
            answered.features, answered.predicted, 1, 1
        )
        trust = len(ratios) / (len(ratios) + _PRIOR_ANSWERS)
        factor = 1 + trust * (_conformal(ratios)[0].item() - 1)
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

    def _half_width(
        self, features: Tensor, predicted: Tensor, source_factor: Tensor | float, shift_factor: Tensor | float
    ) -> Tensor:
        own = source_factor * _NORMAL * self.source_error(predicted)
        if len(self.centre):
            own = own * (self._distances(features) / self.usual_distance).sqrt().sqrt().clamp(1.0, _FARTHEST)
        return self.answer_factor * (own.square() + (shift_factor * self.shift_width).square()).sqrt()

    def forward(self, inference: Inference) -> Tensor:
        return self._half_width(inference.features, inference.outputs[:, 0], self.source_factor, self.shift_factor)[
            :, None
        ]

    def columns(self, own: Tensor, activated: Tensor, outcome: Classes | Values) -> dict[str, Tensor]:
        value, half, in_units = activated[:, 0].double(), own[:, 0].double(), cast(Values, outcome).in_label_units
        return {"lower": in_units(value - half), "upper": in_units(value + half)}


def _conformal(ratios: Tensor, weights: Tensor | None = None, levels: tuple[float, ...] = (COVERAGE,)) -> Tensor:
    """What one more of them, of average weight, stays below with each probability.

    Of too few for 90%, the largest stands for that. Beyond what they can show, the tail is taken as normal.
    """
    ordered, order = ratios.sort()
    counts = torch.ones(len(ratios), dtype=torch.float64) if weights is None else weights.cpu().double()[order.cpu()]
    positions = torch.searchsorted(
        counts.cumsum(0) / counts.mean(), (len(ratios) + 1) * counts.new_tensor(levels) - 1e-9
    )
    reach = _deviations(max(COVERAGE, len(ratios) / (len(ratios) + 1)))
    beyond = ratios.new_tensor([max(1, _deviations(level) / reach) for level in levels])
    return ordered[positions.clamp(max=len(ratios) - 1)] * beyond


def _deviations(level: float) -> float:
    """A normal variable lies within this many standard deviations of its mean with that probability."""
    return NormalDist().inv_cdf((1 + level) / 2)


def _on_target(witness: "ValueWitness", data: TrainingData, predict: Callable[[Tensor], Tensor]) -> np.ndarray:
    """The predictions for the witness's sample of the target, of shape (rows, 1)."""
    return torch.cat([predict(rows).cpu() for _, rows in data.target.chunks(witness.sample.target_rows)])[
        :, None
    ].numpy()
