"""The baseline of a network that has parts beyond the hidden-layer network's."""

import inspect

from lightning_da.metrics._none import NoDiscrepancy
from lightning_da.models.hidden_matching import HiddenMatchingModule


def unadapted(model: HiddenMatchingModule) -> HiddenMatchingModule:
    """The plain network with ``model``'s layers, initial weights and optimiser, and no target term."""
    known = inspect.signature(HiddenMatchingModule).parameters
    shared = {name: value for name, value in model.settings().items() if name in known}
    shared.update(metric=NoDiscrepancy(), metric_weight=None)
    return HiddenMatchingModule(**shared)
