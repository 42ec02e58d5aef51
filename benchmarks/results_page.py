"""Writes docs/results.md and its figures from what run_studies.py and later_methods.py left in a folder.

python benchmarks/results_page.py outputs/studies
"""

import argparse
import json
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined
from later_methods import cells
from run_studies import MACHINE

from lightning_da.cli.report import main as report
from lightning_da.reporting.jobs import Job, find_jobs
from lightning_da.reporting.settings import Comparison, Figure, Setting, TaskKey, compare

HERE = Path(__file__).parent
CLEAR_GAP = 0.5
"""A difference of fewer points than this gets no verdict."""


class Study:
    """The finished jobs of one or more studies on one data set. What has not been run is ``None``, or says so."""

    def __init__(self, root: Path, docs: Path, *names: str) -> None:
        self.docs, self.names = docs, names
        folders = [root / name for name in names if any((root / name).rglob("results.json"))]
        jobs = find_jobs(folders)[0] if folders else []
        self.jobs = [job for job in jobs if job.finished]
        self.comparison = compare(self.jobs)[0] if self.jobs else Comparison("", [], [])

    def tasks(self, names: str | None = None) -> list[TaskKey]:
        """All tasks, or those given by their initials, as in ``"AW DA"``."""
        by_initials = {f"{task[0][0][0]}{task[1][0]}".upper(): task for task in self.comparison.tasks}
        return self.comparison.tasks if names is None else [by_initials[name] for name in names.split()]

    def setting(self, selector: str) -> Setting | None:
        """The setting that has all of the given ``key=value`` words, where ``model`` and ``metric`` are choices."""

        def has(setting: Setting, key: str, value: str) -> bool:
            own = setting.jobs[0].choice(key) if key in ("model", "metric") else setting.config.get(key)
            return str(own).replace(" ", "").lower() == value

        wanted = [word.split("=") for word in selector.split()]
        found = [setting for setting in self.comparison.settings if all(has(setting, *pair) for pair in wanted)]
        if len(found) > 1:
            raise SystemExit(f"{', '.join(self.names)} holds {selector} with several configs. Rerun the stale jobs.")
        return found[0] if found else None

    def figure(self, selector: str, tasks: str | None = None, value: str = "accuracy") -> Figure | None:
        setting = self.setting(selector)
        return setting and setting.overall(value, self.tasks(tasks))

    def mean(self, selector: str, tasks: str | None = None, value: str = "accuracy") -> float | None:
        figure = self.figure(selector, tasks, value)
        return figure and figure.mean

    def means(self) -> list[float]:
        return [setting.overall("accuracy", self.tasks()).mean for setting in self.comparison.settings]

    def versus(self, selector: str, key: str, rivals: list[str]) -> str:
        """Three cells: the values of ``key`` that ``selector`` beats, equals and loses to."""
        ours, groups = self.mean(selector), ([], [], [])
        for rival in rivals:
            if ours is not None and (theirs := self.mean(f"{key}={rival}")) is not None:
                groups[1 if abs(ours - theirs) < CLEAR_GAP else 0 if ours > theirs else 2].append(f"`{rival}`")
        return " | ".join(map(", ".join, groups))

    def picture(self, name: str, description: str, *arguments: str) -> str:
        if not self.jobs:
            return ""
        path = self.docs / "figures" / f"{name}.png"
        if report([*(str(job.folder) for job in self.jobs), *arguments, "-o", str(path)]):
            raise SystemExit(f"{path} could not be drawn.")
        return f"![{description}](figures/{path.name})"

    def hardware(self) -> str:
        return " and ".join(sorted({_hardware(job) for job in self.jobs}))


def _hardware(job: Job) -> str:
    if (device := job.results["hardware"]["device"]) != "cpu":
        return device
    record = next(path for folder in (job.folder, job.folder.parent) if (path := folder / MACHINE).exists())
    return f"one core, {record.read_text()}"


def cell(value: Any, digits: int = 1) -> str:
    if isinstance(value, Figure):
        return cell(value.mean, digits) + ("" if value.deviation is None else f" ± {cell(value.deviation, digits)}")
    return "not run" if value is None else f"{value:.{digits}f}"


def render(study: Callable[..., Study], later: dict[str, float]) -> str:
    environment = Environment(undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    environment.filters["cell"] = cell
    template = environment.from_string((HERE / "results.md.jinja").read_text(encoding="utf-8"))
    return re.sub(r"\n{3,}", "\n\n", template.render(study=study, later=partial(cells, later), clear_gap=CLEAR_GAP))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="the folder given to run_studies.py")
    parser.add_argument("--docs", type=Path, default=HERE.parent / "docs", help="where to write")
    options = parser.parse_args()
    later = json.loads(path.read_text()) if (path := options.folder / "later.json").exists() else {}
    page = render(partial(Study, options.folder, options.docs), later)
    (options.docs / "results.md").write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
