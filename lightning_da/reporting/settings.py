"""Groups jobs into settings: jobs that differ only in their seed or their tasks."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any, NamedTuple

from lightning_da.core.errors import InputError
from lightning_da.experiment.settings import OPERATIONAL_KEYS, without
from lightning_da.reporting.jobs import Job

# The number of devices stays in, so that a sweep over it gets a row for each.
_NOT_PART_OF_A_SETTING = (
    *(key for key in OPERATIONAL_KEYS if key != "trainer.devices"),
    *("seed", "baseline", "objective", "data.source", "data.target", "data.source_domain", "data.target_domain"),
)

TaskKey = tuple[tuple[str, ...], str]


def headline(runs: Sequence[dict[str, Any]]) -> str:
    """The key of the score that leads in these entries of results.json."""
    return "r2" if runs and "r2" in runs[0] else "accuracy"


class Figure(NamedTuple):
    """A mean over seeds, with the sample deviation if there are several."""

    mean: float
    deviation: float | None

    @classmethod
    def of(cls, values: Sequence[float]) -> "Figure":
        return cls(fmean(values), stdev(values) if len(values) > 1 else None)


def _value(run: dict[str, Any], key: str) -> float | None:
    found = run.get(key)
    return found["value"] if isinstance(found, dict) else found  # an estimate has a range too


@dataclass(eq=False)
class Setting:
    jobs: list[Job]
    label: str = ""
    runs: dict[tuple[int, TaskKey], dict[str, Any]] = field(default_factory=dict)
    """From finished jobs only, by seed and task."""

    @property
    def config(self) -> dict[str, Any]:
        return without(self.jobs[0].config, _NOT_PART_OF_A_SETTING)

    @property
    def seeds(self) -> list[int]:
        """Every seed that was tried, finished or not."""
        return sorted({seed for seed, _ in self.runs} | {job.config["seed"] for job in self.jobs if job.config})

    def finished_seeds(self, tasks: Sequence[TaskKey]) -> list[int]:
        return [seed for seed in self.seeds if all((seed, task) in self.runs for task in tasks)]

    @property
    def has_gaps(self) -> bool:
        """Whether a job did not finish, and no other job made up for it."""
        return any(
            not {*job.results.get("tasks", [])} <= (done := self._done(job.config.get("seed"))) or not done
            for job in self.jobs
            if not job.finished
        )

    @property
    def is_its_own_baseline(self) -> bool:
        """Whether its model sees no target rows."""
        return all(run.get("baseline_checkpoint", "") == run.get("checkpoint") for run in self.runs.values())

    @property
    def has_collapsed(self) -> bool:
        warnings = (warning for run in self.runs.values() for warning in run.get("warnings", []))
        return any(warning.startswith("Collapsed classes") for warning in warnings)

    def _done(self, seed: int | None) -> set[str | None]:
        return {run.get("task") for (run_seed, _), run in self.runs.items() if run_seed == seed}

    def figure(self, value: str, tasks: Sequence[TaskKey]) -> Figure | None:
        """``value`` averaged over ``tasks``, across the seeds that have them all."""
        if value == "objective" and len({job.config.get("objective") for job in self.jobs}) > 1:
            raise InputError(f"The jobs of {self.label} have different objectives. Report on their folders apart.")
        per_seed = [[_value(self.runs[seed, task], value) for task in tasks] for seed in self.finished_seeds(tasks)]
        if not tasks or not per_seed or any(None in values for values in per_seed):
            return None
        return Figure.of([fmean(values) for values in per_seed])  # type: ignore[arg-type]

    def overall(self, value: str, tasks: Sequence[TaskKey]) -> Figure | None:
        """The mean over all ``tasks``, withheld if any seed lacks any of them."""
        return None if self.has_gaps or self.finished_seeds(tasks) != self.seeds else self.figure(value, tasks)


@dataclass
class Comparison:
    """The settings that ran on one data set."""

    data: str
    settings: list[Setting]
    notes: list[str]

    @property
    def tasks(self) -> list[TaskKey]:
        return list(dict.fromkeys(task for setting in self.settings for _, task in setting.runs))

    @property
    def headline(self) -> str:
        return headline([run for setting in self.settings for run in setting.runs.values()])

    def shown(self, value: str) -> str:
        """For a regression, R2 stands in accuracy's place."""
        return self.headline if value == "accuracy" else value


