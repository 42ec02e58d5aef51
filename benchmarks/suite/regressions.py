"""model=auto on the naturally shifted regressions: its score, and what the ranges and intervals are judged by."""

import sys
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import hydra
import numpy as np
from sklearn.metrics import r2_score

from lightning_da import PairedDataModule
from lightning_da.methods.base import Method
from lightning_da.witness.values import ErrorSigns, ErrorTrial, root_mean_square, value_witness
from suite import real_shifts
from suite.kept import kept
from suite.tasks import compose

_QUANTILES = (np.arange(200) + 0.5) / 200


class Regressed(NamedTuple):
    """One task. Errors and widths are in standard deviations of the source's labels."""

    data_set: str
    task: str
    signs: ErrorSigns
    trials: list[ErrorTrial]
    r2: float
    rmse: float
    needed: list[float]
    """Evenly spaced quantiles of the allowance for the shift with which a row's interval would hold its value."""
    half_width: float
    """The root mean square of the intervals' half widths, without any allowance."""


def fitted(sources: Sequence[Path], target: Path, preset: str = "model=auto") -> tuple[Method, PairedDataModule]:
    listed = ",".join(f"'{path}'" for path in sources)
    files = ["data=files", f"data.source=[{listed}]", f"data.target='{target}'", "data.task=regression"]
    config = compose([*files, *preset.split()])
    with warnings.catch_warnings(action="ignore"):
        data = hydra.utils.instantiate(config.data).datamodule()
        return hydra.utils.instantiate(config.model).fit(data.training), data


def regressed(folder: Path, several_sources: bool = False) -> Iterator[Regressed]:
    """Each set's two tasks; or, of the sets with three domains, each domain as the target of the other two."""
    for name, pairs in real_shifts.sets("regression").items():
        tasks = [([pair.source], pair.target) for pair in pairs()]
        if several_sources:
            files = sorted(tasks[0][1].parent.iterdir())
            tasks = [([each for each in files if each != target], target) for target in files if len(files) > 2]
        for sources, target in tasks:
            task = f"{name}: {'+'.join(path.stem for path in sources)} > {target.stem}"
            print(task, file=sys.stderr)
            record = kept(folder / "regression", task, partial(_record, sources, target))
            trials = [ErrorTrial(ErrorSigns(*signs), *errors) for signs, *errors in record.pop("trials")]
            yield Regressed(name, task, ErrorSigns(*record.pop("signs")), trials, **record)


def _record(sources: Sequence[Path], target: Path) -> dict[str, Any]:
    model, data = fitted(sources, target)
    model.heads["interval"].shift_width.zero_()
    outcome, truth, witness = data.schema.outcome, data.target_domain.labels, value_witness(data.training)
    found = model.predict(data.target_domain.unlabelled())
    errors, halves = (found.values - truth) / outcome.scale, (found.upper - found.values) / outcome.scale
    sampled = outcome.encode(found.values).numpy()[witness.sample.target_rows, None]
    return {
        "signs": witness.signs(sampled),
        "trials": witness.trials(sampled),
        "r2": r2_score(truth, found.values),
        "rmse": root_mean_square(errors),
        "needed": np.quantile(np.sqrt((errors**2 - halves**2).clip(min=0)), _QUANTILES).tolist(),
        "half_width": root_mean_square(halves),
    }
