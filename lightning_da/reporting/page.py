"""One self-contained HTML page for a run. It has no script and loads nothing."""

import base64
import csv
import heapq
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from lightning_da.core.errors import InputError
from lightning_da.reporting.jobs import Job
from lightning_da.reporting.page_figures import curves_png, domains_png

_DOUBTFUL_ROWS = 20
_MOST_CLASSES = 50

_TEMPLATES = Environment(
    loader=PackageLoader("lightning_da.reporting", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters["base64"] = lambda content: base64.b64encode(content).decode()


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
        tasks=[_task(job, run) for run in job.results["runs"]],
    )


def _task(job: Job, run: dict[str, Any]) -> dict[str, Any]:
    title = f"{' + '.join(run['source'])} → {run['target']}"
    return {
        "run": run,
        "title": title,
        "domains": domains_png(job, run, title),
        "curves": curves_png(job, run, title),
        "shares": _shares(run["class_shares"]) if "class_shares" in run else None,
        "doubtful": _doubtful_rows(job, run),
    }


def _shares(shares: dict[str, Any]) -> dict[str, Any]:
    """The classes whose shares changed most."""
    sides = [side for side in ("source", "baseline", "predicted") if shares[side] is not None]
    change = [abs(new - old) for old, new in zip(shares["source"], shares["predicted"], strict=True)]
    shown = sorted(heapq.nlargest(_MOST_CLASSES, range(len(change)), key=change.__getitem__))
    rows = [(shares["classes"][i], [shares[side][i] for side in sides]) for i in shown]
    return {"sides": sides, "rows": rows, "total": len(change), "largest": max(max(shares[side]) for side in sides)}


def _doubtful_rows(job: Job, run: dict[str, Any]) -> list[tuple[str, str, float]] | None:
    try:
        with (job.folder / run["predictions"]).open(encoding="utf-8-sig", newline="") as file:
            least = heapq.nsmallest(_DOUBTFUL_ROWS, csv.DictReader(file), key=lambda row: float(row["confidence"]))
        return [(row["id"], row["prediction"], float(row["confidence"])) for row in least]
    except (OSError, KeyError, TypeError, ValueError, csv.Error):
        return None
