"""The rows of a comparison: each setting, under the baseline that it shares with others."""

from collections.abc import Sequence
from typing import NamedTuple

from lightning_da.reporting.settings import Comparison, Figure, Setting, TaskKey, differences

SCORES = ("accuracy", "r2")
"""The values that a baseline has too, and of which more is better."""

_BASELINE = "no adaptation"
_NEAREST_NEIGHBOUR = ("DSF", "NearestNeighbour", "CORAL", "TCA", "JDA", "GFK", "SPL", "CAPLS")
_BASELINE_MODELS = {
    "lightning_da.AutoModule": "auto",
    "lightning_da.GSMAXModule": "GSMAX",
    **{f"lightning_da.{name}Module": "1-NN" for name in _NEAREST_NEIGHBOUR},
}
_SHAPES_A_BASELINE = (
    *("data.", "trainer.", "model.hidden", "model.activation", "model.dropout", "model.lr", "model.weight_decay"),
    *("model.schedule", "model.unknown", "model.encoder", "model.learner"),
)
_MOST_DIFFERENCES = 4


class Row(NamedTuple):
    name: str
    setting: Setting
    key: str
    """Of its values in the setting's runs, such as ``accuracy`` or ``baseline_accuracy``."""
    baseline: "Row | None" = None

    @property
    def is_baseline(self) -> bool:
        return self.key.startswith("baseline_")

    def figure(self, task: TaskKey) -> Figure | None:
        return self.setting.figure(self.key, [task])

    def overall(self, tasks: Sequence[TaskKey]) -> Figure | None:
        return self.setting.overall(self.key, tasks)


def rows_of(comparison: Comparison, value: str) -> list[Row]:
    """Each baseline stands once, before the settings that share it."""
    key, groups = f"baseline_{value}", dict[tuple[Figure | None, ...], list[Setting]]()
    for setting in comparison.settings:
        figures = tuple(setting.figure(key, [task]) for task in comparison.tasks) if value in SCORES else ()
        rounded = tuple(
            each and Figure(round(each.mean, 3), each.deviation and round(each.deviation, 3)) for each in figures
        )
        groups.setdefault(rounded if any(rounded) else (), []).append(setting)
    names = iter(_baseline_names([group for figures, group in groups.items() if figures]))
    rows = []
    for figures, group in groups.items():
        whole = next((setting for setting in group if setting.overall(key, comparison.tasks)), group[0])
        baseline = Row(next(names), whole, key) if figures else None
        rows += [*filter(None, [baseline]), *(Row(setting.label, setting, value, baseline) for setting in group)]
    return rows


def _baseline_names(groups: list[list[Setting]]) -> list[str]:
    """A name for the baseline that each group of settings shares, which says how it differs from the others.

    That is by its model, and then by the options on which it may depend. Failing that, it is by whose it is.
    """
    models = [_baseline_model(group[0]) for group in groups]
    names = []
    for group, model in zip(groups, models, strict=True):
        peers = [other for other, own in zip(groups, models, strict=True) if own == model]
        stem = _BASELINE if len(peers) == len(groups) else f"{_BASELINE}: {model}"
        options = _distinct_options(peers)
        if options is None:
            names.append(f"{stem} (for {'; '.join(setting.label for setting in group)})")
        else:
            names.append(", ".join([stem, *options[peers.index(group)]]))
    return names


def _baseline_model(setting: Setting) -> str:
    if "model.hidden" in setting.config:
        return "network"
    return _BASELINE_MODELS.get(setting.config.get("model._target_", ""), setting.jobs[0].choice("model"))


def _distinct_options(groups: list[list[Setting]]) -> list[list[str]] | None:
    """For each group, if a few options tell them all apart."""
    configs = [[setting.config for setting in group] for group in groups]
    keys = [
        key
        for key in configs[0][0]
        if key.startswith(_SHAPES_A_BASELINE)
        and not key.startswith("data.backbone.")
        and all(key in config and config[key] == group[0][key] for group in configs for config in group)
    ]
    firsts = [group[0] for group in groups]
    backbones = {first.jobs[0].choice("backbone") for first in firsts}
    if len(backbones) == 1:
        keys += [key for key in configs[0][0] if key.startswith("backbone.")]
    options = [differences(first, firsts, keys) for first in firsts]
    if len(backbones) > 1:
        options = [
            [f"backbone={first.jobs[0].choice('backbone')}", *own] for first, own in zip(firsts, options, strict=True)
        ]
    are_distinct = len(set(map(tuple, options))) == len(groups)
    return options if are_distinct and all(len(own) <= _MOST_DIFFERENCES for own in options) else None
