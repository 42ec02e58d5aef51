"""Pipelines as a user would fit them, and what ``assess`` says of each. Accuracies are shares."""

import json
import re
import subprocess
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from calibration import Record
from figures import Figures, markdown_table
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import lightning_da
from lightning_da.witness.classes import AccuracySigns, ClassWitness
from lightning_da.witness.ranges import NORMAL, Range, accuracy_range
from lightning_da.witness.sample import Sample
from lightning_da.witness.source_score import SourceSigns, source_signs
from suite import real_shifts
from suite.kept import kept
from suite.printing import Check, at_least, at_most
from suite.slopes import accuracy_slopes
from suite.tasks import FilePair

LEARNERS = {
    "Linear": partial(LogisticRegression, max_iter=1000),
    "Forest": partial(RandomForestClassifier, random_state=0),
    "Boosted": partial(HistGradientBoostingClassifier, random_state=0),
}
SAME, OTHER = "the source's rows", "other rows"
AUTO_WITH_ANSWERS = {"shifts": 85.32, "wider": 83.06}
"""The mean accuracy of ``auto`` with 50 answers on each folder's tables, as benchmarks/labels.py measures it."""
_NANNYML_BAND = 3
"""Its own range, in sampling errors."""


class Run(NamedTuple):
    data_set: str
    part: str
    """The folder of the data set."""
    method: str
    fitted_on: str
    name: str
    is_exact: bool
    accuracy: float
    estimate: Range
    signs: AccuracySigns
    flatters: bool
    confidence: Range
    answered: dict[str, Any] | None

    @classmethod
    def of(cls, found: dict[str, Any], *names: str) -> "Run":
        """From what :func:`_assessed` gave, and the first five fields."""
        on_source = SourceSigns(*found["source_signs"])
        signs, figures = on_source.for_accuracy(AccuracySigns(*found["signs"])), ("is_exact", "accuracy", "estimate")
        return cls(
            *names, *map(found.get, figures), signs, on_source.flatters, found["confidence"], found.get("answered")
        )


def fitted(learner: Any, rows: pd.DataFrame, labels: np.ndarray) -> Pipeline:
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    categories = OneHotEncoder(handle_unknown="ignore", max_categories=30, sparse_output=False)
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (categories, make_column_selector(dtype_exclude="number")),
    )
    return make_pipeline(columns, learner).fit(rows, labels)


