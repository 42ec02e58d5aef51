"""What the console, the page and a notebook all say about a result."""

from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

from lightning_da.evaluation.scores import Scores
from lightning_da.evaluation.verdict import MAY_HAVE_HARMED

if TYPE_CHECKING:
    from lightning_da.evaluation.result import Result

_SCORES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "macro_f1": "Macro F1",
    "auc": "AUC",
    "log_loss": "Log loss",
    "calibration_error": "Calibration error",
    "hos": "HOS",
    "known_accuracy": "Known classes' accuracy",
    "unknown_recall": "Unknown rows found",
    "r2": "R2",
    "rmse": "RMSE",
    "mae": "MAE",
    "coverage": "Within the interval",
    "interval_width": "The interval's width",
}
_LOWER_IS_BETTER = ("log_loss", "calibration_error", "rmse", "mae")
_FORMATS = {"log_loss": ".3f", "r2": ".3f", **dict.fromkeys(("rmse", "mae", "interval_width"), ",.5g")}
_ANSWERS = "answers"
_ADAPTERS = {
    _ANSWERS: "the answers",
    "self_training": "self-training",
    "dropped_columns": "dropping columns",
    "class_shares": "correcting the class shares",
    "category_dropout": "learning to do without categories",
    "class_names": "the classes' names",
    "invariant_pls": "domain-invariant PLS",
}
"""Those whose names do not read well after "Adapted by"."""
_CLEAR_ERROR = 0.02
_CLEAR_POINTS = 1.0
_MUCH = 10
"""A large change is this many times the least that is clear."""
_TELLING_ROUND = 10
"""A round of fewer answers may change nothing by chance."""
_MOST_SHIFTED = 3


class ScoreRow(NamedTuple):
    key: str
    baseline: float | None
    model: float | None

    @property
    def name(self) -> str:
        return f"{_SCORES[self.key]} (lower is better)" if self.key in _LOWER_IS_BETTER else _SCORES[self.key]

    @property
    def change(self) -> float | None:
        return None if self.model is None or self.baseline is None else self.model - self.baseline

    def cells(self) -> list[str]:
        """The baseline's score, the model's, and the change."""
        form = _FORMATS.get(self.key, ".2f")
        values = (self.baseline, form), (self.model, form), (self.change, f"+{form}")
        return ["-" if value is None else format(value, own) for value, own in values]


def figure(value: float | None, digits: int = 1) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def title(result: "Result") -> str:
    return f"{' + '.join(result.task.sources)} → {result.task.target}"


def score_row(results: Sequence["Result"], key: str) -> ScoreRow:
    """One score's mean over ``results``, or ``None`` for a side on which any of them lacks it."""

    def mean(sides: list[Scores | None]) -> float | None:
        values = [value for side in sides if side is not None and (value := side.overall.get(key)) is not None]
        return fmean(values) if values and len(values) == len(sides) else None

    return ScoreRow(key, mean([each.baseline_scored for each in results]), mean([each.scored for each in results]))


def score_rows(results: Sequence["Result"]) -> list[ScoreRow]:
    """Each score that all of ``results`` have."""
    return [row for key in _SCORES if (row := score_row(results, key)).model is not None]


def class_rows(result: "Result", most: int) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """The model's and the baseline's scores of each class that occurs or is predicted; of too many, the worst."""
    own, other = (side and side.by_class for side in (result.scored, result.baseline_scored))
    pairs = zip(own or [], other or [{} for _ in own or []], strict=True)
    rows = [(model, baseline) for model, baseline in pairs if model["f1"] is not None]
    return rows if len(rows) <= most else sorted(rows, key=lambda pair: (pair[0]["f1"], -pair[0]["rows"]))[:most]


def estimate_words(result: "Result") -> str | None:
    if (estimate := result.estimate) is None:
        return None
    low, high = result.measure.write_range(estimate.low, estimate.high)
    return f"{result.measure.write_estimated(estimate.value)}, likely between {low} and {high}"


def estimate_name(result: "Result", task: str = "") -> str:
    known = " of the rows not called unknown" if result.judgement.unknown_rows else ""
    basis = f"from {result.n_answers} answers" if result.n_answers else "without target labels"
    return f"Estimated {result.measure.estimated}{known}{task}, {basis}"


