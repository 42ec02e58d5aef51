"""R2 and the intervals on five naturally shifted regressions, with and without answers, and their requirements.

    export LIGHTNING_DA_DATA=data
    python benchmarks/regression.py outputs/regression

It needs the extra ``benchmark``. Each figure is kept in the folder and reused.
The exit status is 1 if a requirement fails.
"""

import argparse
import dataclasses
import json
import os
import sys
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import hydra
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.preprocessing import StandardScaler
from suite.kept import kept
from suite.printing import Check, at_least, table, verdict_table
from suite.references import adapted_by_skada, encode
from suite.tasks import compose

from lightning_da.data.answers import as_answers
from lightning_da.evaluation.assessment import assess, rows_of
from lightning_da.evaluation.questions import rows_to_ask
from lightning_da.evaluation.scores import score

_ANSWERS = 20
_PRESETS = {
    "auto": "model=auto",
    "auto, not adapted": "model=auto model.adapt=false",
    "network, not adapted": "model=source_only",
    "dwmd": "model=dwmd",
    "cmd": "model=dwmd metric=cmd",
    "inverse_gram": "model=source_only +term=inverse_gram",
    "dsf": "model=dsf",
}
_SKADA = {
    "skada CORAL": "CORALAdapter",
    "skada linear OT": "LinearOTMappingAdapter",
    "skada weights": "DiscriminatorReweightAdapter",
}


def _references(source: Path, target: Path) -> dict[str, float]:
    """Each of skada's adapters gets the better of ridge and trees, as the target's labels tell."""
    import skada

    first, second = pd.read_csv(source), pd.read_csv(target)
    values, truth = first.pop("label").to_numpy(float), second.pop("label").to_numpy(float)
    rows, new = (part.astype(float) for part in encode(first, second))
    both, domains = (
        StandardScaler().fit(rows).transform(np.vstack([rows, new])),
        np.repeat([1, -2], [len(rows), len(new)]),
    )

    def scores(moved: np.ndarray, weights: np.ndarray | None = None) -> list[float]:
        learners = RidgeCV(np.logspace(-4, 3, 15)), HistGradientBoostingRegressor(random_state=0)
        return [
            r2_score(truth, each.fit(moved[domains > 0], values, weights).predict(moved[domains < 0]))
            for each in learners
        ]

    found = dict(zip(("ridge", "trees"), scores(both), strict=True))
    for name, adapter in _SKADA.items():
        found[name] = max(scores(*adapted_by_skada(adapter, both, domains)))
    some = np.sort(np.concatenate([np.flatnonzero(domains == side)[:: 1 + len(both) // 2000] for side in (1, -2)]))
    centre, scale = values.mean(), values.std()
    labels = np.concatenate([(values - centre) / scale, np.full(len(new), np.nan)])
    jdot = skada.JDOTRegressor(RidgeCV(np.logspace(-4, 3, 15)), n_iter_max=10)
    jdot.fit(both[some], labels[some], sample_domain=domains[some])
    return found | {"skada JDOT": r2_score(truth, jdot.predict(both[domains < 0]) * scale + centre)}


def _preset(name: str, source: Path, target: Path) -> dict[str, Any]:
    files = ["data=files", f"data.source='{source}'", f"data.target='{target}'", "data.task=regression"]
    config = compose([*files, *_PRESETS[name].split()])
    data = hydra.utils.instantiate(config.data).datamodule()
    truth, training = data.target_domain.labels, data.training

    def measured(own: Any) -> tuple[Any, Any, dict[str, float]]:
        model = hydra.utils.instantiate(config.model).fit(own)
        predictions, rows = model.predict(data.target_domain.unlabelled()), own.answers.others(len(truth))
        found = score(own.schema.outcome, truth[rows], rows_of(predictions, rows)).overall
        if name == "auto":
            estimate = assess(model, own, predictions, None)["estimate"]
            found |= {"estimated": 100.0 * (estimate["low"] <= found["rmse"] <= estimate["high"])}
            found |= {"range": estimate["high"] / estimate["low"]}
        return model, predictions, found | {"width": found["interval_width"] / truth.std()}

    model, predictions, found = measured(training)
    if name != "auto":
        return found
    asked = rows_to_ask(model, training, predictions, _ANSWERS)
    answers = as_answers({row: truth[row] for row in asked}, len(truth), None)
    answered = measured(dataclasses.replace(training, answers=answers))[2]
    return found | {f"answered {key}": value for key, value in answered.items()}


def _checks(folder: Path) -> Iterator[Check]:
    root = Path(os.environ["LIGHTNING_DA_DATA"]) / "shifts"
    r2, autos = dict[str, dict[str, float]](), dict[str, list[dict[str, float]]]()
    for name, entry in json.loads((root / "index.json").read_text()).items():
        tasks = []
        for pair in entry["pairs"] if entry["group"] == "regression" else ():
            paths = [root / path for path in pair]
            runs = {each: kept(folder, f"{each} {pair}", partial(_preset, each, *paths)) for each in _PRESETS}
            tasks.append(kept(folder, f"references {pair}", partial(_references, *paths)))
            tasks[-1] |= {each: run["r2"] for each, run in runs.items()} | {
                "auto, 20 answers": runs["auto"]["answered r2"]
            }
            autos.setdefault(name, []).append(runs["auto"])
        if tasks:
            r2[name] = {key: fmean(task[key] for task in tasks) for key in tasks[0]}
    table("R2 on the target", ["", *r2], [[key, *(f"{own[key]:.2f}" for own in r2.values())] for key in r2["nir_corn"]])
    autos["mean"] = [task for tasks in autos.values() for task in tasks]
    keys = [f"{when}{key}" for key in ("coverage", "width", "estimated", "range") for when in ("", "answered ")]
    means = {name: {key: fmean(task[key] for task in tasks) for key in keys} for name, tasks in autos.items()}
    title = "auto's intervals, with widths in the target's deviations; and its estimate, with its range as a ratio"
    table(title, ["", *means], [[key, *(own[key] for own in means.values())] for key in keys])

    yield at_least("nir_corn", r2["nir_corn"]["auto"], 0.85)
    margins = [own["auto"] - max(own["ridge"], own["trees"]) for name, own in r2.items() if name != "nir_corn"]
    yield at_least("The least margin over the better of ridge and trees", min(margins), -0.02)
    yield at_least("bike_sharing with answers", r2["bike_sharing"]["auto, 20 answers"], 0.88)
    yield at_least(
        "The least gain from answers", min(own["auto, 20 answers"] - own["auto"] for own in r2.values()), -0.02
    )
    yield at_least("Coverage", means["mean"]["coverage"], 80)
    yield at_least("Coverage with answers", means["mean"]["answered coverage"], 85)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    warnings.simplefilter("ignore")
    return verdict_table(list(_checks(parser.parse_args().folder)))


if __name__ == "__main__":
    sys.exit(main())
