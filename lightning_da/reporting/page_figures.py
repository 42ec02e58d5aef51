"""The pictures of the HTML page: those that the run saved, or else drawn now. Text says why there is none."""

import csv
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from lightning_da.core.errors import InputError
from lightning_da.evaluation.embedding import map_domains
from lightning_da.evaluation.figure_files import save_figure
from lightning_da.evaluation.plots import plot_curves, plot_domains, plot_residuals
from lightning_da.experiment.reloading import reload
from lightning_da.reporting.jobs import Job


def domains_png(job: Job, run: dict[str, Any], title: str) -> bytes | str:
    saved = job.folder / run["task"] / "tsne.png"
    if saved.is_file():
        return saved.read_bytes()
    try:
        model, data = reload(job.folder, job.results, run)
    except (InputError, OSError) as error:
        return f"The run saved no picture, and none can be drawn now: {error}"
    return _png(plot_domains(map_domains(model, data.training), title))


def curves_png(job: Job, run: dict[str, Any], title: str) -> bytes | str:
    folder = job.folder / run["task"]
    if (folder / "curves.png").is_file():
        return (folder / "curves.png").read_bytes()
    if not run["steps"]:
        return "This model is solved without gradient steps, so it has no curves."
    try:
        with (folder / "curves.csv").open(encoding="utf-8", newline="") as file:
            curves = [{name: float(value) for name, value in row.items()} for row in csv.DictReader(file)]
        return _png(plot_curves(curves, title))
    except (OSError, IndexError, KeyError, TypeError, ValueError):
        return f"{run['task']}/curves.csv is missing or has been changed."


def residuals_png(job: Job, run: dict[str, Any], title: str) -> bytes | str | None:
    if "r2" not in run or not run["scores"]:
        return None
    try:
        return _png(
            plot_residuals(
                np.loadtxt(job.folder / run["task"] / "residuals.csv", delimiter=",", skiprows=1, ndmin=2), title
            )
        )
    except (OSError, ValueError):
        return f"{run['task']}/residuals.csv is missing or has been changed."


def _png(figure: Figure) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "figure.png"
        save_figure(figure, path)
        return path.read_bytes()
