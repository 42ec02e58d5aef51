"""Changes what a torch function does inside an encoder, and leaves that encoder's modules as they are."""

from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode


class Replacing(TorchFunctionMode):
    """Within it, this thread's calls of ``function`` go to ``replacement``, which may call ``function`` itself.

    Unlike swapping layers, this keeps a subclass's own ``forward``, such as a batch norm that also activates.
    """

    def __init__(self, function: Callable[..., Tensor], replacement: Callable[..., Tensor]) -> None:
        super().__init__()
        self.function, self.replacement = function, replacement

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (self.replacement if func is self.function else func)(*args, **(kwargs or {}))
