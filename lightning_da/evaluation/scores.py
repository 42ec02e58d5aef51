"""Scores of a model's predictions against the target's labels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torchmetrics.functional.classification import binary_calibration_error

from lightning_da.core.outcome import UNKNOWN_CLASS, Classes, Confusion, OpenPredictions, Predictions
from lightning_da.core.values import ValuePredictions, Values
from lightning_da.data.subsets import sample_indices

_CALIBRATION_BINS = 15
_PAIRS = 2000
_AUC_CELLS = 20_000_000


@dataclass(frozen=True)
class Scores:
    """In percent, but for the log loss, in nats, and a regression's errors, in the labels' unit.

    What is undefined is ``None``.
    """

    overall: dict[str, float | None]
    by_class: list[dict[str, Any]] | None = None
    confusion: Confusion | None = None
    pairs: np.ndarray | None = None
    """For values, a sample of rows: the true value, the prediction and its interval."""


def score(outcome: Classes | Values, truth: np.ndarray, predictions: Any) -> Scores:
    """The scores that suit this kind of predictions. ``outcome`` is the schema's."""
    scorers: dict[type, Callable[..., Scores]] = {
        Predictions: _score_classes,
        OpenPredictions: _score_open,
        ValuePredictions: _score_values,
    }
    return scorers[type(predictions)](outcome, truth, predictions)


def _score_values(outcome: Values, truth: np.ndarray, predictions: ValuePredictions) -> Scores:
    errors = predictions.values - truth
    overall = {
        "rmse": float(np.sqrt(np.mean(errors**2))),
        "mae": float(np.abs(errors).mean()),
        "r2": float(1 - np.mean(errors**2) / truth.var()) if np.ptp(truth) > 0 else None,
        "coverage": _percent(float(np.mean((predictions.lower <= truth) & (truth <= predictions.upper)))),
        "interval_width": float(np.mean(predictions.upper - predictions.lower)),
    }
    return Scores(overall, pairs=np.column_stack([truth, *predictions])[sample_indices(len(truth), _PAIRS, 0)])


def _score_open(outcome: Classes, truth: np.ndarray, predictions: Any) -> Scores:
    """Every class that the model lacks counts as one, unknown. HOS is the harmonic mean of the last two scores."""
    names = [str(name) for name in outcome.names]
    doubt = predictions.unknown_score[:, None]
    probabilities = np.hstack([(1 - doubt) * predictions.probabilities, doubt])
    if UNKNOWN_CLASS in names:  # from answers
        probabilities[:, names.index(UNKNOWN_CLASS)] += doubt[:, 0]
    every = Classes(list(dict.fromkeys([*names, UNKNOWN_CLASS])))
    truth = np.where(np.isin(truth.astype(str), names), truth.astype(str), UNKNOWN_CLASS)
    closed = Predictions(predictions.labels, predictions.confidence, probabilities[:, : every.width])
    scores = _score_classes(every, truth, closed)
    recalls = {entry["class"]: entry["recall"] for entry in scores.by_class or [] if entry["rows"]}
    unknown, known = recalls.pop(UNKNOWN_CLASS, None), float(np.mean(list(recalls.values()))) if recalls else None
    hos = None if known is None or unknown is None else 2 * known * unknown / (known + unknown or 1)
    return replace(scores, overall=scores.overall | {"hos": hos, "known_accuracy": known, "unknown_recall": unknown})


def _score_classes(outcome: Classes, truth: np.ndarray, predictions: Any) -> Scores:
    """A class that only ``truth`` has counts as one to which the model gave a probability of 0."""
    confusion = outcome.score(truth, predictions.labels)
    every = Classes(confusion.names)
    true, predicted = every.encode(truth).numpy(), every.encode(predictions.labels).numpy()
    right, rows, guesses = confusion.counts.diagonal(), confusion.counts.sum(1), confusion.counts.sum(0)
    with np.errstate(invalid="ignore"):  # 0 / 0 is undefined
        precision, recall, f1 = right / guesses, right / rows, 2 * right / (rows + guesses)
    overall = {
        "accuracy": confusion.accuracy,
        "balanced_accuracy": _percent(np.nanmean(recall)),
        "macro_f1": _percent(np.nanmean(f1)),
        "auc": _percent(_auc(true, predictions.probabilities)),
        "log_loss": _log_loss(true, predictions.probabilities),
        "calibration_error": _percent(_calibration_error(true == predicted, predictions.confidence)),
    }
    by_class = [
        {"class": name, "rows": int(rows[index])}
        | {"precision": _percent(precision[index]), "recall": _percent(recall[index]), "f1": _percent(f1[index])}
        for index, name in enumerate(every.names)
    ]
    return Scores(overall, by_class, confusion)


def _percent(share: float) -> float | None:
    return None if np.isnan(share) else float(100 * share)


def _auc(true: np.ndarray, probabilities: np.ndarray) -> float:
    """The mean, over the target's classes, of each against the rest. In a very large table the rest is sampled."""
    present, width = np.unique(true), probabilities.shape[1]
    if len(present) < 2:
        return np.nan
    if width == 2 and present[-1] == 1:
        return _area(true == 1, probabilities[:, 1])
    sampled = np.zeros(len(true), bool)
    sampled[sample_indices(len(true), _AUC_CELLS // len(present), seed=0)] = True
    sampled[np.unique(true, return_index=True)[1]] = True

    def against_the_rest(index: int) -> float:
        rows = sampled | (true == index)
        return _area(true[rows] == index, probabilities[rows, index]) if index < width else 0.5

    return float(np.mean([against_the_rest(index) for index in present]))


def _area(is_positive: np.ndarray, scores: np.ndarray) -> float:
    """Under the ROC curve, by Mann and Whitney's count. scikit-learn's checks take longer, on a day's rows."""
    positives, negatives = np.sort(scores[is_positive]), np.sort(scores[~is_positive])
    beaten = (negatives.searchsorted(positives) + negatives.searchsorted(positives, "right")) / 2
    return float(beaten.mean() / len(negatives))


def _log_loss(true: np.ndarray, probabilities: np.ndarray) -> float:
    known, of_truth = np.flatnonzero(true < probabilities.shape[1]), np.zeros(len(true))
    of_truth[known] = probabilities[known, true[known]]
    least = np.finfo(of_truth.dtype).eps  # as in scikit-learn, whose log_loss copies the rows several times
    return float(-np.log(of_truth.clip(least, 1 - least)).mean())


def _calibration_error(right: np.ndarray, confidence: np.ndarray) -> float:
    below_one = torch.tensor(confidence, dtype=torch.float64).clamp(max=1 - 1e-12)  # 1 would get a bin of its own
    return binary_calibration_error(below_one, torch.from_numpy(right).long(), _CALIBRATION_BINS).item()
