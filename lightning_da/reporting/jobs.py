"""Finds the jobs under some folders, and those that are missing or did not finish."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from lightning_da.core.errors import InputError
from lightning_da.experiment.hydra_app.sweeps import SWEEP_FILES, Plan, read_plan
from lightning_da.experiment.results import REPLACEMENT, RESULTS, read_results
from lightning_da.experiment.settings import settings_in


@dataclass(frozen=True)
class Job:
    folder: Path
    results: dict[str, Any]

    @cached_property
    def config(self) -> dict[str, Any]:
        """The resolved config, by dotted key."""
        return settings_in(self.results.get("config", {}))

    def choice(self, group: str) -> str:
        return str(self.results.get("choices", self.results).get(group))

    @property
    def overridden(self) -> list[str]:
        """The keys and groups that its command line named."""
        return [override.partition("=")[0].lstrip("+") for override in self.results.get("overrides", [])]

    @property
    def changed_options(self) -> list[str]:
        """Those of them that do not have their defaults. Only a sweep's jobs record that."""
        return self.overridden if (changed := self.results.get("changed_options")) is None else changed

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
        paths |= {path.resolve(): path for path in found if path.parent.name != REPLACEMENT}
        marks = (path for name in SWEEP_FILES for path in sorted(folder.rglob(name)))
        sweeps |= {path.parent.resolve(): path.parent for path in marks}
    plans = {folder: _plan(folder) for folder in sweeps.values()}
    jobs, problems = [], []
    for path in paths.values():
        if _is_left_over(path.parent, plans.get(path.parent.parent)):
            problems.append(f"{path.parent}: left over from a larger sweep that was overwritten")
            continue
        try:
            job = Job(path.parent, read_results(path))
            if (aside := path.parent / REPLACEMENT / RESULTS).exists():
                replacement = Job(aside.parent, read_results(aside))
                if replacement.results.get("in_sweep"):  # the earlier job is no part of this sweep
                    job = replacement
                else:
                    problems.append(_why_unfinished(replacement))
            jobs.append(job)
        except InputError as error:
            problems.append(str(error))
    problems += [_why_unfinished(job) for job in jobs if not job.finished]
    problems += [line for folder, plan in plans.items() for line in _absent_jobs(folder, plan)]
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


def _plan(folder: Path) -> Plan:
    """Optuna's files, and those of a resumed sweep, do not say that it overwrote a larger one. Its first job does."""
    plan = read_plan(folder / SWEEP_FILES[0])
    with suppress(OSError, InputError):
        if not plan.overwrites and (size := read_results(folder / "0" / RESULTS).get("sweep_size")):
            return Plan(max(plan.size, size), overwrites=True)
    return plan


def _is_left_over(folder: Path, plan: Plan | None) -> bool:
    return plan is not None and plan.overwrites and folder.name.isdigit() and int(folder.name) >= plan.size


def _absent_jobs(folder: Path, plan: Plan) -> Iterator[str]:
    """The numbered jobs of a sweep that left no results at all."""
    numbers = {int(path.name) for path in folder.iterdir() if path.is_dir() and path.name.isdigit()}
    for number in sorted(numbers | set(range(plan.size))):
        if not (folder / str(number) / RESULTS).exists():
            yield f"{folder / str(number)}: {'left no results' if number in numbers else 'never started'}"