def _assessed(task: FilePair, learner: str, fitted_on: str, outputs: Path, shared: dict[str, Any]) -> dict[str, Any]:
    """Writes the pipeline's probabilities to ``outputs``, for NannyML. ``shared`` spares fitting ``auto`` again."""
    rows, labels, target = task.frames()
    training = source = np.arange(len(rows))
    if fitted_on == OTHER:
        training, source = map(np.sort, np.array_split(np.random.default_rng(0).permutation(len(rows)), 2))
    model, rows, labels = (
        fitted(LEARNERS[learner](), rows.iloc[training], labels[training]),
        rows.iloc[source],
        labels[source],
    )
    own, probabilities = model.predict(target), model.predict_proba(target)
    result = lightning_da.assess(model, rows.assign(label=labels), target, label="label")
    is_exact = np.array_equal(result.predictions["prediction"], own) and np.array_equal(model.predict(target), own)
    is_exact &= np.array_equal(result.predictions["confidence"], probabilities.max(1))

    is_known = np.isin(labels, model.classes_)
    numbers = model.classes_.searchsorted(labels[is_known])
    np.savez(outputs, source=model.predict_proba(rows[is_known]), labels=numbers, target=probabilities)
    data = result.contents.data.training
    witness = ClassWitness.of(Sample.of(data))
    confidence = probabilities.max(1).mean()
    margin = NORMAL * (confidence * (1 - confidence) / len(own)) ** 0.5
    found = {
        "is_exact": bool(is_exact),
        "accuracy": task.accuracy(own) / 100,
        "estimate": _shares(result),
        "signs": witness.signs(data.schema.outcome.encode(own).numpy()[witness.sample.target_rows]),
        "source_signs": source_signs(data, witness),
        "confidence": [confidence - margin, confidence, confidence + margin],
    }
    if fitted_on == OTHER:
        return found
    if (count := min(50, len(own) // 3)) < 50:
        result = lightning_da.assess(model, rows.assign(label=labels), target, label="label", labels_to_ask=count)
    asked, own_shared = result.to_label.index, result.contents.data.training.shared
    own_shared |= shared
    later = result.answer(pd.Series(task.truth[asked], asked))
    shared |= {"second opinion": own_shared["second opinion"]}
    before, after = (
        np.delete(each.astype(str) == task.truth, asked) for each in (own, later.predictions["prediction"].to_numpy())
    )
    return found | {"answered": {"before": before.mean(), "after": after.mean(), "estimate": _shares(later)}}


def _shares(result: lightning_da.Result) -> list[float]:
    return [getattr(result.estimate, name) / 100 for name in Range._fields]


def runs(folder: Path) -> Iterator[Run]:
    folder.mkdir(parents=True, exist_ok=True)
    for fitted_on in (SAME, OTHER):
        for part in real_shifts.FOLDERS:
            for data_set, tasks in real_shifts.sets("tables", part).items():
                for task in tasks():
                    shared: dict[str, Any] = {}
                    for learner in LEARNERS:
                        name = re.sub(r"\W+", "_", f"{task.name} {learner} {fitted_on}")
                        found = kept(folder, name, partial(_assessed, task, learner, fitted_on, folder / name, shared))
                        yield Run.of(found, data_set, part, learner, fitted_on, name)


def _nannyml(folder: Path, run: Run, errors: float) -> Range:
    found = json.loads((folder / f"{run.name}.cbpe").read_text())
    value, margin = found["value"], errors * found["sampling_error"]
    return Range(max(0, value - margin), value, min(1, value + margin))


def measure(folder: Path, nannyml: Path | None) -> list[Check | Figures]:
    every = list(runs(folder))
    slopes = {
        name: accuracy_slopes([run for run in every if run.data_set != name])
        for name in {run.data_set for run in every}
    }
    ways = {
        "`assess`": lambda run: run.estimate,
        "`assess`, calibrated on the other tables": lambda run: accuracy_range(run.signs, (), slopes[run.data_set]),
        "Mean confidence, with its sampling error": lambda run: run.confidence,
    }
    if nannyml is not None:
        subprocess.run([nannyml, "-I", Path(__file__).with_name("cbpe.py"), folder], check=True)
        ways["NannyML's CBPE, with its band"] = partial(_nannyml, folder, errors=_NANNYML_BAND)

    def record(way: str, some: Sequence[Run]) -> Record:
        return Record.of([ways[way](run) for run in some], [run.accuracy for run in some])

    ours, left_out, *_, rival = ways
    groups = {
        f"{learner}, fitted on {rows}": [run for run in every if (run.method, run.fitted_on) == (learner, rows)]
        for rows in (SAME, OTHER)
        for learner in LEARNERS
    }
    lines, checks = (
        [],
        [at_least("Percent of runs with the same predictions", 100 * fmean(run.is_exact for run in every), 100)],
    )
    for name, some in groups.items():
        own, fair, other = (record(way, some) for way in (ours, left_out, rival))
        noticed = 100 * fmean(run.flatters for run in some)
        shares = (f"{each:.0f}%" for each in (own.in_range, fair.in_range, other.in_range))
        lines.append([name, *shares, own.interval_score, other.interval_score, f"{noticed:.0f}%"])
        checks.append(at_least(f"{name}: percent in range", min(own.in_range, fair.in_range), 85))
        checks.append(
            at_most(
                f"{name}: interval score", max(own.interval_score, fair.interval_score), round(other.interval_score, 1)
            )
        )
    overall = [[way, f"{(own := record(way, every)).in_range:.0f}%", *own[2:]] for way in ways]
    header = ["Pipeline", "Truth in range", "The same, left out", "The rival's", "Interval score", "The rival's"]
    return [
        Figures(
            "assess ranges", markdown_table(["", "Truth in range", "Width", "Interval score", "Mean error"], overall)
        ),
        Figures("assess pipelines", markdown_table([*header, "Said to flatter"], lines)),
        *checks,
        *_answers([run for run in every if run.answered]),
    ]


def _answers(every: Sequence[Run]) -> list[Check | Figures]:
    lines, checks = [], []
    for learner in LEARNERS:
        some, cells = [run for run in every if run.method == learner], []
        for part, auto in AUTO_WITH_ANSWERS.items():
            before, after = (
                100 * fmean(run.answered[key] for run in some if run.part == part) for key in ("before", "after")
            )
            cells.append(f"{before:.1f} → {after:.1f}")
            checks.append(at_most(f"{learner}, {part}/: points behind auto with 50 answers", auto - after, 1.5))
        record = Record.of([run.answered["estimate"] for run in some], [run.answered["after"] for run in some])
        lines.append([learner, *cells, f"{record.in_range:.0f}%", record.width])
    lines.append(["`auto` with 50 answers", *AUTO_WITH_ANSWERS.values(), "", ""])
    header = ["", "The first 10 tables", "The 15 wider ones", "Truth in range", "Width"]
    return [Figures("assess answers", markdown_table(header, lines)), *checks]
