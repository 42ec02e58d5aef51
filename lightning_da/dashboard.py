"""``python -m lightning_da.dashboard ENTITY``: publish the W&B workspace for runs made with ``logger=wandb``."""

import argparse
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

from lightning_da.data.catalogue import BENCHMARKS
from lightning_da.errors import InputError
from lightning_da.experiment.failures import run_command

_CURVES = ("loss", "classification", "discrepancy", "ramp", "sparsity", "ado")
_PICTURES = ("tsne", "confusion", "column_weights")


def build_workspace(entity: str, project: str, tasks: Sequence[str]) -> Any:
    """An overview that compares settings across seeds, then a section for each task."""
    try:
        import wandb_workspaces.reports.v2 as panels
        import wandb_workspaces.workspaces as workspaces
    except ImportError:
        raise InputError('The dashboard needs the dashboard extra: pip install ".[dashboard]".') from None
    from lightning_da.callbacks.wandb_tracking import STEP

    overview: list[Any] = [
        panels.BarPlot(title="Accuracy and baseline", metrics=["mean_accuracy", "mean_baseline_accuracy"]),
        panels.BarPlot(title="Gain over no adaptation", metrics=["mean_gain"]),
        panels.ScatterPlot(title="Objective against accuracy", x="objective", y="mean_accuracy"),
        panels.WeavePanelSummaryTable(table_name="results"),
        panels.RunComparer(diff_only=True),
    ]
    sections = [workspaces.Section(name="Overview", panels=overview, is_open=True)]
    for task in tasks:
        task_panels: list[Any] = [
            panels.BarPlot(title="Accuracy and baseline", metrics=[f"{task}/accuracy", f"{task}/baseline_accuracy"]),
            *(panels.LinePlot(title=name, x=STEP, y=[f"{task}/{name}"]) for name in _CURVES),
            *(panels.MediaBrowser(title=name, media_keys=[f"{task}/{name}"]) for name in _PICTURES),
            panels.WeavePanelSummaryTable(table_name=f"{task}/class_accuracy_table"),
        ]
        sections.append(workspaces.Section(name=task, panels=task_panels, is_open=task == tasks[0]))
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name="Domain adaptation",
        sections=sections,
        runset_settings=workspaces.RunsetSettings(groupby=[workspaces.Config("setting")]),
    )


def _publish(options: argparse.Namespace) -> None:
    import wandb

    workspace = build_workspace(options.entity, options.project, options.tasks)
    if not wandb.login(prompt=False, verify=False):
        raise InputError("Publishing needs a W&B account that is online. Run `wandb login`, and unset WANDB_MODE.")
    try:
        print(workspace.save().url)
    except wandb.Error as error:
        raise InputError(f"W&B refused the dashboard: {error}. Check the entity, and log a run there first.") from None


def main(arguments: Sequence[str] | None = None) -> int:
    office31 = [f"{source}-{target}" for source, target in BENCHMARKS["office31"].task_order]
    parser = argparse.ArgumentParser(prog="python -m lightning_da.dashboard", description=build_workspace.__doc__)
    parser.add_argument("entity", help="your W&B user or team")
    parser.add_argument("--project", default="lightning_da")
    parser.add_argument("--tasks", nargs="+", default=office31, help="task folders' names; by default Office-31's")
    return run_command(partial(_publish, parser.parse_args(arguments)))


if __name__ == "__main__":
    sys.exit(main())
