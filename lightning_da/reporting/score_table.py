"""The table of settings by task."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from lightning_da.evaluation.measures import ACCURACY, R2
from lightning_da.reporting.rows import SCORES, Row, rows_of
from lightning_da.reporting.settings import Comparison, Figure, Setting, TaskKey
from lightning_da.reporting.sheet import Sheet, cell, mean_digits

VALUES = {
    "accuracy": "accuracy (%)",
    "r2": "R2",
    "estimate": "estimate",
    "fit_seconds": "seconds to fit",
    "objective": "objective",
}


def score_sheet(comparison: Comparison, value: str = "accuracy") -> Sheet:
    """One row a setting, with each column's best score in bold. A target without labels has its estimate."""
    value = comparison.shown(value)
    tasks, rows, is_score = comparison.tasks, rows_of(comparison, value), value in SCORES
    digits, notes = {"objective": 4, "r2": 3}.get(value, 1), list(comparison.notes)
    lines = []
    for row in rows:
        cells = [cell(None if value == "estimate" else row.figure(task), digits) for task in tasks]
        if value in (*SCORES, "estimate") and not row.is_baseline:
            cells = [
                _estimate(row.setting, task) if own == "-" else own for task, own in zip(tasks, cells, strict=True)
            ]
        mean, baseline = row.overall(tasks), row.baseline and row.baseline.overall(tasks)
        gain = f"{mean.mean - baseline.mean:+.{mean_digits(value)}f}" if mean and baseline else "-"
        last = ["", ""] if row.is_baseline else [*([gain] if is_score else []), _seeds(row.setting, tasks)]
        is_incomplete = row.setting.has_gaps and not row.is_baseline
        lines.append([row.name, *cells, "incomplete" if is_incomplete else cell(mean, mean_digits(value)), *last])
    header = ["Setting", *_headings(tasks), "Mean", *(["Gain"] if is_score else []), "Seeds"]
    measure = R2 if comparison.headline == R2.score else ACCURACY
    if any(own.startswith("about ") for line in lines for own in line[1:]):
        notes.append(
            f'"About" is the {measure.estimated} as estimated without the target\'s labels, with its 90% range.'
        )
    name = f"estimated {measure.estimated}" if value == "estimate" else VALUES[value]
    bold = frozenset(_best_cells(rows, tasks, digits, mean_digits(value)) if is_score and len(rows) > 1 else ())
    return Sheet(f"{comparison.data}: {name}, mean ± sample deviation over seeds", header, lines, notes, bold)


def _headings(tasks: Sequence[TaskKey]) -> list[str]:
    """Initials, as the literature writes them, unless two domains share one.

    Where each domain is left out in turn, the target alone names a task, unless three initials do.
    """
    names = {name for sources, target in tasks for name in (*sources, target)}
    short = len(tasks) > 2 and len({name[:1].upper() for name in names}) == len(names)
    leaves_one_out = len(names) > 2 and len(tasks) > 1 and all({*sources, target} == names for sources, target in tasks)
    if leaves_one_out and (len(names) > 3 or not short):
        return [f"→{target}" for _, target in tasks]
    shown = {name: name[:1].upper() if short else name for name in names}
    return [f"{'+'.join(shown[name] for name in sources)}→{shown[target]}" for sources, target in tasks]


def _seeds(setting: Setting, tasks: Sequence[TaskKey]) -> str:
    own = [task for task in tasks if any((seed, task) in setting.runs for seed in setting.seeds)]
    finished, tried = len(setting.finished_seeds(own)) if own else 0, len(setting.seeds)
    return str(tried) if finished == tried else f"{finished} of {tried}"


def _estimate(setting: Setting, task: TaskKey) -> str:
    """Averaged over seeds."""
    runs = [setting.runs[seed, task] for seed in setting.finished_seeds([task])]
    if not runs or not all(run.get("estimate") for run in runs):
        return "-"
    value, low, high = (fmean(run["estimate"][part] for run in runs) for part in ("value", "low", "high"))
    measure = R2 if R2.score in runs[0] else ACCURACY
    return f"about {measure.write_estimated(value)} ({' to '.join(measure.write_range(low, high))})"


def _best_cells(rows: Sequence[Row], tasks: Sequence[TaskKey], digits: int, of_mean: int) -> Iterator[tuple[int, int]]:
    """All that print the same as their column's highest, unless the whole column does."""
    columns: list[tuple[list[Figure | None], int]] = [([row.figure(task) for row in rows], digits) for task in tasks]
    for column, (figures, places) in enumerate([*columns, ([row.overall(tasks) for row in rows], of_mean)], 1):
        shown = {line: round(figure.mean, places) for line, figure in enumerate(figures) if figure}
        if len(set(shown.values())) > 1:
            yield from ((line, column) for line, mean in shown.items() if mean == max(shown.values()))
