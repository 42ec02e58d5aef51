"""How the performance figures are timed: one thread, processor seconds, interleaved repeats, medians."""

import os
from collections.abc import Callable
from statistics import median
from time import process_time
from typing import Any

from pytorch_lightning import Trainer

Row = tuple[str, ...]
"""The cells of one line of a table."""


def processor_seconds() -> float:
    """Those of this process and its finished children. Other work on the machine affects them less than wall time."""
    times = os.times()
    return process_time() + times.children_user + times.children_system


def interleaved(*contenders: Callable[[], object], repeats: int) -> list[float]:
    """Each contender's median time."""
    seconds: list[list[float]] = [[] for _ in contenders]
    for _ in range(repeats):
        for contender, times in zip(contenders, seconds, strict=True):
            start = processor_seconds()
            contender()
            times.append(processor_seconds() - start)
    return [median(times) for times in seconds]


def fit(model: Any, data: Any, steps: int | None = None, **options: Any) -> Any:
    data.steps_per_epoch = steps or model.default_steps(data)
    options = {"accelerator": "cpu", "devices": 1} | options
    Trainer(max_steps=data.steps_per_epoch, barebones=True, **options).fit(model, data)
    return model


def accuracy(model: Any, data: Any) -> float:
    return float(100 * (model.predict(data.target_domain).labels == data.target_domain.labels).mean())
