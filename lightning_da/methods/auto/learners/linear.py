"""The learner for tables with text: logistic regression on sparse TF-IDF and the other features."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from lightning_da.inputs.encoding.words import Counts, tf_idf
from lightning_da.methods.auto.folds import folds

_INVERSE_PENALTIES = (10.0, 1.0, 100.0)
_COLUMN_WEIGHTS = (0.1, 0.5, 0.02)
_CLEARLY_BETTER = 0.95
"""A setting replaces the first only if it brings the Brier score below this share."""


class Sample(NamedTuple):
    rows: np.ndarray
    words: "Counts | None"

    def part(self, chosen: np.ndarray) -> "Sample":
        return Sample(self.rows[chosen], None if self.words is None else self.words[chosen])


class Linear(nn.Module):
    """Its inputs are the unit-length TF-IDF rows, if there are any, and then each dense feature times ``scales``."""

    idf: Tensor
    scales: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in ("idf", "scales", "weight", "bias"):
            self.register_buffer(name, torch.zeros(0))
        self.inverse_penalty = _INVERSE_PENALTIES[0]

    def inputs(self, sample: Sample) -> Any:
        from scipy import sparse

        scales = self.scales.cpu().numpy()
        dense = (sample.rows[:, scales > 0] * scales[scales > 0]).astype(np.float32)
        if sample.words is None:
            return dense
        return sparse.hstack([tf_idf(sample.words, self.idf.cpu().numpy()), sparse.csr_matrix(dense)], "csr")

    def learn(self, inputs: Any, labels: np.ndarray) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            regression = LogisticRegression(C=self.inverse_penalty, max_iter=200).fit(inputs, labels)
        weight, bias = torch.tensor(regression.coef_.T), torch.tensor(regression.intercept_)
        if len(bias) == 1:  # two classes share one set of weights
            weight, bias = torch.cat([-weight, weight], 1) / 2, torch.cat([-bias, bias]) / 2
        self.weight, self.bias = weight.float().contiguous(), bias.float()

    def logits(self, inputs: Any) -> Tensor:
        return torch.from_numpy(inputs @ self.weight.cpu().numpy()) + self.bias.cpu()

    def tune(self, source: Sample, labels: np.ndarray, n_columns: int, seed: int) -> float:
        """Choose the penalty, and the weight of the first ``n_columns`` features, on halves of the source.

        Returns the accuracy on held-out rows.
        """
        halves = [[mask.numpy() for mask in pair] for pair in folds(torch.from_numpy(labels), seed)]
        truth = torch.nn.functional.one_hot(torch.from_numpy(labels))

        def held_out(inverse_penalty: float, weight: float) -> Tensor:
            self.inverse_penalty, self.scales[:n_columns] = inverse_penalty, weight
            inputs, probabilities = self.inputs(source), torch.zeros(truth.shape)
            for known, held in halves:
                self.learn(inputs[known], labels[known])
                probabilities[held] = self.logits(inputs[held]).softmax(1).float()
            return probabilities

        best = [_INVERSE_PENALTIES[0], _COLUMN_WEIGHTS[0]]
        kept = held_out(*best)
        for position, others in ((1, _COLUMN_WEIGHTS[1:]), (0, _INVERSE_PENALTIES[1:])):
            for value in others:
                setting = [value if index == position else each for index, each in enumerate(best)]
                tried = held_out(*setting)
                if (tried - truth).square().sum() < _CLEARLY_BETTER * (kept - truth).square().sum():
                    best, kept = setting, tried
        self.inverse_penalty, self.scales[:n_columns] = best
        return (kept.argmax(1).numpy() == labels).mean()
