"""Schedules that bring a loss term in gradually."""

import math

RAMPS = ("none", "linear", "sigmoid")


def ramp_value(kind: str, step: int, length: float) -> float:
    """A factor from 0 to 1 over ``length`` steps. ``sigmoid`` is DANN's ``2 / (1 + exp(-10 p)) - 1``."""
    if kind == "none" or not 0 < length < math.inf:
        return 1.0
    progress = min(1.0, (step + 1) / length)
    return progress if kind == "linear" else 2 / (1 + math.exp(-10 * progress)) - 1
