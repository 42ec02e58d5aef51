"""From a predictor and its data to a :class:`Result`. The commands, the estimators and ``fit`` all end here."""

import dataclasses
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from lightning_da.core.outcome import Classes
from lightning_da.core.schema import Schema
from lightning_da.core.values import Values
from lightning_da.data.answer_files import question_columns
from lightning_da.data.answers import Answers
from lightning_da.data.domain import Domain
from lightning_da.data.tasks import Task
from lightning_da.data.training_data import TrainingData
from lightning_da.evaluation.embedding import Embedder, embed_rows
from lightning_da.evaluation.judgement import AnyPredictions, Judgement, judge, rows_of
from lightning_da.evaluation.measures import MEASURES
from lightning_da.evaluation.questions import rows_to_ask
from lightning_da.evaluation.result import Adaptation, Columns, Questions, Result
from lightning_da.evaluation.rounds import Round, round_of
from lightning_da.evaluation.scores import Scores, score
from lightning_da.evaluation.shifted_columns import ShiftedColumns, shifted_columns
from lightning_da.inputs.encoding.encoding import Encoded
from lightning_da.storage.prediction_files import with_answers

if TYPE_CHECKING:
    import pandas as pd

_ANSWERED_BASELINE = (
    "The baseline has learned the same answers, so what follows is the effect of adaptation alone, "
    "without what the answers gained."
)


class Predictor(Protocol):
    """Rows in, probabilities or values out."""

    @property
    def outcome(self) -> Classes | Values: ...

    def predict(self, rows: Domain | Encoded) -> AnyPredictions: ...


@runtime_checkable
class _Chooses(Protocol):
    """A predictor that chose how to adapt, and can say why."""

    warnings: list[str]

    def summary(self) -> dict[str, Any]: ...


class TaskData(NamedTuple):
    """A task's rows as a model takes them, and as the user has them."""

    training: TrainingData
    source_domains: Sequence[Domain]
    """Empty when a model goes on without its source."""
    target_domain: Domain
    """With any labels to score by."""
    target_index: "pd.Index | None" = None
    task: Task | None = None
    """By default it is named after the domains."""

    @property
    def schema(self) -> Schema:
        return self.training.schema


class Predicted(NamedTuple):
    """The predictions for every target row."""

    model: AnyPredictions
    baseline: AnyPredictions | None


def assess(
    predictor: Predictor,
    data: TaskData,
    baseline: Predictor | None = None,
    *,
    labels_to_ask: int = 50,
    predicted: Predicted | None = None,
    shifts: ShiftedColumns | None = None,
) -> Result:
    """Judge a fitted predictor on the target, score it if there are labels, and choose the rows to label.

    Args:
        baseline: Its counterpart without adaptation, or the predictor itself if that does not adapt.
        predicted: The predictions, if the caller has them already.
        shifts: The shifted columns, likewise.
    """
    training, target, schema = data.training, data.target_domain.unlabelled(), data.schema
    separate = None if baseline is predictor else baseline
    if predicted is None:
        predicted = Predicted(predictor.predict(target), None if separate is None else separate.predict(target))
    if shifts is None:
        shifts = _shifts(predictor, data)
    scored = _score(data, predicted.model)
    judgement = _judge(predictor, training, predicted)
    if training.answers and separate is not None and data.source_domains and target.outside is None:
        judgement.evidence.insert(0, _ANSWERED_BASELINE)
    return Result(
        task=data.task or Task(tuple(schema.source_names), schema.target_name),
        seed=schema.seed,
        measure=MEASURES[schema.outcome.loss_name],
        judgement=judgement,
        scored=scored,
        baseline_scored=scored if baseline is predictor else _score(data, predicted.baseline),
        baseline_kind="none" if baseline is None else "itself" if separate is None else "separate",
        shifts=shifts,
        adaptation=_adaptation(predictor, baseline, is_outside=target.outside is not None),
        n_rows=len(target),
        n_answers=len(training.answers.rows),
        contents=InMemory(predictor, separate, data, predicted, labels_to_ask),
        last_round=_round_of_outside(predictor, data, predicted),
    )


