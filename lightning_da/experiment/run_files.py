"""Which files in a run's folder are the run's own. No other is ever removed or replaced."""

import hashlib
import itertools
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from lightning_da.core.errors import InputError

_DATA = (
    *("model.ckpt", "predictions.csv", "baseline.ckpt", "baseline_predictions.csv", "histograms.json"),
    *("curves.csv", "confusion.csv", "class_accuracy.csv", "class_scores.csv", "column_weights.csv"),
    "shifted_columns.csv",
)
_FIGURES = ("tsne.png", "curves.png", "confusion.png", "column_weights.png", "residuals.png")
_LISTED_ONLY = (QUESTIONS := "to_label.csv", "residuals.csv", "windows.json", INDEX := "index.parquet")
"""Runs whose results.json lists no files wrote none of these."""

INPUT_KEYS = ("source", "target", "source_labels", "target_labels", "answers", "checkpoint", "input")
"""The options of ``data`` that name files."""


def task_files(tasks: Iterable[str], config: Mapping[str, Any]) -> set[str]:
    """All that a job with this config may write for these tasks, relative to its folder."""
    names = (*_DATA, *_LISTED_ONLY, *(_FIGURES if config.get("logger", {}).get("plots", True) else ()))
    return {f"{task}/{name}" for task in tasks for name in names}


def own_files(folder: Path, results: Mapping[str, Any]) -> set[str]:
    """Those that the job of ``results`` wrote. A task that its ``files`` lack is judged by the names."""
    listed = results.get("files", {})
    tasks = [task for task in results.get("tasks", []) if Path(task).name == task != ".."]
    names = task_files([task for task in tasks if task not in listed], results["config"])
    names |= task_files(tasks, {}) & {f"{task}/{name}" for task in listed for name in listed[task]}
    if "files" not in results:
        names = {name for name in names if Path(name).name not in (*_LISTED_ONLY, "residuals.png")}
    asked = {
        f"{run['task']}/{Path(run['to_label']).name}": run.get("to_label_digest")
        for run in results["runs"]
        if run.get("to_label") and run["task"] in tasks
    }
    untouched = {name for name in present(folder, asked) if asked[name] == digest_of(folder / name)}
    return {name for name in present(folder, names) if Path(name).name != QUESTIONS} | untouched


def question_names() -> Iterator[str]:
    """For a task's rows to label. The later ones serve when the first is a file that someone has filled in."""
    yield QUESTIONS
    yield from (f"to_label_{number}.csv" for number in itertools.count(2))


def kept_note(asked: str) -> str:
    earlier = Path(asked).with_name(QUESTIONS).as_posix()
    return f"{earlier} may hold your answers, so it is kept. This run's rows to label are in {asked}."


def digest_of(path: Path) -> str:
    """By which a file that has been filled in is told from the one that the run wrote."""
    return digest_of_bytes(path.read_bytes())


def digest_of_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def present(folder: Path, names: Iterable[str]) -> set[str]:
    return {name for name in names if (folder / name).exists()}


def inputs_of(config: Mapping[str, Any], keys: Iterable[str] = INPUT_KEYS) -> set[Path]:
    given = (config.get("data", {}).get(key) for key in keys)
    items = (item for value in given if value for item in (value if isinstance(value, list) else [value]))
    return {Path(str(item)).expanduser().resolve() for item in items}


def check_free(folder: Path, planned: Collection[str], own: set[str], config: Mapping[str, Any]) -> None:
    """Refuse a job whose ``planned`` files, or the removal of the earlier job's ``own``, would cost another file."""
    inputs, runs = inputs_of(config), inputs_of(config, ("answers", "checkpoint"))
    for name in sorted(present(folder, planned) | own):
        if (path := folder / name).resolve() in inputs or runs & {folder.resolve(), path.resolve().parent}:
            raise InputError(f"This job reads {path}, and would replace it. Move it, or choose another output_dir.")
        if name not in own:
            why = "may hold your answers" if path.name == QUESTIONS else "no run wrote there"
            raise InputError(f"This job would replace {path}, which {why}. Move it, or choose another output_dir.")


def remove(folder: Path, names: Collection[str]) -> None:
    """And the tasks' folders, where that empties them."""
    for name in names:
        (folder / name).unlink(missing_ok=True)
        with suppress(OSError):
            (folder / name).parent.rmdir()


def remove_page(folder: Path) -> None:
    """The report command's page on results that have been replaced."""
    with suppress(OSError):
        with (folder / "report.html").open("rb") as file:
            is_ours = b"<title>Adaptation report: " in file.read(1000)
        if is_ours:
            (folder / "report.html").unlink()


def move_tasks(origin: Path, folder: Path, tasks: Iterable[str]) -> set[str]:
    """Returns the names of the files that were moved."""
    names = {f"{task}/{path.name}" for task in tasks for path in (origin / task).iterdir()}
    for name in sorted(names):
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.move(origin / name, folder / name)
    return names
