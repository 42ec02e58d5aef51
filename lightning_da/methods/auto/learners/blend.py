"""The learner for wide features: logistic regression and 1-NN, blended by cross-validation on the source."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from lightning_da.core.linalg import leading_axes
from lightning_da.methods.auto.criteria import brier
from lightning_da.methods.auto.folds import folds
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

    def fit(self, rows: Tensor, labels: Tensor, seed: int, criterion: str) -> CrossValidation:
        self.mean = rows.mean(0)
        deviation = (rows - self.mean).double().square().mean().sqrt().item() or 1.0
        self.axes = leading_axes((rows - self.mean) / deviation, _WIDTH, seed) / deviation
        features, truth = self.embed(rows), one_hot(labels).to(rows)

        linear, distances = truth.new_zeros(len(_INVERSE_PENALTIES), *truth.shape), torch.zeros_like(truth)
        halves: list[Blend] = []
        solutions = []
        for known, held in folds(labels, seed, rows):
            halves.append(Blend())
            halves[-1].bank.fill(features[known], labels[known])
            distances[held] = -halves[-1].bank(features[held])
            solutions.append(_regressions(features[known], labels[known], _INVERSE_PENALTIES))
            for position, (weight, bias) in enumerate(solutions[-1]):
                linear[position, held] = (features[held] @ weight + bias).softmax(1)

        best = int(brier(linear, labels, criterion).sum(1).argmin())
        nearest = torch.stack([(-sharpness * distances).softmax(1) for sharpness in _SHARPNESSES])
        sharpest = int(brier(nearest, labels, criterion).sum(1).argmin())
        blends = torch.stack([nearest[sharpest].lerp(linear[best], share) for share in _LINEAR_SHARES])
        share = int(brier(blends, labels, criterion).sum(1).argmin())

        self.bank.fill(features, labels)
        solutions.append(_regressions(features, labels, _INVERSE_PENALTIES[: best + 1]))
        for each, path in zip([*halves, self], solutions, strict=True):
            each.mean, each.axes, (each.weight, each.bias) = self.mean, self.axes, path[best]
            each.sharpness = rows.new_tensor(_SHARPNESSES[sharpest])
            each.linear_share = rows.new_tensor(_LINEAR_SHARES[share])
        return CrossValidation(blends[share], [*halves])

    def describe(self) -> str:
        share = self.linear_share.item()
        return f"{share:.0%} logistic regression and {1 - share:.0%} 1-NN"

    def embed(self, rows: Tensor) -> Tensor:
        return (rows - self.mean) @ self.axes

    def opinions(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self._opinions(self.embed(rows))

    def _opinions(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        linear = (features @ self.weight + self.bias).softmax(1)
        nearest = (self.sharpness * self.bank(features)).softmax(1)
        return linear, nearest, self.linear_share * linear + (1 - self.linear_share) * nearest

    def probabilities(self, features: Tensor) -> Tensor:
        return self._opinions(features)[2]


def _regressions(features: Tensor, labels: Tensor, penalties: tuple[float, ...]) -> list[tuple[Tensor, Tensor]]:
    """Weights (width, classes) and biases for each inverse penalty; each fit starts from the one before."""
    from sklearn.linear_model import LogisticRegression  # predicting does not need scikit-learn

    regression, rows = LogisticRegression(max_iter=200, tol=1e-3, warm_start=True), features.cpu().numpy()
    solutions = [coefficients(regression.set_params(C=penalty), rows, labels.cpu().numpy()) for penalty in penalties]
    return [(weight.to(features), bias.to(features)) for weight, bias in solutions]
