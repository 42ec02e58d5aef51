"""results.json: what a job has done so far, and whether a new job may continue or replace it."""

import json
import os
import platform
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from statistics import fmean
from typing import Any

from filelock import FileLock, Timeout

from lightning_da import __version__
from lightning_da.core.atomic import PARTIAL_PATTERN, write_atomically
from lightning_da.core.errors import InputError
from lightning_da.experiment import run_files
from lightning_da.experiment.settings import OPERATIONAL_KEYS, resumed, settings_in, without
from lightning_da.experiment.spec import ORACLE_OBJECTIVE, JobSpec

FORMAT = 1
RESULTS = "results.json"
PROGRESS = ".progress"
"""The folder of an unfinished task's checkpoints."""
REPLACEMENT = ".replacement"
"""The folder in which a job with ``overwrite=true`` runs, until it is whole and takes the earlier one's place."""

_LIBRARIES = ("torch", "pytorch-lightning", "torchmetrics", "hydra-core", "scikit-learn", "numpy")
_RUN_PATHS = ("checkpoint", "predictions", "baseline_checkpoint", "baseline_predictions")
_JUDGED_BY_CONTENT = (*(f"data.{key}" for key in run_files.INPUT_KEYS), "checkpoint", "input")
"""On resuming, the tasks and the data's fingerprints stand for these, so that files may move."""

FileCheck = Callable[[Path, str], bool]
"""From a file of a finished task, and the name of its target, to whether the file is whole."""


def read_results(path: Path) -> dict[str, Any]:
    try:
        results = json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON ({error}). Move it away, or use another folder.") from None
    if not (isinstance(results, dict) and isinstance(results.get("format"), int)):
        raise InputError(f"{path} was not written by lightning_da. Move it away, or use another folder.")
    if results["format"] > FORMAT:
        raise InputError(f"{path} has format {results['format']}; this version reads {FORMAT}. Upgrade lightning_da.")
    kinds = {"status": str, "runs": list, "config": dict}
    if missing := [key for key, kind in kinds.items() if not isinstance(results.get(key), kind)]:
        raise InputError(f"{path} lacks its {missing[0]}. Move it away, or use another folder.")
    return results


def _write(folder: Path, results: dict[str, Any]) -> None:
    write_atomically(folder / RESULTS, json.dumps(results, indent=2, ensure_ascii=False) + "\n")


def mark_failed(folder: Path, message: str) -> None:
    """Record a failure on behalf of a job that could not."""
    with suppress(OSError, InputError):
        paths = [path for path in (folder / RESULTS, folder / REPLACEMENT / RESULTS) if path.exists()]
        path = max(paths, key=os.path.getmtime, default=folder / RESULTS)
        if (results := read_results(path))["status"] != "finished":
            _write(path.parent, results | {"status": "failed", "error": message})


def _mean(runs: list[dict[str, Any]], key: str) -> float | None:
    values = [run[key] for run in runs]
    return None if None in values else fmean(values)


