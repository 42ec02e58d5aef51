"""A training batch's way through an encoder: in one pass, or with batch normalisation by domain in one a domain."""

from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor

from lightning_da.core.distributed import Group, row_span
from lightning_da.methods.network.batch_norm import DomainStatistics
from lightning_da.methods.network.dropout import dropout_by_row
from lightning_da.methods.network.encoder import Encoder


def encode_in_passes(
    encoder: Encoder,
    statistics: DomainStatistics | None,
    sides: Sequence[Tensor],
    sizes: Sequence[int],
    key: tuple[int, ...],
    group: Group,
) -> list[Tensor]:
    """The features of each of ``sides``, such as the source's, the target's and the answered rows.

    Args:
        statistics: ``None`` if the encoder's batch normalisation is frozen, or it has none.
        sizes: How many of this rank's rows, taken in order through the sides, go into each pass.
        key: Decides the encoder's dropout.
    """
    positions, total = [], 0
    for rows in sides:
        start, length = row_span(rows, group)
        positions.append(total + start + np.arange(len(rows)))
        total += length
    features, by_pass = [], np.split(np.concatenate(positions), np.cumsum(sizes)[:-1])
    for rows, own in zip(torch.cat(list(sides)).split(list(sizes)), by_pass, strict=True):
        normalising = nullcontext() if statistics is None else statistics.of_the_batch(group, len(rows) > 0)
        with normalising, dropout_by_row(key, own, total) if encoder.has_dropout else nullcontext():
            features.append(encoder(rows))
    joined = torch.cat(features)
    if group is not None:  # DDP waits for a gradient of every parameter, and an encoder need not use all of its own
        joined = joined + sum(each.flatten()[:0].sum() for each in encoder.parameters() if each.requires_grad)
    return list(joined.split([len(rows) for rows in sides]))
