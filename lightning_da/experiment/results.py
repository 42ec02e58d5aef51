"""results.json: what a job has done so far, and whether a new job may continue or replace it."""

import json
import platform
import shutil
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from statistics import fmean
from typing import Any

from filelock import FileLock, Timeout

from lightning_da import __version__
from lightning_da.core.atomic import PARTIAL_PATTERN, write_atomically
from lightning_da.core.errors import InputError
from lightning_da.experiment.settings import OPERATIONAL_KEYS, settings_in, without
from lightning_da.experiment.spec import ORACLE_OBJECTIVE, JobSpec

FORMAT = 1
RESULTS = "results.json"
PROGRESS = ".progress"
"""The folder of an unfinished task's checkpoints."""

_LIBRARIES = ("torch", "pytorch-lightning", "torchmetrics", "hydra-core", "scikit-learn", "numpy")
_TASK_FILES = (
    *("model.ckpt", "predictions.csv", "curves.*", "tsne.png"),
    *("confusion.*", "class_accuracy.csv", "column_weights.*"),
    *("baseline.ckpt", "baseline_predictions.csv", "class_scores.csv", "shifted_columns.csv", "histograms.json"),
)
_JUDGED_BY_CONTENT = ("data.source", "data.target", "data.source_labels", "data.target_labels")
"""On resuming, the tasks and the data's fingerprints stand for these, so that files may move."""


def read_results(path: Path) -> dict[str, Any]:
    try:
        results = json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON ({error}). Move it away, or use another folder.") from None
    if not (isinstance(results, dict) and isinstance(results.get("format"), int)):
        raise InputError(f"{path} was not written by lightning_da. Move it away, or use another folder.")
    if results["format"] > FORMAT:
        raise InputError(f"{path} has format {results['format']}; this version reads {FORMAT}. Upgrade lightning_da.")
    if missing := [key for key in ("status", "runs") if key not in results]:
        raise InputError(f"{path} lacks its {missing[0]}. Move it away, or use another folder.")
    return results


def _write(folder: Path, results: dict[str, Any]) -> None:
    write_atomically(folder / RESULTS, json.dumps(results, indent=2, ensure_ascii=False) + "\n")


def mark_failed(folder: Path, message: str) -> None:
    """Record a failure on behalf of a job that could not."""
    with suppress(OSError, InputError):
        results = read_results(folder / RESULTS)
        if results["status"] != "finished":
            _write(folder, results | {"status": "failed", "error": message})


def _mean(runs: list[dict[str, Any]], key: str) -> float | None:
    values = [run[key] for run in runs]
    return None if None in values else fmean(values)


class ResultsFile:
    """Holds a job's folder. Earlier results are not touched until ``begin``, when the job is known to be sound."""

    def __init__(self, spec: JobSpec) -> None:
        self.folder, self.resume = spec.folder, spec.config["resume"]
        self.folder.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self.folder / ".lock", timeout=0)
        try:
            self._lock.acquire()
        except Timeout:
            raise InputError(f"Another job is running in {self.folder}. Choose another output_dir.") from None
        try:
            self.earlier = self._read_earlier(spec)
        except BaseException:
            self._lock.release()
            raise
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
            "notes": [],
            "warnings": [],
            "columns": [],
            "choices": spec.choices,
            "overrides": spec.overrides,
            "in_sweep": spec.in_sweep,
            "config": spec.config,
            "versions": {"lightning_da": __version__, "python": platform.python_version()}
            | {name: metadata.version(name) for name in _LIBRARIES},
        }

    def _read_earlier(self, spec: JobSpec) -> dict[str, Any] | None:
        path = self.folder / RESULTS
        if not path.exists():
            if (model := next(self.folder.glob("*/model.ckpt"), None)) and not spec.config["overwrite"]:
                raise InputError(f"{model} exists. Choose another output_dir, or add overwrite=true to replace it.")
            return None
        earlier = read_results(path)
        if not earlier["runs"] and not any(self.folder.glob(f"{PROGRESS}/*/*.ckpt")):
            return None  # that job achieved nothing that could be lost
        if self.resume:
            free = (*OPERATIONAL_KEYS, *_JUDGED_BY_CONTENT)
            before, now = (without(settings_in(config), free) for config in (earlier["config"], spec.config))
            changes = [
                f"{key} was {before.get(key, 'absent')} and is now {now.get(key, 'absent')}"
                for key in sorted(before | now)
                if before.get(key) != now.get(key) and not key.startswith("model.metric.")
            ] or [f"{key} has changed" for key in sorted(before | now) if before.get(key) != now.get(key)]
            if changes:
                raise self._cannot_resume("; ".join(changes[:6]) + ("; and more" if len(changes) > 6 else ""))
        elif not spec.config["overwrite"]:
            raise InputError(
                f"{self.folder} already holds results. Choose another output_dir, "
                "or add resume=true to continue them or overwrite=true to replace them."
            )
        return earlier

    def _cannot_resume(self, reason: str) -> InputError:
        return InputError(f"Cannot resume {self.folder}: {reason}. Undo the change, or choose another output_dir.")

    def begin(self, tasks: list[str], fingerprints: dict[str, str], details: dict[str, Any]) -> None:
        earlier, resuming = self.earlier or {}, self.resume and self.earlier is not None
        if resuming:
            if tasks != earlier["tasks"]:
                was, now = ", ".join(earlier["tasks"]), ", ".join(tasks)
                raise self._cannot_resume(f"data.source and data.target gave the tasks {was}, and now give {now}")
            if changed := [name for name in fingerprints if earlier["fingerprints"].get(name) != fingerprints[name]]:
                raise self._cannot_resume(f"the data of {' and '.join(changed)} has changed")
            self.results |= {key: earlier[key] for key in ("runs", "notes", "wandb") if key in earlier}
        else:
            shutil.rmtree(self.folder / PROGRESS, ignore_errors=True)
        self.results |= {"tasks": tasks, "fingerprints": fingerprints, **details}
        self.save()
        self.begun = True
        stale = [PARTIAL_PATTERN] if resuming else [PARTIAL_PATTERN, *_TASK_FILES]
        if not resuming and earlier:
            (self.folder / "report.html").unlink(missing_ok=True)  # the page of the results that are replaced
        for folder in self.folder.iterdir():
            if folder.name in {*tasks, *earlier.get("tasks", [])} and folder.is_dir():
                for path in [path for pattern in stale for path in folder.glob(pattern)]:
                    path.unlink()
                with suppress(OSError):
                    folder.rmdir()

    def add(self, run: dict[str, Any], notes: list[str]) -> None:
        self.results["runs"].append(run)
        self.note(notes)
        try:
            self.save()
        except OSError:
            self.results["runs"].pop()
            raise
        shutil.rmtree(self.folder / PROGRESS, ignore_errors=True)

    def note(self, notes: list[str]) -> None:
        self.results["notes"] = list(dict.fromkeys([*self.results["notes"], *notes]))

    def finish(self) -> None:
        runs = self.results["runs"]
        self.results["objective"]["value"] = _mean(runs, "objective")
        means = {f"mean_{key}": _mean(runs, key) for key in ("accuracy", "baseline_accuracy")}
        _write(self.folder, self.results | means | {"status": "finished"})
        self.results |= means | {"status": "finished"}

    def stop(self, status: str, message: str | None) -> None:
        """Record why the job ended early, if the disk allows."""
        self.results |= {"status": status, "error": message}
        if self.begun or self.earlier is None:
            with suppress(OSError):
                self.save()

    def save(self) -> None:
        _write(self.folder, self.results)

    def close(self) -> None:
        self._lock.release()
