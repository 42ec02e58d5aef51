"""The one chain through which an older checkpoint's state passes on loading."""

import re
from collections.abc import Callable
from typing import Any, TypeAlias

import torch

from lightning_da.core.errors import InputError
from lightning_da.core.values import COVERAGE
from lightning_da.methods.state import FORMAT

State: TypeAlias = dict[str, Any]

_EXTRA = "_extra_state"
_NETWORK_KEYS = {
    "classifier.": "head.",
    "residual.": "head.residual.",
    "discriminator.": "adaptation.domain.discriminator.",
    "matching.": "adaptation.discrepancy.matching.",
}
_PACKED_SCALARS = {
    "interval": (
        *("width_at_zero", "width_slope", "least_width"),
        *("usual_distance", "residual_variance", "shift_width", "answer_factor"),
    ),
    "unknown": ("source_level", "prototype_level", "neighbour_level", "threshold", "misfit_share"),
}


def _from_format_1(state: State) -> State:
    """The scaling became part of the pipeline, and the networks got a head and a list of terms.

    ``auto`` got other learners, a list of adapters in place of one choice, and a calibration.
    """
    is_network = "layers.0.weight" in state
    moves = {"preprocessor.": "pipeline."} | (_NETWORK_KEYS if is_network else {})
    start = re.compile("^(?:" + "|".join(map(re.escape, moves)) + ")")
    state = {start.sub(lambda old: moves[old[0]], key): value for key, value in state.items() if key != "placeholder"}
    if (choice := state[_EXTRA].get("choice")) is not None:
        own = {"learned": "blend", "adapters": [] if choice == "no_adaptation" else [choice], "warnings": []}
        state |= {
            _EXTRA: state[_EXTRA] | own,
            "other": torch.zeros(0),
            "calibration.sharpness": torch.ones(1),
            "calibration.offsets": torch.zeros(1),
        }
    return state | {_EXTRA: ({"networks": []} if is_network else {}) | state[_EXTRA]}


def _auto_in_stages(state: State) -> State:
    """``auto`` kept three predictors side by side, of which it used one. Now its stages hold only that one."""
    if (learned := (extra := state[_EXTRA]).get("learned")) is None:
        return state
    if learned == "words":
        used, kind = "linear", learned
    elif "self_training" in extra["adapters"]:
        used, kind = "labelled_rows", "labelled_rows"
    elif "classifier.names" in state:
        used, kind = "classifier", "names"
    else:
        used, kind = "classifier", learned if extra["schema"].get("quantity") is None else "values"
    moved = {_EXTRA: {key: value for key, value in extra.items() if key != "learned"} | {"predictor": kind}}
    for key, value in state.items():
        part, dot, rest = key.partition(".")
        if part in ("scale", "gain", "offset", "other", "calibration", "corrections", used):
            moved[f"stages.{'predictor' if part == used else part}{dot}{rest}"] = value
        elif part not in ("classifier", "labelled_rows", "linear", _EXTRA):
            moved[key] = value
    return moved


def heads_of_format_2(doubt: State) -> tuple[list[str], State]:
    """The names and the state of the heads, from the state of the one module that gave an interval or an unknown score.

    It kept its scalars in one vector.
    """
    if not doubt:
        return [], {}
    name, state = "interval" if "whitening" in doubt else "unknown", dict(doubt)
    state |= zip(_PACKED_SCALARS[name], map(torch.clone, state.pop("constants")), strict=True)
    if name == "interval":  # at 90%, with no quantiles to give another level
        state |= {"quantiles": torch.zeros(0), "level": torch.tensor(COVERAGE)}
        state |= {"source_factor": torch.ones(()), "shift_factor": torch.ones(())}
    return [name], {f"{name}.{key}": value for key, value in state.items()}


def _from_format_2(state: State) -> State:
    """The interval and the unknown score became heads, and ``auto`` got its stages."""
    doubt = {key.removeprefix("doubt."): value for key, value in state.items() if key.startswith("doubt.")}
    names, heads = heads_of_format_2(doubt)
    state = {key: value for key, value in state.items() if not key.startswith("doubt.")}
    state |= {f"heads.{key}": value for key, value in heads.items()}
    return _auto_in_stages(state | {_EXTRA: state[_EXTRA] | {"heads": names}})


_STEPS: dict[int, Callable[[State], State]] = {1: _from_format_1, 2: _from_format_2}
"""Each takes the state of that format to the next."""


def upgraded(state: State) -> State:
    """A model's ``state_dict`` in the present format. Constructor arguments need no upgrade, as none has changed."""
    if _EXTRA not in state:  # a few weights, for load_state_dict(strict=False)
        return state
    if (found := state[_EXTRA].get("format", 1)) > FORMAT:
        raise InputError(f"This model has format {found}, and this version reads up to {FORMAT}. Upgrade lightning_da.")
    for number in range(found, FORMAT):
        state = _STEPS[number](state)
    return state | {_EXTRA: state[_EXTRA] | {"format": FORMAT}}
