"""Rows by index, from a matrix or a Dataset."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from lightning_da.core.errors import InputError

Rows: TypeAlias = np.ndarray | Dataset[Any]

_CHUNK_VALUES = 2**22
_DATASET_CHUNK_ROWS = 64


def take(rows: Rows, indices: np.ndarray, seeds: np.ndarray | None = None) -> Tensor:
    """The chosen rows as one tensor: float64 if they are, else float32. ``seeds`` are as for :func:`fetch`."""
    if isinstance(rows, np.ndarray):
        return torch.from_numpy(np.asarray(rows[indices], np.float64 if rows.dtype.char == "d" else np.float32))
    if len(indices) == 0:
        return take(rows, np.arange(1))[:0]
    return stacked([row_of(item) for item in fetch(rows.__getitem__, indices, seeds)])


def fetch(get: Callable[[int], Any], indices: np.ndarray, seeds: np.ndarray | None) -> list[Any]:
    """A Dataset's items.

    With ``seeds``, torch's generator is seeded for each, so that random augmentation does not depend on the worker
    or rank that loads it.
    """
    items = []
    with torch.random.fork_rng(devices=[]):
        for position, index in enumerate(indices):
            if seeds is not None:
                torch.default_generator.manual_seed(int(seeds[position]))
            items.append(get(int(index)))
    return items


def row_of(item: Any) -> Any:
    return item[0] if isinstance(item, tuple | list) else item


def stacked(rows: list[Any]) -> Tensor:
    try:
        batch = torch.stack([torch.as_tensor(row) for row in rows])
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"A Dataset's rows must be tensors or arrays of one shape ({error}). Convert, pad or resize them there."
        ) from None
    return batch if batch.dtype == torch.float64 else batch.float()


def shape_of_a_row(rows: Rows) -> tuple[int, ...]:
    return tuple(take(rows, np.arange(1)).shape[1:])


def are_sparse_counts(rows: Rows) -> bool:
    """Whether a matrix is mostly zero, and otherwise holds only positive whole numbers and gaps."""
    if not isinstance(rows, np.ndarray):
        return False
    filled = 0
    for indices in chunk_indices(rows):
        chunk = take(rows, indices).numpy()
        values = chunk[(chunk != 0) & ~np.isnan(chunk)]
        if (values < 0).any() or (values != values.round()).any():
            return False
        filled += len(values)
    return 2 * filled < rows.size


def chunk_indices(rows: Any) -> Iterator[np.ndarray]:
    """All row numbers in order, in runs whose rows fit in a few tens of megabytes."""
    size = _DATASET_CHUNK_ROWS if isinstance(rows, Dataset) else min(8192, max(1, _CHUNK_VALUES // rows.shape[1]))
    for start in range(0, len(rows), size):
        yield np.arange(start, min(start + size, len(rows)))
