"""Logistic regression, fitted by scikit-learn and kept as tensors."""

import warnings
from typing import Any

import torch
from torch import Tensor, nn

from lightning_da.methods.auto.labelled import Labelled

_INVERSE_PENALTY = 0.3


def coefficients(regression: Any, inputs: Any, labels: Tensor, weights: Tensor | None) -> tuple[Tensor, Tensor]:
    """Fit a ``LogisticRegression``, and give its weights of shape (width, classes) and its biases."""
    from sklearn.exceptions import ConvergenceWarning  # predicting does not need scikit-learn

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        regression.fit(inputs, labels.cpu().numpy(), None if weights is None else weights.cpu().numpy())
    weight, bias = torch.tensor(regression.coef_.T), torch.tensor(regression.intercept_)
    if len(bias) == 1:  # two classes share one set of weights
        weight, bias = torch.cat([-weight, weight], 1) / 2, torch.cat([-bias, bias]) / 2
    return weight.contiguous(), bias


class Regression(nn.Module):
    """On standardised columns, with a fixed and firm penalty: one tuned on the source leans on what a shift breaks."""

    mean: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in ("mean", "weight", "bias"):
            self.register_buffer(name, torch.zeros(0))

    def learn(self, source: Labelled) -> "Regression":
        from sklearn.linear_model import LogisticRegression

        rows = source.rows
        deviation, self.mean = torch.std_mean(rows, 0, correction=0)
        scale = torch.where(rows.amax(0) > rows.amin(0), 1 / deviation, 0).nan_to_num(posinf=0)
        weight, bias = coefficients(
            LogisticRegression(C=_INVERSE_PENALTY, max_iter=200, tol=1e-3),
            (rows - self.mean).mul_(scale).cpu().numpy(),
            source.labels,
            source.weights,
        )
        self.weight, self.bias = weight.to(rows) * scale[:, None], bias.to(rows)
        return self

    def forward(self, rows: Tensor) -> Tensor:
        return ((rows - self.mean) @ self.weight + self.bias).softmax(1)
