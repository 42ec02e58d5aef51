"""Learning from the target rows that the user has labelled."""

import copy
import dataclasses

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from lightning_da.core.values import Values
from lightning_da.data.answers import LeftOut
from lightning_da.inputs.encoding.words import Counts
from lightning_da.methods.auto.adapters import self_training
from lightning_da.methods.auto.adapters.names import CLASS_NAMES
from lightning_da.methods.auto.candidate import Candidate
from lightning_da.methods.auto.corrections import Corrections
from lightning_da.methods.auto.criteria import BALANCED_ACCURACY
from lightning_da.methods.auto.gaussian_processes import Fit, fit_regression
from lightning_da.methods.auto.problem import Problem
from lightning_da.methods.auto.stages import Stages, widened
from lightning_da.methods.heads.interval import Errors
from lightning_da.methods.target_sample import Answered, target_sample

ANSWERS = "answers"
_CHUNK_ROWS = 1000
_SURE = 2.0
"""Standard errors."""
_STRAY_RESIDUAL, _STRAY_VALUE = 10.0, 3.0
"""A value is taken for a typing error if it misses by this many deviations of the residuals, and of the answers."""
_DEVIATIONS_A_MEDIAN = 1.4826


def use_answers(problem: Problem, current: Candidate) -> Candidate | None:
    """Regress the answers on the target's columns and on the model's predictions.

    Self-training is also repeated with the answers fixed. The regression is fitted to the predictions from before
    that, which have seen no answer, and applied to the new ones.

    ``current`` may have been chosen without the answers, on the same sample of the target.
    """
    data = problem.data
    if not data.answers:
        return None
    if data.schema.from_names and self_training.SELF_TRAINING in current.adapters:
        return current.noting("The classes' means are estimated with the answers fixed.", ANSWERS)
    chosen, _, answered = target_sample(data, problem.max_rows, problem.device)
    assert answered is not None
    current = current.replace(rows=dataclasses.replace(current.rows, answered=answered))
    words = None if data.target.words is None else data.target.words[chosen]
    readings = _readings(current.stages, current.rows.target, problem.width, words)
    if current.self_training is not None:
        current, readings = _with_self_training(problem, current, readings, answered)

    fit = _fit(problem, current, readings, answered)
    if data.schema.is_regression and (strays := _strays(fit, answered, current.rows.labels)).any():
        current = current.replace(warnings=(*current.warnings, *_stray_warnings(problem, fit, strays)))
        kept = fit.taken[~strays]
        fit = _fit(problem, current, readings, Answered(answered.rows[kept], answered.labels[kept]))
        fit = fit._replace(taken=kept[fit.taken])
    answered = Answered(answered.rows[fit.taken], answered.labels[fit.taken])

    if current.interval is not None:
        interval, rows = copy.deepcopy(current.interval), current.rows.target[answered.rows]
        interval.recalibrate(Errors(rows, fit.left_out[:, 0], answered.labels.to(rows)), may_narrow=True)
        current = current.replace(interval=interval)
    before, after = (_decoded(problem, each) for each in (readings[0, answered.rows], fit.left_out))
    current = current.replace(left_out=LeftOut(data.answers.rows[fit.taken.cpu().numpy()], before, after))
    current = current.with_stages(corrections=Corrections([*current.stages.corrections, fit.regression]))
    return current.noting(
        "By their leave-one-out errors, the answers put {unchanged:.0%} of the weight on the model as it is, "
        "{corrected:.0%} on correcting it, and {alone:.0%} on the answers alone.",
        ANSWERS,
        unchanged=fit.shares[0].item(),
        corrected=fit.shares[1:-1].sum().item(),
        alone=fit.shares[-1].item(),
    )


def _readings(stages: Stages, target: Tensor, width: int, words: "Counts | None") -> Tensor:
    """The outputs that a new correction would be given, of shape (readings, n, width)."""
    parts = []
    for start in range(0, len(target), _CHUNK_ROWS):
        chunk = slice(start, start + _CHUNK_ROWS)
        rows, own = target[chunk], None if words is None else words[chunk]
        parts.append(
            stages.outputs(rows, width, words=own)[None] if stages.corrections else stages.readings(rows, width, own)
        )
    return torch.cat(parts, 1)


def _with_self_training(
    problem: Problem, current: Candidate, readings: Tensor, answered: Answered
) -> tuple[Candidate, Tensor]:
    """The self-trained candidate and its outputs without the answers, unless the classifier is clearly better."""
    trained = current.self_training
    assert trained is not None
    own, plain = (each[answered.rows].argmax(1) == answered.labels for each in (trained.votes, readings[0]))
    if plain.sum() - own.sum() > _SURE * (plain != own).sum().sqrt():  # McNemar's test
        current = current.without(self_training.SELF_TRAINING, CLASS_NAMES).replace(self_training=None)
        return current.noting("The answers fit the classifier better, so self-training is dropped."), readings
    current = (self_training.keep(problem, current) or current).replace(self_training=None)
    calibration = current.stages.calibration.to(readings)
    outputs = calibration(widened(trained.votes.clamp(min=1e-12).log(), problem.width))
    return current.noting("Self-training is repeated with the answers fixed."), outputs[None]


def _fit(problem: Problem, current: Candidate, readings: Tensor, answered: Answered) -> Fit:
    rows, balance = current.rows, readings.new_zeros(problem.width)
    if problem.criterion == BALANCED_ACCURACY:
        sizes = rows.labels.bincount().clamp(min=1).to(balance)
        balance = pad(sizes.log().mean() - sizes.log(), (0, problem.width - len(sizes)))
    answers = problem.data.schema.outcome.as_vectors(answered.labels).to(readings)
    return fit_regression(rows.target, readings, answered.rows, answers, balance, problem.seed)


def _strays(fit: Fit, answered: Answered, source_values: Tensor) -> Tensor:
    """Which of the values that were taken look like typing errors. None does that the source's range holds."""
    values = answered.labels[fit.taken].to(fit.left_out)
    residuals = values - fit.left_out[:, 0]
    misses, spread = ((each - each.median()).abs() for each in (residuals, values))
    usual = max(_STRAY_RESIDUAL * misses.median(), _STRAY_VALUE * spread.median())
    is_outside = (values < source_values.min()) | (values > source_values.max())
    return is_outside & (misses > _DEVIATIONS_A_MEDIAN * usual) & (usual > 0)


def _stray_warnings(problem: Problem, fit: Fit, strays: Tensor) -> list[str]:
    rows, values = (part[fit.taken[strays].cpu().numpy()].tolist() for part in problem.data.answers)
    return [
        f"The answer {value:.10g} for row {row + 1} of the target is far from what the other answers suggest, about "
        f"{expected:.4g}. The model does not learn from it. Check it."
        for row, value, expected in zip(rows, values, _decoded(problem, fit.left_out[strays]), strict=True)
    ]


def _decoded(problem: Problem, outputs: Tensor) -> np.ndarray:
    """Probabilities, or values in the labels' unit."""
    if isinstance(outcome := problem.data.schema.outcome, Values):
        return outcome.in_label_units(outputs[:, 0]).cpu().numpy()
    return outputs.softmax(1).cpu().numpy()
