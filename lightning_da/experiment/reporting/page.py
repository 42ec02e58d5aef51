"""One self-contained HTML page for a run. It has no script and loads nothing."""

import base64
import csv
import heapq
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from lightning_da.errors import InputError
from lightning_da.experiment.reporting.jobs import Job
from lightning_da.experiment.reporting.page_figures import curves_png, domains_png

_DOUBTFUL_ROWS = 20
_MOST_CLASSES = 50
_VERDICTS = {
    "helped": "Adaptation helped",
    "unclear": "Unclear whether adaptation helped",
    "may_have_harmed": "Adaptation may have harmed",
}
_VALIDATORS = {
    "source_holdout": "Accuracy on held-out source rows (%)",
    "circular": "Circular validation (%)",
    "reverse_accuracy": "Source accuracy when the target's predictions label it (%)",
    "cluster_agreement": "Agreement with the target's clusters (up to 1)",
    "neighbour_agreement": "Agreement between similar target rows (up to 1)",
    "nuclear_norm": "Batch nuclear norm (up to 1)",
    "discrepancy_before": "MMD between the domains in the input (lower is closer)",
    "discrepancy_after": "MMD between the domains in the model's features",
}
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 60rem; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #ccd3dc } h3 { margin: 1.8rem 0 .4rem }
img { max-width: 100% } table { border-collapse: collapse } .note { color: #566170 }
th, td { text-align: left; padding: .15rem 1.2rem .15rem 0; border-bottom: 1px solid #e6eaef }
.verdict { border-left: .4rem solid #b7791f; background: #fdf6e7; padding: .1rem 1rem }
.verdict h3 { margin-top: .8rem } .helped { border-color: #23794a; background: #eaf6ef }
.may_have_harmed { border-color: #b3261e; background: #fcedec } .warning { font-weight: 600 }
.shares { width: 100%; table-layout: fixed }
.bar { display: inline-block; height: .7rem; margin-right: .4rem; background: #3b73b9 }
"""


def page(jobs: Sequence[Job]) -> str:
    """The page for the only one of ``jobs``, with a section for each of its finished tasks."""
    if len(jobs) != 1:
        example = f", such as {jobs[0].folder}" if jobs else ""
        raise InputError(f"An HTML page shows one run, and {len(jobs)} were found. Give one run's folder{example}.")
    (job,) = jobs
    if not job.results["runs"]:
        raise InputError(f"{job.folder} has no finished task to show. Let the run finish, or resume it.")
    setting = ", ".join(f"{group}={job.choice(group)}" for group in ("data", "model", "metric"))
    notes = [*([] if job.finished else ["This run has not finished."]), *job.results.get("notes", [])]
    return "\n".join(
        [
            '<!doctype html><html lang="en"><head><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"{_tag('title', f'Adaptation report: {setting}')}<style>{_STYLE}</style></head><body>",
            _tag("h1", "Adaptation report"),
            *(_tag("p", line, "note") for line in (setting, *notes)),
            *(part for run in job.results["runs"] for part in _task(job, run)),
            "</body></html>\n",
        ]
    )


def _task(job: Job, run: dict[str, Any]) -> Iterable[str]:
    title = f"{' + '.join(run['source'])} → {run['target']}"
    yield _tag("h2", title)
    yield _verdict(run)
    if run["accuracy"] is not None:
        baseline = (
            "" if run["baseline_accuracy"] is None else f", and {run['baseline_accuracy']:.1f}% without adaptation"
        )
        yield _tag("p", f"Scored on the target's labels, accuracy is {run['accuracy']:.1f}%{baseline}.")
    if "auto" in run:
        yield _tag("h3", f"What auto chose: {run['auto']['choice']}") + _list(run["auto"]["reasons"])
    yield _tag("h3", "The domains before and after") + _picture(domains_png(job, run, title), "t-SNE of both domains")
    if "class_shares" in run:
        yield _tag("h3", "Class shares") + _shares(run["class_shares"])
    yield _tag("h3", "Training curves") + _picture(curves_png(job, run, title), "The loss and its terms by step")
    yield _tag("h3", "Rows to label first") + _doubtful_rows(job, run)
    if scores := {key: value for key, value in run.get("validators", {}).items() if value is not None}:
        rows = [
            (_tag("td", words), _tag("td", f"{scores[key]:.3g}")) for key, words in _VALIDATORS.items() if key in scores
        ]
        yield _tag("h3", "Scores without target labels") + _table(("Score", "Value"), rows)


def _verdict(run: dict[str, Any]) -> str:
    if run.get("verdict") not in _VERDICTS:
        return _tag("p", "This run recorded no verdict.", "note")
    parts = [
        _tag("h3", _VERDICTS[run["verdict"]]),
        _list(run["evidence"]),
        *(_tag("p", warning, "warning") for warning in run["warnings"]),
        _tag("p", "The verdict uses no target labels. It is evidence, not proof.", "note"),
    ]
    return f'<div class="verdict {run["verdict"]}">{"".join(parts)}</div>'


def _shares(shares: dict[str, Any]) -> str:
    titles = {"source": "Source labels", "baseline": "Target, not adapted", "predicted": "Target, predicted"}
    columns = {title: shares[key] for key, title in titles.items() if shares[key] is not None}
    change = [abs(new - old) for old, new in zip(shares["source"], shares["predicted"], strict=True)]
    shown = sorted(heapq.nlargest(_MOST_CLASSES, range(len(change)), key=change.__getitem__))
    largest = max(map(max, columns.values()))

    def bar(share: float) -> str:
        return f'<td><span class="bar" style="width:{60 * share / largest:.1f}%"></span>{share:.1%}</td>'

    rows = [(_tag("td", shares["classes"][i]), *(bar(column[i]) for column in columns.values())) for i in shown]
    note = _tag("p", f"The {len(shown)} of {len(change)} classes whose shares changed most.", "note")
    return (note if len(shown) < len(change) else "") + _table(("Class", *columns), rows, "shares")


def _doubtful_rows(job: Job, run: dict[str, Any]) -> str:
    try:
        with (job.folder / run["predictions"]).open(encoding="utf-8-sig", newline="") as file:
            least = heapq.nsmallest(_DOUBTFUL_ROWS, csv.DictReader(file), key=lambda row: float(row["confidence"]))
        cells = [(row["id"], row["prediction"], f"{float(row['confidence']):.3f}") for row in least]
    except (OSError, KeyError, TypeError, ValueError, csv.Error):
        return _tag("p", f"{run['predictions']} is missing or has been changed.", "note")
    note = _tag("p", "The least confident predictions. Confidence is not calibrated.", "note")
    return note + _table(("Id", "Prediction", "Confidence"), [[_tag("td", cell) for cell in row] for row in cells])


def _picture(png: bytes | str, description: str) -> str:
    """``png`` is an image, or the reason why there is none."""
    if isinstance(png, str):
        return _tag("p", png, "note")
    return f'<img alt="{description}" src="data:image/png;base64,{base64.b64encode(png).decode()}">'


def _tag(name: str, text: object, kind: str | None = None) -> str:
    """All text enters the page here, so that it is escaped."""
    attribute = f' class="{kind}"' if kind else ""
    return f"<{name}{attribute}>{escape(str(text))}</{name}>"


def _list(lines: Iterable[str]) -> str:
    return f"<ul>{''.join(_tag('li', line) for line in lines)}</ul>"


def _table(header: Iterable[str], rows: Iterable[Iterable[str]], kind: str = "plain") -> str:
    lines = ["".join(_tag("th", title) for title in header), *map("".join, rows)]
    return f'<table class="{kind}">{"".join(f"<tr>{line}</tr>" for line in lines)}</table>'
