"""The estimate once some target rows are answered, from what is predicted for each of them when it is left out.

A model that cannot say that has learned from the answers, so its score on them may flatter it. The witness, corrected
by the same answers, may know less than the model. The range then spans what both show.
"""

from typing import NamedTuple, cast

import numpy as np
from scipy.stats import binomtest
from sklearn.preprocessing import normalize

from lightning_da.core.values import COVERAGE, Values
from lightning_da.data.answers import LeftOut
from lightning_da.data.training_data import TrainingData
from lightning_da.witness.answers import AnswerSigns, Opinion, corrected
from lightning_da.witness.classes import ClassWitness
from lightning_da.witness.ranges import Range, answered_accuracy_range, answered_error_range
from lightning_da.witness.values import ValueWitness, root_mean_square

_ENOUGH_TO_STOP = 30


class AnswersOutlook(NamedTuple):
    """What the answers gained. Scores are on the answered rows: the accuracy in percent, or the RMSE."""

    before: float
    """Of the model without any answer."""
    after: float
    """Of the model with all the other answers."""
    more_would_pay: bool
    """Whether as many answers again are likely to improve the model."""


class Answered(NamedTuple):
    """What the answers show."""

    expected: Range
    """Of the accuracy as a share, or of the standardised RMSE, on the rows that are not answered."""
    opinion: np.ndarray
    """The corrected witness's outputs for the sampled target rows."""
    outlook: AnswersOutlook | None


def answered_classes(
    data: TrainingData, witness: ClassWitness, probabilities: np.ndarray, left_out: LeftOut | None, before: Range
) -> Answered:
    """``probabilities`` are the model's for the sampled target rows, and ``before`` is its range without answers."""
    positions, labels = _sampled_answers(data, witness.sample.target_rows)
    readings = [witness.smoothed(each) for each in (witness.as_given, witness.realigned)]
    found = corrected(witness.views, readings, positions, np.eye(probabilities.shape[1])[labels])
    opinion = Opinion(*(normalize(part.clip(min=1e-6), "l1") for part in found))
    others = np.delete(np.arange(len(probabilities)), positions)
    if len(others) == 0:
        return Answered(before, opinion.rows, None)
    if left_out is None:
        predicted = probabilities.argmax(1)
        signs = AnswerSigns.of(opinion.rows[others, predicted[others]], opinion.left_out, labels)
        right = binomtest(int(np.sum(predicted[positions] == labels)), len(labels))
        low, high = right.proportion_ci(COVERAGE, "wilson")
        expected = _spanning(answered_accuracy_range(signs), Range(low, right.statistic, high))
        if expected.value >= before.low:  # on doubtful rows both figures are low, so they alone cannot lower this end
            expected = expected._replace(high=max(expected.high, before.high))
        return Answered(narrower(expected, before), opinion.rows, None)
    labels = _answers_of(data, left_out.rows)
    errors = [each.argmax(1) != labels for each in (left_out.before, left_out.after)]
    without, with_others = (100 * float(1 - each.mean()) for each in errors)
    outlook = AnswersOutlook(without, with_others, _more_would_pay(*errors))
    expected = answered_accuracy_range(AnswerSigns.of(probabilities[others].max(1), left_out.after, labels))
    return Answered(narrower(expected, before), opinion.rows, outlook)


def answered_values(
    data: TrainingData, witness: ValueWitness, values: np.ndarray, left_out: LeftOut | None, before: Range
) -> Answered:
    """The same for standardised ``values`` of shape (sampled rows, 1)."""
    positions, truth = _sampled_answers(data, witness.sample.target_rows)
    opinion = corrected(witness.views, [witness.as_given, witness.realigned], positions, truth[:, None])
    if len(positions) == len(values):
        return Answered(before, opinion.rows, None)
    if left_out is None:
        disagreement = root_mean_square(np.delete(values - opinion.rows, positions))
        by_witness = answered_error_range(np.hypot(opinion.left_out[:, 0] - truth, disagreement / 2**0.5))
        return Answered(_spanning(by_witness, answered_error_range(values[positions, 0] - truth)), opinion.rows, None)
    outcome, truth = data.schema.outcome, _answers_of(data, left_out.rows)
    errors = [outcome.encode(each).numpy() - truth for each in (left_out.before, left_out.after)]
    without, with_others = (cast(Values, outcome).scale * root_mean_square(each) for each in errors)
    outlook = AnswersOutlook(without, with_others, _more_would_pay(*np.square(errors)))
    return Answered(answered_error_range(errors[1]), opinion.rows, outlook)


def _more_would_pay(before: np.ndarray, after: np.ndarray) -> bool:
    """From each answer's loss before and after. A few answers that gained nothing are no reason to stop."""
    gains = before.astype(float) - after
    return len(gains) < _ENOUGH_TO_STOP or bool(gains.mean() > gains.std() / len(gains) ** 0.5)


def narrower(answered: Range, before: Range) -> Range:
    """The range without answers stands until the answers narrow it or contradict it."""
    stands = before.high - before.low < answered.high - answered.low and before.low <= answered.value <= before.high
    return before if stands else answered


def _spanning(first: Range, second: Range) -> Range:
    return Range(min(first.low, second.low), first.value, max(first.high, second.high))


def _sampled_answers(data: TrainingData, sampled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The answered rows' positions among the sampled ones, and their answers."""
    positions = np.flatnonzero(np.isin(sampled, data.answers.rows))
    return positions, _answers_of(data, sampled[positions])


def _answers_of(data: TrainingData, rows: np.ndarray) -> np.ndarray:
    """As the outcome encodes them."""
    return data.answered_labels.numpy()[data.answers.rows.searchsorted(rows)]
