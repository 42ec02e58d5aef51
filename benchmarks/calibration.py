"""How often the estimate, the intervals and the verdict are right, with each data set left out of the calibration.

    export LIGHTNING_DA_DATA=data
    python benchmarks/calibration.py outputs/suite
    python benchmarks/calibration.py outputs/suite --answers outputs/labels --write

With --write it regenerates lightning_da/witness/calibration.json, and puts the figures into the manual.
It needs the extra ``benchmark``, and shares the predictions in the folder with open_suite.py. It can be stopped and
continued. After a change to the witness, delete the subfolders judged and regression.
The exit status is 1 if a requirement fails.
"""

import argparse
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from figures import Figures, markdown_table
from suite.answered import VALUES, WithAnswers, with_answers
from suite.answers import ASKED, RANDOM
from suite.judgement import AUTO, FEATURES, HALVES, OFFICE, SIGNALS, SOURCES, TABLES, Judged, judged
from suite.printing import Check, at_least, at_most, table, verdict_table
from suite.references import BLEND
from suite.regressions import Regressed, regressed
from suite.slopes import accuracy_slopes, answered_accuracy_numbers, answered_rmse_numbers, value_slopes

from lightning_da import witness
from lightning_da.evaluation.answered import narrower
from lightning_da.evaluation.verdict import HELPED, VERDICTS
from lightning_da.witness.answers import AnswerSigns
from lightning_da.witness.classes import AccuracySigns
from lightning_da.witness.ranges import (
    Range,
    accuracy_range,
    answered_accuracy_range,
    answered_error_range,
    error_range,
    interval_allowance,
)

Run = TypeVar("Run", Judged, Regressed, WithAnswers)
_EVENTS = {"Lost over 10 points": -1, "Lost less": -0.1, "Gained up to 3 points": 0, "Gained more": 0.03}


class Record(NamedTuple):
    """Of some ranges. The first two are percent of them, and the others are in the ranges' unit."""

    in_range: float
    truth_below: float
    width: float
    interval_score: float
    """The width, and 20 times the distance by which the truth lies outside (Gneiting and Raftery 2007)."""
    error: float

    @classmethod
    def of(
        cls, ranges: Sequence[Range] | np.ndarray, truths: Sequence[float] | np.ndarray, unit: float = 100
    ) -> "Record":
        (low, value, high), truth = unit * np.array(ranges).T, unit * np.array(truths)
        outside = np.maximum(low - truth, truth - high).clip(min=0)
        figures = 100 * (outside == 0), 100 * (truth < low), high - low, high - low + 20 * outside, abs(value - truth)
        return cls(*(float(each.mean()) for each in figures))


_HEADER = ["Runs", "Tasks", "Truth in range, %", "Below it, %", "Width", "Interval score", "Mean error"]
_WITHOUT_ANSWERS = {
    "Tables": (TABLES, AUTO),
    "Tables, with the blend as the model": (TABLES, BLEND),
    "Tables, with `coral` as the model": (TABLES, "coral"),
    "Halves of one table": (HALVES, AUTO),
    "Signals": (SIGNALS, AUTO),
    "Office-31, two backbones": (OFFICE, AUTO),
    "Other benchmark features": (FEATURES, AUTO),
}
_WITH_ANSWERS = {
    "Tables, 10 asked rows": (TABLES, 10, ASKED),
    "Tables, 50 asked rows": (TABLES, 50, ASKED),
    "Tables, 50 random rows": (TABLES, 50, RANDOM),
    "Office-31, 50 asked rows": (OFFICE, 50, ASKED),
}
"""The rows that the manual shows."""


def _without_each(runs: Sequence[Run], fit: Callable[[Sequence[Run]], Any]) -> dict[str, Any]:
    """For each data set, the slopes that the others give."""
    return {name: fit([run for run in runs if run.data_set != name]) for name in {run.data_set for run in runs}}


