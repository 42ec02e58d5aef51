"""The features that several runs learned, side by side. Unlike the tables, this needs the checkpoints and the data."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.linear_model import LinearRegression

from lightning_da.core.errors import InputError
from lightning_da.evaluation.embedding import map_domains
from lightning_da.evaluation.figure_files import literal
from lightning_da.evaluation.wording import score_row
from lightning_da.experiment.entries import results_in
from lightning_da.experiment.reloading import reload
from lightning_da.methods.base import Method
from lightning_da.reporting.jobs import Job
from lightning_da.reporting.settings import Comparison, Setting, TaskKey
from lightning_da.training.modules import PairedDataModule

_MOST_PANELS = 48
_MARKERS = "Dos^vP*X"


def plot_features(comparisons: Sequence[Comparison]) -> Figure:
    """A row for each task: its input, then each setting's features at its lowest seed.

    Rows are placed by t-SNE and coloured by domain. If input and features both have two columns, the source is
    drawn as it is and coloured by class.
    """
    rows: dict[tuple[str, TaskKey], list[Setting]] = defaultdict(list)
    for comparison in comparisons:
        for setting in comparison.settings:
            for task in dict.fromkeys(task for _, task in setting.runs):
                rows[comparison.data, task].append(setting)
    if not rows:
        raise InputError("No job has finished, so there are no features to draw.")
    width = 1 + max(map(len, rows.values()))
    if len(rows) * width > _MOST_PANELS:
        raise InputError(f"That would be {len(rows) * width} panels, and {_MOST_PANELS} fit. Give fewer runs' folders.")

    figure = Figure(figsize=(3.6 * width, 3.7 * len(rows)), layout="constrained")
    for row, ((_, task), settings) in enumerate(rows.items()):
        first = figure.add_subplot(len(rows), width, row * width + 1)
        for column, setting in enumerate(settings, 2):
            model, data, accuracy = _reload(setting, task)
            axes = figure.add_subplot(len(rows), width, row * width + column)
            axes.set_title(literal(setting.label + ("" if accuracy is None else f": {accuracy:.1f}%")), fontsize=10)
            _draw(model, data, axes, first if column == 2 else None)
        first.set_title(literal(f"{' + '.join(task[0])} → {task[1]}: input"), fontsize=10)
        first.legend()
    return figure


def _reload(setting: Setting, task: TaskKey) -> tuple[Method, PairedDataModule, float | None]:
    run = setting.runs[min(seed for seed, own in setting.runs if own == task), task]
    job: Job = next(job for job in setting.jobs if any(run is own for own in job.results["runs"]))
    (result,) = results_in(job.results | {"runs": [run]}, job.folder)
    return result.model, reload(result).data, score_row([result], "accuracy").model


def _draw(model: Method, data: PairedDataModule, after: Axes, before: Axes | None) -> None:
    source = data.source_domains[0]
    if source.row_shape == (2,) and (features := model.transform(source, source.name)).shape[1] == 2:
        for axes, points in ((before, data.sources[0].all().numpy()), (after, features)):
            if axes is not None:
                _draw_classes(axes, points, source.labels)
        return
    picture = map_domains(model, data.training)
    for axes, points in ((before, picture.before), (after, picture.after)):
        if axes is not None:
            axes.set(xticks=[], yticks=[])
            for name in dict.fromkeys(picture.domains.tolist()):
                x, y = points[picture.domains == name].T
                axes.scatter(x, y, s=12, alpha=0.7, linewidths=0, label=literal(name))


def _draw_classes(axes: Axes, points: np.ndarray, labels: np.ndarray) -> None:
    """Two classes also get their least-squares boundary, if it separates them."""
    classes = np.unique(labels)
    for index, name in enumerate(classes):
        marker = _MARKERS[index % len(_MARKERS)]
        x, y = points[labels == name].T
        axes.scatter(x, y, s=70, alpha=0.6, marker=marker, label=literal(f"class {name}"))
    axes.margins(0.25)
    if len(classes) == 2:
        signs = np.where(labels == classes[0], -1.0, 1.0)
        line = LinearRegression().fit(points, signs)
        if (line.predict(points) * signs > 0).all():
            x, y = np.meshgrid(axes.get_xlim(), axes.get_ylim())
            heights = line.predict(np.c_[x.ravel(), y.ravel()]).reshape(x.shape)
            axes.contour(x, y, heights, [0], colors="grey", linestyles="--")