def _round_of_outside(predictor: Predictor, data: TaskData, predicted: Predicted) -> Round | None:
    """An outside model's baseline has no answers, so it shows what they changed even if no run asked for them."""
    answers, size = data.training.answers, len(data.target_domain)
    if data.target_domain.outside is None or predicted.baseline is None or len(answers.rows) in (0, size):
        return None
    after, measure = (
        prediction_columns(predictor, predicted.model, data)["prediction"],
        MEASURES[data.schema.outcome.loss_name],
    )
    return round_of(measure, predicted.baseline[0], after, answers.rows, answers.others(size))


def _judge(predictor: Predictor, data: TrainingData, predicted: Predicted) -> Judgement:
    encoder, embed = None, None
    if isinstance(predictor, Embedder):
        encoder, embed = predictor.untuned_encoder(), partial(embed_rows, predictor)
    found = judge(data, *predicted, left_out=getattr(predictor, "left_out", None), encoder=encoder, embed=embed)
    # Rounded as in results.json, so that a result is the same before and after it is saved.
    estimate = found.estimate and dataclasses.replace(found.estimate, **found.estimate.entry())  # type: ignore[arg-type]
    own = predictor.warnings if isinstance(predictor, _Chooses) else []
    return dataclasses.replace(found, estimate=estimate, warnings=[*own, *found.warnings])


def _score(data: TaskData, predictions: AnyPredictions | None) -> Scores | None:
    truth, answers = data.target_domain.labels, data.training.answers  # the only place where they are read
    if truth is None or predictions is None:
        return None
    if len(rows := np.setdiff1d(answers.others(len(truth)), data.target_domain.unscored)) == 0:
        return None
    if len(rows) < len(truth):
        truth, predictions = truth[rows], rows_of(predictions, rows)
    return score(data.schema.outcome, truth, predictions)


def _shifts(predictor: Predictor, data: TaskData) -> ShiftedColumns:
    if data.schema.from_names or not data.source_domains:
        return ShiftedColumns([], {"compared": 0, "shifted": 0}, {})
    return shifted_columns(
        data.source_domains, data.target_domain.unlabelled(), predictor.predict, data.training.pipeline
    )


def _adaptation(predictor: Predictor, baseline: Predictor | None, is_outside: bool) -> Adaptation:
    if not isinstance(predictor, _Chooses):
        return Adaptation(adapted=baseline is not predictor)
    said, dropped = predictor.summary(), list(getattr(predictor, "dropped_columns", []))
    if is_outside:
        return Adaptation(bool(said["adapters"]), reasons=said["reasons"])
    return Adaptation(bool(said["adapters"]), True, said["adapters"], said["reasons"], said.get("why"), dropped)


def prediction_columns(predictor: Predictor, predictions: AnyPredictions, data: TaskData) -> Columns:
    """The table of predictions.csv. Answered rows keep their answers."""
    columns, answers = predictor.outcome.columns(predictions), data.training.answers
    spans = data.target_domain.windows.spans if data.target_domain.windows else {}
    return {"id": data.target_domain.ids} | spans | (with_answers(columns, *answers) if answers else columns)


@dataclasses.dataclass(frozen=True, eq=False)
class InMemory:
    """The contents of a result that was just made. Each table is worked out when it is first asked for."""

    model: Predictor
    baseline: Predictor | None
    data: TaskData
    predicted: Predicted
    labels_to_ask: int
    files: Mapping[str, str] = dataclasses.field(default_factory=dict)

    @cached_property
    def predictions(self) -> Columns:
        return prediction_columns(self.model, self.predicted.model, self.data)

    @cached_property
    def baseline_predictions(self) -> Columns | None:
        if self.baseline is None or self.predicted.baseline is None:
            return None
        return prediction_columns(self.baseline, self.predicted.baseline, self.data)

    @cached_property
    def question_rows(self) -> np.ndarray:
        asked = rows_to_ask(self.model, self.data.training, self.predicted.model, self.labels_to_ask)  # type: ignore[arg-type]
        return np.concatenate([asked, self.answers.rows])

    @cached_property
    def questions(self) -> Questions:
        asked = self.question_rows[: len(self.question_rows) - len(self.answers.rows)]
        return question_columns(self.data.target_domain, asked, self.answers)

    @property
    def answers(self) -> Answers:
        return self.data.training.answers

    @property
    def index(self) -> "pd.Index | None":
        return self.data.target_index
