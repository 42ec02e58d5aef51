"""What the networks with a part beyond the hidden-layer network's share."""

import inspect
from typing import Any

from torch import nn

from lightning_da.metrics._none import NoDiscrepancy
from lightning_da.models.hidden_matching import HiddenMatchingModule


def unadapted(model: HiddenMatchingModule) -> HiddenMatchingModule:
    """The plain network with ``model``'s layers, initial weights and optimiser, and no target term."""
    known = inspect.signature(HiddenMatchingModule).parameters
    shared = {name: value for name, value in model.settings().items() if name in known}
    shared.update(metric=NoDiscrepancy(), metric_weight=None)
    return HiddenMatchingModule(**shared)


def groups_with_own_rate(model: HiddenMatchingModule, part: nn.Module, speed: float) -> list[dict[str, Any]]:
    """The optimiser's groups, in which ``part`` learns at ``speed`` times the model's rate."""
    own = {id(parameter) for parameter in part.parameters()}
    rest = [parameter for parameter in model.parameters() if id(parameter) not in own]
    return [{"params": rest}, {"params": [*part.parameters()], "lr": speed * model.lr}]
