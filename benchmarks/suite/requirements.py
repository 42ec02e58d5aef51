"""What auto's accuracy and speed must reach."""

from collections.abc import Iterator

import numpy as np
from figures import Figures

from lightning_da import Domain
from suite import real_shifts
from suite.parts import AUTO, REAL_TABLES, Rows, mean, tasks_of
from suite.printing import Check, at_least, at_most, table
from suite.references import BLEND
from suite.runs import fresh_run
from suite.tasks import Shift

RELEASED = {
    "Office-31, ResNet-50": 89.4,
    "Office-31, DINOv2-small": 93.4,
    "Office-Caltech10, SURF": 52.8,
    "Office-Caltech10, ResNet-50": 97.6,
    "MNIST and USPS": 64.8,
    "Gas, batch 1 to 2 and 3": 86.4,
    "Wines, red and white": 48.5,
    "A>W, 10 of 31 classes": 100.0,
    "A>W, long tail": 89.8,
}
"""auto's accuracy at commit eefdb7a."""

_LEAST_MEANS = {"tables": 79.0, "wider": 69.2, "signals": 90.5}


def accuracy(parts: dict[str, Rows]) -> Iterator[Check]:
    """The requirements that the measured parts and methods can answer."""
    for part in (part for part in _LEAST_MEANS if part in parts):
        yield at_least(f"Mean of the part {part}", mean(tasks_of(parts[part]), AUTO), _LEAST_MEANS[part])
    tables = [each for part in REAL_TABLES for each in tasks_of(parts.get(part, {})) if BLEND in each.runs]
    if tables:
        margins = {each.task.name: each.accuracy(AUTO) - each.accuracy(BLEND) for each in tables}
        yield _least("A single task's margin over the blend", margins, -3)
    if "features" in parts:
        means = {name: mean(tasks, AUTO) for name, tasks in parts["features"].items()}
        yield at_least("Office-31", means["Office-31, ResNet-50"], 89.3)
        yield _least("Change from the release", {name: means[name] - then for name, then in RELEASED.items()}, -1.5)


def _least(what: str, values: dict[str, float], least: float) -> Check:
    """Names those that fail, or else the closest."""
    names = [name for name in values if values[name] < least] or [min(values, key=values.__getitem__)]
    shown = "; ".join(f"{values[name]:+.2f} on {name}" for name in names)
    return at_least(what, min(values.values()), least)._replace(measured=shown)


def speed(seed: int) -> Iterator[Check | Figures]:
    """Fitting and predicting, on the tables of 5,000 + 5,000 rows. Never cached."""
    tasks = [pairs()[0] for pairs in real_shifts.sets("tables", "shifts").values()]
    fresh_run(min(tasks, key=lambda task: len(task.truth)), AUTO, seed)  # so that no import is timed
    rows = []
    for task in tasks:
        if len(task.truth) == len(task.frames()[1]) == 5000:
            blend, auto = (fresh_run(task, method, seed).cpu_seconds for method in (BLEND, AUTO))
            rows.append([task.name, blend, auto, auto / blend])
    table("CPU seconds for 5,000 + 5,000 rows", ["", BLEND, AUTO, "ratio"], rows)
    least, most = (pick(row[-1] for row in rows) for pick in (min, max))
    ratios = f"{least:.1f} to {most:.1f} times the blend's processor time"
    yield Figures("auto speed", f"On a table with 5,000 rows in each domain, `auto` takes {ratios}.")
    yield at_most("auto's time over the blend's, on the worst table", most, 2)


def large_source(seed: int) -> Check:
    """The class is a random function of two columns of 60 values, of whose pairs 5,000 rows miss a quarter."""
    random = np.random.default_rng(0)
    rows, classes = random.integers(60, size=(42_000, 2)), random.integers(2, size=(60, 60))
    whole = Domain("grid", rows.astype(np.float64), classes[rows[:, 0], rows[:, 1]])
    task = Shift([whole.part(np.arange(40_000))], whole.part(np.arange(40_000, 42_000)).renamed("rest"))
    blend, auto = (task.accuracy(fresh_run(task, method, seed).labels) for method in (BLEND, AUTO))
    return at_least(f"Margin over the blend ({blend:.1f}) with all of 40,000 source rows", auto - blend, -3)
