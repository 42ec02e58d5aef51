"""The number that a job returns to a sweeper. Higher is better."""

from typing import Any

from lightning_da.core.errors import InputError, check_choice
from lightning_da.evaluation.measures import ACCURACY, R2, Measure
from lightning_da.evaluation.result import Result
from lightning_da.experiment.spec import OBJECTIVES, VALUE_OBJECTIVES, objective_value

_OBJECTIVES = {ACCURACY.score: OBJECTIVES, R2.score: VALUE_OBJECTIVES}
"""Those that suit each measure. The first is its default."""
_VALIDATORS = {ACCURACY.score: ("quick", "all"), R2.score: ("quick",)}


def default_objective(measure: Measure) -> str:
    return _OBJECTIVES[measure.score][0]


def settled_objective(config: dict[str, Any], measure: Measure) -> str:
    """The config's, or the measure's own in place of the config's default."""
    name = default_objective(measure) if config["objective"] == OBJECTIVES[0] else config["objective"]
    check_choice(f"For a {measure.task}, objective", name, _OBJECTIVES[measure.score])
    check_choice(f"For a {measure.task}, validators", config["validators"], _VALIDATORS[measure.score])
    return name


def objective_of(result: Result, name: str) -> float:
    measure, estimate = result.measure, None if result.estimate is None else result.estimate.value
    score = None if result.scores is None else result.scores[measure.score]
    if (value := objective_value(name, result.judgement.validators, estimate, score, measure.sign)) is None:
        raise InputError(f"objective={name} has too few labelled rows to go by. Choose another objective.")
    return value
