"""Everything that defines a job, as plain data that can be handed to a worker."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lightning_da.core.errors import InputError, check_choice, check_flag, check_integer, check_number
from lightning_da.experiment.settings import completed

ORACLE_OBJECTIVE = "target_accuracy"
REFIT_OBJECTIVES = ("source_holdout", "circular")
VALUE_OBJECTIVES = ("estimate", "discrepancy", ORACLE_OBJECTIVE)
"""The first is a regression's default."""
OBJECTIVES = (
    *("nuclear_norm", "cluster_agreement", "neighbour_agreement", "reverse_accuracy"),
    *REFIT_OBJECTIVES,
    *VALUE_OBJECTIVES,
)
PRECISIONS = {
    "32": "32-true",
    "64": "64-true",
    "16": "16-mixed",
    "bf16": "bf16-mixed",
    **{name: name for name in ("32-true", "64-true", "16-mixed", "bf16-mixed")},
}


def objective_value(
    name: str, validators: Mapping[str, float | None], estimate: float | None, score: float | None, sign: int
) -> float | None:
    """One of ``OBJECTIVES``, of which more is better. ``sign`` is -1 if the estimate is of an error."""
    after = validators.get("discrepancy_after")
    others = {
        "discrepancy": None if after is None else -after,
        "estimate": None if estimate is None else sign * estimate,
        ORACLE_OBJECTIVE: score,
    }
    return {**validators, **others}.get(name)


@dataclass(frozen=True)
class JobSpec:
    config: dict[str, Any]
    """The resolved config."""
    choices: dict[str, str | None]
    """The option chosen in each config group."""
    overrides: list[str]
    output_dir: str
    named_folder: bool
    """Whether the user chose the folder, rather than getting a new one with the time in its name."""
    in_sweep: bool
    sweep_size: int | None = None
    """The number of the sweep's jobs, if that is known."""
    changed_options: list[str] | None = None
    """In a sweep, the overridden keys that do not have their defaults."""

    @property
    def adapts_checkpoint(self) -> bool:
        return self.config["data"].get("_target_") == "lightning_da.NextBatch"

    def option(self, name: str) -> Any:
        """A top-level option, which a user's own config may lack."""
        return completed(self.config)[name]

    @property
    def folder(self) -> Path:
        return Path(self.output_dir)


def dtype_name(config: dict[str, Any]) -> str:
    """Of the rows."""
    return "float64" if PRECISIONS[str(config["trainer"]["precision"])] == "64-true" else "float32"


def check_config(spec: JobSpec) -> None:
    """The checks that need no torch. Each model, metric and data set checks its own arguments."""
    config, trainer = spec.config, spec.config["trainer"]
    check_integer("seed", config["seed"], at_least=0)
    check_number("seed", config["seed"], below=2**32)
    if "strategy" in trainer:
        raise InputError("Choose the strategy with strategy=ddp, and leave trainer.strategy out.")
    if not isinstance(config["model"].get("metric", {}), dict):
        raise InputError("Choose the metric with metric=NAME, as in metric=mmd, and leave model.metric out.")
    if "encoder" in spec.choices and "encoder" not in config["model"] and not spec.adapts_checkpoint:
        raise InputError(
            f"+encoder={spec.choices['encoder']} would do nothing with model={spec.choices.get('model')}. "
            "Choose a preset of the network, such as model=dwmd."
        )
    typed = {override.partition("=")[0] for override in spec.overrides}
    if "metric" in typed and spec.choices.get("metric") != "none" and config["model"].get("use_metric") is False:
        raise InputError("metric= would do nothing with model.use_metric=false. Leave one of them out.")
    for flag in ("baseline", "resume", "overwrite"):
        check_flag(flag, config[flag])
    check_flag("keep_source_rows", spec.option("keep_source_rows"))
    check_integer("labels_to_ask", spec.option("labels_to_ask"), at_least=0)
    check_number("labels_to_ask", spec.option("labels_to_ask"), at_most=2000)
    if config["data"].get("_target_") == "lightning_da.PredictedFiles":
        if config["model"].get("_target_") != "lightning_da.AssessedModule":
            raise InputError("data=predictions assesses your own model. Leave model= out, or use data=files.")
        if config["validators"] == "all" or config["objective"] in REFIT_OBJECTIVES:
            raise InputError("source_holdout and circular refit the model, which data=predictions cannot do.")
    if config["resume"] and config["overwrite"]:
        raise InputError("resume=true keeps earlier results and overwrite=true replaces them. Choose one.")
    if config["resume"] and not spec.named_folder:
        raise InputError("resume=true needs the folder of the run to continue: add output_dir=<that folder>.")
    check_number("checkpoint_seconds", config["checkpoint_seconds"], at_least=0)
    check_choice("objective", config["objective"], OBJECTIVES)
    check_choice("validators", config["validators"], ("quick", "all"))
    check_choice("trainer.accelerator", trainer["accelerator"], ("auto", "cpu", "gpu", "cuda"))
    check_choice("trainer.precision", str(trainer["precision"]), PRECISIONS)
    check_choice("strategy.backend", config["strategy"]["backend"], ("auto", "nccl", "gloo"))
    check_number("strategy.timeout_minutes", config["strategy"]["timeout_minutes"], above=0)
    for key in ("max_steps", "log_every_n_steps"):
        if trainer[key] is not None:
            check_integer(f"trainer.{key}", trainer[key])
    if spec.choices.get("metric") != "none" and not _uses_metric(config["model"]):
        raise InputError(
            f"metric={spec.choices.get('metric')} would do nothing with model={spec.choices.get('model')}. "
            "Leave it out, or choose a model that matches features, such as dwmd or dsf."
        )


def _uses_metric(model: dict[str, Any]) -> bool:
    metric = model.get("metric")
    return metric is not None and metric.get("_target_") != "lightning_da.metrics.NoDiscrepancy"
