"""Writes docs/results.md and its figures from what run_studies.py left in a folder.

python benchmarks/results_page.py outputs/studies
"""

import argparse
import re
from pathlib import Path
from statistics import fmean
from typing import Any

from jinja2 import Environment, StrictUndefined
from run_studies import MACHINE, single_jobs
from studies import STUDIES

from lightning_da.cli.report import main as report
from lightning_da.reporting.jobs import Job, find_jobs
from lightning_da.reporting.settings import Comparison, Figure, Setting, TaskKey, compare
from lightning_da.reporting.tables import sheet

HERE = Path(__file__).parent
CLEAR_GAP = 0.5
"""A difference of fewer points than this gets no verdict."""


class Study:
    """The finished jobs of one or more studies on one data set. What has not been run is ``None``, or says so."""

    def __init__(self, root: Path, docs: Path, *names: str) -> None:
        self.root, self.docs, self.names = root, docs, names
        folders = [root / name for name in names if any((root / name).rglob("results.json"))]
        jobs = find_jobs(folders)[0] if folders else []
        self.failed = [job for job in jobs if job.results["status"] == "failed"]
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

    def gain(self, selector: str, baseline: str, value: str = "accuracy") -> str:
        """The mean difference from ``baseline``'s ``value``, at the same seed or, if it has one, at its only seed."""
        ours, theirs = self.setting(selector), self.setting(baseline)
        gaps = []
        for (seed, task), run in ours.runs.items() if ours and theirs else ():
            if other := theirs.runs.get((seed if len(theirs.seeds) > 1 else theirs.seeds[0], task)):
                gaps.append(run["accuracy"] - other[value])
        return f"{fmean(gaps):+.2f}" if gaps else ""

    def means(self) -> list[float]:
        return [setting.overall("accuracy", self.tasks()).mean for setting in self.comparison.settings]

    def table(self) -> str:
        """The report command's table, less the labels' common start."""
        if not self.jobs:
            return ""
        made = sheet(self.comparison)
        models = {setting.label.partition(", ")[0] for setting in self.comparison.settings}
        common = f"{models.pop()}, " if len(models) == 1 else ""
        rows = [[label.removeprefix(common).replace("model.", ""), *cells] for label, *cells in made.rows]
        lines = [made.header, ["---", *["---:"] * (len(made.header) - 1)], *rows]
        return "\n".join(f"| {' | '.join(cells[:-1])} |" for cells in lines)

    def picture(self, name: str, description: str, *arguments: str) -> str:
        if not self.jobs:
            return ""
        path = self.docs / "figures" / f"{name}.png"
        if report([*(str(job.folder) for job in self.jobs), *arguments, "-o", str(path)]):
            raise SystemExit(f"{path} could not be drawn.")
        return f"![{description}](figures/{path.name})"

    def provenance(self) -> str:
        """Each study's command, how much of it was run, and with which seeds and hardware."""
        lines = []
        for name in self.names:
            folder, planned = self.root / name, len(single_jobs(STUDIES[name]))
            jobs = [job for job in self.jobs if folder in job.folder.parents]
            seeds = sorted({job.config["seed"] for job in jobs})
            facts = [
                *([f"{len(jobs)} of {planned} jobs run"] if len(jobs) < planned else []),
                f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}",
                ", ".join(sorted({_hardware(job) for job in jobs})),
            ]
            lines += [f"# {'; '.join(facts) if jobs else 'not run'}", f"python -m lightning_da {STUDIES[name]}"]
        lines += [f"# failed: {job.results['error'].splitlines()[0]}" for job in self.failed]
        return "\n".join(["```bash", *lines, "```"])


def _hardware(job: Job) -> str:
    if (device := job.results["hardware"]["device"]) != "cpu":
        return device
    record = next(path for folder in (job.folder, job.folder.parent) if (path := folder / MACHINE).exists())
    return f"one core, {record.read_text()}"


def cell(value: Any, digits: int = 1) -> str:
    if isinstance(value, Figure):
        return cell(value.mean, digits) + ("" if value.deviation is None else f" ± {cell(value.deviation, digits)}")
    return "" if value is None else f"{value:.{digits}f}"


def versus(claimed_better: float | None, other: float | None) -> str:
    """The last two cells of a claim's row."""
    if claimed_better is None or other is None:
        return " | not run"
    gap = claimed_better - other
    verdict = "no clear difference" if abs(gap) < CLEAR_GAP else "**held**" if gap > 0 else "**did not hold**"
    return f"{claimed_better:.1f} against {other:.1f} | {verdict}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="the folder given to run_studies.py")
    parser.add_argument("--docs", type=Path, default=HERE.parent / "docs", help="where to write")
    options = parser.parse_args()
    environment = Environment(undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    environment.filters["cell"] = cell
    page = environment.from_string((HERE / "results.md.jinja").read_text(encoding="utf-8")).render(
        study=lambda *names: Study(options.folder, options.docs, *names), versus=versus, clear_gap=CLEAR_GAP
    )
    (options.docs / "results.md").write_text(re.sub(r"\n{3,}", "\n\n", page), encoding="utf-8")


if __name__ == "__main__":
    main()
