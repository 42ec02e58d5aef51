"""The interval round a predicted value. docs/regression.md says what it does and does not guarantee."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from lightning_da.core.linalg import leading_axes
from lightning_da.core.schema import TARGET
from lightning_da.core.values import COVERAGE
from lightning_da.data.subsets import sample_indices, source_indices
from lightning_da.data.training_data import TrainingData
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


class Spread(nn.Module):
    """Half an interval's width: the source's own error at that size of prediction, and more for the shift.

    A row's part of the shift is how far its features lie outside the source's. The domain's part is the same for all.
    """

    centre: Tensor
    axes: Tensor
    whitening: Tensor
    constants: Tensor
    """The source's error as a level and a slope in the prediction, its least value, the usual squared distance, the
    variance that the axes leave, the domain's part, and a factor from the answers."""

    def __init__(self) -> None:
        super().__init__()
        for name in ("centre", "axes", "whitening"):
            self.register_buffer(name, torch.zeros(0))
        self.register_buffer("constants", torch.tensor([_NORMAL, 0, 0, 1, 1, 0, 1]))

    def fit(self, source: Errors, separation: float, seed: int, offset_error: float = 0) -> None:
        """``separation`` runs from 0, for a target that cannot be told from the source, to 1.

        Args:
            offset_error: The standard error of an offset that all predictions share.
        """
        sizes, predicted = (source.truth - source.predicted).abs(), source.predicted
        moved = predicted - predicted.mean()
        slope = (moved @ sizes) / (moved @ moved + 10 * moved.square().mean() + 1e-12)
        level, least = sizes.mean() - slope * predicted.mean(), _LEAST_SHAPE * sizes.mean() + 1e-6
        factor = _conformal(sizes / (level + slope * predicted).clamp(min=least))

        known, held = source.features[::2], source.features[1::2]
        self.centre = known.mean(0)
        self.axes = leading_axes(known - self.centre, max(1, min(_AXES, len(known) // 4)), seed)
        variances = ((known - self.centre) @ self.axes).square().mean(0)
        floor = _FLOOR * variances.mean() + 1e-30
        self.whitening = (variances + floor).rsqrt()
        left = self._parts(held)[1].mean() + floor
        usual = self._distances(held, left).quantile(COVERAGE) + 1e-6
        shift = math.hypot(_UNSEEN * math.sqrt(separation), _NORMAL * offset_error)
        fitted: list[Any] = [factor * level, factor * slope, factor * least, usual, left, shift, 1]
        self.constants = predicted.new_tensor([float(value) for value in fitted])

    def source_error(self, predicted: Tensor) -> Tensor:
        """The deviation of the source's errors, at these predictions."""
        return torch.maximum(self.constants[0] + self.constants[1] * predicted, self.constants[2]) / _NORMAL

    def allow_for(self, separation: float) -> None:
        """Another target has moved this far. The domain's part never shrinks without answers."""
        self.constants[5].clamp_(min=_UNSEEN * math.sqrt(separation))

    def recalibrate(self, answered: Errors, may_narrow: bool) -> None:
        """Scale the interval so that it holds 90% of the answers. The fewer they are, the less it moves."""
        halves = self(answered.features, answered.features, answered.predicted[:, None])
        ratios = (answered.truth - answered.predicted).abs() / halves
        trust = len(ratios) / (len(ratios) + _PRIOR_ANSWERS)
        factor = 1 + trust * (_conformal(ratios).item() - 1)
        self.constants[-1] *= factor if may_narrow else max(factor, 1)

    def _parts(self, features: Tensor) -> tuple[Tensor, Tensor]:
        centred = features - self.centre
        along = centred @ self.axes
        return (along * self.whitening).square().sum(1), (centred - along @ self.axes.T).square().sum(1)

    def _distances(self, features: Tensor, left: Tensor) -> Tensor:
        along, across = self._parts(features)
        return along + across / left

    def forward(self, rows: Tensor, features: Tensor, outputs: Tensor) -> Tensor:
        usual, left, shift, factor = self.constants[3:].unbind()
        own = _NORMAL * self.source_error(outputs[:, 0])
        if len(self.centre):
            own = own * (self._distances(features, left) / usual).sqrt().sqrt().clamp(1.0, _FARTHEST)
        return factor * (own.square() + shift.square()).sqrt()


def _conformal(ratios: Tensor) -> Tensor:
    """What one more of them stays below with the promised probability; of too few, the largest."""
    return ratios.kthvalue(min(len(ratios), math.ceil((len(ratios) + 1) * COVERAGE))).values


def fit_spread(spread: Spread, data: TrainingData, predict: Callable[[Tensor, int], tuple[Tensor, Tensor]]) -> None:
    """For a model whose errors are known only on rows that it was fitted to, which understate them.

    So they are enlarged to those of a reference on held-out rows, plus half of the two's disagreement on the target.
    The answers can only widen the interval.

    Args:
        predict: From a domain's rows and its index to their features and predicted values.
    """
    seed, parts = data.schema.seed, []
    for source, labels, chosen in zip(
        data.sources, data.source_labels, source_indices(data.strata, _ROWS, seed), strict=True
    ):
        parts += [(*predict(rows, source.domain), labels[indices]) for indices, rows in source.chunks(chosen)]
    features, predicted, truth = (torch.cat(each).to(parts[0][0]) for each in zip(*parts, strict=True))
    is_flat = len(data.schema.row_shape) == 1
    rows = data.labelled_sample(_ROWS)[0] if is_flat else features.cpu()
    chunks = [chunk for _, chunk in data.target.chunks(sample_indices(len(data.target), _ROWS, seed))]
    own, outputs = (torch.cat(each).cpu() for each in zip(*(predict(chunk, TARGET) for chunk in chunks), strict=True))
    target, errors = torch.cat(chunks) if is_flat else own, truth - predicted
    reference, opinions = _reference(rows, truth.cpu(), target, seed)
    expected = math.sqrt(reference + min(1, (outputs - opinions).square().mean().item() / 2))
    enlargement = max(1, expected / (errors.square().mean().sqrt().item() + 1e-9))
    spread.fit(
        Errors(features, predicted, predicted + enlargement * errors),
        measure_shift(rows, target, seed).separation,
        seed,
    )
    if data.answers:
        spread.recalibrate(Errors(*predict(data.answered_rows, TARGET), data.answered_labels.to(truth)), False)


def _reference(rows: Tensor, truth: Tensor, target: Tensor, seed: int) -> tuple[float, Tensor]:
    """The held-out mean square error of the better of ridge and extra trees, and its predictions for the target."""
    from sklearn.ensemble import ExtraTreesRegressor
    from sklearn.linear_model import RidgeCV
    from sklearn.model_selection import KFold, cross_val_score

    if len(rows) < 6:
        return 1.0, torch.zeros(len(target))
    centred = (torch.cat([rows, target]) - rows.mean(0)).double()
    centred = centred @ leading_axes(centred[: len(rows)], 4 * _AXES, seed) if rows.shape[1] > 4 * _AXES else centred
    inputs, others = (part.numpy() for part in (centred / (centred.std() + 1e-30)).split([len(rows), len(target)]))
    folds, values = KFold(3, shuffle=True, random_state=seed), truth.numpy()
    errors = {
        learner: -cross_val_score(learner, inputs, values, cv=folds, scoring="neg_mean_squared_error").mean()
        for learner in (RidgeCV([1e-5, 1e-3, 0.1, 10]), ExtraTreesRegressor(20, min_samples_leaf=2, random_state=seed))
    }
    best = min(errors, key=errors.__getitem__)
    return float(errors[best]), torch.from_numpy(best.fit(inputs, values).predict(others))
