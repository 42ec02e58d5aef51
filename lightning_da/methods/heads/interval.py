"""The interval round a predicted value. docs/regression.md says what it does and does not guarantee."""

import math
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from lightning_da.core.folds import fold_numbers
from lightning_da.core.linalg import leading_axes
from lightning_da.core.outcome import Classes
from lightning_da.core.schema import TARGET
from lightning_da.core.values import COVERAGE, Values
from lightning_da.data.subsets import sample_indices, source_indices
from lightning_da.data.training_data import TrainingData
from lightning_da.inputs.drift import Profile
from lightning_da.methods.heads.base import Inference, Model, PredictionHead
from lightning_da.methods.shift import measure_shift

_ROWS = 2000
_AXES, _FLOOR = 32, 0.01
_NORMAL = 1.645
_FARTHEST = 3.0
_LEAST_SHAPE = 0.4
_UNSEEN = 0.7
"""In deviations of the labels: how far a shift that parts the domains wholly is taken to move the values."""
_PRIOR_ANSWERS = 5
"""The interval before any answer counts for this many of them."""


class Errors(NamedTuple):
    """Of some labelled rows, from models that did not see them."""

    features: Tensor
    predicted: Tensor
    truth: Tensor
    groups: np.ndarray | None = None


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

        So they are enlarged to those of a reference on held-out rows, plus half of the two's disagreement on the
        target. The answers can only widen the interval.
        """

        def predict(rows: Tensor, domain: int) -> tuple[Tensor, Tensor]:
            inference = model.infer(rows.to(model.device, model.dtype), domain)
            return inference.features, inference.outputs[:, 0]

        seed, parts = data.schema.seed, []
        chosen = source_indices(data.strata, _ROWS, seed)
        for source, labels, own in zip(data.sources, data.source_labels, chosen, strict=True):
            parts += [(*predict(rows, source.domain), labels[indices]) for indices, rows in source.chunks(own)]
        features, predicted, truth = (torch.cat(each).to(parts[0][0]) for each in zip(*parts, strict=True))
        groups = None
        if data.source_groups is not None:
            groups = np.concatenate([codes[own] for codes, own in zip(data.source_groups, chosen, strict=True)])
        is_flat = len(data.schema.row_shape) == 1
        rows = data.source_sample(_ROWS).rows if is_flat else features.cpu()
        chunks = [chunk for _, chunk in data.target.chunks(sample_indices(len(data.target), _ROWS, seed))]
        on_target = [predict(chunk, TARGET) for chunk in chunks]
        target_features, outputs = (torch.cat(each).cpu() for each in zip(*on_target, strict=True))
        target, errors = torch.cat(chunks) if is_flat else target_features, truth - predicted
        reference, opinions = _reference(rows, truth.cpu(), groups, target, seed)
        expected = math.sqrt(reference + min(1, (outputs - opinions).square().mean().item() / 2))
        enlargement = max(1, expected / (errors.square().mean().sqrt().item() + 1e-9))
        enlarged = Errors(features, predicted, predicted + enlargement * errors, groups)
        self.calibrate(enlarged, measure_shift(rows, target, seed).separation, seed)
        if data.answers:
            answered = Errors(*predict(data.answered_rows, TARGET), data.answered_labels.to(truth))
            self.recalibrate(answered, may_narrow=False)

    def calibrate(self, source: Errors, separation: float, seed: int, offset_error: float = 0) -> None:
        """Fit to held-out errors on the source.

        Args:
            separation: From 0, for a target that cannot be told from the source, to 1.
            offset_error: The standard error of an offset that all predictions share.
        """
        sizes, predicted = (source.truth - source.predicted).abs(), source.predicted
        moved = predicted - predicted.mean()
        slope = (moved @ sizes) / (moved @ moved + 10 * moved.square().mean() + 1e-12)
        level, least = sizes.mean() - slope * predicted.mean(), _LEAST_SHAPE * sizes.mean() + 1e-6
        factor = _conformal(sizes / (level + slope * predicted).clamp(min=least))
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
        self.shift_width = predicted.new_tensor(math.hypot(_UNSEEN * math.sqrt(separation), _NORMAL * offset_error))
        self.answer_factor = predicted.new_ones(())

    def retarget(self, data: TrainingData, old_target: Profile) -> None:
        """Allow for the column that moved most. The domain's part never shrinks without answers."""
        if moved := old_target.moved(data.target.rows, data.pipeline):
            self.shift_width.clamp_(min=_UNSEEN * math.sqrt(moved[0]["size"]))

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


def _conformal(ratios: Tensor) -> Tensor:
    """What one more of them stays below with the promised probability; of too few, the largest."""
    return ratios.kthvalue(min(len(ratios), math.ceil((len(ratios) + 1) * COVERAGE))).values


def _reference(
    rows: Tensor, truth: Tensor, groups: np.ndarray | None, target: Tensor, seed: int
) -> tuple[float, Tensor]:
    """The held-out mean square error of the better of ridge and extra trees, and its predictions for the target."""
    from sklearn.ensemble import ExtraTreesRegressor
    from sklearn.linear_model import RidgeCV
    from sklearn.model_selection import PredefinedSplit, cross_val_score

    numbers = fold_numbers(len(rows), 3, seed, groups=groups)
    if len(rows) - np.bincount(numbers).max() < 4:
        return 1.0, torch.zeros(len(target))
    centred = (torch.cat([rows, target]) - rows.mean(0)).double()
    centred = centred @ leading_axes(centred[: len(rows)], 4 * _AXES, seed) if rows.shape[1] > 4 * _AXES else centred
    inputs, others = (part.numpy() for part in (centred / (centred.std() + 1e-30)).split([len(rows), len(target)]))
    folds, values = PredefinedSplit(numbers), truth.numpy()
    errors = {
        learner: -cross_val_score(learner, inputs, values, cv=folds, scoring="neg_mean_squared_error").mean()
        for learner in (RidgeCV([1e-5, 1e-3, 0.1, 10]), ExtraTreesRegressor(20, min_samples_leaf=2, random_state=seed))
    }
    best = min(errors, key=errors.__getitem__)
    return float(errors[best]), torch.from_numpy(best.fit(inputs, values).predict(others))
