"""One Hydra job: check its config, then run it here or in one worker a device.

The job's own process never starts a process group. Each job of a sweep thus gets fresh workers with
its own config, folder and number of devices, whichever launcher or sweeper is in use.
"""

import difflib
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from lightning_da.core.errors import InputError
from lightning_da.core.failures import explain
from lightning_da.experiment.hydra_app.defaults import changed_options
from lightning_da.experiment.hydra_app.failures import JobFailed, option_names, translated
from lightning_da.experiment.hydra_app.sweeps import read_plan
from lightning_da.experiment.launcher import run_workers
from lightning_da.experiment.spec import JobSpec, check_config
from lightning_da.training.ranks import Ranks, count_devices, ranks_from_environment


def run_job(cfg: DictConfig) -> float:
    """Returns the objective, for sweepers."""
    hydra = HydraConfig.get()
    try:
        return _run(_describe(cfg, hydra), hydra)
    except Exception as error:
        if hydra.mode == RunMode.MULTIRUN:  # the sweep goes on, and ends on its first error only
            print(f"Job {hydra.job.num} failed: {explain(translated(error)) or repr(error)}", file=sys.stderr)
            raise
        raise JobFailed(error) from None
    finally:
        if hydra.mode == RunMode.RUN:
            with suppress(OSError):
                Path(hydra.runtime.output_dir).rmdir()  # Hydra's folder, if nothing was put there


def _describe(cfg: DictConfig, hydra: Any) -> JobSpec:
    config = cast(dict[str, Any], OmegaConf.to_container(cfg, resolve=True, throw_on_missing=True))
    sweeping = hydra.mode == RunMode.MULTIRUN
    folder = Path(hydra.runtime.output_dir)
    if config["output_dir"] is not None:
        folder = Path(str(config["output_dir"])).expanduser().absolute() / (hydra.sweep.subdir if sweeping else "")
    choices = {group: name for group, name in hydra.runtime.choices.items() if not group.startswith("hydra/")}
    if choices.get("model") == "_assessed":  # which only data=predictions chooses
        choices["model"] = "assessed"
    if hydra.job.config_name == "adapt":
        choices |= {"data": "next_batch", "model": "adapted", "metric": "none"}
    named = config["output_dir"] is not None or any(".dir=" in override for override in hydra.overrides.hydra)
    is_numbered = sweeping and folder.name == str(hydra.job.num)
    size = (hydra.sweeper.get("n_trials") or read_plan(folder.parent / "multirun.yaml").size) if is_numbered else 0
    overrides = list(hydra.overrides.task)
    changed = changed_options(cfg, hydra.job.config_name, overrides, choices) if sweeping else None
    return JobSpec(config, choices, overrides, str(folder), named, sweeping, size or None, changed)


def _run(spec: JobSpec, hydra: Any) -> float:
    check_config(spec)
    _check_added_keys(spec)
    if str(hydra.sweeper.get("direction")).endswith("minimize"):
        print("The objective is better when higher: set hydra.sweeper.direction=maximize.", file=sys.stderr)
    trainer = spec.config["trainer"]
    ranks = ranks_from_environment()
    if ranks is None:
        if trainer["num_nodes"] != 1:
            raise InputError("Several nodes need a launcher: start the job with torchrun, srun or submitit.")
        if (devices := count_devices(trainer)) > 1:
            return run_workers(spec, devices)
    else:
        _check_fits_launcher(ranks, trainer, hydra)

    from lightning_da.experiment.runner import run_tasks  # the first import of torch

    return run_tasks(spec, ranks)


def _check_added_keys(spec: JobSpec) -> None:
    """A key of the user's own may serve for interpolation, but one that is nearly an option's name is a slip."""
    added = [found[1] for override in spec.overrides if (found := re.match(r"\++(\w+)=", override))]
    known = option_names() if added else set()
    for key in added:
        is_used = key in known or any(f"${{{key}}}" in override for override in spec.overrides)
        if not is_used and (close := difflib.get_close_matches(key, known, n=1, cutoff=0.85)):
            raise InputError(f"+{key} would do nothing. Did you mean {close[0]}?")


def _check_fits_launcher(ranks: Ranks, trainer: dict[str, Any], hydra: Any) -> None:
    asked = {"devices": (count_devices(trainer), ranks.per_node), "num_nodes": (trainer["num_nodes"], ranks.nodes)}
    for key, (wanted, started) in asked.items():
        if wanted not in (1, started):
            raise InputError(f"trainer.{key} is {wanted}, but the launcher started {started}. Leave trainer.{key} out.")
    each_rank_sweeps = hydra.mode == RunMode.MULTIRUN and "submitit" not in hydra.launcher._target_
    if each_rank_sweeps and not all("Basic" in part._target_ for part in (hydra.sweeper, hydra.launcher)):
        raise InputError(
            "Under torchrun or srun every rank runs the sweep itself, which only Hydra's basic sweeper and launcher "
            "keep in step. Run the sweep with plain python and trainer.devices, or with the submitit launcher."
        )
