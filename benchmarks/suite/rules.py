"""What each of auto's adapters and thresholds is worth, and auto's score on a data set that did not choose them.

A variant leaves one adapter out, or moves one threshold by a quarter. Since the steps are pure, it starts from the
candidate that the first step which it concerns was given, and ends early if it comes to the same evidence.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from statistics import fmean
from types import ModuleType
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import torch
from figures import Figures, markdown_table

from lightning_da import AutoModule
from lightning_da.methods.auto import instrument, recipes, rows
from lightning_da.methods.auto.adapters import alignment, columns, dropout, self_training, shares
from lightning_da.methods.auto.candidate import Candidate
from lightning_da.methods.auto.chooser import Adapter, choose
from lightning_da.methods.auto.solving import first_candidate
from lightning_da.methods.self_training import clusters, labelled_rows
from suite.accuracy import PART_NAMES
from suite.kept import kept
from suite.parts import PARTS
from suite.printing import Check, at_most, table
from suite.tasks import Task, compose

_PARTS, _SHIPPED = tuple(PART_NAMES), "as shipped"
_BY_CLUSTERS = (alignment.match_moments, self_training.self_train)
_THRESHOLDS: list[tuple[ModuleType, tuple[str, ...], tuple[Adapter, ...]]] = [
    (columns, ("LOST",), (columns.drop_dead_columns,)),
    (columns, ("MOVED", "STAYED", "FEW_COLUMNS", "OTHER_UNIT", "OTHER_ZERO"), (columns.convert_units,)),
    (shares, ("SURE",), (shares.correct_class_shares,)),
    (dropout, ("LEAST_RATE",), (dropout.drop_out_moved_categories,)),
    (alignment, ("MOST_LEFT",), (alignment.match_moments,)),
    (instrument, ("UNUSUAL",), _BY_CLUSTERS),
    (rows, ("CLEAR_CLUSTERS",), _BY_CLUSTERS),
    (clusters, ("CLUSTERS_IN_A_TABLE", "CLUSTERS_IN_FEATURES"), _BY_CLUSTERS),
    (labelled_rows, ("SHARES_CHANGED",), (self_training.self_train,)),
    (self_training, ("CLASSIFIER_VOTE", "HEDGED_VOTE", "UNDERSTATEMENT", "LEAST_DROP"), (self_training.self_train,)),
]


class _Variant(NamedTuple):
    change: AbstractContextManager[Any]
    steps: tuple[Adapter, ...]
    """Those that it concerns, which are neighbours in the recipe."""
    leaves_out: bool = False


def _variants() -> dict[str, _Variant]:
    adapters = dict.fromkeys(step for _, _, steps in _THRESHOLDS for step in steps)
    variants = {f"without {step.__name__}": _Variant(nullcontext(), (step,), True) for step in adapters}
    for module, names, steps in _THRESHOLDS:
        for name, factor in ((name, factor) for name in names for factor in (0.75, 1.25)):
            value = factor * getattr(module, name)
            variants[f"{name.strip('_')} = {value:.3g}"] = _Variant(patch.object(module, name, value), steps)
    return variants


@torch.no_grad()
def _accuracies(task: Task) -> dict[str, float]:
    data = task.unlabelled(compose(task.overrides)).training
    problem, recipe = AutoModule()._problem(data), recipes.CLASSES
    trail = [first_candidate(problem)]
    for step in recipe:
        trail.append(choose(problem, trail[-1], [step]))

    def accuracy(current: Candidate) -> float:
        stages = choose(problem, current, [self_training.keep] if current.self_training else []).stages
        outputs = stages.outputs(stages.embed(data.target.all()), problem.width)
        return task.accuracy(np.array(data.schema.classes)[outputs.argmax(1)])

    found = {_SHIPPED: accuracy(trail[-1])}
    for name, variant in _variants().items():
        start, stop = recipe.index(variant.steps[0]), recipe.index(variant.steps[-1]) + 1
        with variant.change:
            current = choose(problem, trail[start], [] if variant.leaves_out else recipe[start:stop])
            is_same = current.adapters == trail[stop].adapters and _acts(current) == _acts(trail[stop])
            found[name] = found[_SHIPPED] if is_same else accuracy(choose(problem, current, recipe[stop:]))
    return found


def _acts(current: Candidate) -> list[str]:
    """What the adapters did, with the shares of any vote."""
    return [each.sentence for each in current.evidence if each.adapter or "share" in each.figures]


def checks(folder: Path) -> Iterator[Check | Figures]:
    sets: dict[str, dict[str, float]] = {}
    for tasks_by_set in (PARTS[part].rows() for part in _PARTS):
        for name, tasks in tasks_by_set.items():
            found = [kept(folder / "rules", task.name, partial(_accuracies, task)) for task in tasks()]
            sets[name] = {variant: fmean(each[variant] for each in found) for variant in found[0]}
    changes = {variant: {name: own[variant] - own[_SHIPPED] for name, own in sets.items()} for variant in _variants()}
    lines = [
        [
            variant,
            f"{fmean(own.values()):+.2f}",
            ", ".join(f"{name} {gap:+.1f}" for name, gap in own.items() if abs(gap) >= 0.5),
        ]
        for variant, own in changes.items()
    ]
    table(f"Variants, over {len(sets)} data sets", ["", "change of the mean", "the sets that move"], lines)
    left_out = {name: sets[name][_best_without(name, sets)] for name in sets}
    lines = [
        [
            part,
            *(
                fmean(scores[name] for name in PARTS[part].rows())
                for scores in ({n: own[_SHIPPED] for n, own in sets.items()}, left_out)
            ),
        ]
        for part in _PARTS
    ]
    table("Each set under the variant that is best on the others", ["", _SHIPPED, "left out"], lines)
    worst = max(-fmean(own.values()) for variant, own in changes.items() if "=" in variant)
    scores = [[PART_NAMES[part], score] for part, _, score in lines]
    yield Figures("auto left out", markdown_table(["Data", "Under the variant that is best on the other sets"], scores))
    without = sorted(
        (fmean(own.values()), variant.split()[1]) for variant, own in changes.items() if "=" not in variant
    )
    worth = markdown_table(["Without", "Change of the mean"], [[f"`{step}`", f"{gap:+.2f}"] for gap, step in without])
    moved = f"Moving any one threshold by a quarter costs the mean at most {worst:.2f} points."
    yield Figures("auto variants", f"{worth}\n\n{moved}")
    yield at_most("The mean's loss when a threshold moves by a quarter", worst, 0.5)


def _best_without(left_out: str, sets: dict[str, dict[str, float]]) -> str:
    """Of variants that tie, the first."""
    return max(sets[left_out], key=lambda variant: sum(own[variant] for name, own in sets.items() if name != left_out))