def measured_effect(result: "Result") -> str | None:
    """``helped``, ``harmed``, ``mixed`` or ``little``, by plain and balanced accuracy or by RMSE, if measured."""
    rows = [score_row([result], key) for key in ("accuracy", "balanced_accuracy")]
    changes = [row.change / _CLEAR_POINTS for row in rows if row.change is not None]
    if (error := score_row([result], "rmse")).baseline and error.change is not None:
        changes.append(-error.change / error.baseline / _CLEAR_ERROR)
    if not changes or result.baseline_kind != "separate":
        return None
    rose, fell = max(changes) >= 1, min(changes) <= -1
    return "mixed" if rose and fell else "helped" if rose else "harmed" if fell else "little"


def baseline_may_be_better(result: "Result") -> bool:
    """Measured scores overrule the verdict."""
    if result.scored is None:
        return result.baseline_kind == "separate" and result.verdict == MAY_HAVE_HARMED
    return measured_effect(result) in ("harmed", "mixed")


def class_notes(result: "Result") -> list[str]:
    """On classes that only the target's labels have."""
    confusion = None if result.scored is None else result.scored.confusion
    if confusion is None or result.judgement.unknown_rows is not None:
        return []
    known = result.model.outcome.width
    if not (others := confusion.names[known:]):
        return []
    rows = confusion.counts[known:].sum()
    return [
        f"{result.task.target} has classes that {' + '.join(result.task.sources)} lacks ({', '.join(others[:10])}); "
        f"their {rows} rows are scored as wrong. model.unknown=true may flag them."
    ]


def summary(result: "Result") -> str:
    """What was done and why, how good the model is, and what to do next."""
    if result.n_answers == result.n_rows:
        return "Every row of the target is answered, so the predictions are the answers. The model is for new rows."
    gained = [_what_answers_gained(result)] if result.n_answers else []
    advice = _what_next(result)
    if result.setup.config.get("labels_to_ask") == 0:
        advice = advice.replace("answer the rows to label", "label some rows of the target")
    return " ".join([_what_was_done(result), *gained, _how_good(result), advice])


def _what_was_done(result: "Result") -> str:
    adaptation, name = result.adaptation, result.setup.choices.get("model")
    if name == "assessed":
        return _what_your_model_did(result)
    if not adaptation.chosen:
        model = "this model" if name in (None, "adapted") else f"model={name}"
        if result.adapted:
            return f"Adapted, as {model} adapts whatever the shift."
        return f"Left alone, as {model} does not adapt."
    if not result.adapted:
        return f"Left alone, as {adaptation.why or 'the unlabelled target gave no evidence that adapting would help'}."
    *first, last = (_ADAPTERS.get(name, name.replace("_", " ")) for name in adaptation.adapters)
    means, counts = f"{', '.join(first)} and {last}" if first else last, result.shifts.counts
    if _ANSWERS in adaptation.adapters:  # the next sentence says what they gained
        return f"Adapted by {means}."
    moved = f"{counts['shifted']} of {counts['compared']} columns have shifted" if counts["shifted"] else None
    return f"Adapted by {means}, as {adaptation.why or moved or 'the unlabelled target gave evidence for it'}."


def _what_your_model_did(result: "Result") -> str:
    if result.adapted:
        return " ".join(["Your model's predictions are corrected by the answers.", *result.adaptation.reasons])
    left, measure = "Your model's predictions are left as they are.", result.measure
    if (own := result.judgement.source_score) is None:
        return left
    doubt = ", which flatters it" if own.flatters else ""
    return f"{left} Its {measure.estimated} on the source is {measure.write_estimated(own.value)}{doubt}."


def _what_answers_gained(result: "Result") -> str:
    """By the model's own left-out predictions, and by what the latest round changed."""
    gain, last, measure = result.answer_gain, result.last_round, result.measure
    answers, sentences = "the answer" if result.n_answers == 1 else f"the {result.n_answers:,} answers", []
    if gain is not None:
        before, after = map(measure.write_estimated, (gain.before, gain.after))
        change = f"left {measure.estimated} at" if before == after else f"took {measure.estimated} from {before} to"
        sentences.append(f"On the answered rows, each predicted without its own answer, {answers} {change} {after}.")
        if measure.in_percent and not gain.more_would_pay:
            sentences.append("Rows to label are chosen for being hard, so the others may fare better.")
    if last is not None:
        error, moved = map(measure.write_estimated, (last.error, last.change))
        sentences.append(measure.round_words.format(error=error, answers=last.answers, change=moved))
    return " ".join(sentences) or f"There is no measure of what {answers} gained."


