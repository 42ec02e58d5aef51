"""``logger=wandb``: one Weights & Biases run for each job, besides the files of ``logger=csv``."""

import os
import re
import sys
import uuid
from pathlib import Path
from typing import Any

import wandb

from lightning_da.core.errors import InputError, check_choice, check_flag
from lightning_da.evaluation.measures import ACCURACY
from lightning_da.evaluation.result import Result
from lightning_da.evaluation.wording import score_row, score_rows
from lightning_da.evaluation.wording import summary as summary_of
from lightning_da.experiment.entries import results_in
from lightning_da.experiment.tracking.files import FileTracker, FinishedTask

STEP = "fit_step"
"""The x axis of every task's curves."""

_NOT_IN_A_NAME = re.compile(
    r"\+*(seed|model|metric|experiment|logger.*|output_dir|resume|overwrite|strategy.*|data\.root|.*accelerator)="
)


def _scores(results: list[Result], prefix: str) -> dict[str, float | None]:
    return {
        f"{prefix}{side}{row.key}": value
        for row in score_rows(results)
        for side, value in (("", row.model), ("baseline_", row.baseline))
    }


def _judgement(result: Result) -> dict[str, str | float | None]:
    """What is known without the target's labels."""
    estimate = None if result.estimate is None else result.estimate.value
    found = {"estimate": estimate, "verdict": result.verdict, "summary": summary_of(result)}
    return {f"{result.task.name}/{name}": value for name, value in found.items()}


def wandb_mode(given: str | None) -> Any:
    """By default ``WANDB_MODE``, or online if logged in."""
    mode = given or os.environ.get("WANDB_MODE") or "online"
    if mode == "online" and not wandb.login(prompt=False, verify=False):
        print("W&B: not logged in, so logging offline. Upload later with `wandb sync`.", file=sys.stderr)
        return "offline"
    return mode


class WandbTracker(FileTracker):
    """Logs under ``<task>/<name>``. Without credentials it works offline and never prompts.

    Args:
        project: The W&B project.
        entity: The user or team; by default the account's own.
        group: By default the sweep's folder, or for a single job the data's name.
        name: By default the model, the metric, other overrides and the seed.
        tags: Added to the run.
        mode: ``online``, ``offline`` or ``disabled``. By default ``WANDB_MODE``, or online if logged in.
        log_checkpoint: Upload each task's checkpoints as an artifact.
        plots: Draw and upload the figures.
    """

    def __init__(
        self,
        project: str = "lightning_da",
        entity: str | None = None,
        group: str | None = None,
        name: str | None = None,
        tags: list[str] | None = None,
        mode: str | None = None,
        log_checkpoint: bool = False,
        plots: bool = True,
    ) -> None:
        super().__init__(plots)
        check_choice("logger.mode", mode, (None, "online", "offline", "disabled"))
        check_flag("logger.log_checkpoint", log_checkpoint)
        self.project, self.entity = str(project), None if entity is None else str(entity)
        self.group, self.name = group, name
        self.tags = [str(tag) for tag in ([tags] if isinstance(tags, str) else tags or [])]
        self.mode, self.log_checkpoint = mode, log_checkpoint
        self.run: Any = None
        self._folder = Path()

    def start(self, results: dict[str, Any], folder: Path) -> None:
        choices, config, self._folder = results["choices"], results["config"], folder
        extras = [override for override in results["overrides"] if not _NOT_IN_A_NAME.match(override)]
        setting = " ".join(
            [choices.get("experiment") or choices["data"], f"{results['model']}/{results['metric']}", *extras]
        )
        short = setting if len(setting) <= 110 else f"{setting[:30]}...{setting[-77:]}"  # swept keys tend to come last
        sweep = "-".join(folder.parent.parts[-2:]) if results["in_sweep"] else None
        resumed, mode = "wandb" in results, wandb_mode(self.mode)
        results.setdefault("wandb", {"id": uuid.uuid4().hex[:12]})
        try:
            self.run = wandb.init(
                project=self.project,
                entity=self.entity,
                id=results["wandb"]["id"],
                resume="allow" if resumed and mode == "online" else None,
                name=str(self.name or f"{short} seed={config['seed']}"),
                group=str(self.group or sweep or choices.get("data"))[:128],
                job_type=str(results["model"]),
                tags=[*self.tags, *(f"{key}:{value}"[:64] for key, value in choices.items() if key != "trainer")],
                config=config | {"choices": choices, "setting": setting},
                dir=folder,
                mode=mode,
                reinit="create_new",  # never a run that an earlier job or the user left open
                settings=wandb.Settings(silent=True, console="off"),
            )
        except (wandb.Error, ValueError) as error:
            raise InputError(f"W&B could not start: {error}\nFix that, or set logger.mode=offline.") from None
        for task in results["tasks"]:
            self.run.define_metric(f"{task}/*", step_metric=STEP)
        if mode == "online":
            print(f"W&B: {self.run.url}", file=sys.stderr)

    def log_step(self, task: str, row: dict[str, float]) -> None:
        self.run.log({STEP if name == "step" else f"{task}/{name}": value for name, value in row.items()})

    def log_task(self, task: FinishedTask) -> None:
        super().log_task(task)
        media: dict[str, Any] = {
            f"{name}_table": wandb.Table(columns=list(header), data=[list(row) for row in rows])
            for name, (header, rows) in task.tables().items()
            if name != "curves"
        }
        for name in ("tsne", "confusion", "residuals", "column_weights"):
            if (path := task.folder / f"{name}.png").exists():
                media[name] = wandb.Image(str(path))
        if media:
            self.run.log({f"{task.name}/{name}": value for name, value in media.items()})
        if self.log_checkpoint:
            name = re.sub(r"[^A-Za-z0-9_.-]", "_", f"model-{self.run.id}-{task.name}")[:128]
            metadata = {key: value for key, value in task.run.items() if not key.endswith("class_scores")}
            artifact = wandb.Artifact(name, type="model", metadata=metadata)
            for path in {task.run["checkpoint"], task.run["baseline_checkpoint"]} - {None}:
                artifact.add_file(str(task.folder.parent / path))
            self.run.log_artifact(artifact)

    def finish(self, results: dict[str, Any]) -> None:
        if self.run is None:
            return
        run, self.run = self.run, None
        try:
            finished, is_whole = results_in(results, self._folder), results["status"] == "finished"
            key = (finished[0].measure if finished else ACCURACY).score
            rows = [
                [each.task.name, each.seed, row.model, row.baseline, each.objective, each.fitting.seconds]
                for each, row in ((each, score_row([each], key)) for each in finished)
            ]
            columns = ["task", "seed", key, f"baseline_{key}", "objective", "fit_seconds"]
            run.log({"results": wandb.Table(columns=[*columns], data=rows)})
            summary = {"status": results["status"], "objective": results["objective"]["value"]}
            for each in finished:
                summary |= _scores([each], f"{each.task.name}/") | _judgement(each)
            if is_whole:
                summary |= _scores(finished, "mean_") | {"mean_gain": score_row(finished, key).change}
            run.summary.update({key: value for key, value in summary.items() if value is not None})
        finally:
            run.finish(exit_code=int(results["status"] != "finished"))
