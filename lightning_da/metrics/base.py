"""What all discrepancies share: the module interface, input checks and full precision."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Concatenate, NamedTuple, ParamSpec

import torch
from torch import Tensor, nn

from lightning_da.core.distributed import Group, gather_rows
from lightning_da.core.errors import InputError

P = ParamSpec("P")


def discrepancy(
    function: Callable[Concatenate[Tensor, Tensor, P], Tensor],
) -> Callable[Concatenate[Tensor, Tensor, P], Tensor]:
    """Check a function's two feature matrices, and run it in float32 or better whatever autocast says."""
    group_position = list(inspect.signature(function).parameters).index("group") - 2

    @functools.wraps(function)
    def checked(source: Tensor, target: Tensor, *args: P.args, **kwargs: P.kwargs) -> Tensor:
        check_features(source, target)
        group = args[group_position] if len(args) > group_position else kwargs.get("group")
        if group is None and not (len(source) and len(target)):
            raise InputError(f"Each domain needs a row; got {len(source)} source and {len(target)} target rows.")
        dtype = torch.promote_types(torch.promote_types(source.dtype, target.dtype), torch.float32)
        with torch.autocast(source.device.type, enabled=False):
            return function(source.to(dtype), target.to(dtype), *args, **kwargs).to(dtype)

    return checked


def check_features(source: Tensor, target: Tensor) -> None:
    if source.ndim != 2 or target.ndim != 2 or source.shape[1] != target.shape[1]:
        raise InputError(
            "Source and target must be (rows, columns) matrices of the same width; "
            f"got shapes {tuple(source.shape)} and {tuple(target.shape)}."
        )


def squared_distances(rows: Tensor, others: Tensor) -> Tensor:
    """Of shape (rows, others). Unlike the square of ``cdist``, its gradient is finite between equal rows."""
    return torch.addmm(rows.square().sum(1, keepdim=True) + others.square().sum(1), rows, others.T, alpha=-2).relu()


class Members(NamedTuple):
    """How far each row belongs to each class, of shape (rows, classes). Every class has weight on both sides."""

    source: Tensor
    target: Tensor


class Discrepancy(nn.Module):
    """A discrepancy as a module: ``metric(source, target, group=None)`` gives a scalar.

    Subclasses keep each constructor argument in an attribute of the same name.
    """

    default_weight: ClassVar[float] = 1.0
    """The weight that suits this metric's scale beside a cross-entropy. ``forward`` does not apply it."""
    default_class_weight: ClassVar[float | None] = None
    """The same within classes, if it differs."""

    def __init__(self) -> None:
        super().__init__()

    def forward(self, source: Tensor, target: Tensor, group: Group = None) -> Tensor:
        raise NotImplementedError

    def by_class(self, source: Tensor, target: Tensor, members: Members, group: Group = None) -> Tensor:
        """The discrepancy within each class, of shape (classes,).

        Here each row goes wholly to the class that it belongs to by more than half, and a class that is left without
        rows gets 0. A metric that can weight its rows overrides this.
        """
        source, target, *weights = (gather_rows(each, group) for each in (source, target, *members))
        nothing = source[:0].sum() + target[:0].sum()
        gaps = [
            self(source[ours], target[theirs]) if ours.any() and theirs.any() else nothing
            for ours, theirs in zip(weights[0].T > 0.5, weights[1].T > 0.5, strict=True)
        ]
        return torch.stack([*gaps, nothing])[:-1]

    def settings(self) -> dict[str, Any]:
        """The constructor arguments."""
        names = inspect.signature(type(self)).parameters
        return {name: getattr(self, name) for name in names if hasattr(self, name)}

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self.settings().items())


class Gathered(Discrepancy):
    """Makes any ``function(source, target)`` exact under DDP by handing it the whole batch."""

    def __init__(self, function: Callable[[Tensor, Tensor], Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, source: Tensor, target: Tensor, group: Group = None) -> Tensor:
        return _on_whole_batch(source, target, self.function, group)


@discrepancy
def _on_whole_batch(
    source: Tensor, target: Tensor, function: Callable[[Tensor, Tensor], Tensor], group: Group
) -> Tensor:
    return function(gather_rows(source, group), gather_rows(target, group))


def as_discrepancy(metric: Callable[[Tensor, Tensor], Tensor]) -> Discrepancy:
    if not callable(metric):
        raise InputError(f"A metric must be callable as metric(source, target), such as DWMD(); got {metric!r}.")
    return metric if isinstance(metric, Discrepancy) else Gathered(metric)
