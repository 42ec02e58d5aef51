"""Adaptation from a checkpoint alone. It is saved before any target row is seen."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

import hydra
import numpy as np
import pandas as pd

from lightning_da import Domain, PairedDataModule, load_model
from suite import shifts
from suite.kept import kept
from suite.printing import Check, at_least, table
from suite.tasks import compose

_MODELS = {"auto": "model=auto model.adapt=false", "network": "model=source_only", "dsf": "model=dsf"}


def _chain(folder: Path, model: str, source: Domain, targets: Sequence[Domain], steps: list[str]) -> list[list[float]]:
    """For each target in turn, the accuracy of the first model and of the one that has followed so far."""
    config = compose([*_MODELS[model].split()])
    stand_in = source.unlabelled().renamed("itself")
    data = PairedDataModule(
        source, target=stand_in, preprocess=steps, batch_size=config.data.batch_size, balanced=False
    )
    hydra.utils.instantiate(config.model).fit(data).save(folder / "chain.ckpt")
    frozen, figures = load_model(folder / "chain.ckpt"), []
    for target in targets:
        load_model(folder / "chain.ckpt").adapted(target.rows).save(folder / "chain.ckpt")
        models = frozen, load_model(folder / "chain.ckpt")
        figures.append([100 * np.mean(each.predict(target.rows).labels == target.labels) for each in models])
    return figures


def _electricity() -> tuple[Domain, list[Domain]]:
    """Year 1, and then the quarters of year 2's file."""
    folder = Path(os.environ["LIGHTNING_DA_DATA"]) / "shifts" / "electricity"
    first, second = (pd.read_csv(folder / f"year{number}.csv") for number in (1, 2))
    parts = [first, *(second.iloc[rows] for rows in np.array_split(np.arange(len(second)), 4))]
    source, *targets = (
        Domain(str(index), part.drop(columns="label"), part["label"]) for index, part in enumerate(parts)
    )
    return source, targets


def checks(folder: Path) -> Iterator[Check]:
    office, chains = {}, {}
    for model in _MODELS:
        tasks = [
            kept(
                folder, f"{model} alone {task.name}", partial(_chain, folder, model, task.sources[0], [task.target], [])
            )[0]
            for task in shifts.pairs(shifts.resnet, shifts.OFFICE)
        ]
        office[model] = list(map(fmean, zip(*tasks, strict=True)))
        gas = shifts.gas("batch1"), [shifts.gas("batch2"), shifts.gas("batch3")], ["standardize"]
        for name, given in {"gas": gas, "electricity": (*_electricity(), ["standardize"])}.items():
            chains[f"{name}, {model}"] = kept(folder, f"{model} alone {name}", partial(_chain, folder, model, *given))
    table(
        "Office-31 from the checkpoint alone",
        ["", "frozen", "adapted"],
        [[name, *each] for name, each in office.items()],
    )
    lines = [[name, "; ".join(f"{old:.1f} to {new:.1f}" for old, new in steps)] for name, steps in chains.items()]
    table("Chains", ["", "frozen to adapted, for each batch"], lines)
    yield at_least("Office-31 from auto's checkpoint alone", office["auto"][1], 88)
    for name, steps in chains.items():
        yield at_least(f"The least gain on the frozen model, {name}", min(new - old for old, new in steps), -1)
