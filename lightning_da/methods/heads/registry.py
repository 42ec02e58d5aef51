"""The heads that there are, and the list of them that a model carries."""

from collections.abc import Iterable
from typing import cast

from torch import Tensor, nn

from lightning_da.core.errors import InputError
from lightning_da.core.outcome import Classes
from lightning_da.core.values import Values
from lightning_da.methods.heads.base import PredictionHead
from lightning_da.methods.heads.interval import Interval
from lightning_da.methods.heads.unknown import UnknownScore

HEADS: dict[str, type[PredictionHead]] = {
    "interval": Interval,
    "unknown": UnknownScore,
}
"""By the name under which a checkpoint stores each."""


class Heads(nn.ModuleDict):
    """A model's heads by name, in the order of their columns."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        super().__init__()
        for name in names:
            if name not in HEADS:
                raise InputError(
                    f'This model has the head "{name}", which this version of lightning_da does not have. '
                    "Upgrade it, or if the head is your own, import its module first."
                )
            self[name] = HEADS[name]()

    def each(self) -> list[PredictionHead]:
        return cast(list[PredictionHead], list(self.values()))

    def split(self, scores: Tensor, outcome: Classes | Values) -> tuple[Tensor, dict[str, Tensor]]:
        """What ``Method.forward`` gave, as the probabilities or standardised values, and the heads' named columns."""
        widths = [len(head.names) for head in self.each()]
        activated, *parts = scores.split([scores.shape[1] - sum(widths), *widths], 1)
        columns: dict[str, Tensor] = {}
        for head, own in zip(self.each(), parts, strict=True):
            columns |= head.columns(own, activated, outcome)
        return activated, columns
