"""What a job prints when it ends."""

import shlex
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from lightning_da.experiment.wording import (
    ScoreRow,
    baseline_command,
    class_rows,
    estimate_name,
    estimate_words,
    figure,
    headline,
    is_scored,
    score_rows,
)
from lightning_da.inputs.columns import listed

_MOST_CLASSES = 10
_MOST_SHIFTED = 3
_MOST_TREATMENTS = 4
_MOST_NAMES = 6


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    table.add_column(header[0], overflow="fold")
    for name in header[1:]:
        table.add_column(name, justify="right")
    for row in rows:
        table.add_row(*row)
    return table


def _task_table(results: dict[str, Any]) -> Table:
    key = headline(results["runs"])
    table = _table(["Task", "No adaptation", ScoreRow(key, None, None).name, "Gain", "Fit (s)"], [])
    for run in results["runs"]:
        scores = ScoreRow(key, run[f"baseline_{key}"], run[key]).cells()
        table.add_row(f"{'+'.join(run['source'])} -> {run['target']}", *scores, f"{run['fit_seconds']:.1f}")
    if len(results["runs"]) > 1:
        means = ScoreRow(key, results[f"mean_baseline_{key}"], results[f"mean_{key}"])
        table.add_row("Mean", *means.cells(), style="bold")
    return table


def _score_tables(runs: list[dict[str, Any]]) -> list[Table]:
    """The other scores, and for a single task those of its classes."""
    tables, scored = [], [run for run in runs if run.get("scores")]
    if scored:
        title = "Score" if len(runs) == 1 else f"Mean of {len(scored)} scored task{'s' * (len(scored) > 1)}"
        rows = [[row.name, *row.cells()] for row in score_rows(scored) if row.key != headline(runs)]
        tables.append(_table([title, "No adaptation", "Model", "Change"], rows))
    if len(runs) == 1 and (classes := class_rows(runs[0], _MOST_CLASSES)):
        title = "Worst classes" if len(classes) == _MOST_CLASSES < len(runs[0]["class_scores"]) else "Class"
        rows = [
            [
                own["class"],
                str(own["rows"]),
                *map(figure, (own["precision"], own["recall"], own["f1"], other.get("f1"))),
            ]
            for own, other in classes
        ]
        tables.append(_table([title, "Rows", "Precision", "Recall", "F1", "F1, no adaptation"], rows))
    return tables


def _shown(folder: Path) -> Path:
    return folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder


def _columns(columns: list[dict[str, str]]) -> list[str]:
    """What was done with the columns, in a few lines for each kind."""
    kinds: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for column in columns:
        kinds[column["kind"]][column["treatment"]].append(column["column"])
    lines = ["Columns:"] if columns else []
    for kind, treatments in kinds.items():
        groups = sorted(treatments.items(), key=lambda group: -len(group[1]))
        if len(groups) > _MOST_TREATMENTS:
            rest = [name for _, names in groups[_MOST_TREATMENTS - 1 :] for name in names]
            groups[_MOST_TREATMENTS - 1 :] = [("see results.json or the page", rest)]
        lines += [f"  {kind} {listed(names, _MOST_NAMES)}: {treatment}" for treatment, names in groups]
    return lines


def _shifted(run: dict[str, Any], task: str) -> list[str]:
    counts = run.get("column_counts")
    if not counts or not counts["compared"]:
        return []
    if not counts["shifted"]:
        return [f"No column has shifted{task}."]
    top, head = (
        run["shifted_columns"][:_MOST_SHIFTED],
        f"Shifted columns{task}, {counts['shifted']} of {counts['compared']}",
    )
    if task and all(entry["column"].isdigit() for entry in top):  # features without names, as in a benchmark
        return [f"{head}; first {', '.join(entry['column'] for entry in top)}."]
    return [f"{head}:", *(f'  "{entry["column"]}" ({entry["size"]:.2f}): {entry["note"]}' for entry in top)]


def _judgement(run: dict[str, Any], task: str, folder: Path) -> list[str]:
    """What auto chose, the estimate, and the verdict where there is no accuracy to go by."""
    lines = []
    if "auto" in run:
        lines.append(f"auto chose {run['auto']['choice']}{task}.")
        lines += [f"  {reason}" for reason in run["auto"]["reasons"] if not task or not is_scored(run)]
    lines += run.get("reasons", [])
    if "unknown_rows" in run:
        lines.append(f"Rows predicted as unknown{task}: {run['unknown_rows']:,}.")
    if estimate := estimate_words(run):
        lines.append(f"{estimate_name(run, task)}: {estimate}.")
    if not is_scored(run) and "verdict" in run:
        lines += [f"Verdict{task}: {run['verdict']}", *(f"  {line}" for line in run["evidence"])]
    if command := baseline_command(run, folder):
        lines.append(f"To predict without adaptation{task}: {command}")
    return lines


def print_summary(results: dict[str, Any], folder: Path) -> None:
    console, folder = Console(markup=False, highlight=False, emoji=False), _shown(folder)
    runs, objective = results["runs"], results["objective"]
    setting = ", ".join(
        f"{group}={results['choices'].get(group)}"
        for group in ("data", "backbone", "model", "metric")
        if group in results["choices"]
    )
    tasks = [(run, "" if len(runs) == 1 else f" for {run['task']}") for run in runs]
    scored = any(map(is_scored, runs))
    units = "; errors are in the labels' unit" if headline(runs) == "r2" else ", in percent; log loss is in nats"
    lines = [f"Scores are of the target at the last step{units}." if scored else "The target has no labels to score."]
    lines += [*_columns(results["columns"]), *results["notes"]]
    lines += [line for run, task in tasks for line in _shifted(run, task)]
    lines += [line for run, task in tasks for line in _judgement(run, task, folder)]
    lines += [f"Warning: {line}" for line in results["warnings"]]
    lines += [f"Warning{task}: {line}" for run, task in tasks for line in run.get("warnings", [])]
    if objective["uses_target_labels"]:
        lines.append(f"Objective {objective['name']}: {objective['value']:.4f}. It USES TARGET LABELS.")
    elif results["in_sweep"]:
        lines.append(f"Objective {objective['name']}: {objective['value']:.4f}. It uses no target labels.")
    lines.append(f"Results, predictions and models are in {folder}")
    if not scored and len(runs) == 1 and runs[0].get("to_label"):
        questions = shlex.quote(str(folder / runs[0]["to_label"]))
        lines.append(f"To do better, fill in the label column and run again with data.answers={questions}")
    if not scored or results["columns"]:
        page = "what moved" if scored else "what moved and the rows to label"
        lines.append(f"For a page with {page}: python -m lightning_da.report {shlex.quote(str(folder))} --format html")
    console.print(f"\n{setting}, seed={results['config']['seed']}", soft_wrap=True)
    for table in (_task_table(results), *_score_tables(runs)):
        console.print(table)
    console.print("\n".join(lines), soft_wrap=True)


def print_stopped(folder: Path) -> None:
    options = f"resume=true output_dir={shlex.quote(str(_shown(folder)))}"
    print(f"Stopped. To continue, run the same command, less any overwrite=true, with {options}", file=sys.stderr)
