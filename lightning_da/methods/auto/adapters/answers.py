"""Learning from the target rows that the user has labelled."""

import copy

from torch import Tensor

from lightning_da.methods.auto.adapters.correction import Correction, Corrections, evidence_as_it_is, widened
from lightning_da.methods.auto.adapters.names import CLASS_NAMES
from lightning_da.methods.auto.adapters.self_training import SELF_TRAINING
from lightning_da.methods.auto.candidate import Candidate
from lightning_da.methods.auto.problem import Problem
from lightning_da.methods.companions.spread import Errors

ANSWERS = "answers"
_SELF_TRAINING_CREDIT = 0.5
"""In nats an answer. The rows that were asked about are those on which it is weakest, and it gains most from them."""


def use_answers(problem: Problem, current: Candidate) -> Candidate | None:
    """Correct the predictor; or keep to self-training, unless the answers speak clearly against it."""
    answered, trained = current.rows.answered, current.self_training
    if answered is None:
        return None
    if problem.data.schema.from_names and SELF_TRAINING in current.adapters:
        return current.noting("The answered rows keep their answers.", ANSWERS)
    if trained is None:
        return _corrected(problem, current, _correction(problem, current))
    if problem.summary is not None:
        return current.noting("The answered rows keep their answers.", ANSWERS)
    correction = _correction(problem, current) if current.rows.is_table else None
    if correction is None:
        rival = evidence_as_it_is(_readings(problem, current)[0], answered.labels) - _SELF_TRAINING_CREDIT
    else:
        rival = correction.evidence
    logits = widened(trained.votes[answered.rows].clamp(min=1e-12).log(), problem.width)
    if evidence_as_it_is(logits, answered.labels) > rival:
        return current.noting(
            "The answers do not speak against self-training. It is repeated with them fixed.", ANSWERS
        )
    current = current.without(SELF_TRAINING, CLASS_NAMES).replace(self_training=None)
    current = current.noting("The answers fit the source's classifier better, so self-training is dropped.")
    return _corrected(problem, current, correction or _correction(problem, current))


def _readings(problem: Problem, current: Candidate) -> Tensor:
    """The answered rows' outputs, of shape (readings, answers, outputs)."""
    data, stages, rows = problem.data, current.stages, current.rows.target[current.rows.answered.rows]
    words = None if data.target.words is None else data.target.words[data.answers.rows]
    if stages.corrections:
        return stages.outputs(rows, problem.width, words=words)[None]
    return stages.readings(rows, problem.width, words)


def _correction(problem: Problem, current: Candidate) -> Correction:
    rows, readings = current.rows, _readings(problem, current)
    noise = None if current.interval is None else current.interval.source_error(readings[0, :, 0])
    answered = rows.target[rows.answered.rows]
    return Correction().fit(readings, answered, rows.answered.labels, rows.target, rows.is_table, noise)


def _corrected(problem: Problem, current: Candidate, correction: Correction) -> Candidate:
    stages, rows = current.stages, current.rows
    other = stages.other if stages.corrections or correction.share_of(1) else stages.other.new_zeros(0)
    if current.interval is not None:
        taken, labels, interval = ~correction.left_out.isnan(), rows.answered.labels, copy.deepcopy(current.interval)
        features = rows.target[rows.answered.rows][taken]
        errors = Errors(features, (labels - correction.left_out)[taken].to(features), labels[taken].to(features))
        interval.recalibrate(errors, may_narrow=True)
        current = current.replace(interval=interval)
    current = current.with_stages(corrections=Corrections([*stages.corrections, correction]), other=other)
    return current.noting(
        "The answers put {share:.0%} of the weight on changing the model.", ANSWERS, share=1 - correction.unchanged
    )
