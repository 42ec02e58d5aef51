"""Finds the jobs under some folders, and those that are missing or did not finish."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import OmegaConf
from yaml import YAMLError

from lightning_da.errors import InputError
from lightning_da.experiment.results import RESULTS, flatten, read_results


@dataclass(frozen=True)
class Job:
    folder: Path
    results: dict[str, Any]

    @cached_property
    def config(self) -> dict[str, Any]:
        """The resolved config, by dotted key."""
        return dict(flatten(self.results.get("config", {})))

    def choice(self, group: str) -> str:
        return str(self.results.get("choices", self.results).get(group))

    @property
    def finished(self) -> bool:
        return self.results["status"] == "finished"


def find_jobs(folders: Sequence[Path]) -> tuple[list[Job], list[str]]:
    """The jobs, and a line for each one that failed, is unfinished, cannot be read or never started."""
    paths: dict[Path, Path] = {}
    sweeps: dict[Path, Path] = {}
    for folder in folders:
        if not folder.exists():
            raise InputError(f"{folder} does not exist. Give the folder of a run or of a sweep.")
        found = [folder] if folder.is_file() else sorted(folder.rglob(RESULTS), key=_natural_order)
        paths |= {path.resolve(): path for path in found}
        sweeps |= {path.resolve(): path for path in sorted(folder.rglob("multirun.yaml"))}
    jobs, problems = [], []
    for path in paths.values():
        try:
            jobs.append(Job(path.parent, read_results(path)))
        except InputError as error:
            problems.append(str(error))
    problems += [_why_unfinished(job) for job in jobs if not job.finished]
    problems += [line for sweep in sweeps.values() for line in _absent_jobs(sweep)]
    if not jobs and not problems:
        raise InputError(f"There is no {RESULTS} under {', '.join(map(str, folders))}. Give the folder of a run.")
    return jobs, problems


def _natural_order(path: Path) -> list[str]:
    return [part.zfill(12) if part.isdigit() else part for part in path.parts]


def _why_unfinished(job: Job) -> str:
    results = job.results
    state = "still running, or killed" if results["status"] == "running" else results["status"]
    progress = f" after {len(results['runs'])} of {len(results['tasks'])} tasks" if results.get("tasks") else ""
    reason = f": {results['error'].splitlines()[0]}" if results.get("error") else ""
    return f"{job.folder} ({' '.join(results.get('overrides', []))}): {state}{progress}{reason}"


def _absent_jobs(sweep_file: Path) -> Iterator[str]:
    """The numbered jobs of a sweep that left no results at all."""
    folder = sweep_file.parent
    numbers = {int(path.name) for path in folder.iterdir() if path.is_dir() and path.name.isdigit()}
    for number in sorted(numbers | set(range(_planned_jobs(sweep_file)))):
        if not (folder / str(number) / RESULTS).exists():
            yield f"{folder / str(number)}: {'left no results' if number in numbers else 'never started'}"


def _planned_jobs(sweep_file: Path) -> int:
    """The size of a grid sweep with numbered folders, or 0 if it cannot be told."""
    try:
        hydra: Any = OmegaConf.to_container(OmegaConf.load(sweep_file))["hydra"]  # type: ignore[index, call-overload]
        if "BasicSweeper" not in hydra["sweeper"]["_target_"] or hydra["sweep"]["subdir"] != "${hydra.job.num}":
            return 0
        lines = [f"{key}={value}" for key, value in (hydra["sweeper"]["params"] or {}).items()]
        overrides = OverridesParser.create().parse_overrides(lines + hydra["overrides"]["task"])
        sizes = {
            override.get_key_element(): len(list(override.sweep_iterator())) if override.is_sweep_override() else 1
            for override in overrides
        }
    except (HydraException, YAMLError, KeyError, TypeError):
        return 0
    return math.prod(sizes.values())
