"""One self-contained HTML page for a run. It has no script and loads nothing."""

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


def page(jobs: Sequence[Job]) -> str:
    """The page for the only one of ``jobs``, with a section for each of its finished tasks."""
    if len(jobs) != 1:
        example = f", such as {jobs[0].folder}" if jobs else ""
        raise InputError(f"An HTML page shows one run, and {len(jobs)} were found. Give one run's folder{example}.")
    (job,) = jobs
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
    )


def _task(result: Result, folder: Path) -> dict[str, Any]:
    return {
        "result": result,
        "title": wording.title(result),
        "summary": wording.summary(result),
        "effect": wording.measured_effect(result),
        "estimate": wording.estimate_words(result),
        "estimate_name": wording.estimate_name(result),
        "scores": wording.score_rows([result]),
        "baseline_command": baseline_command(result, Path()),
        "shares": page_tables.class_shares(result),
        "confusion": page_tables.confusion(result),
        "classes": wording.class_rows(result, page_tables.MOST_CLASSES),
        "domains": domains_png(result, folder),
        "curves": curves_png(result, folder),
        "residuals": residuals_png(result),
        "questions": questions(result),
    }
