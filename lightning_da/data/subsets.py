"""Bounded, seeded samples of a domain's rows."""

import math
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from lightning_da.core.folds import fold_numbers
from lightning_da.data.prepared import PreparedRows

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


def stratified_sample(labels: np.ndarray, size: int | None, seed: int) -> np.ndarray:
    """Sorted row numbers: each class's share of ``size``, rounded up so that no class is lost."""
    if size is None or size >= len(labels):
        return np.arange(len(labels))
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    by_class = np.split(shuffled[labels[shuffled].argsort(kind="stable")], np.bincount(labels).cumsum()[:-1])
    return np.sort(np.concatenate([rows[: -(-len(rows) * size // len(labels))] for rows in by_class]))


def sample_indices(length: int, at_most: int, seed: int) -> np.ndarray:
    """Rising row numbers: all of them, or a uniform sample."""
    return np.sort(np.random.default_rng(seed).choice(length, min(length, at_most), replace=False))


def read_rows(rows: PreparedRows, indices: np.ndarray) -> Tensor:
    """The chosen rows as one matrix."""
    return torch.cat([chunk.flatten(1) for _, chunk in rows.chunks(indices)])


def read_sparse(rows: PreparedRows, indices: np.ndarray) -> "csr_matrix":
    """The chosen rows as one sparse matrix of float32. Only a chunk of them is ever dense."""
    from scipy import sparse

    if rows.stored is not None:
        return sparse.csr_matrix(rows.stored[indices], dtype=np.float32)
    chunks = [sparse.csr_matrix(chunk.flatten(1).float().numpy()) for _, chunk in rows.chunks(indices)]
    return sparse.vstack(chunks or [sparse.csr_matrix((0, rows.pipeline.schema.n_features), dtype=np.float32)], "csr")


def source_indices(labels: list[Tensor], at_most: int, seed: int) -> list[np.ndarray]:
    """Row numbers in each source: about ``at_most`` in all, with no class lost and no source crowded out."""
    parts, left = {}, at_most
    for done, index in enumerate(sorted(range(len(labels)), key=lambda index: len(labels[index]))):
        parts[index] = stratified_sample(labels[index].numpy(), max(1, left // (len(labels) - done)), seed)
        left -= len(parts[index])
    return [parts[index] for index in range(len(labels))]


def held_out(strata: np.ndarray, groups: np.ndarray | None, share: float, seed: int) -> np.ndarray:
    """A mask of about ``share`` of the rows, evenly from the strata and in whole groups. No stratum loses all."""
    if share * len(strata) < 0.5:
        return np.zeros(len(strata), bool)
    n_folds = max(2, Fraction(share).limit_denominator(max(20, math.ceil(1 / share))).denominator)
    folds = fold_numbers(len(strata), n_folds, seed, strata, groups)
    mask = folds < max(1, round(share * (folds.max() + 1)))
    units = np.arange(len(strata)) if groups is None else groups
    names, firsts = np.unique(strata, return_index=True)
    return mask & ~np.isin(units, units[firsts[~np.isin(names, strata[~mask])]])
