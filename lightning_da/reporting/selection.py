"""Model selection in a sweep: what each validator would choose without target labels, and how that choice scores."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

from lightning_da.evaluation.measures import ACCURACY, R2
from lightning_da.experiment.spec import OBJECTIVES, ORACLE_OBJECTIVE, objective_value
from lightning_da.reporting.rows import SCORES
from lightning_da.reporting.settings import Comparison, Figure, Setting, TaskKey
from lightning_da.reporting.sheet import Sheet, cell, mean_digits

_ORACLE = "oracle (uses target labels)"
Criterion = Callable[[dict[str, Any]], float | None]
"""From a task's entry in results.json to a number of which more is better."""


def selection_sheets(comparison: Comparison, value: str = "accuracy") -> list[Sheet]:
    """One for each model that ran with several settings, and one for all the settings if there are several models."""
    value, tasks = comparison.shown(value), comparison.tasks
    settings = [setting for setting in comparison.settings if value in SCORES and setting.overall(value, tasks)]
    by_model: dict[str, list[Setting]] = {}
    for setting in settings:
        by_model.setdefault(setting.jobs[0].choice("model"), []).append(setting)
    defaults = {model: _defaults(own) for model, own in by_model.items()}
    sweeps = [(f"settings of {model}", own, defaults[model]) for model, own in by_model.items() if len(own) > 1]
    if len(by_model) > 1:
        sweeps.append(("settings of all models", settings, [each for own in defaults.values() for each in own]))
    return [
        _sheet(f"{comparison.data}: choosing among {len(own)} {what}", own, usual, tasks, value)
        for what, own, usual in sweeps
    ]


def _defaults(settings: Sequence[Setting]) -> list[Setting]:
    """Those of one model's ``settings`` that change none of the options in which these differ."""

    def varies(key: str) -> bool:
        return len({repr((each.config.get(key), each.jobs[0].choice(key))) for each in settings}) > 1

    return [each for each in settings if not any(map(varies, each.jobs[0].changed_options))]


def _sheet(
    title: str, settings: Sequence[Setting], defaults: Sequence[Setting], tasks: Sequence[TaskKey], value: str
) -> Sheet:
    digits, measure = mean_digits(value), R2 if value == R2.score else ACCURACY
    rows = [["defaults", setting.label, cell(setting.overall(value, tasks), digits), ""] for setting in defaults]
    seeds = [seed for seed in settings[0].seeds if all(seed in setting.seeds for setting in settings)]
    for name in OBJECTIVES:

        def criterion(run: dict[str, Any], name: str = name) -> float | None:
            return objective_value(
                name, run.get("validators", {}), (run.get("estimate") or {}).get("value"), run[value], measure.sign
            )

        if any(criterion(run) is None for setting in settings for run in setting.runs.values()):
            continue
        chosen = max(settings, key=lambda each: fmean(criterion(run) or 0 for run in each.runs.values()))
        anew = Figure.of([_chosen_anew(settings, criterion, seed, tasks, value) for seed in seeds]) if seeds else None
        shown = _ORACLE if name == ORACLE_OBJECTIVE else name
        rows.append([shown, chosen.label, cell(chosen.overall(value, tasks), digits), cell(anew, digits)])
    notes = [
        "The setting has the validator's highest mean over tasks and seeds. "
        "The last column chooses anew for each task and seed."
    ]
    if not defaults:
        notes.append(
            "The defaults are not among these runs. Run once without the swept options, and give that folder too."
        )
    score = "R2" if measure is R2 else "Accuracy"
    header = ["Chosen by", "Setting", score, "Chosen per task"]
    return Sheet(title, header, rows, [" ".join(notes)], text_columns=2)


def _chosen_anew(
    settings: Sequence[Setting], criterion: Criterion, seed: int, tasks: Sequence[TaskKey], value: str
) -> float:
    """The mean score of the run that ``criterion`` likes best in each task. Of equals, it takes the first."""
    return fmean(
        max((each.runs[seed, task] for each in settings), key=lambda run: criterion(run) or 0)[value] for task in tasks
    )