def _accuracy(runs: list[Judged], slopes: dict[str, Any]) -> Iterator[Check | Figures]:
    def record(some: list[Judged], with_trials: bool = True) -> Record:
        ranges = [accuracy_range(run.signs, run.trials if with_trials else (), slopes[run.data_set]) for run in some]
        return Record.of(ranges, [run.accuracy for run in some])

    parts = {key: [run for run in runs if (run.part, run.method) == key] for key in ((r.part, r.method) for r in runs)}
    table(
        "The estimate of accuracy", _HEADER, [[", ".join(key), len(some), *record(some)] for key, some in parts.items()]
    )
    lines = [[title, len(parts[key]), *record(parts[key])] for title, key in _WITHOUT_ANSWERS.items()]
    yield Figures("estimate record", markdown_table(_HEADER, lines))
    tables, halves = record(parts[TABLES, AUTO]), record(parts[HALVES, AUTO])
    yield at_least("Tables: percent in range", tables.in_range, 85)
    yield at_most("Tables: percent below it", tables.truth_below, 8)
    yield at_most("Tables: interval score", tables.interval_score, 50)
    yield at_most("Halves of one domain: width", halves.width, 12)
    for part in (OFFICE, SIGNALS):
        yield at_least(f"{part}: percent in range", record(parts[part, AUTO]).in_range, 80)
    rows, scores = [], []
    for name in dict.fromkeys(run.data_set for run in parts[SOURCES, AUTO]):
        some = [run for run in parts[SOURCES, AUTO] if run.data_set == name]
        without, found = record(some, with_trials=False), record(some)
        rows += [[f"{name}, without trials", len(some), *without], [f"{name}, with trials", len(some), *found]]
        scores.append([name, without.interval_score, found.interval_score])
        yield at_most(f"{name}: interval score with trials", found.interval_score, round(without.interval_score, 1))
    table("With several sources", _HEADER, rows)
    yield Figures("estimate trials", markdown_table(["Data", "Without trials", "With trials"], scores))


def _verdicts(runs: list[Judged]) -> Iterator[Check | Figures]:
    events = np.digitize([run.gain for run in runs], list(_EVENTS.values())) - 1
    outcomes = np.array([run.verdict for run in runs])
    counts = [[name, *(np.sum(outcomes[events == n] == each) for each in VERDICTS)] for n, name in enumerate(_EVENTS)]
    header = ["Runs that", *(f"`{each}`" for each in VERDICTS)]
    table("Verdicts, by what adapting did to the accuracy", header, counts)
    yield Figures("verdicts", markdown_table(header, counts))
    gains = np.array([run.gain for run in runs if run.verdict == HELPED])
    yield at_least("Percent of helped that lost nothing", 100 * np.mean(gains >= 0), 90)
    yield at_most("Losses over 10 points called helped", np.sum(gains < -0.1), 0)


def _values(runs: list[Regressed], several: list[Regressed]) -> Iterator[Check | Figures]:
    slopes = _without_each(runs, value_slopes)

    def figures(some: list[Regressed], with_trials: bool = True) -> dict[str, float]:
        ranges, covered, widths, scores = [], [], [], []
        for run in some:
            own, trials = slopes[run.data_set], run.trials if with_trials else ()
            ranges.append(error_range(run.signs, trials, own["rmse"]))
            allowance = interval_allowance(run.signs, trials, own["interval"])
            half, errors = np.hypot(run.half_width, allowance), np.hypot(run.half_width, run.needed)
            covered.append(100 * np.mean(np.array(run.needed) <= allowance))
            widths.append(2 * half)
            scores.append(2 * half + 20 * np.mean((errors - half).clip(min=0)))
        record = Record.of(np.log(ranges), np.log([run.rmse for run in some]), unit=1)
        return {
            "RMSE in range": record.in_range,
            "high over low": np.exp(record.width),
            "its interval score, in logs": record.interval_score,
            "values covered": np.mean(covered),
            "on the worst task": min(covered),
            "width": np.mean(widths),
            "their interval score": np.mean(scores),
        }

    rows = {name: figures([run for run in runs if run.data_set == name]) for name in sorted(slopes)}
    rows["all"] = found = figures(runs)
    rows |= {"two sources, without trials": figures(several, with_trials=False), "with trials": figures(several)}
    lines = [[name, *(f"{value:.2f}" for value in row.values())] for name, row in rows.items()]
    table("Regression, with widths in deviations of the source's labels", ["", *found], lines)
    shares = [
        [name, *(f"{rows[name][key]:.0f}%" for key in ("values covered", "RMSE in range"))]
        for name in [*sorted(slopes), "all"]
    ]
    yield Figures(
        "regression intervals",
        markdown_table(["Data set", "Values in their intervals", "Tasks whose RMSE is in its range"], shares)
        + f"\n\nOn the worst task the intervals hold {found['on the worst task']:.0f}% of the values. They are "
        f"{found['width']:.1f} standard deviations of the labels wide on average. The high end of the RMSE's range is "
        f"typically {found['high over low']:.1f} times its low end.",
    )
    yield at_least("Percent of RMSEs in range", found["RMSE in range"], 80)
    yield at_least("Percent of values in their intervals", found["values covered"], 85)
    yield at_least("The same on the worst task", found["on the worst task"], 60)