def config_changes(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """How two configs differ in what they compute."""
    free = (*OPERATIONAL_KEYS, *_JUDGED_BY_CONTENT)
    before, now = (without(settings_in(config), free) for config in (before, now))
    keys = [key for key in sorted(before | now) if before.get(key) != now.get(key)]
    return [
        f"{key} was {before.get(key, 'absent')} and is now {now.get(key, 'absent')}"
        for key in keys
        if not key.startswith("model.metric.")
    ] or [f"{key} has changed" for key in keys]


def _has_work(folder: Path, results: dict[str, Any]) -> bool:
    return bool(results["runs"]) or any(folder.glob(f"{PROGRESS}/*/*.ckpt"))


def _is_requeued(results: dict[str, Any]) -> bool:
    """Whether SLURM has started the very job of ``results`` again."""
    restarted = os.environ.get("SLURM_RESTART_COUNT", "0") != "0"
    return restarted and results.get("slurm_job", "") == os.environ.get("SLURM_JOB_ID")


class ResultsFile:
    """Holds a job's folder. Earlier results that it does not continue are left whole until ``finish``."""

    def __init__(self, spec: JobSpec) -> None:
        self.home, self.in_sweep = spec.folder, spec.in_sweep
        self._sweep_size = spec.sweep_size if spec.config["overwrite"] else None
        self.folder = self.home
        """Where the job writes."""
        self.home.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self.home / ".lock", timeout=0)
        try:
            self._lock.acquire()
        except Timeout:
            raise InputError(f"Another job is running in {self.home}. Choose another output_dir.") from None
        try:
            self._found = read_results(self.home / RESULTS) if (self.home / RESULTS).exists() else None
            self.continued = self._choose_start(spec.config)
        except BaseException:
            self._lock.release()
            raise
        self._replaced: set[str] = set()
        self.begun = False
        objective = spec.config["objective"]
        self.results: dict[str, Any] = {
            "format": FORMAT,
            "status": "running",
            "model": spec.choices.get("model"),
            "metric": spec.choices.get("metric"),
            "mean_accuracy": None,
            "mean_baseline_accuracy": None,
            "objective": {"name": objective, "value": None, "uses_target_labels": objective == ORACLE_OBJECTIVE},
            "error": None,
            "tasks": [],
            "runs": [],
            "files": {},
            "notes": [],
            "warnings": [],
            "columns": [],
            "choices": spec.choices,
            "overrides": spec.overrides,
            "changed_options": spec.changed_options,
            "in_sweep": spec.in_sweep,
            "sweep_size": self._sweep_size,
            "slurm_job": os.environ.get("SLURM_JOB_ID"),
            "config": spec.config if self.continued is None else resumed(spec.config, self.continued["config"]),
            "versions": {"lightning_da": __version__, "python": platform.python_version()}
            | {name: metadata.version(name) for name in _LIBRARIES},
        }

    def _choose_start(self, config: dict[str, Any]) -> dict[str, Any] | None:
        """Settle ``folder``, and give the results to continue, if any."""
        found, aside = self._found, self.home / REPLACEMENT
        with suppress(FileNotFoundError, InputError):
            begun = read_results(aside / RESULTS)
            if (config["resume"] or _is_requeued(begun)) and not config_changes(begun["config"], config):
                self.folder, self._sweep_size = aside, begun.get("sweep_size")
                return begun if _has_work(aside, begun) else None
        if found is None:
            if model := next(self.home.glob("*/model.ckpt"), None):
                if not config["overwrite"]:
                    raise InputError(f"{model} exists. Choose another output_dir, or add overwrite=true to replace it.")
                self.folder = aside
        elif _has_work(self.home, found):
            if config["resume"] or _is_requeued(found):
                if changes := config_changes(found["config"], config):
                    raise self._cannot_resume("; ".join(changes[:6]) + ("; and more" if len(changes) > 6 else ""))
                return found
            if not config["overwrite"]:
                raise InputError(
                    f"{self.home} already holds results. Choose another output_dir, "
                    "or add resume=true to continue them or overwrite=true to replace them."
                )
            self.folder = aside
        return None

    def _cannot_resume(self, reason: str) -> InputError:
        return InputError(f"Cannot resume {self.home}: {reason}. Undo the change, or choose another output_dir.")

    def begin(
        self,
        tasks: list[str],
        fingerprints: dict[str, str],
        details: dict[str, Any],
        is_sound: FileCheck = lambda path, target: path.exists(),
    ) -> None:
        """``is_sound`` judges the checkpoints and predictions of the tasks that an earlier job finished."""
        config, replacing = self.results["config"], self.folder != self.home
        if self._found is not None:
            own = run_files.own_files(self.home, self._found)
        else:
            fitted = [task for task in tasks if (self.home / task / "model.ckpt").exists()]
            own = run_files.present(self.home, run_files.task_files(fitted, {}))
        if self.continued is not None:
            self._continue(self.continued, tasks, fingerprints, is_sound)
        done = [] if replacing else [run["task"] for run in self.results["runs"]]
        planned = run_files.task_files(set(tasks) - set(done), config)
        questions = {name for name in planned if Path(name).name == run_files.QUESTIONS}
        goes_on = self.continued is not None or (self._found is not None and not replacing)
        # A job that goes on leaves a filled file where it is, and asks under another name.
        run_files.check_free(self.home, planned - questions if goes_on else planned, own, config)
        if replacing:
            self._replaced = own
        else:
            run_files.remove(self.home, questions & own)
        if self.continued is None:
            shutil.rmtree(self.folder if replacing else self.folder / PROGRESS, ignore_errors=True)
            run_files.remove(self.home, () if replacing else own)  # what a job left that finished nothing
        self.results |= {"tasks": tasks, "fingerprints": fingerprints, **details}
        self.save()
        self.begun = True
        for task in tasks:
            for path in (self.folder / task).glob(PARTIAL_PATTERN):
                path.unlink()

    def _continue(
        self, earlier: dict[str, Any], tasks: list[str], fingerprints: dict[str, str], is_sound: FileCheck
    ) -> None:
        if tasks != earlier.get("tasks"):
            was, now = ", ".join(earlier.get("tasks", [])), ", ".join(tasks)
            raise self._cannot_resume(f"data.source and data.target gave the tasks {was}, and now give {now}")
        before = earlier.get("fingerprints", {})
        if changed := [name for name in before | fingerprints if before.get(name) != fingerprints.get(name)]:
            raise self._cannot_resume(f"the data of {' and '.join(changed)} has changed")
        self.results |= {key: earlier[key] for key in ("notes", "wandb", "sweep_size") if key in earlier}
        for run in earlier["runs"]:
            paths = (self.folder / run[key] for key in _RUN_PATHS if run.get(key))
            if (lost := next((path for path in paths if not is_sound(path, run["target"])), None)) is not None:
                print(f"{lost} is missing or damaged, so {run['task']} is fitted again.", file=sys.stderr)
                continue
            self.results["runs"].append(run)
            if run["task"] in earlier.get("files", {}):
                self.results["files"][run["task"]] = earlier["files"][run["task"]]

    def add(self, run: dict[str, Any], notes: list[str]) -> None:
        task, before = run["task"], dict(self.results)
        written = run_files.present(self.folder, run_files.task_files([task], self.results["config"]))
        written = written - {f"{task}/{run_files.QUESTIONS}"} | {run["to_label"]}
        self.results["files"] = before["files"] | {task: sorted(Path(name).name for name in written)}
        self.results["runs"] = sorted([*before["runs"], run], key=lambda each: before["tasks"].index(each["task"]))
        self.note(notes)
        try:
            self.save()
        except OSError:
            self.results |= before
            raise
        shutil.rmtree(self.folder / PROGRESS / task, ignore_errors=True)
        with suppress(OSError):
            (self.folder / PROGRESS).rmdir()

    def note(self, notes: list[str]) -> None:
        self.results["notes"] = list(dict.fromkeys([*self.results["notes"], *notes]))

    def finish(self) -> None:
        runs = self.results["runs"]
        self.results["objective"]["value"] = _mean(runs, "objective")
        keys = ("accuracy", "baseline_accuracy", *(("r2", "baseline_r2") if "r2" in runs[0] else ()))
        means = {f"mean_{key}": _mean(runs, key) for key in keys}
        replacing = self.folder != self.home
        if replacing:
            self._keep_answers()
        moved = run_files.move_tasks(self.folder, self.home, self.results["tasks"]) if replacing else set()
        _write(self.home, self.results | means | {"status": "finished"})
        self.results |= means | {"status": "finished"}
        shutil.rmtree(self.home / PROGRESS, ignore_errors=True)
        if replacing:
            run_files.remove(self.home, self._replaced - moved)
            run_files.remove_page(self.home)
        with suppress(OSError, InputError):
            aside = self.home / REPLACEMENT
            if replacing or not _has_work(aside, read_results(aside / RESULTS)):
                shutil.rmtree(aside)

    def _keep_answers(self) -> None:
        """Someone may have filled in the earlier job's rows to label while this one ran."""
        if self._found is not None:
            self._replaced &= run_files.own_files(self.home, self._found)
        for run in self.results["runs"]:
            task, asked = run["task"], run.get("to_label")
            if asked is None or asked in self._replaced or not (self.home / asked).exists():
                continue
            names = (f"{task}/{name}" for name in run_files.question_names())
            run["to_label"] = next(name for name in names if name in self._replaced or not (self.home / name).exists())
            (self.folder / asked).rename(self.folder / run["to_label"])
            listed = set(self.results["files"][task]) - {Path(asked).name} | {Path(run["to_label"]).name}
            self.results["files"][task] = sorted(listed)
            self.note([run_files.kept_note(run["to_label"])])

    @property
    def has_work(self) -> bool:
        """Whether there is anything for ``resume=true`` to continue."""
        return self.continued is not None or (self.begun and _has_work(self.folder, self.results))

    def stop(self, status: str, message: str | None) -> None:
        """Record why the job ended early, if the disk allows."""
        self.results |= {"status": status, "error": message}
        if self.folder == self.home:
            is_free = self.continued is None and not (self._found and run_files.own_files(self.home, self._found))
        else:  # the report on a sweep must learn that the job here is not the sweep's own
            is_free = self.in_sweep and not self.folder.exists()
        if self.begun or is_free:
            with suppress(OSError):
                self.save()

    def save(self) -> None:
        _write(self.folder, self.results)

    def close(self) -> None:
        self._lock.release()
