"""The learner for text and word counts: logistic regression on sparse TF-IDF and the other features."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from lightning_da.core.errors import InputError
from lightning_da.inputs.encoding.words import Counts, tf_idf
from lightning_da.methods.auto.criteria import brier
from lightning_da.methods.auto.labelled import Labelled
from lightning_da.methods.auto.learners.regression import coefficients

_INVERSE_PENALTIES = (10.0, 1.0, 100.0)
_COLUMN_WEIGHTS = (0.1, 0.5, 0.02)
_CLEARLY_BETTER = 0.95
"""A setting replaces the first only if it brings the Brier score below this share."""


class Sample(NamedTuple):
    rows: np.ndarray
    words: "Counts | None"

    def sketch(self) -> Tensor:
        """A few numbers for each row, which are equal where the rows are."""
        if self.words is None:
            return torch.from_numpy(self.rows)
        direction = np.random.default_rng(0).normal(size=(self.words.shape[1], 1))
        return torch.from_numpy(np.hstack([self.words @ direction, self.rows[:, :8]]))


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

    def learn(self, inputs: Any, labels: Tensor, weights: Tensor | None) -> None:
        from sklearn.linear_model import LogisticRegression

        weight, bias = coefficients(LogisticRegression(C=self.inverse_penalty, max_iter=200), inputs, labels, weights)
        self.weight, self.bias = weight.float(), bias.float()

    def logits(self, inputs: Any) -> Tensor:
        return torch.from_numpy(inputs @ self.weight.cpu().numpy()) + self.bias.cpu()

    def embed(self, rows: Tensor) -> Tensor:
        return rows

    def classify(self, rows: Tensor, words: "Counts | None") -> Tensor:
        """The logits of dense rows and, for a table with text, of their counts of words."""
        if len(self.scales):
            if words is None and len(self.idf):
                raise InputError(
                    "auto classifies a text by its words, which a tensor of rows lacks. Call model.predict."
                )
            return self.logits(self.inputs(Sample(rows.cpu().numpy(), words))).to(rows)
        # The rows are the counts themselves. This is what ``damped`` and ``inputs`` would lead to.
        return normalize(rows.sign() * rows.abs().log1p() * self.idf.to(rows)) @ self.weight.to(rows) + self.bias.to(
            rows
        )

    def tune(self, source: Sample, labelled: Labelled, n_columns: int, seed: int, criterion: str) -> Tensor:
        """Choose the penalty, and the weight of the first ``n_columns`` features, on halves of the source.

        Returns the probabilities of the held-out rows.
        """
        labels, halves = labelled.labels, list(labelled.folds(2, seed))

        def held_out(inverse_penalty: float, weight: float) -> Tensor:
            self.inverse_penalty, self.scales[:n_columns] = inverse_penalty, weight
            inputs, probabilities = self.inputs(source), torch.zeros(len(labels), int(labels.max()) + 1)
            for known, held in halves:
                self.learn(inputs[known.numpy()], labels[known], labelled.part(known).weights)
                probabilities[held] = self.logits(inputs[held.numpy()]).softmax(1).float()
            return probabilities

        best = [_INVERSE_PENALTIES[0], _COLUMN_WEIGHTS[0]]
        kept = held_out(*best)
        for position, others in ((1, _COLUMN_WEIGHTS[1:] if n_columns else ()), (0, _INVERSE_PENALTIES[1:])):
            for value in others:
                setting = [value if index == position else each for index, each in enumerate(best)]
                tried = held_out(*setting)
                new, old = labelled.mean(brier(torch.stack([tried, kept]), labels, criterion))
                if new < _CLEARLY_BETTER * old:
                    best, kept = setting, tried
        self.inverse_penalty, self.scales[:n_columns] = best
        return kept


def damped(counts: Counts) -> Counts:
    """So that a word's tenth use counts for less than its first."""
    return counts.sign().multiply(abs(counts).log1p()).tocsr()