def _answers(
    classes: list[WithAnswers], values: list[WithAnswers], slopes: dict[str, Any]
) -> Iterator[Check | Figures]:
    """``slopes`` are those without answers, by the data set that was left out."""
    numbers = _without_each([run for run in classes if run.left_out], answered_accuracy_numbers)
    numbers |= _without_each(values, answered_rmse_numbers)

    def found(run: WithAnswers) -> Range:
        if run.part == VALUES:
            return answered_error_range(np.array(run.left_out), numbers[run.data_set])
        if run.left_out is None:
            return Range(*run.expected)
        answered = answered_accuracy_range(AnswerSigns(*run.left_out), numbers[run.data_set])
        return narrower(answered, accuracy_range(AccuracySigns(*run.signs), (), slopes[run.data_set]))

    records, lines = {}, {}
    for key in dict.fromkeys((run.part, run.count, run.way) for run in classes + values):
        some = [run for run in classes + values if (run.part, run.count, run.way) == key]
        ranges, truths = np.array([found(run) for run in some]), np.array([run.truth for run in some])
        records[key] = Record.of(np.log(ranges), np.log(truths)) if key[0] == VALUES else Record.of(ranges, truths)
        lines[key] = [len(some), *records[key]]
    rows = [["{}, {}, {}".format(*key), *line] for key, line in lines.items()]
    table("The estimate with answers; for values, in hundredths of the RMSE's logarithm", _HEADER, rows)
    shown = markdown_table(_HEADER, [[title, *lines[key]] for title, key in _WITH_ANSWERS.items()])
    share = records[VALUES, 50, ASKED].in_range
    held = f"For regressions with 50 answers, the range holds the RMSE on {share:.0f}% of the tasks."
    yield Figures("estimate with answers", f"{shown}\n\n{held}")
    yield at_least("Tables with 50 answers: percent in range", records[TABLES, 50, ASKED].in_range, 85)
    yield at_most("Tables with 50 answers: width", records[TABLES, 50, ASKED].width, 18)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=("classes", "values"), default=("classes", "values"))
    parser.add_argument("--answers", type=Path, help="the folder of labels.py, to judge the runs with answers too")
    parser.add_argument("--write", action="store_true", help="replace the package's numbers and the manual's figures")
    options, path = parser.parse_args(), Path(witness.__file__).with_name("calibration.json")
    numbers, checks = json.loads(path.read_text()), []
    if "classes" in options.parts:
        runs = list(judged(options.folder))
        single = [run for run in runs if run.part != SOURCES]
        slopes, numbers["accuracy"] = _without_each(single, accuracy_slopes), accuracy_slopes(single)
        checks += [*_accuracy(runs, slopes), *_verdicts([run for run in runs if run.verdict is not None])]
        if options.answers:
            answered = list(with_answers(options.answers))
            classes, values = ([run for run in answered if (run.part == VALUES) == side] for side in (False, True))
            checks += _answers(classes, values, slopes)
            numbers["answered_accuracy"] = answered_accuracy_numbers([run for run in classes if run.left_out])
            numbers["answered_rmse"] = answered_rmse_numbers(values)
    if "values" in options.parts:
        regressions = list(regressed(options.folder))
        checks += _values(regressions, list(regressed(options.folder, several_sources=True)))
        numbers |= value_slopes(regressions)
    print(f"\nFitted on all the sets: {numbers}")
    if options.write:
        path.write_text(json.dumps(numbers, indent=2) + "\n")
    return verdict_table(checks, options.write)


if __name__ == "__main__":
    sys.exit(main())
