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

from lightning_da.evaluation import wording
from lightning_da.evaluation.result import Result
from lightning_da.experiment.entries import results_in
from lightning_da.inputs.columns import listed

_MOST_CLASSES = 10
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


def _estimate_table(results: list[Result]) -> Table:
    """For tasks that have no labels to be scored by."""
    rows = [
        [_task_name(result), wording.estimate_words(result) or "-", f"{result.fitting.seconds:.1f}"]
        for result in results
    ]
    return _table(["Task", f"Estimated {results[0].measure.estimated}", "Fit (s)"], rows)


def _task_name(result: Result) -> str:
    return f"{'+'.join(result.task.sources)} -> {result.task.target}"


def _task_table(results: list[Result]) -> Table:
    if all(result.scored is None for result in results):
        return _estimate_table(results)
    means = wording.score_row(results, results[0].measure.score)
    table = _table(["Task", "No adaptation", means.name, "Gain", "Fit (s)"], [])
    for result in results:
        scores = wording.score_row([result], means.key)
        table.add_row(_task_name(result), *scores.cells(), f"{result.fitting.seconds:.1f}")
    if len(results) > 1:
        table.add_row("Mean", *means.cells(), style="bold")
    return table


def _score_table(results: list[Result]) -> list[Table]:
    """The scores that do not lead."""
    scored = [result for result in results if result.scored is not None]
    rows = [[row.name, *row.cells()] for row in wording.score_rows(scored) if row.key != results[0].measure.score]
    title = "Score" if len(results) == 1 else f"Mean of {len(scored)} scored {'task' if len(scored) == 1 else 'tasks'}"
    return [_table([title, "No adaptation", "Model", "Change"], rows)] if rows else []


def _class_table(results: list[Result]) -> list[Table]:
    """For a single task."""
    classes = wording.class_rows(results[0], _MOST_CLASSES + 1) if len(results) == 1 else []
    title = "Worst classes" if len(classes) > _MOST_CLASSES else "Class"
    rows = [
        [
            own["class"],
            str(own["rows"]),
            *map(wording.figure, (own["precision"], own["recall"], own["f1"], other.get("f1"))),
        ]
        for own, other in (wording.class_rows(results[0], _MOST_CLASSES) if classes else [])
    ]
    return [_table([title, "Rows", "Precision", "Recall", "F1", "F1, no adaptation"], rows)] if rows else []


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


def baseline_command(result: Result, folder: Path) -> str | None:
    """How to predict with the baseline, if it may be the better model."""
    saved = result.contents.files.get("baseline_checkpoint")
    if saved is None or not wording.baseline_may_be_better(result):
        return None
    return f"python -m lightning_da.predict checkpoint={shlex.quote(str(folder / saved))} input=FILE"


def _judgement(result: Result, task: str, folder: Path) -> list[str]:
    """What the model chose, the estimate, and the verdict where there is no score to go by."""
    lines, adaptation, judgement = [], result.adaptation, result.judgement
    if adaptation.chosen:
        lines.append(f"auto chose {adaptation.choice}{task}.")
    if not adaptation.chosen or not task or result.scored is None:
        lines += [f"  {reason}" if adaptation.chosen else reason for reason in adaptation.reasons]
    if judgement.unknown_rows is not None:
        lines.append(f"Rows predicted as unknown{task}: {judgement.unknown_rows:,}.")
    if estimate := wording.estimate_words(result):
        lines.append(f"{wording.estimate_name(result, task)}: {estimate}.")
    if result.scored is None:
        lines += [f"Verdict{task}: {judgement.verdict}", *(f"  {line}" for line in judgement.evidence)]
    if command := baseline_command(result, folder):
        lines.append(f"To predict without adaptation{task}: {command}")
    return lines


def _next_steps(results: list[Result], folder: Path) -> list[str]:
    lines, scored = [f"Results, predictions and models are in {folder}"], any(each.scored for each in results)
    if (asked := results[0].contents.files.get("to_label")) and (len(results) == 1 or not scored):
        place = shlex.quote(str(folder / asked if len(results) == 1 else folder))
        files = "" if len(results) == 1 else " of each task's to_label.csv"
        lines.append(
            f"To answer the rows to label, fill in the label column{files} and run again with data.answers={place}"
        )
    if not scored or results[0].setup.columns:
        page = "what moved" if scored else "what moved and the rows to label"
        lines.append(f"For a page with {page}: python -m lightning_da.report {shlex.quote(str(folder))} --format html")
    return lines


def print_summary(job: dict[str, Any], folder: Path) -> None:
    """``job`` is what the results.json in ``folder`` holds."""
    console, results = Console(markup=False, highlight=False, emoji=False), results_in(job, folder)
    setup, objective, folder = results[0].setup, job["objective"], _shown(folder)
    groups = ("data", "backbone", "model", "metric")
    setting = ", ".join(f"{group}={setup.choices[group]}" for group in groups if group in setup.choices)
    tasks = [(result, "" if len(results) == 1 else f" for {result.task.name}") for result in results]
    scored = any(result.scored for result in results)
    units = f"Scores are of the target at the last step, {results[0].measure.units}."
    lines = [units if scored else "The target has no labels to score."]
    lines += [*_columns(wording.treatments(setup.columns, results)), *setup.notes]
    lines += [line for result, task in tasks for line in wording.shifted_lines(result, task)]
    lines += [line for result, task in tasks for line in _judgement(result, task, folder)]
    lines += [f"Warning: {line}" for line in setup.warnings]
    lines += [f"Warning{task}: {line}" for result, task in tasks for line in result.judgement.warnings]
    if objective["uses_target_labels"]:
        lines.append(f"Objective {objective['name']}: {objective['value']:.4f}. It USES TARGET LABELS.")
    elif job["in_sweep"]:
        lines.append(f"Objective {objective['name']}: {objective['value']:.4f}. It uses no target labels.")
    # Of several tasks, those with scores are summed up by the table.
    opening = [
        f"{result.task.name}: {wording.summary(result)}" if task else wording.summary(result)
        for result, task in tasks
        if not task or result.scored is None
    ]
    console.print("\n".join(["", *opening, f"{setting}, seed={results[0].seed}"]), soft_wrap=True)
    for table in (_task_table(results), *_score_table(results), *_class_table(results)):
        console.print(table)
    console.print("\n".join([*lines, *_next_steps(results, folder)]), soft_wrap=True)


def print_stopped(folder: Path) -> None:
    options = f"resume=true output_dir={shlex.quote(str(_shown(folder)))}"
    print(f"Stopped. To continue, run the same command, less any overwrite=true, with {options}", file=sys.stderr)
