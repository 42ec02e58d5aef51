"""What all discrepancies share: the module interface, input checks and full precision."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Concatenate, ParamSpec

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


class Discrepancy(nn.Module):
    """A discrepancy as a module: ``metric(source, target, group=None)`` gives a scalar.

    Subclasses keep each constructor argument in an attribute of the same name.
    """

    default_weight: ClassVar[float] = 1.0
    """The weight that suits this metric's scale beside a cross-entropy. ``forward`` does not apply it."""

    def __init__(self) -> None:
        super().__init__()

    def forward(self, source: Tensor, target: Tensor, group: Group = None) -> Tensor:
        raise NotImplementedError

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
