"""Gaussian processes that regress the answers, averaged by their leave-one-out errors.

Classes are regressed as one-hot vectors, so classes and values share one closed form, and so do the leave-one-out
errors (Rasmussen and Williams 2006, sections 2.2 and 5.4.2). The processes differ in their prior mean, which is the
model's prediction under one reading of the shift, or a constant; in their distance; and in how far they let the answers
move that mean. Their average is again one kernel regression, which :class:`AnswerRegression` holds.
"""

import itertools
import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from lightning_da.core.geometry import ColumnScores, column_importances

_LENGTHS = (0.5, 1.0)
"""Of the squared-exponential kernel, in root mean square distances between target rows."""
_AMPLITUDES = (0.2, 2.0, 20.0)
"""The kernel's variance over the noise's."""
_SHARED = 0.3
"""The variance, beside that kernel's, of an offset and of a term that is linear in the prior mean."""
_TEMPERATURE = 2.0
"""Leave-one-out errors are not independent, so their likelihood is tempered."""
_STRATA, _FEWEST_IN_A_STRATUM = 3, 4
_CAUTION = 100.0
"""For classes, a process's log prior falls by this times its mean squared change, over the number of answers."""
_SAMPLED_ROWS = 300
_MOST_COMPARED, _MOST_ANSWERS, _FINALISTS = 400, 3000, 3
"""Of more answers than the first, a sample picks a few finalists, and only those are fitted to all."""
_KEPT_SHARE, _LEAST_PROBABILITY = 0.05, 1e-5
"""A class keeps this share of its probability before the answers, so that unlikely rows are still ranked."""


class AnswerRegression(nn.Module):
    """A linear map of the model's predictions, plus kernels around the answered rows."""

    metrics: Tensor
    """Of shape (kernels, columns): each kernel is ``exp(-sum(metric * difference**2))``."""
    anchors: Tensor
    """The answered rows' scores, of shape (answers, columns)."""
    duals: Tensor
    """Of shape (kernels, answers, outputs)."""
    linear: Tensor
    """Of shape (readings, outputs, outputs)."""
    bias: Tensor
    balance: Tensor
    """Logits that the model adds to favour rare classes. They are taken off before the regression, and put back."""

    def __init__(self) -> None:
        super().__init__()
        self.scores = ColumnScores()
        for name in ("metrics", "anchors", "duals", "linear", "bias", "balance"):
            self.register_buffer(name, torch.zeros(0))

    def predictions(self, outputs: Tensor) -> Tensor:
        """From logits to probabilities, without any class that later answers added. Values stay as they are."""
        outputs = outputs[..., : len(self.balance)]
        return outputs if len(self.balance) == 1 else (outputs - self.balance).softmax(-1)

    def outputs(self, regressed: Tensor, before: Tensor) -> Tensor:
        """From the regression's result to logits or values. ``before`` are the predictions without the answers."""
        if len(self.balance) == 1:
            return regressed
        return torch.maximum(regressed, _KEPT_SHARE * before).clamp(min=_LEAST_PROBABILITY).log() + self.balance

    def forward(self, readings: Tensor, rows: Tensor) -> Tensor:
        """``readings`` are the model's outputs for ``rows``, of shape (readings, n, outputs), the chosen one first."""
        means, scores = self.predictions(readings), self.scores(rows)
        regressed = self.bias + (means @ self.linear).sum(0)
        for metric, duals in zip(self.metrics, self.duals, strict=True):
            regressed = regressed + _kernel(scores, self.anchors, metric) @ duals
        return self.outputs(regressed, means[0])


class Fit(NamedTuple):
    regression: AnswerRegression
    taken: Tensor
    """The positions, among the answers, of those that it learned from."""
    left_out: Tensor
    """For each of those, the outputs of the regression on the others."""
    shares: Tensor
    """The weights of leaving the model as it is, of correcting each of its readings, and of the answers alone."""


class _Process(NamedTuple):
    kernel: int
    mean: int
    amplitude: float


