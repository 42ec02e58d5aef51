"""Which of a pretrained network's weights are tuned."""

from collections.abc import Iterator

from torch import nn

from lightning_da.core.errors import InputError


def blocks_of(module: nn.Module) -> Iterator[nn.Module]:
    """The members of its outermost lists of layers that have weights: transformer layers, residual blocks or stages."""
    for child in module.children():
        if not isinstance(module, nn.Sequential | nn.ModuleList):
            yield from blocks_of(child)
        elif next(child.parameters(), None) is not None:
            yield child


def keep_last_blocks(model: nn.Module, count: int) -> None:
    """Freeze every weight before the last ``count`` blocks, so that no gradient need pass through them."""
    blocks = list(blocks_of(model))
    if count > len(blocks):
        raise InputError(
            f"tuned_blocks is {count}, but the backbone has {len(blocks)} blocks. Use null to tune it all."
        )
    first = next(blocks[-count].parameters())
    for parameter in model.parameters():
        if parameter is first:
            return
        parameter.requires_grad_(False)
