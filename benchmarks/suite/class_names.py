"""Office-31 on SigLIP's features: with a source, with its class names too, and with the names alone."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean

import hydra
import numpy as np
from figures import Figures, markdown_table

from lightning_da import AutoModule, PairedDataModule
from lightning_da.core.schema import NAMES_KEY
from lightning_da.data.domain import named_classes
from lightning_da.data.tasks import Task, TaskSet
from suite.kept import kept
from suite.printing import Check, at_least, table
from suite.tasks import compose

_TITLES = {
    "not adapted": "**Not adapted**",
    "auto": "Adapted",
    "with class names": "With `model.class_names=true`",
    "the nearest name": "**No source: the nearest name**",
    "from the names alone": "Adapted from the names alone",
}


def _figures(benchmark: TaskSet, task: Task) -> dict[str, float]:
    data = benchmark.datamodule(task)
    truth, target = data.target_domain.labels, data.target_domain.unlabelled()
    names = named_classes(data.schema.classes, "siglip_base", "class names")
    alone = PairedDataModule(names, target=target, preprocess=benchmark.preprocess, origin={NAMES_KEY: True})
    settings = {
        "not adapted": (AutoModule(adapt=False), data),
        "auto": (AutoModule(), data),
        "with class names": (AutoModule(class_names=True), data),
        "the nearest name": (AutoModule(adapt=False), alone),
        "from the names alone": (AutoModule(), alone),
    }
    return {
        name: 100 * np.mean(model.fit(own).predict(target).labels == truth) for name, (model, own) in settings.items()
    }


def checks(folder: Path) -> Iterator[Check | Figures]:
    benchmark = hydra.utils.instantiate(compose(["+experiment=office31", "model=auto", "backbone=siglip_base"]).data)
    rows = {
        task.name: kept(folder, f"names {task.name}", partial(_figures, benchmark, task)) for task in benchmark.tasks()
    }
    mean = {key: fmean(each[key] for each in rows.values()) for key in next(iter(rows.values()))}
    table("Class names", ["", *mean], [[name, *each.values()] for name, each in (rows | {"Mean": mean}).items()])
    tasks = ["→".join(domain[0].upper() for domain in name.split("-")) for name in rows]
    lines = [[title, *(each[key] for each in (*rows.values(), mean))] for key, title in _TITLES.items()]
    yield Figures("class names", markdown_table(["`auto`", *tasks, "Mean"], lines))
    for name, least in {"auto": 96.2, "with class names": 96.5, "from the names alone": 96.3}.items():
        yield at_least(f"Office-31 on SigLIP, {name}", mean[name], least)
