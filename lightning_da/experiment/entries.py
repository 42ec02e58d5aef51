"""A :class:`Result` as a task's entry in results.json, and back. Entries of earlier releases lack some keys."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from lightning_da.data.tasks import Task
from lightning_da.evaluation import wording
from lightning_da.evaluation.answered import AnswersOutlook
from lightning_da.evaluation.estimate import Estimate
from lightning_da.evaluation.judgement import ClassShares, Judgement
from lightning_da.evaluation.measures import ACCURACY, R2, Measure
from lightning_da.evaluation.result import NO_ADAPTATION, Adaptation, Fitting, Result, Setup
from lightning_da.evaluation.rounds import Round
from lightning_da.evaluation.scores import Scores
from lightning_da.evaluation.shifted_columns import ShiftedColumns
from lightning_da.evaluation.source_score import SourceScore
from lightning_da.evaluation.verdict import UNCLEAR
from lightning_da.experiment.stored_task import StoredTask
from lightning_da.methods.network.own_encoder import EncoderLike

Entry = dict[str, Any]


def as_entry(result: Result, files: Mapping[str, str | None]) -> Entry:
    """``files`` are what was written for the task, by key."""
    judgement, adaptation, estimate = result.judgement, result.adaptation, result.estimate
    own = _side(result.measure, result.scored, files, "")
    if result.baseline_kind == "separate":
        other = _side(result.measure, result.baseline_scored, files, "baseline_")
    else:
        other = own if result.baseline_kind == "itself" and result.setup.config["baseline"] else dict.fromkeys(own)
    entry = {
        "task": result.task.name,
        "source": list(result.task.sources),
        "target": result.task.target,
        "seed": result.seed,
        "rows": result.n_rows,
        "summary": wording.summary(result),
        "adapted": adaptation.adapted,
        **{name: value for key in own for name, value in ((key, own[key]), (f"baseline_{key}", other[key]))},
        "objective": result.objective,
        "steps": result.fitting.steps,
        "fit_seconds": result.fitting.seconds,
        "estimate": estimate and estimate.entry(),
        "estimate_is_wide": estimate is not None and estimate.wide,
        "verdict": judgement.verdict,
        "evidence": judgement.evidence,
        "warnings": judgement.warnings,
        "validators": judgement.validators,
        "column_counts": result.shifts.counts,
        "shifted_columns": result.shifts.entries,
        "answers": result.n_answers,
        "answered_rows": result.contents.answers.rows.tolist(),
        "to_label": files["to_label"],
        "to_label_digest": files["to_label_digest"],
    }
    optional = {
        "class_shares": judgement.class_shares and judgement.class_shares._asdict(),
        "answer_gain": judgement.answers and judgement.answers._asdict(),
        "last_round": result.last_round and result.last_round._asdict(),
        "source_score": judgement.source_score and judgement.source_score._asdict(),
        "unknown_rows": judgement.unknown_rows,
        "auto": _choice(adaptation) if adaptation.chosen else None,
        "reasons": None if adaptation.chosen else adaptation.reasons or None,
        "index": files.get("index"),
    }
    return entry | {key: value for key, value in optional.items() if value is not None}


def _side(measure: Measure, scored: Scores | None, files: Mapping[str, str | None], prefix: str) -> Entry:
    """What an entry holds for the model, and again for its baseline."""
    return {
        **{key: scored and scored.overall.get(key) for key in (ACCURACY.score, measure.score)},
        "scores": scored and scored.overall,
        **{key: files.get(prefix + key) for key in ("predictions", "checkpoint")},
        "class_scores": scored and scored.by_class,
    }


def _choice(adaptation: Adaptation) -> Entry:
    return {
        "choice": adaptation.choice,
        "adapters": adaptation.adapters,
        "reasons": adaptation.reasons,
        "why": adaptation.why,
        "dropped_columns": adaptation.dropped_columns,
    }


def results_in(job: Mapping[str, Any], folder: Path, encoder: EncoderLike | None = None) -> list[Result]:
    """The finished tasks of ``job``, which is what the results.json in ``folder`` holds."""
    setup = Setup(**{field.name: job[field.name] for field in dataclasses.fields(Setup) if field.name in job})
    return [_from_entry(entry, setup, StoredTask(folder, entry, encoder)) for entry in job["runs"]]


def _from_entry(entry: Entry, setup: Setup, stored: StoredTask) -> Result:
    scored, kind = _scores(entry, ""), _baseline_kind(entry)
    counts = entry.get("column_counts") or {"compared": 0, "shifted": 0}
    return Result(
        task=Task(tuple(entry["source"]), entry["target"]),
        seed=entry["seed"],
        measure=R2 if R2.score in entry else ACCURACY,
        judgement=_judgement(entry),
        scored=scored and dataclasses.replace(scored, confusion=stored.confusion(), pairs=stored.pairs()),
        baseline_scored=_scores(entry, "baseline_"),
        baseline_kind=kind,
        shifts=ShiftedColumns(entry.get("shifted_columns", []), counts, stored.histograms(), stored.windows()),
        adaptation=_adaptation(entry, entry.get("adapted", kind != "itself")),
        n_rows=entry.get("rows"),
        n_answers=entry.get("answers", 0),
        contents=stored,
        fitting=Fitting(entry["steps"], entry["fit_seconds"], stored.curves()),
        setup=setup,
        last_round=Round(**entry["last_round"]) if "last_round" in entry else None,
        objective=entry["objective"],
    )


def _scores(entry: Entry, prefix: str) -> Scores | None:
    if overall := entry.get(f"{prefix}scores"):
        return Scores(overall, entry.get(f"{prefix}class_scores"))
    return None if (accuracy := entry.get(f"{prefix}accuracy")) is None else Scores({"accuracy": accuracy})


def _baseline_kind(entry: Entry) -> Literal["separate", "itself", "none"]:
    if "baseline_checkpoint" in entry:
        saved = entry["baseline_checkpoint"]
        return "none" if saved is None else "itself" if saved == entry["checkpoint"] else "separate"
    if entry.get("class_shares", {}).get("baseline"):  # the first release kept no baseline's checkpoint
        return "separate"
    return "none" if entry["baseline_accuracy"] is None else "itself"


def _judgement(entry: Entry) -> Judgement:
    estimate, shares, gain = entry.get("estimate"), entry.get("class_shares"), entry.get("answer_gain")
    return Judgement(
        estimate=estimate and Estimate(**estimate, wide=entry.get("estimate_is_wide", False)),
        verdict=entry.get("verdict", UNCLEAR),
        evidence=entry.get("evidence", ["This run recorded no verdict."]),
        warnings=entry.get("warnings", []),
        validators=entry.get("validators", {}),
        class_shares=shares and ClassShares(**shares),
        unknown_rows=entry.get("unknown_rows"),
        answers=gain and AnswersOutlook(**gain),
        source_score=SourceScore(**entry["source_score"]) if "source_score" in entry else None,
    )


def _adaptation(entry: Entry, adapted: bool) -> Adaptation:
    if (auto := entry.get("auto")) is None:
        return Adaptation(adapted, reasons=entry.get("reasons", []))
    adapters = auto.get("adapters", [] if auto["choice"] == NO_ADAPTATION else [auto["choice"]])
    return Adaptation(bool(adapters), True, adapters, auto["reasons"], auto.get("why"), auto.get("dropped_columns", []))
