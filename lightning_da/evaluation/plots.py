"""A task's figures. They are drawn without pyplot, so need no display and touch no global state."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from lightning_da.core.outcome import Confusion
from lightning_da.evaluation.embedding import DomainMap
from lightning_da.evaluation.figure_files import literal

_MOST_NAMED_CLASSES = 60


def plot_curves(curves: Sequence[Mapping[str, float]], title: str) -> Figure:
    names = [name for name in curves[0] if name != "step"]
    columns = min(len(names), 4)
    rows = math.ceil(len(names) / columns)
    figure = Figure(figsize=(3.2 * columns, 2.8 * rows + 0.3), layout="constrained")
    figure.suptitle(literal(title))
    for position, name in enumerate(names, 1):
        axes = figure.add_subplot(rows, columns, position, title=name, xlabel="step")
        axes.plot([row["step"] for row in curves], [row[name] for row in curves], marker=".", markersize=4)
        axes.grid(alpha=0.3)
    return figure


def plot_domains(domain_map: DomainMap, title: str) -> Figure:
    figure = Figure(figsize=(9, 4.6), layout="constrained")
    figure.suptitle(literal(f"{title}: t-SNE of a sample"))
    panels = {"Input features": domain_map.before, "The model's features": domain_map.after}
    for position, (name, points) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, 2, position, title=name, xticks=[], yticks=[])
        for domain in dict.fromkeys(domain_map.domains.tolist()):
            x, y = points[domain_map.domains == domain].T
            axes.scatter(x, y, s=12, alpha=0.7, linewidths=0, label=literal(domain))
        axes.legend()
    return figure


def plot_confusion(confusion: Confusion, title: str) -> Figure:
    names, counts = confusion
    side = min(4 + 0.14 * len(names), 10)
    figure = Figure(figsize=(1.45 * side, side), layout="constrained")
    figure.suptitle(literal(title))
    matrix, bars = figure.subplots(1, 2, sharey=True, width_ratios=[3, 1])
    shares = counts / counts.sum(1, keepdims=True).clip(min=1)
    matrix.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    matrix.set(xlabel="predicted class", ylabel="true class", title="Share of each true class")
    scores = {name: score for name, _, score in confusion.by_class()}
    bars.barh(range(len(names)), [scores.get(name, 0) for name in names])
    bars.set(xlim=(0, 100), ylim=(len(names) - 0.5, -0.5), xlabel="percent", title="Accuracy")
    if len(names) <= _MOST_NAMED_CLASSES:
        labels = [literal(name[:24]) for name in names]
        matrix.set_xticks(range(len(names)), labels, rotation=90, fontsize=8)
        matrix.set_yticks(range(len(names)), labels, fontsize=8)
    return figure


def plot_column_weights(weights: Mapping[str, np.ndarray], title: str) -> Figure:
    figure = Figure(figsize=(5.5, 3.5), layout="constrained")
    axes = figure.add_subplot(xlabel="columns, by weight", ylabel="weight", ylim=(0, 1.05))
    axes.set_title(literal(f"{title}: column weights"))
    for name, values in weights.items():
        axes.plot(np.sort(values)[::-1], label=literal(name))
    axes.legend()
    axes.grid(alpha=0.3)
    return figure


def plot_residuals(pairs: np.ndarray, title: str) -> Figure:
    """``pairs`` has the columns true, predicted, lower and upper."""
    truth, predicted, lower, upper = pairs.T
    inside = (lower <= truth) & (truth <= upper)
    figure = Figure(figsize=(9, 4.4), layout="constrained")
    figure.suptitle(literal(title))
    values, errors = figure.subplots(1, 2)
    for name, rows in (("within its interval", inside), ("outside it", ~inside)):
        values.scatter(truth[rows], predicted[rows], s=10, alpha=0.6, linewidths=0, label=name)
        errors.scatter(predicted[rows], (truth - predicted)[rows], s=10, alpha=0.6, linewidths=0)
    values.axline((truth.mean(), truth.mean()), slope=1, color="grey", linewidth=1)
    values.set(xlabel="true", ylabel="predicted", title="Predicted against true")
    values.legend()
    errors.axhline(0, color="grey", linewidth=1)
    errors.set(xlabel="predicted", ylabel="true less predicted", title="Residuals")
    return figure
