"""The pictures of the HTML page: those that the run saved, or else drawn now. Text says why there is none."""

import tempfile
from pathlib import Path

from matplotlib.figure import Figure

from lightning_da.core.errors import InputError
from lightning_da.evaluation.embedding import map_domains
from lightning_da.evaluation.figure_files import save_figure
from lightning_da.evaluation.plots import plot_curves, plot_domains, plot_residuals
from lightning_da.evaluation.result import Result
from lightning_da.evaluation.wording import title
from lightning_da.experiment.reloading import reload


def domains_png(result: Result, folder: Path) -> bytes | str:
    if (saved := folder / result.task.name / "tsne.png").is_file():
        return saved.read_bytes()
    try:
        model, data = result.model, reload(result).data
    except (InputError, OSError) as error:
        return f"The run saved no picture, and none can be drawn now: {error}"
    return _png(plot_domains(map_domains(model, data.training), title(result)))


def curves_png(result: Result, folder: Path) -> bytes | str:
    if (saved := folder / result.task.name / "curves.png").is_file():
        return saved.read_bytes()
    if not result.fitting.steps:
        return "This model is solved without gradient steps, so it has no curves."
    if not result.fitting.curves:
        return f"There is no {result.task.name}/curves.csv that can be read. A fit in Python records none."
    return _png(plot_curves(result.fitting.curves, title(result)))


def residuals_png(result: Result) -> bytes | None:
    if result.scored is None or result.scored.pairs is None:
        return None
    return _png(plot_residuals(result.scored.pairs, title(result)))


def _png(figure: Figure) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "figure.png"
        save_figure(figure, path)
        return path.read_bytes()
