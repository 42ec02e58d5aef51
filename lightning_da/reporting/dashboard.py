"""The W&B workspace for runs made with ``logger=wandb``."""

from collections.abc import Sequence
from typing import Any

from lightning_da.core.errors import InputError

_SCORES = [f"{side}{name}" for name in ("balanced_accuracy", "macro_f1", "auc") for side in ("", "baseline_")]
_CURVES = ("loss", "classification", "regression", "discrepancy", "ramp", "sparsity", "ado")
_PICTURES = ("tsne", "confusion", "residuals", "column_weights")


def build_workspace(entity: str, project: str, tasks: Sequence[str]) -> Any:
    """An overview that compares settings across seeds, then a section for each task."""
    try:
        import wandb_workspaces.reports.v2 as panels
        import wandb_workspaces.workspaces as workspaces
    except ImportError:
        raise InputError('The dashboard needs the dashboard extra: pip install ".[dashboard]".') from None
    from lightning_da.experiment.tracking.wandb_runs import STEP

    overview: list[Any] = [
        panels.BarPlot(title="Accuracy and baseline", metrics=["mean_accuracy", "mean_baseline_accuracy"]),
        panels.BarPlot(title="Other scores", metrics=[f"mean_{name}" for name in _SCORES]),
        panels.BarPlot(title="R2 and baseline", metrics=["mean_r2", "mean_baseline_r2"]),
        panels.BarPlot(title="Gain over no adaptation", metrics=["mean_gain"]),
        panels.ScatterPlot(title="Objective against accuracy", x="objective", y="mean_accuracy"),
        panels.WeavePanelSummaryTable(table_name="results"),
        panels.RunComparer(diff_only=True),
    ]
    sections = [workspaces.Section(name="Overview", panels=overview, is_open=True)]
    for task in tasks:
        task_panels: list[Any] = [
            panels.BarPlot(title="Accuracy and baseline", metrics=[f"{task}/accuracy", f"{task}/baseline_accuracy"]),
            panels.BarPlot(title="Other scores", metrics=[f"{task}/{name}" for name in _SCORES]),
            *(panels.LinePlot(title=name, x=STEP, y=[f"{task}/{name}"]) for name in _CURVES),
            *(panels.MediaBrowser(title=name, media_keys=[f"{task}/{name}"]) for name in _PICTURES),
            panels.WeavePanelSummaryTable(table_name=f"{task}/class_scores_table"),
        ]
        sections.append(workspaces.Section(name=task, panels=task_panels, is_open=task == tasks[0]))
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name="Domain adaptation",
        sections=sections,
        runset_settings=workspaces.RunsetSettings(groupby=[workspaces.Config("setting")]),
    )
