"""One self-contained HTML page for a run. It has no script and loads nothing."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from lightning_da.core.errors import InputError
from lightning_da.experiment import wording
from lightning_da.reporting import page_tables
from lightning_da.reporting.jobs import Job
from lightning_da.reporting.page_figures import curves_png, domains_png, residuals_png
from lightning_da.reporting.page_questions import questions

_TEMPLATES = Environment(
    loader=PackageLoader("lightning_da.reporting"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters["base64"] = lambda content: base64.b64encode(content).decode()
_TEMPLATES.filters["figure"] = wording.figure


def page(jobs: Sequence[Job]) -> str:
    """The page for the only one of ``jobs``, with a section for each of its finished tasks."""
    if len(jobs) != 1:
        example = f", such as {jobs[0].folder}" if jobs else ""
        raise InputError(f"An HTML page shows one run, and {len(jobs)} were found. Give one run's folder{example}.")
    (job,) = jobs
    if not job.results["runs"]:
        raise InputError(f"{job.folder} has no finished task to show. Let the run finish, or resume it.")
    return _TEMPLATES.get_template("page.html.jinja").render(
        setting=", ".join(f"{group}={job.choice(group)}" for group in ("data", "model", "metric")),
        finished=job.finished,
        notes=job.results.get("notes", []),
        warnings=job.results.get("warnings", []),
        treatments=page_tables.treatments(job.results.get("columns", [])),
        tasks=[_task(job, run) for run in job.results["runs"]],
    )


def _task(job: Job, run: dict[str, Any]) -> dict[str, Any]:
    title = f"{' + '.join(run['source'])} → {run['target']}"
    return {
        "run": run,
        "title": title,
        "effect": wording.measured_effect(run),
        "estimate": wording.estimate_words(run),
        "scores": wording.score_rows([run]),
        "baseline_command": wording.baseline_command(run, Path()),
        "histograms": page_tables.histograms(job.folder, run),
        "shares": page_tables.class_shares(run),
        "confusion": page_tables.confusion(job.folder, run),
        "classes": wording.class_rows(run, page_tables.MOST_CLASSES),
        "domains": domains_png(job, run, title),
        "curves": curves_png(job, run, title),
        "estimate_name": wording.estimate_name(run),
        "residuals": residuals_png(job, run, title),
        "questions": questions(job.folder, run),
    }
