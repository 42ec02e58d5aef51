"""The learner for wide features: logistic regression and 1-NN, blended by cross-validation on the source."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from lightning_da.core.linalg import leading_axes
from lightning_da.methods.auto.criteria import brier
from lightning_da.methods.auto.labelled import Labelled
from lightning_da.methods.auto.learners.base import CrossValidation, Learner
from lightning_da.methods.auto.learners.regression import coefficients

_WIDTH = 512
_INVERSE_PENALTIES = (0.01, 0.1, 1.0, 10.0)
_SHARPNESSES = (0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0)
_LINEAR_SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)


class Blend(Learner):
    """Works on the source's leading principal components, scaled so that an input column's variance averages 1."""

    mean: Tensor
    axes: Tensor
    weight: Tensor
    bias: Tensor
    sharpness: Tensor
    linear_share: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in ("mean", "axes", "weight", "bias", "sharpness", "linear_share"):
            self.register_buffer(name, torch.zeros(0))
        self.penalties: tuple[float, ...] = _INVERSE_PENALTIES

    def cross_validate(self, source: Labelled, seed: int, criterion: str) -> CrossValidation:
        """Also chooses the regression's penalty, the sharpness of 1-NN's probabilities, and the share of each."""
        rows, labels = source.rows, source.labels
        self.mean = rows.mean(0)
        deviation = (rows - self.mean).double().square().mean().sqrt().item() or 1.0
        self.axes = leading_axes((rows - self.mean) / deviation, _WIDTH, seed) / deviation
        embedded, distances = source._replace(rows=self.embed(rows)), torch.zeros_like(one_hot(labels)).to(rows)
        linear = distances.repeat(len(_INVERSE_PENALTIES), 1, 1)
        halves, solutions = list[Blend](), []
        for known, held in source.folds(2, seed):
            halves.append(Blend())
            halves[-1].bank.fill(embedded.rows[known], labels[known])
            distances[held] = -halves[-1].bank(embedded.rows[held])
            solutions.append(_regressions(embedded.part(known), _INVERSE_PENALTIES))
            for position, (weight, bias) in enumerate(solutions[-1]):
                linear[position, held] = (embedded.rows[held] @ weight + bias).softmax(1)

        def best_of(candidates: Tensor) -> int:
            return int(source.mean(brier(candidates, labels, criterion)).argmin())

        penalty = best_of(linear)
        nearest = torch.stack([(-sharpness * distances).softmax(1) for sharpness in _SHARPNESSES])
        sharpest = best_of(nearest)
        blends = torch.stack([nearest[sharpest].lerp(linear[penalty], share) for share in _LINEAR_SHARES])
        share = best_of(blends)
        self.penalties = _INVERSE_PENALTIES[: penalty + 1]
        self.sharpness, self.linear_share = map(rows.new_tensor, (_SHARPNESSES[sharpest], _LINEAR_SHARES[share]))
        for half, path in zip(halves, solutions, strict=True):
            half.mean, half.axes, half.sharpness = self.mean, self.axes, self.sharpness
            half.linear_share, (half.weight, half.bias) = self.linear_share, path[penalty]
        return CrossValidation(blends[share], [*halves])

    def fit(self, source: Labelled, seed: int, is_fold: bool = False) -> None:
        """With the settings that :meth:`cross_validate` chose."""
        embedded = source._replace(rows=self.embed(source.rows))
        self.bank.fill(embedded.rows, source.labels)
        self.weight, self.bias = _regressions(embedded, self.penalties)[-1]

    def describe(self) -> str:
        share = self.linear_share.item()
        return f"{share:.0%} logistic regression and {1 - share:.0%} 1-NN"

    def embed(self, rows: Tensor) -> Tensor:
        return (rows - self.mean) @ self.axes

    def probabilities(self, features: Tensor) -> Tensor:
        linear = (features @ self.weight + self.bias).softmax(1)
        nearest = (self.sharpness * self.bank(features)).softmax(1)
        return self.linear_share * linear + (1 - self.linear_share) * nearest


def _regressions(source: Labelled, penalties: tuple[float, ...]) -> list[tuple[Tensor, Tensor]]:
    """Weights (width, classes) and biases for each inverse penalty; each fit starts from the one before."""
    from sklearn.linear_model import LogisticRegression  # predicting does not need scikit-learn

    regression, rows = LogisticRegression(max_iter=200, tol=1e-3, warm_start=True), source.rows.cpu().numpy()
    solutions = [coefficients(regression.set_params(C=each), rows, source.labels, source.weights) for each in penalties]
    return [(weight.to(source.rows), bias.to(source.rows)) for weight, bias in solutions]
