"""A plant's readings: numbers, a category and gaps. The class follows heat, load and shift, and never noise."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from lightning_da import fit


def readings(size, seed, start="2024-01-01", per_day=4):
    random = np.random.default_rng(seed)
    heat, load = random.normal(60, 10, size).round(1), random.gamma(2, 1, size).round(2)
    shift = random.choice(["day", "night", "late"], size)
    wear = (heat - 60) / 10 + (load - 2) / 1.4 + (shift == "night") + random.normal(0, 0.4, size)
    noise = np.where(random.random(size) < 0.1, np.nan, random.normal(size=size).round(2))
    table = pd.DataFrame({"heat": heat, "load": load, "shift": shift, "noise": noise, "wear": wear.round(3)})
    dates = pd.Timestamp(start) + pd.to_timedelta(np.arange(size) // per_day, "D")
    state = np.where(wear > 0.3, "<b>worn</b>", "fine")
    return table.assign(state=state, id=[f"r{seed}-{row}" for row in range(size)], date=dates.astype(str))


def run(label="state"):
    return _run(label)


@cache
def _run(label):

    source, target = (readings(600, own).drop(columns=list({"date", "wear", "state"} - {label})) for own in (1, 2))
    return fit(source, target.drop(columns=label), label, model_params={"adapt": False})


def stored(folder="watch"):
    return json.loads(Path(folder, "monitor.json").read_text(encoding="utf-8"))


LOG = readings(364, 3)
"""January to March 2024, with four rows a day."""
