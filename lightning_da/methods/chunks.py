"""A function of rows, applied a few thousand rows at a time and shared between ranks."""

from collections.abc import Callable, Iterator, Sized
from contextlib import contextmanager
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from lightning_da.core.distributed import Group, gather_rows, shard
from lightning_da.inputs.encoding.encoding import Chunk, Encoded
from lightning_da.inputs.rows import chunk_indices


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Evaluation mode without gradients. Afterwards each part of ``model`` has the mode that it had."""
    in_training = [module for module in model.modules() if module.training]
    if in_training:
        model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for module in in_training:
            module.training = True


def each_chunk(
    function: Callable[[Chunk], Tensor], encoded: Encoded, group: Group = None
) -> Iterator[tuple[np.ndarray, Tensor]]:
    """Each chunk's row numbers, and its results on the CPU. Every rank of ``group`` gets all of them."""
    for indices in chunk_indices(encoded.rows):
        yield indices, gather_rows(function(encoded.take(indices[shard(len(indices), group)])), group).cpu()


def all_chunks(function: Callable[[Chunk], Tensor], encoded: Encoded, group: Group = None) -> Tensor:
    """The results in one tensor. It is made at the start, as small pieces between large ones fragment the heap."""
    whole = torch.empty(0)
    for indices, part in each_chunk(function, encoded, group):
        if indices[0] == 0:
            whole = part.new_empty(len(cast(Sized, encoded.rows)), *part.shape[1:])
        whole[indices[0] : indices[-1] + 1] = part
    return whole