def _more_would_pay(result: "Result") -> bool | None:
    """Not if the latest round hardly changed the predictions, whatever the earlier ones gained.

    If it changed many, the few answered rows cannot show that more would not.
    """
    gain, last = result.answer_gain, result.last_round
    if last is not None and last.answers >= _TELLING_ROUND:
        least = _CLEAR_POINTS if result.measure.in_percent else _CLEAR_ERROR * last.error
        if last.change < least:
            return False
        if last.change >= _MUCH * least and not (gain and gain.more_would_pay):
            return None
    return None if gain is None else gain.more_would_pay


def _how_good(result: "Result") -> str:
    measure, estimate = result.measure, result.estimate
    if (row := score_row([result], measure.score)).model is not None:
        measured = f"{row.name} on the target's labels is {measure.write_score(row.model)}"
        if row.baseline is None or result.baseline_kind != "separate" or not result.adapted:
            return f"{measured}."
        return f"{measured}, against {measure.write_score(row.baseline)} without adaptation."
    if estimate is None:
        return "There is nothing to estimate its quality by."
    value, (low, high) = measure.write_estimated(estimate.value), measure.write_range(estimate.low, estimate.high)
    if estimate.wide and not result.n_answers:
        span = f"its {measure.estimated} may lie anywhere from {low} to {high}"
        return f"Unlabelled rows cannot tell how good it is: {span}."
    return f"Its {measure.estimated} on the target is about {value} ({low} to {high})."


def _what_next(result: "Result") -> str:
    if baseline_may_be_better(result):
        if result.scored is None:
            return "Adapting may have done harm: answer the rows to label, or use the baseline until you have."
        if measured_effect(result) == "mixed":
            return "Some classes gained and others lost: compare their scores, and choose the model or the baseline."
        return "Use the baseline, which is better here."
    is_unsure = result.scored is None and (result.estimate is None or result.estimate.wide)
    heed = " after reading the warnings" if result.setup.warnings or result.judgement.warnings else ""
    if (would_pay := _more_would_pay(result)) is not None:
        if would_pay:
            return "More answers are likely to pay: answer the rows to label."
        if is_unsure:
            return "More answers are unlikely to improve this model much, but would narrow that range."
        return (
            f"More answers are unlikely to improve this model much: if that is good enough, use the predictions{heed}."
        )
    if is_unsure:
        start = "More answers will narrow that" if result.n_answers else "Answers will tell"
        return f"{start}: answer the rows to label before you rely on the predictions."
    return f"If that is good enough, use the predictions{heed}; if not, answer the rows to label."


def shifted_lines(result: "Result", task: str = "") -> list[str]:
    """The first few shifted columns. ``task`` names the result among several."""
    counts, top = result.shifts.counts, result.shifts.entries[:_MOST_SHIFTED]
    if not counts["compared"]:
        return []
    if not counts["shifted"]:
        return [f"No column has shifted{task}."]
    head = f"Shifted columns{task}, {counts['shifted']} of {counts['compared']}"
    if task and all(entry["column"].isdigit() for entry in top):  # features without names, as in a benchmark
        return [f"{head}; first {', '.join(entry['column'] for entry in top)}."]
    return [f"{head}:", *map(_shifted_line, top)]


def _shifted_line(entry: dict[str, Any]) -> str:
    weight = {True: "; matters to the model", False: "; hardly matters to the model", None: ""}[entry.get("matters")]
    return f'  "{entry["column"]}" ({entry["size"]:.2f}): {entry["note"]}{weight}'


def treatments(columns: Sequence[dict[str, str]], results: Sequence["Result"]) -> list[dict[str, str]]:
    """What was done with each column. One that the model dropped is called so, however it was encoded."""
    dropped = [set(result.adaptation.dropped_columns) for result in results]

    def treatment(column: dict[str, str]) -> str:
        count = sum(column["column"] in names for names in dropped)
        if count == 0:
            return column["treatment"]
        if count == len(results):
            return "dropped by the model"
        return f"{column['treatment']}; dropped by the model in {count} of {len(results)} tasks"

    return [column | {"treatment": treatment(column)} for column in columns]


NEXT_IN_PYTHON = (
    "The tables are .predictions, .to_label and .shifted_columns. "
    "To answer, fill in the column label of .to_label and pass it to .answer()."
)


def short_text(result: "Result") -> str:
    """What a result prints."""
    lines = [summary(result), *shifted_lines(result)]
    if (estimate := estimate_words(result)) and result.scored is not None:
        lines.append(f"{estimate_name(result)}: {estimate}.")
    lines += [f"Warning: {line}" for line in (*result.setup.warnings, *result.judgement.warnings)]
    head = f"Result for {' + '.join(result.task.sources)} -> {result.task.target}"
    return "\n".join([head, *lines, NEXT_IN_PYTHON])
