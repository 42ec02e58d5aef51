"""Office-31 as an open set: classes 0 to 9 are known, and 20 to 30 unknown."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
from figures import Figures

from lightning_da import AutoModule, PairedDataModule
from lightning_da.evaluation.scores import score
from lightning_da.methods.heads.unknown import UnknownScore
from suite import shifts
from suite.kept import kept
from suite.printing import Check, at_least, at_most, table
from suite.tasks import Shift


def _figures(task: Shift) -> dict[str, float]:
    (whole,), target = task.sources, task.target
    source, rows = shifts.part(whole, whole.labels < 10, "known"), (target.labels < 10) | (target.labels >= 20)
    model = AutoModule(unknown=True).fit(PairedDataModule(source, target=target.rows[rows]))
    found = {"HOS": score(model.schema.outcome, target.labels[rows], model.predict(target.rows[rows])).overall["hos"]}
    for name, own, closed in (("10", source, target.rows[target.labels < 10]), ("31", whole, target.rows)):
        data = PairedDataModule(own, target=closed).training
        found[f"rejected, of {name} known classes"] = 100 * np.mean(
            UnknownScore.of(data).score(data.target.all()).numpy() > 0.5
        )
    return found


def checks(folder: Path) -> Iterator[Check | Figures]:
    tasks = shifts.pairs(shifts.resnet, shifts.OFFICE)
    rows = {task.name: kept(folder, f"unknown {task.name}", partial(_figures, task)) for task in tasks}
    mean = {key: fmean(each[key] for each in rows.values()) for key in next(iter(rows.values()))}
    table("Unknown classes", ["", *mean], [[name, *each.values()] for name, each in (rows | {"Mean": mean}).items()])
    rejected = "{:.1f}% of the rows with 10 classes, and {:.1f}% with 31"
    usual, hardest = (rejected.format(*list(each.values())[1:]) for each in (mean, rows["dslr > amazon"]))
    yield Figures(
        "unknown classes",
        f"The mean HOS of `auto` is {mean['HOS']:.1f}. When no class is unknown, it still rejects {usual}. "
        f"From dslr to amazon, it rejects {hardest}.",
    )
    yield at_least("HOS", mean.pop("HOS"), 86.5)
    yield at_most("Percent rejected when no class is unknown", max(mean.values()), 5)
