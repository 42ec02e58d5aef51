"""What the estimate saw of the runs with answers, beside the truth on the other rows."""

import hashlib
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lightning_da.evaluation.answered import answered_classes, answered_values
from lightning_da.witness.answers import AnswerSigns
from lightning_da.witness.classes import ClassWitness
from lightning_da.witness.ranges import accuracy_range, error_range
from lightning_da.witness.sample import Sample
from lightning_da.witness.values import ValueWitness, root_mean_square
from suite import shifts
from suite.answers import ASKED, POOLED, RANDOM, Labelling, labellings
from suite.judgement import OFFICE, TABLES
from suite.kept import kept

VALUES = "values"
_FIFTY = (50, ASKED)
_RUNS = {TABLES: ((10, ASKED), _FIFTY, (50, RANDOM), (50, POOLED)), OFFICE: (_FIFTY,), VALUES: (_FIFTY,)}


class WithAnswers(NamedTuple):
    """One run of ``auto``. Pooled with the source, the answers give no left-out predictions."""

    part: str
    data_set: str
    task: str
    count: int
    way: str
    truth: float
    """The accuracy as a share, or the standardised RMSE."""
    expected: list[float]
    """The range by the package's present numbers."""
    signs: list[float] | None = None
    """Those without answers, for classes."""
    left_out: list[float] | None = None
    """The answers' signs for classes, and their standardised errors for values."""


def with_answers(folder: Path) -> Iterator[WithAnswers]:
    """``folder`` is that of labels.py."""
    office = [Labelling(task, folder) for task in shifts.pairs(shifts.resnet, shifts.OFFICE)]
    groups = {TABLES: "tables", VALUES: "regression"}
    for part, runs in _RUNS.items():
        for name, tasks in ({"Office": office} if part == OFFICE else labellings(folder, groups[part])).items():
            for task in tasks:
                print(f"{name}, with answers: {task.task.name}", file=sys.stderr)
                witness = cache(partial(_witness, task, runs))
                for count, way in runs:
                    digest = hashlib.sha256(task.run(count, way).predictions[1].tobytes()).hexdigest()[:16]
                    record = kept(folder / "judged", digest, partial(_record, task, count, way, witness))
                    yield WithAnswers(part, name, task.task.name, count, way, **record)


def _witness(task: Labelling, runs: tuple[tuple[int, str], ...]) -> ClassWitness | ValueWitness:
    """One serves all the runs, with every answered row in its sample."""
    rows = np.unique(np.concatenate([task.run(*each).rows for each in runs]))
    with warnings.catch_warnings(action="ignore"):
        return (ValueWitness if task.is_regression else ClassWitness).of(Sample.of(task.answered(rows)))


def _record(task: Labelling, count: int, way: str, fitted: Callable[[], Any]) -> dict[str, Any]:
    (rows, predictions, left_out), witness = task.run(count, way), fitted()
    data, sampled = task.answered(rows), witness.sample.target_rows
    outcome = data.schema.outcome
    truth = outcome.encode(task.truth).numpy()
    if task.is_regression:
        values = outcome.encode(predictions.values).numpy()[:, None]
        found = answered_values(data, witness, values[sampled], left_out, error_range(witness.signs(values[sampled])))
        record = {
            "truth": root_mean_square(np.delete(values[:, 0] - truth, rows)),
            "left_out": (outcome.encode(left_out.after).numpy() - truth[left_out.rows]).tolist(),
        }
    else:
        # Any classes that only another run's answers brought are the witness's last ones.
        probabilities = predictions.probabilities
        probabilities = np.pad(probabilities, ((0, 0), (0, witness.sample.n_classes - probabilities.shape[1])))
        signs = witness.signs(probabilities[sampled].argmax(1), ~np.isin(sampled, rows))
        found = answered_classes(data, witness, probabilities[sampled], left_out, accuracy_range(signs))
        confidence = np.delete(probabilities.max(1), rows)
        record = {
            "truth": task.score(count, way) / 100,
            "signs": signs,
            "left_out": left_out and AnswerSigns.of(confidence, left_out.after, truth[left_out.rows]),
        }
    return record | {"expected": found.expected}