def compare(jobs: Sequence[Job]) -> list[Comparison]:
    by_data: dict[str, dict[str, list[Job]]] = defaultdict(lambda: defaultdict(list))
    for job in jobs:
        identity = [job.choice("model"), job.choice("metric"), without(job.config, _NOT_PART_OF_A_SETTING)]
        source = job.config.get("data.source")
        several = source == "others" or (isinstance(source, list) and len(source) > 1)
        values = headline(job.results["runs"]) == "r2" or job.config.get("data.task") == "regression"
        name = job.choice("data") + (", several sources" if several else "") + (", regression" if values else "")
        by_data[name][json.dumps(identity, sort_keys=True)].append(job)
    comparisons = []
    for data, groups in by_data.items():
        settings = [Setting(group) for group in groups.values()]
        _label(settings)
        comparison = Comparison(data, settings, [note for setting in settings for note in _gather(setting)])
        comparison.notes += [
            f"{setting.label} has no mean, because not all of its seeds ran on all of these tasks."
            for setting in settings
            if not setting.has_gaps and setting.finished_seeds(comparison.tasks) != setting.seeds
        ]
        if collapsed := [setting.label for setting in settings if setting.has_collapsed]:
            whose = "every setting" if len(collapsed) == len(settings) else "; ".join(collapsed)
            comparison.notes.append(f"Some runs hardly ever predict some of the classes, under {whose}.")
        comparisons.append(comparison)
    return comparisons


def _gather(setting: Setting) -> list[str]:
    """Fill ``setting.runs``, and say what a reader should know about them."""
    notes = []
    fingerprints: dict[str, str] = {}
    for job in (job for job in setting.jobs if job.finished):
        own = job.results.get("fingerprints", {})
        if any(fingerprints.get(name, value) != value for name, value in own.items()):
            notes.append(f"{job.folder} ran on other data than the rest of {setting.label}, and is left out.")
            continue
        fingerprints |= own
        if job.results.get("objective", {}).get("uses_target_labels"):
            notes.append(f"{setting.label} ran with an objective that uses target labels.")
        for run in job.results["runs"]:
            key = run["seed"], (tuple(run["source"]), run["target"])
            if key in setting.runs:
                notes.append(f"{job.folder} repeats a seed of {setting.label}; only the first such run counts.")
            setting.runs.setdefault(key, run)
    return list(dict.fromkeys(notes))


def _label(settings: list[Setting]) -> None:
    """Name each setting by its model, and by whatever else tells it from the others."""
    for setting in settings:
        job = setting.jobs[0]
        model = job.choice("model")
        peers = [other for other in settings if other.jobs[0].choice("model") == model]
        parts = [model]
        for group, rivals in (("metric", peers), ("backbone", settings)):
            hides_metric = group == "metric" and group in job.changed_options and job.choice(group) != model
            if hides_metric or len({other.jobs[0].choice(group) for other in rivals}) > 1:
                parts.append(f"{group}={job.choice(group)}")
        terms = {key.split(".")[2] for key in setting.config if key.startswith("model.terms.")}
        options = differences(setting, settings, job.overridden)
        typed = " ".join(job.results.get("overrides", []))
        added = [term for term in sorted(terms) if term in typed and f"model.terms.{term}." not in " ".join(options)]
        setting.label = ", ".join([*parts, *(f"+term={term}" for term in added), *options])
    # Settings from config files, or from another version's defaults, may still share a name.
    for label, count in Counter(setting.label for setting in settings).items():
        if count > 1:
            twins = [setting for setting in settings if setting.label == label]
            keys = [key for twin in twins for key in twin.config if not key.startswith("model.metric.")]
            for twin in twins:
                twin.label = ", ".join([label, *differences(twin, twins, keys)])


def differences(setting: Setting, others: list[Setting], keys: list[str]) -> list[str]:
    config = setting.config
    return [
        f"{key}={json.dumps(config[key], separators=(',', ':')) if not isinstance(config[key], str) else config[key]}"
        for key in dict.fromkeys(keys)
        if key in config and any(other.config.get(key, config[key]) != config[key] for other in others)
    ]
