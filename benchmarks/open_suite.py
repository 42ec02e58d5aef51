"""Measures model=auto and the verdict, and prints the tables of docs/auto.md.

    LIGHTNING_DA_DATA=data python benchmarks/open_suite.py outputs/suite
    LIGHTNING_DA_DATA=data python benchmarks/open_suite.py outputs/suite --parts held_out --methods jda dann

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
from open_suite_shifts import CHECKS, CLASS_SHARES, HELD_OUT, JOINED, OPEN, Shift
from open_suite_tables import HELD_OUT_TABLES, TABLES

from lightning_da.evaluation.validators import Sample
from lightning_da.evaluation.verdict import HELPED, VERDICTS, judge

RIVALS = ("spl", "coral", "dsf", "dwmd")
NARROW_SPL = "spl model.pca_components=128"  # its paper's setting for all but Office-31
TERMS = (
    *("dwmd", "dwmd model.information_weight=1", "dwmd model.confusion_weight=1", "dwmd model.conditional_weight=1"),
    *("dwmd model.label_shift=true", "dwmd model.information_weight=1 model.label_shift=true"),
    *("dsf", "dsf model.conditional_weight=1", "dsf model.label_shift=true"),
)
PARTS = {
    "open": (OPEN, (*RIVALS, NARROW_SPL)),
    "checks": (CHECKS, RIVALS),
    "tables": (TABLES, ("spl", "coral")),
    "held_out": (HELD_OUT, (*RIVALS, NARROW_SPL)),
    "held_out_tables": (HELD_OUT_TABLES, RIVALS),
    "joined": (JOINED, ()),
    "terms": (CLASS_SHARES, TERMS),
}
"""Each part's rows, and the methods that run beside auto."""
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


def below_the_floor(tasks: list[Measured]) -> None:
    scores = [(task.shift.name, max(map(task.accuracy, FLOOR_METHODS)), task.accuracy("auto")) for task in tasks]
    rows = [[name, floor, auto] for name, floor, auto in scores if auto < floor - 1]
    table(f"Single tasks below the floor: {len(rows)} of {len(tasks)}", ["", "better unadapted", "auto"], rows)


def single_sources(tasks: list[Measured], folder: Path, seed: int) -> None:
    rows = []
    for task in tasks:
        alone = [Shift([source], task.shift.target) for source in task.shift.sources]
        scores = [shift.accuracy(run(shift, "auto", folder, seed).labels) for shift in alone]
        rows.append([f"{task.shift.name}, {task.shift.target.rows.shape[1]} columns", *scores, task.accuracy("auto")])
    table("Several sources", ["", "first alone", "second alone", "together"], rows)


def verdicts(tasks: list[Measured], seed: int) -> Counter[tuple[str, str, str]]:
    """Runs by method, verdict and event. Presets with overrides are left out, so that no method counts twice."""
    record: Counter[tuple[str, str, str]] = Counter()
    for task in tasks:
        data = task.shift.unlabelled(seed)
        sample, classes = Sample.of(data.training), data.schema.classes
        sizes = torch.cat(data.source_labels).bincount().numpy()
        for method, result in task.runs.items():
            if method not in FLOOR_METHODS and " " not in method:
                adapted, baseline = (
                    data.schema.outcome.encode(each).numpy() for each in (result.labels, result.baseline)
                )
                gain = task.gain(method)
                event = EVENTS[int(np.sum([gain >= -3, gain >= 0, gain > 3]))]
                record[method, judge(sample, adapted, baseline, sizes, classes).outcome, event] += 1
    return record


def print_verdicts(title: str, record: Counter[tuple[str, str, str]]) -> None:
    methods = sorted({method for method, _, _ in record})

    def counts(some: list[str], verdict: str) -> list[int]:
        return [sum(record[method, verdict, event] for method in some) for event in EVENTS]

    table(title, ["verdict", *EVENTS], [[each, *counts(methods, each)] for each in VERDICTS])
    print()
    for name, some in {"all": methods, **{method: [method] for method in methods}}.items():
        helped, gains = counts(some, HELPED), sum(counts(some, each)[3] for each in VERDICTS)
        print(
            f"{name}: {sum(helped[2:])} of {sum(helped)} called helped lost nothing; "
            f"{helped[3]} of {gains} gains over 3 points were called helped."
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--methods", nargs="*", help="presets, each with any overrides; by default each part's own")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    status, records = 0, {}
    for part in options.parts:
        rows, rivals = PARTS[part]
        methods = [*FLOOR_METHODS, *(rivals if options.methods is None else options.methods)]
        groups: dict[str, list[Measured]] = {}
        for row, shifts in rows.items():
            for shift in shifts():
                print(f"{row}: {shift.name}", file=sys.stderr)
                runs = {method: run(shift, method, options.folder, options.seed) for method in (*methods, "auto")}
                groups.setdefault(row, []).append(Measured(shift, runs))
        margin = accuracies(f"Accuracy, {part}", groups, methods)
        if part == "open" and margin < -1:
            status = 1
        if part == "checks":
            accuracies("No shift", {task.shift.name: [task] for task in groups["No shift"]}, methods)
        if part == "joined":
            single_sources(groups["Amazon and dslr together"], options.folder, options.seed)
        elif part != "terms":
            tasks = [task for tasks in groups.values() for task in tasks]
            below_the_floor(tasks)
            records[part] = verdicts(tasks, options.seed)
    for title, held_out in (("Verdicts where the rule was shaped", False), ("Verdicts, held out", True)):
        if chosen := [record for part, record in records.items() if part.startswith("held_out") == held_out]:
            print_verdicts(title, sum(chosen, Counter()))
    if len(records) > 1:
        print_verdicts("Verdicts, all", sum(records.values(), Counter()))
    return status


if __name__ == "__main__":
    sys.exit(main())
