"""Measures model=auto and the verdict, and prints the tables of docs/auto.md.

    LIGHTNING_DA_DATA=data python benchmarks/open_suite.py outputs/suite
    LIGHTNING_DA_DATA=data python benchmarks/open_suite.py outputs/suite --parts held_out --methods spl dwmd

Predictions are kept in the folder and reused, so empty it after changing a method. The exit status is 1 if auto
is more than a point below the better of 1-NN and logistic regression on a row of the open suite.
"""

import argparse
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from open_suite_runs import LOGISTIC, Run, run
from open_suite_shifts import CHECKS, HELD_OUT, OPEN, Shift

from lightning_da.data.datamodule import class_indices
from lightning_da.evaluation.validators import Sample
from lightning_da.evaluation.verdict import HELPED, VERDICTS, judge

PARTS = {"open": OPEN, "checks": CHECKS, "held_out": HELD_OUT}
FLOOR_METHODS = ("nn", LOGISTIC)
EVENTS = ("lost over 3", "lost up to 3", "gained 0 to 3", "gained over 3")


@dataclass
class Measured:
    shift: Shift
    runs: dict[str, Run]

    def accuracy(self, method: str) -> float:
        return self.shift.accuracy(self.runs[method].labels)

    def gain(self, method: str) -> float:
        return self.accuracy(method) - self.shift.accuracy(self.runs[method].baseline)


def table(title: str, header: list[str], rows: list[list[object]]) -> None:
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row) + " |")
    sys.stdout.flush()


def accuracies(title: str, groups: dict[str, list[Measured]], methods: list[str]) -> float:
    """Prints a row for each group, and returns auto's least margin over the better unadapted method."""
    rows, margins = [], []
    for name, tasks in groups.items():
        means = {method: fmean(task.accuracy(method) for task in tasks) for method in (*methods, "auto")}
        *others, auto = means.values()
        margins.append(auto - max(means[method] for method in FLOOR_METHODS))
        own = auto - fmean(task.gain("auto") for task in tasks)
        cpu, wall = (max(getattr(task.runs["auto"], key) for task in tasks) for key in ("cpu_seconds", "seconds"))
        choices = ", ".join(f"{n} {choice}" for choice, n in Counter(t.runs["auto"].choice for t in tasks).items())
        gaps = f"{margins[-1]:+.1f}", f"{auto - max(others):+.1f}"
        rows.append([name, *others, own, auto, *gaps, choices, f"{cpu:.0f} / {wall:.0f}"])
    header = ["", *methods, "auto, not adapted", "auto", "over unadapted", "over best", "chose", "most CPU / wall s"]
    table(title, header, rows)
    return min(margins)


def single_sources(tasks: list[Measured], folder: Path, seed: int) -> None:
    rows = []
    for task in tasks:
        alone = [Shift([source], task.shift.target) for source in task.shift.sources]
        scores = [shift.accuracy(run(shift, "auto", folder, seed).labels) for shift in alone]
        rows.append([f"{task.shift.name}, {task.shift.target.rows.shape[1]} columns", *scores, task.accuracy("auto")])
    table("Several sources", ["", "first alone", "second alone", "together"], rows)


def verdict_record(title: str, tasks: list[Measured], seed: int) -> None:
    record: Counter[tuple[str, str]] = Counter()
    for task in tasks:
        data = task.shift.unlabelled(seed)
        sample, classes = Sample.of(data), data.schema.classes
        sizes = torch.cat(data.source_labels).bincount().numpy()
        for method in task.runs.keys() - set(FLOOR_METHODS):
            result, gain = task.runs[method], task.gain(method)
            adapted, baseline = (class_indices(each, classes).numpy() for each in (result.labels, result.baseline))
            event = EVENTS[int(np.sum([gain >= -3, gain >= 0, gain > 3]))]
            record[judge(sample, adapted, baseline, sizes, classes).outcome, event] += 1
    table(title, ["verdict", *EVENTS], [[each, *(record[each, event] for event in EVENTS)] for each in VERDICTS])
    helped, gains = [record[HELPED, event] for event in EVENTS], sum(record[each, EVENTS[3]] for each in VERDICTS)
    print(f"\nOf {sum(helped)} called helped, {sum(helped[2:])} lost nothing.")
    print(f"Of {gains} gains over 3 points, {helped[3]} were called helped.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--methods", nargs="*", default=["spl"], help="presets, each with any overrides")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    methods, status = [*FLOOR_METHODS, *options.methods], 0
    for part in options.parts:
        groups: dict[str, list[Measured]] = {}
        for row, shifts in PARTS[part].items():
            for shift in shifts():
                print(f"{row}: {shift.name}", file=sys.stderr)
                runs = {method: run(shift, method, options.folder, options.seed) for method in (*methods, "auto")}
                groups.setdefault(row, []).append(Measured(shift, runs))
        margin = accuracies(f"Accuracy, {part}", groups, methods)
        if part == "open" and margin < -1:
            status = 1
        if part == "checks":
            accuracies("No shift", {task.shift.name: [task] for task in groups["No shift"]}, methods)
            single_sources(groups["Amazon and dslr together"], options.folder, options.seed)
        verdict_record(f"Verdicts, {part}", [task for tasks in groups.values() for task in tasks], options.seed)
    return status


if __name__ == "__main__":
    sys.exit(main())
