"""One self-contained HTML page for a run, or for several. It has no script and loads nothing."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lightning_da.core.errors import InputError
from lightning_da.evaluation import wording
from lightning_da.evaluation.result import Result
from lightning_da.experiment.entries import results_in
from lightning_da.experiment.summary import baseline_command
from lightning_da.reporting import page_tables
from lightning_da.reporting.jobs import Job
from lightning_da.reporting.page_figures import curves_png, domains_png, residuals_png
from lightning_da.reporting.page_questions import questions
from lightning_da.reporting.rendering import render
from lightning_da.reporting.settings import Comparison
from lightning_da.reporting.sheet import Sheet


def page(job: Job) -> str:
    """One run's page, with a section for each of its finished tasks."""
    if not job.results["runs"]:
        raise InputError(f"{job.folder} has no finished task to show. Let the run finish, or resume it.")
    results = results_in(job.results, job.folder)
    setup = results[0].setup
    return render(
        "page.html.jinja",
        setting=", ".join(f"{group}={job.choice(group)}" for group in ("data", "model", "metric")),
        finished=job.finished,
        notes=setup.notes,
        treatments=page_tables.treatments(wording.treatments(setup.columns, results)),
        tasks=[_task(result, job.folder) for result in results],
        mean=wording.score_row(results, results[0].measure.score),
    )


def comparison_page(comparisons: Sequence[Comparison], sheets: Sequence[Sheet], problems: Sequence[str]) -> str:
    """The tables that compare several runs, and each run's findings."""
    settings = [setting for comparison in comparisons for setting in comparison.settings]
    runs = [_run(job, setting.label) for setting in settings for job in setting.jobs if job.results["runs"]]
    return render("comparison.html.jinja", sheets=sheets, problems=problems, runs=runs)


def _run(job: Job, label: str) -> dict[str, Any]:
    results = results_in(job.results, job.folder)
    own = [f"{wording.title(result)}: {line}" for result in results for line in result.judgement.warnings]
    return {
        "name": f"{label}, seed={results[0].seed} ({job.folder})",
        "tasks": list(map(_findings, results)),
        "mean": wording.score_row(results, results[0].measure.score),
        "warnings": results[0].setup.warnings + own,
        "command": f"python -m lightning_da.report {shlex.quote(str(job.folder))} --format html",
    }


def _findings(result: Result) -> dict[str, Any]:
    return {
        "result": result,
        "title": wording.title(result),
        "summary": wording.summary(result),
        "effect": wording.measured_effect(result),
        "estimate": wording.estimate_words(result),
        "estimate_name": wording.estimate_name(result),
        "scores": wording.score_rows([result]),
    }


def _task(result: Result, folder: Path) -> dict[str, Any]:
    return _findings(result) | {
        "baseline_command": baseline_command(result, Path()),
        "shares": page_tables.class_shares(result),
        "confusion": page_tables.confusion(result),
        "classes": wording.class_rows(result, page_tables.MOST_CLASSES),
        "domains": domains_png(result, folder),
        "curves": curves_png(result, folder),
        "residuals": residuals_png(result),
        "questions": questions(result),
    }