class _Solved(NamedTuple):
    """Some processes. In the last two fields, the unchanged model comes before them."""

    duals: Tensor
    """Of shape (processes, answers, outputs)."""
    offsets: Tensor
    residuals: Tensor
    """Each answer less its prediction from the other answers."""
    changes: Tensor
    """For some target rows, the squared distance of the prediction from the one without the answers."""


def fit_regression(
    rows: Tensor, readings: Tensor, answered: Tensor, answers: Tensor, balance: Tensor, seed: int
) -> Fit:
    """Learn from answers.

    Args:
        rows: A sample of the target, of shape (n, columns).
        readings: The model's outputs for it without the answers, of shape (readings, n, outputs).
        answered: The positions of the answered rows in it.
        answers: One-hot classes or values, of shape (answers, outputs).
        balance: As :class:`AnswerRegression` has it, of shape (outputs,).
    """
    regression = AnswerRegression()
    regression.balance = balance
    family = _Family(regression.scores.fit(rows)(rows), regression.predictions(readings).double(), seed)
    shuffled = torch.randperm(len(answered), generator=torch.Generator().manual_seed(seed)).to(answered.device)
    processes, taken = family.processes, shuffled[:_MOST_ANSWERS].sort().values
    if len(taken) > _MOST_COMPARED:
        some = shuffled[:_MOST_COMPARED]
        weights, _ = family.weigh(family.solve(processes, answered[some], answers[some]), answered[some], answers[some])
        processes = [processes[index] for index in weights[1:].topk(_FINALISTS).indices.tolist()]
    answered, answers = answered[taken], answers[taken]
    solved = family.solve(processes, answered, answers)
    weights, weights_without = family.weigh(solved, answered, answers)

    regression.metrics, regression.anchors = family.metrics, family.scores[answered]
    regression.duals = solved.duals.new_zeros(len(family.metrics), *answers.shape)
    shares, slopes = weights.new_zeros(len(family.means)), weights.new_zeros(len(family.means), *2 * answers.shape[1:])
    for process, weight, duals in zip(processes, weights[1:], solved.duals, strict=True):
        regression.duals[process.kernel] += weight * duals
        slopes[process.mean] += weight * _SHARED * family.centred[process.mean, answered].T @ duals
        shares[process.mean] += weight
    offset = weights[1:] @ solved.offsets + shares[-1] * family.means[-1, 0]
    regression.bias = offset - (family.means.mean(1, keepdim=True) @ slopes).sum((0, 1))
    identity = torch.eye(answers.shape[1]).to(slopes)
    regression.linear = (slopes + shares[:, None, None] * identity)[:-1]
    regression.linear[0] += weights[0] * identity

    left_out = answers - (weights_without[..., None] * solved.residuals).sum(0)
    left_out = regression.outputs(left_out, family.means[0, answered])
    return Fit(regression.to(rows), taken, left_out.to(rows), torch.cat([weights[:1], shares]))


