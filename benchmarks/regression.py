"""R2 on the naturally shifted regressions, and its requirements. calibration.py measures the intervals.

    export LIGHTNING_DA_DATA=data
    python benchmarks/regression.py outputs/suite
    python benchmarks/regression.py outputs/suite --rivals    # also skada's adapters, the networks and DSF

It needs the extra ``benchmark``. Each figure is kept in the subfolder regression and reused.
The exit status is 1 if a requirement fails.
"""

import argparse
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
from figures import Figures, markdown_table
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.preprocessing import StandardScaler
from suite import real_shifts
from suite.kept import kept
from suite.printing import Check, at_least, table, verdict_table
from suite.references import adapted_by_skada, encode
from suite.regressions import fitted, regressed
from suite.tasks import FilePair

_PRESETS = {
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


def _references(pair: FilePair, rivals: bool) -> dict[str, float]:
    """Each of skada's adapters gets the better of ridge and trees, as the target's labels tell."""
    first, second = pd.read_csv(pair.source), pd.read_csv(pair.target)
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
    if not rivals:
        return found
    import skada

    for name, adapter in _SKADA.items():
        found[name] = max(scores(*adapted_by_skada(adapter, both, domains)))
    some = np.sort(np.concatenate([np.flatnonzero(domains == side)[:: 1 + len(both) // 2000] for side in (1, -2)]))
    centre, scale = values.mean(), values.std()
    labels = np.concatenate([(values - centre) / scale, np.full(len(new), np.nan)])
    jdot = skada.JDOTRegressor(RidgeCV(np.logspace(-4, 3, 15)), n_iter_max=10)
    jdot.fit(both[some], labels[some], sample_domain=domains[some])
    return found | {"skada JDOT": r2_score(truth, jdot.predict(both[domains < 0]) * scale + centre)}


def _preset(pair: FilePair, preset: str) -> float:
    model, data = fitted([pair.source], pair.target, preset)
    return r2_score(data.target_domain.labels, model.predict(data.target_domain.unlabelled()).values)


def _checks(folder: Path, rivals: bool) -> Iterator[Check | Figures]:
    scores, keep = (
        defaultdict[str, dict[str, list[float]]](lambda: defaultdict(list)),
        partial(kept, folder / "regression"),
    )
    for name, pairs in real_shifts.sets("regression").items():
        for pair in pairs():
            found = keep(f"{'rivals' if rivals else 'references'} {pair.name}", partial(_references, pair, rivals))
            for method, preset in _PRESETS.items() if rivals else ():
                found[method] = keep(f"{method} {pair.name}", partial(_preset, pair, preset))
            for method, score in found.items():
                scores[name][method].append(score)
    for run in regressed(folder):
        scores[run.data_set]["auto"].append(run.r2)
    r2 = {name: {method: fmean(tasks) for method, tasks in own.items()} for name, own in scores.items()}
    r2["mean"] = {method: fmean(own[method] for own in r2.values()) for method in r2["nir_corn"]}
    lines = [[name, *(f"{score:.3f}" for score in own.values())] for name, own in r2.items()]
    table("R2 on the target", ["", *r2["mean"]], lines)
    lines = [[name, *(f"{own[method]:.2f}" for method in ("ridge", "trees", "auto"))] for name, own in r2.items()]
    yield Figures("regression scores", markdown_table(["Data set", "Ridge", "Boosted trees", "`auto`"], lines))
    yield at_least("nir_corn", r2["nir_corn"]["auto"], 0.85)
    yield at_least("The mean", r2["mean"]["auto"], 0.423)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rivals", action="store_true")
    parser.add_argument("--write", action="store_true", help="put the figures into the manual")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    return verdict_table(list(_checks(options.folder, options.rivals)), options.write)


if __name__ == "__main__":
    sys.exit(main())
