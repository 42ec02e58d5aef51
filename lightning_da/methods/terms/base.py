"""A term, and a network's list of them."""

import re
from collections.abc import Iterable
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from lightning_da.core.errors import InputError, check_number
from lightning_da.core.plain import settings_of
from lightning_da.methods.terms.step import Shapes, Step


class Term(nn.Module):
    """A part of a network's loss: ``forward(step)`` gives a scalar, which is added times ``weight`` and the ramp.

    A term owns its parameters. Create those that depend on the network's widths in ``build``.

    Args:
        weight: The term's weight beside the loss on the source.

    Examples:
        >>> from lightning_da import Digits, HiddenMatchingModule
        >>> from lightning_da.terms import Term
        >>> class MeanGap(Term):
        ...     def forward(self, step):
        ...         return (step.source.features.mean(0) - step.target.features.mean(0)).abs().mean()
        >>> model = HiddenMatchingModule(terms=[MeanGap(weight=0.5)]).fit(Digits().datamodule(), steps=5)
        >>> list(model.adaptation)
        ['discrepancy', 'mean_gap']
    """

    sharded: ClassVar[bool] = False
    """By default a term is handed the global batch, so it is exact under DDP as it stands. Set this if it takes its
    own rank's rows and reduces every statistic over ``step.group``."""
    needs_source: ClassVar[bool] = True
    needs_classes: ClassVar[bool] = False
    """Whether it reads the outputs as class logits, and so cannot serve a regression."""
    uses_shares: ClassVar[bool] = True
    """Whether ``label_shift`` can change it."""
    speed: float | None = None
    """Its parameters' learning rate over the network's, if they have their own."""

    def __init__(self, weight: float = 1.0) -> None:
        super().__init__()
        check_number("weight", weight, at_least=0)
        self.weight = weight

    @classmethod
    def default_name(cls) -> str:
        """What curves and checkpoints call it, unless it is given under a name."""
        return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()

    def build(self, shapes: Shapes) -> None:
        """Called once before training, with torch's generator seeded."""

    def forward(self, step: Step) -> Tensor:
        raise NotImplementedError

    def coefficient(self, step: Step) -> float:
        """What its value is multiplied by in the loss."""
        return self.weight * step.ramp

    def settings(self) -> dict[str, Any]:
        """The constructor's arguments as plain data."""
        return settings_of(self)


class Terms(nn.ModuleDict):
    """Terms by name, in the order in which they are added to the loss."""

    def append(self, term: Term, name: str | None = None, reserved: Iterable[str] = ()) -> str:
        """Returns the name that it got: a second term of one name is numbered."""
        wanted, taken = term.default_name() if name is None else name, {*self, *reserved}
        if not re.fullmatch(r"[\w-]+", wanted):
            raise InputError(f"A term's name may hold letters, digits, - and _; got {wanted!r}.")
        names = (wanted, *(f"{wanted}_{number}" for number in range(2, len(taken) + 3)))
        name = next(name for name in names if name not in taken and not hasattr(self, name))
        self[name] = term
        return name

    def each(self) -> list[Term]:
        return list(self.values())  # type: ignore[arg-type]

    def forward(self, loss: Tensor, step: Step) -> tuple[Tensor, dict[str, Tensor]]:
        """``loss`` with every term added, and the terms' unweighted values."""
        values, whole = {}, step if all(term.sharded for term in self.each()) else step.whole()
        with torch.autocast(loss.device.type, enabled=False):
            for name, term in zip(self, self.each(), strict=True):
                value = values[name] = term(step if term.sharded else whole)
                if not isinstance(value, Tensor) or value.ndim != 0:
                    given = f"shape {tuple(value.shape)}" if isinstance(value, Tensor) else type(value).__name__
                    raise InputError(
                        f"The term {name} must return one number as a tensor, such as a mean; got {given}."
                    )
                loss = loss + term.coefficient(step) * value
        return loss, values