class _Family:
    """The processes for one sample of the target.

    Args:
        scores: Its columns' scores, of shape (n, columns).
        predictions: Of shape (readings, n, outputs).
    """

    def __init__(self, scores: Tensor, predictions: Tensor, seed: int) -> None:
        width, variances = predictions.shape[2], scores.var(0, correction=0)
        by_column = (torch.ones_like(variances), column_importances(scores, predictions[0], seed))
        metrics = [each / (2 * length**2 * (each @ variances) + 1e-12) for each in by_column for length in _LENGTHS]
        self.scores, self.metrics = scores, torch.stack(metrics)
        self.means = means = torch.cat([predictions, torch.full_like(predictions[:1], 1 / width if width > 1 else 0)])
        """The prior means: the predictions, and last a constant."""
        self.centred = means - means.mean(1, keepdim=True)
        choices = itertools.product(range(len(metrics)), range(len(means)), _AMPLITUDES)
        self.processes = list(itertools.starmap(_Process, choices))
        self.impurity = 1 - means[0].square().sum(1)
        """The squared error that the model expects of itself on each row, if it predicts classes."""
        self.sampled = self.impurity.argsort()[:: -(-len(scores) // _SAMPLED_ROWS)]

    def solve(self, processes: list[_Process], answered: Tensor, answers: Tensor) -> _Solved:
        size, rows = len(answered), torch.cat([answered, self.sampled])
        kernels = [_kernel(self.scores[rows], self.scores[answered], metric) for metric in self.metrics]
        noise, before = torch.eye(size).to(self.means), self.means[0, self.sampled]
        duals, offsets = [], []
        residuals, changes = [answers - self.means[0, answered]], [torch.zeros_like(before[:, 0])]
        for process in processes:
            mean, centred = self.means[process.mean], self.centred[process.mean]
            kernel = kernels[process.kernel] + _SHARED * centred[rows] @ centred[answered].T
            kernel = kernel + (variance := _offset_variance(answers - mean[answered]))
            inverse = torch.cholesky_inverse(torch.linalg.cholesky(kernel[:size] + noise / process.amplitude))
            duals.append(inverse @ (answers - mean[answered]))
            offsets.append(variance * duals[-1].sum(0))
            residuals.append(duals[-1] / inverse.diagonal()[:, None])
            changes.append((mean[self.sampled] + kernel[size:] @ duals[-1] - before).square().sum(1))
        return _Solved(*map(torch.stack, (duals, offsets, residuals, changes)))

    def weigh(self, solved: _Solved, answered: Tensor, answers: Tensor) -> tuple[Tensor, Tensor]:
        """The weights of the unchanged model and the processes; and for each answer, those from the other answers.

        A weight is a prior times the Gaussian likelihood of the residuals. The unchanged model has at least half of
        the prior.
        """
        errors = solved.residuals.square().sum(2)
        log_prior = torch.zeros_like(errors[:, :1])
        log_prior[0] = math.log(len(errors) - 1)
        if self.means.shape[2] == 1:
            parts, rest, dimensions = errors / len(answered), torch.zeros_like(errors[:, 0]), 1
        else:
            parts, rest = self._stratified(errors, solved.changes, answered)
            dimensions = max(1, int(answers.any(0).sum()) - 1)
            log_prior -= _CAUTION / len(answered) * solved.changes.mean(1, keepdim=True)
        total = (parts.sum(1) + rest)[:, None]
        mean_errors = torch.cat([total, total - parts], 1).clamp(min=1e-9)
        evidence = -dimensions * len(answered) / 2 * mean_errors.log() / _TEMPERATURE
        weights = (log_prior + evidence).softmax(0)
        return weights[:, 0], weights[:, 1:]

    def _stratified(self, errors: Tensor, changes: Tensor, answered: Tensor) -> tuple[Tensor, Tensor]:
        """The mean error over the target, as each answer's part of it and a rest.

        Answered rows tend to be those that the model is unsure of, and say little about the others. So errors are
        averaged within thirds of the target by the model's confidence. Where one has too few answers, the model's
        own predictions stand in for the missing ones, so that to change them counts as an error.
        """
        impurity = self.impurity[self.sampled]
        cuts = impurity[torch.arange(1, _STRATA) * len(impurity) // _STRATA]
        of_rows, of_answers = (
            torch.eye(_STRATA).to(errors)[torch.bucketize(each, cuts)] for each in (impurity, self.impurity[answered])
        )
        added = (_FEWEST_IN_A_STRATUM - of_answers.sum(0)).clamp(min=0)
        each_counts = of_rows.mean(0) / (of_answers.sum(0) + added)
        expected = (changes + impurity) @ normalize(of_rows, p=1, dim=0)
        return errors * (of_answers @ each_counts), expected @ (added * each_counts)


def _offset_variance(residuals: Tensor) -> float:
    """For values it grows once the mean residual exceeds the residuals' scatter, as when they have another zero."""
    if residuals.shape[1] > 1:
        return _SHARED
    variance, mean = torch.var_mean(residuals, correction=0)
    return _SHARED * (mean.square() / (variance + 1e-12)).clamp(1, 1e4).item()


def _kernel(scores: Tensor, anchors: Tensor, metric: Tensor) -> Tensor:
    """Of shape (n, answers)."""
    squares = (scores.square() @ metric)[:, None] + anchors.square() @ metric - 2 * scores @ (anchors * metric).T
    return (-squares.clamp(min=0)).exp()
