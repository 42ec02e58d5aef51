"""The witness's opinion once some target rows are answered, by Gaussian process regression on what it got wrong."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from lightning_da.witness.views import Views

_AMPLITUDES = (0.03, 0.3, 3.0, 30.0)
"""The correction's variance over that of the noise in an answer."""


class Opinion(NamedTuple):
    """Class probabilities of shape (rows, classes), or standardised values of shape (rows, 1)."""

    rows: np.ndarray
    """For every sampled target row."""
    left_out: np.ndarray
    """For each answered row, from the other answers."""


class AnswerSigns(NamedTuple):
    """What the answers show of the accuracy on the other rows."""

    answers: int
    others: int
    confidence: float
    """The mean probability of the predicted class on the other rows."""
    surplus: float
    """The accuracy on the answered rows when each is left out, less the mean confidence there."""
    variance: float
    """Of that surplus among the answered rows."""

    @classmethod
    def of(cls, confidence: np.ndarray, left_out: np.ndarray, labels: np.ndarray) -> "AnswerSigns":
        """From the other rows' confidences, probabilities of shape (answers, classes), and the answers' classes."""
        surplus = (left_out.argmax(1) == labels) - left_out.max(1)
        return cls(len(labels), len(confidence), float(confidence.mean()), float(surplus.mean()), float(surplus.var()))


def corrected(views: Views, readings: list[np.ndarray], answered: np.ndarray, truth: np.ndarray) -> Opinion:
    """The mean of several processes, weighted by how well each predicts the answers when they are left out.

    Each has one of the readings as its prior mean, or ignores the source altogether. Left-out predictions have a
    closed form (Rasmussen and Williams 2006, section 5.4.2).

    Args:
        readings: The witness's outputs for the sampled target rows.
        answered: The answered rows' positions among those.
        truth: Their answers, as one-hot rows or as a column of values.
    """
    distances, mean = cdist(views.realigned, views.realigned[answered]), np.mean(readings, axis=0)
    kernel = np.exp(-distances / (np.median(distances) + 1e-30)) + (1 + mean @ mean[answered].T) / 10
    eigenvalues, vectors = np.linalg.eigh(kernel[answered])
    priors, opinions = [*readings, np.broadcast_to(mean.mean(0), mean.shape)], []
    for amplitude, prior in itertools.product(_AMPLITUDES, priors):
        inverse = (vectors / (eigenvalues + 1 / amplitude)) @ vectors.T
        coefficients = inverse @ (truth - prior[answered])
        opinions.append((prior, coefficients, truth - coefficients / inverse.diagonal()[:, None]))
    errors = np.array([np.square(truth - left_out).sum() for _, _, left_out in opinions])
    shares = softmax(-len(truth) / 2 * np.log(errors + 1e-12))
    prior, coefficients, left_out = (np.tensordot(shares, np.stack(parts), 1) for parts in zip(*opinions, strict=True))
    return Opinion(prior + kernel @ coefficients, left_out)
