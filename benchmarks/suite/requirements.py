"""What auto's accuracy and speed must reach."""

from collections.abc import Iterator

import numpy as np

from lightning_da import Domain
from suite import real_shifts
from suite.parts import AUTO, REAL_TABLES, UNADAPTED, Rows, mean, tasks_of
from suite.printing import Check, at_least, at_most, table
from suite.references import BLEND
from suite.runs import fresh_run
from suite.tasks import Shift

RELEASED = {
    "Office-31, ResNet-50": 89.8,
    "Office-31, DINOv2-small": 93.5,
    "Office-Caltech10, SURF": 52.8,
    "MNIST and USPS": 63.6,
    "Gas, batch 1 to 2 and 3": 82.4,
    "A>W, 10 of 31 classes": 100.0,
    "A>W, long tail": 89.8,
    "Wines, red and white": 48.7,
    "Gas, batches 2 and 3": 97.7,
    "Office-Caltech10, ResNet-50": 96.4,
    "Other class cuts": 74.0,
    "No shift, wines": 63.0,
    "DeCAF6, dslr and webcam": 99.5,
    "letter": 66.1,
    "segment": 87.5,
    "texture": 92.9,
    "optdigits": 93.6,
    "magic": 80.1,
    "heart": 78.1,
    "australian": 82.1,
    "movement_libras": 72.2,
}
"""auto's accuracy at commit e718b1f."""

QUOTED_BLEND = {
    "heart_hospitals": 68.1,
    "penguins": 83.7,
    "mushroom_habitat": 58.3,
    "adult_sex": 84.1,
    "bank_marketing": 84.1,
    "hotel_bookings": 79.1,
    "electricity": 66.1,
    "nhanes_diabetes": 84.0,
    "flight_delays": 77.6,
    "weather_aus": 82.0,
}
"""The floor as it was set, by another implementation of the blend."""

_GAS_BASELINE = 86.9
"""Batch 1 to 2 without adaptation, at commit e718b1f."""


def accuracy(parts: dict[str, Rows]) -> Iterator[Check]:
    """The requirements that the measured parts and methods can answer."""
    tables = {name: tasks for part in REAL_TABLES for name, tasks in parts.get(part, {}).items()}
    yield from _floor(tables)
    if all(part in parts for part in REAL_TABLES):
        yield at_least("Mean of the ten tables", mean(tasks_of(tables), AUTO), 78.2)
    if "signals" in parts:
        yield at_least("Mean of the signals", mean(tasks_of(parts["signals"]), AUTO), 89.5)
    released = {
        name: tasks for part in ("open", "held_out", "held_out_tables") for name, tasks in parts.get(part, {}).items()
    }
    if released:
        rows = [[name, RELEASED[name], mean(tasks, AUTO)] for name, tasks in released.items()]
        table("Against the release", ["", "released", AUTO, "change"], [[*row, row[2] - row[1]] for row in rows])
        yield _least("Change from the release", {name: now - then for name, then, now in rows}, -0.5)
    if "open" in parts:
        gas = parts["open"]["Gas, batch 1 to 2 and 3"][0]
        before, after = max(_GAS_BASELINE, gas.baseline(AUTO)), gas.accuracy(AUTO)
        yield Check("Gas batch 1 to 2 loses under 10 points", f"{before:.1f} to {after:.1f}", before - after < 10)
        if set(UNADAPTED) <= set(gas.runs):
            margins = {
                name: mean(tasks, AUTO) - max(mean(tasks, method) for method in UNADAPTED)
                for name, tasks in parts["open"].items()
            }
            yield _least("A row's margin over 1-NN and logistic regression", margins, -1)


def _floor(tables: Rows) -> Iterator[Check]:
    if not tables:
        return
    margins = {name: mean(tasks, AUTO) - QUOTED_BLEND[name] for name, tasks in tables.items()}
    yield _least("A table's margin over the quoted blend", margins, -1)
    if BLEND in tasks_of(tables)[0].runs:
        margins = {name: mean(tasks, AUTO) - mean(tasks, BLEND) for name, tasks in tables.items()}
        yield _least("A table's margin over this run's blend", margins, -1)
        margins = {each.task.name: each.accuracy(AUTO) - each.accuracy(BLEND) for each in tasks_of(tables)}
        yield _least("A single task's margin over this run's blend", margins, -3)


def _least(what: str, values: dict[str, float], least: float) -> Check:
    """Names those that fail, or else the closest."""
    names = [name for name in values if values[name] < least] or [min(values, key=values.__getitem__)]
    shown = "; ".join(f"{values[name]:+.2f} on {name}" for name in names)
    return at_least(what, min(values.values()), least)._replace(measured=shown)


def speed(seed: int) -> Iterator[Check]:
    """Fitting and predicting, on the development tables of 5,000 + 5,000 rows. Never cached."""
    tasks = [pairs()[0] for pairs in real_shifts.sets("tables").values()]
    fresh_run(min(tasks, key=lambda task: len(task.truth)), AUTO, seed)  # so that no import is timed
    rows = []
    for task in tasks:
        if len(task.truth) == len(task.frames()[1]) == 5000:
            blend, auto = (fresh_run(task, method, seed).seconds for method in (BLEND, AUTO))
            rows.append([task.name, blend, auto, auto / blend])
    table("Seconds for 5,000 + 5,000 rows", ["", BLEND, AUTO, "ratio"], rows)
    yield at_most("auto's time over the blend's, on the worst table", max(row[-1] for row in rows), 5)


def large_source(seed: int) -> Check:
    """The class is a random function of two columns of 60 values, of whose pairs 5,000 rows miss a quarter."""
    random = np.random.default_rng(0)
    rows, classes = random.integers(60, size=(42_000, 2)), random.integers(2, size=(60, 60))
    whole = Domain("grid", rows.astype(np.float64), classes[rows[:, 0], rows[:, 1]])
    task = Shift([whole.part(np.arange(40_000))], whole.part(np.arange(40_000, 42_000)).renamed("rest"))
    blend, auto = (task.accuracy(fresh_run(task, method, seed).labels) for method in (BLEND, AUTO))
    return at_least(f"Margin over the blend ({blend:.1f}) with all of 40,000 source rows", auto - blend, -3)
