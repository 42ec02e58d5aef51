"""Rows by index, from a matrix or a Dataset."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias, TypeGuard

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from lightning_da.core.errors import InputError
from lightning_da.inputs.series.windows import Windows
from lightning_da.inputs.tables.sparse import SparseRows

Rows: TypeAlias = np.ndarray | Dataset[Any]
"""An array may also be a memory map, or :class:`SparseRows`."""

_CHUNK_VALUES = 2**22
_DATASET_CHUNK_ROWS = 64
_MOST_WINDOWS, _WINDOW_VALUES = 512, 2**18
"""A network's activations are many times as large as its windows."""
_SAMPLE_VALUES, _SAMPLE_ROWS = 2**21, 5000


def is_matrix(rows: object) -> TypeGuard[np.ndarray]:
    return isinstance(rows, np.ndarray | SparseRows)


def take(rows: Rows, indices: np.ndarray, seeds: np.ndarray | None = None) -> Tensor:
    """The chosen rows as one tensor: float64 if they are, else float32. ``seeds`` are as for :func:`fetch`."""
    if is_matrix(rows):
        return torch.from_numpy(np.asarray(rows[indices], np.float64 if rows.dtype.char == "d" else np.float32))
    if isinstance(rows, Windows):
        return torch.from_numpy(rows.read(indices))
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


def sample_rows(rows: np.ndarray) -> np.ndarray:
    """All of a small matrix, or always the same rows of a large one."""
    size = max(_SAMPLE_VALUES // rows.shape[1], _SAMPLE_ROWS)
    if size >= len(rows):
        return np.asarray(rows[:])
    return np.asarray(rows[np.sort(np.random.default_rng(0).choice(len(rows), size, False))])


def blocks(rows: np.ndarray, limits: np.ndarray | None = None) -> Iterator[np.ndarray]:
    """A matrix in runs of rows, with gaps for what lies beyond the ``limits``."""
    for indices in chunk_indices(rows) if rows.size else ():
        yield tamed(rows[indices[0] : indices[-1] + 1], limits)


def count_gaps(rows: np.ndarray | SparseRows) -> int:
    parts = [rows.matrix.data] if isinstance(rows, SparseRows) else blocks(rows)
    return sum(int(np.isnan(part).sum()) for part in parts)


def is_wild(rows: np.ndarray, limits: np.ndarray) -> np.ndarray:
    return (rows < limits[0]) | (rows > limits[1])


def tamed(rows: np.ndarray, limits: np.ndarray | None) -> np.ndarray:
    """With gaps for the wild values. Rows that have none are not copied."""
    return rows if limits is None or not (wild := is_wild(rows, limits)).any() else np.where(wild, np.nan, rows)


def extremes(matrices: Sequence[np.ndarray], limits: Sequence[np.ndarray] | None = None) -> np.ndarray:
    """Each column's lowest and highest value, without gaps or what lies beyond each matrix's ``limits``."""
    low = high = np.full(matrices[0].shape[1], np.nan)
    for index, rows in enumerate(matrices):
        parts: Iterable[np.ndarray] = blocks(rows, None if limits is None else limits[index])
        if isinstance(rows, SparseRows) and limits is None and not count_gaps(rows):
            parts = [rows.matrix.min(0).toarray().reshape(1, -1), rows.matrix.max(0).toarray().reshape(1, -1)]
        for block in parts:
            low, high = np.fmin(low, np.fmin.reduce(block)), np.fmax(high, np.fmax.reduce(block))
    return np.stack([low, high])


def are_sparse(rows: Rows, limits: np.ndarray | None = None, at_most: float = 1) -> bool:
    """Whether rows are mostly zero, and either came as a sparse matrix or are counts.

    A few measurements beside many indicators are neither: the columns that hold more than 0 and 1 must be mostly zero.

    Args:
        at_most: The share of the rows that the median column may fill, of those that fill any.
    """
    if not is_matrix(rows):
        return False
    filled, graded = np.zeros(rows.shape[1], int), np.zeros(rows.shape[1], bool)
    if isinstance(rows, SparseRows):
        filled, stored = rows.filled(), rows.matrix
        graded[stored.indices[(stored.data != 1) & ~np.isnan(stored.data)]] = True
    else:
        for block in blocks(rows, limits):
            if (block < 0).any() or (np.mod(block, 1) > 0).any():
                return False
            filled, graded = filled + (block > 0).sum(0), graded | (block > 1).any(0)
    shares = filled / len(rows)
    if shares.mean() >= 0.5 or (graded.any() and shares[graded].mean() >= 0.5):
        return False
    return bool(not filled.any() or np.median(shares[filled > 0]) <= at_most)


def chunk_indices(rows: Any) -> Iterator[np.ndarray]:
    """All row numbers in order, in runs whose rows fit in a few tens of megabytes."""
    if isinstance(rows, Windows):
        size = min(_MOST_WINDOWS, max(1, _WINDOW_VALUES // math.prod(rows.shape[1:])))
    else:
        size = _DATASET_CHUNK_ROWS if isinstance(rows, Dataset) else min(8192, max(1, _CHUNK_VALUES // rows.shape[1]))
    for start in range(0, len(rows), size):
        yield np.arange(start, min(start + size, len(rows)))
