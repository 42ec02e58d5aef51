"""What a job prints when it ends."""

import shlex
import sys
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table


def _percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def _scores(accuracy: float | None, baseline: float | None) -> list[str]:
    gain = "-" if accuracy is None or baseline is None else f"{accuracy - baseline:+.2f}"
    return [_percent(baseline), _percent(accuracy), gain]


def _shown(folder: Path) -> Path:
    return folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder


def _judgement(run: dict[str, Any], alone: bool) -> list[str]:
    """What auto chose, and the verdict where there is no accuracy to go by."""
    lines, task = [], "" if alone else f" for {run['task']}"
    if "auto" in run:
        lines.append(f"auto chose {run['auto']['choice']}{task}.")
        lines += [f"  {reason}" for reason in run["auto"]["reasons"] if alone or run["accuracy"] is None]
    if run["accuracy"] is None and "verdict" in run:
        lines.append(f"Verdict{task}: {run['verdict']}")
        lines += [f"  {line}" for line in (*run["evidence"], *(f"Warning: {line}" for line in run["warnings"]))]
    return lines


def print_summary(results: dict[str, Any], folder: Path) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    runs, objective = results["runs"], results["objective"]
    setting = ", ".join(f"{group}={results['choices'].get(group)}" for group in ("data", "backbone", "model", "metric"))
    table = Table(box=box.SIMPLE_HEAD)
    table.add_column("Task", overflow="fold")
    for name in ("No adaptation", "Accuracy", "Gain", "Fit (s)"):
        table.add_column(name, justify="right")
    for run in runs:
        scores = _scores(run["accuracy"], run["baseline_accuracy"])
        table.add_row(f"{'+'.join(run['source'])} -> {run['target']}", *scores, f"{run['fit_seconds']:.1f}")
    if len(runs) > 1:
        table.add_row("Mean", *_scores(results["mean_accuracy"], results["mean_baseline_accuracy"]), style="bold")

    scored = any(run["accuracy"] is not None for run in runs)
    lines = [
        "Accuracy is percent of target rows, at the last step." if scored else "The target has no labels to score."
    ]
    lines += results["notes"]
    lines += [line for run in runs for line in _judgement(run, alone=len(runs) == 1)]
    if objective["uses_target_labels"]:
        lines.append(f"Objective {objective['name']}: {objective['value']:.4f}. It USES TARGET LABELS.")
    elif results["in_sweep"]:
        lines.append(f"Objective {objective['name']}: {objective['value']:.4f}. It uses no target labels.")
    lines.append(f"Results, predictions and models are in {_shown(folder)}")
    if not scored:
        page = shlex.quote(str(_shown(folder)))
        lines.append(f"For a page with the rows to label first: python -m lightning_da.report {page} --format html")
    console.print(f"\n{setting}, seed={results['config']['seed']}", soft_wrap=True)
    console.print(table)
    console.print("\n".join(lines), soft_wrap=True)


def print_stopped(folder: Path) -> None:
    options = f"resume=true output_dir={shlex.quote(str(_shown(folder)))}"
    print(f"Stopped. To continue, run the same command, less any overwrite=true, with {options}", file=sys.stderr)
