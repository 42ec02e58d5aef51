"""How many of the true values the intervals hold at each level."""

from functools import partial
from pathlib import Path

import numpy as np
from figures import Figures, markdown_table
from sklearn.ensemble import HistGradientBoostingRegressor

import lightning_da
from suite import real_shifts
from suite.kept import kept
from suite.pipelines import fitted
from suite.tasks import FilePair

LEVELS = (0.5, 0.8, 0.9, 0.95, 0.99)
_CASES = {
    "`auto`, on halves of the source": (False, False),
    "`auto`, on the real shifts": (True, False),
    "Boosted trees under `assess`, on the real shifts": (True, True),
}


def _held(task: FilePair, is_shifted: bool, is_own: bool) -> list[float]:
    """Without a shift, one random half of the source is the target of the other."""
    rows, labels, target = task.frames()
    source, truth = rows.assign(label=labels.astype(float)), task.truth.astype(float)
    if not is_shifted:
        known, held = map(np.sort, np.array_split(np.random.default_rng(0).permutation(len(rows)), 2))
        source, target, truth = source.iloc[known], rows.iloc[held], labels[held].astype(float)
    if is_own:
        own = fitted(HistGradientBoostingRegressor(random_state=0), source.drop(columns="label"), source["label"])
        model = lightning_da.assess(own, source, target, label="label").model
    else:
        model = lightning_da.fit(source, target, label="label", task="regression", baseline=False).model
    found = (model.predict(target, level=level) for level in LEVELS)
    return [100 * float(np.mean((each.lower <= truth) & (truth <= each.upper))) for each in found]


def measure(folder: Path) -> Figures:
    """On the first task of each data set."""
    tasks, lines = [pairs()[0] for pairs in real_shifts.sets("regression").values()], []
    for name, case in _CASES.items():
        held = np.array([kept(folder, f"{task.name} {name}", partial(_held, task, *case)) for task in tasks])
        lines.append(
            [name, *(f"{mean:.0f} ({least:.0f})" for mean, least in zip(held.mean(0), held.min(0), strict=True))]
        )
    return Figures("interval levels", markdown_table(["Level", *(f"{level:.0%}" for level in LEVELS)], lines))
