"""Seeded halves of the source, which keep a repeated row on one side."""

import numpy as np
import torch
from torch import Tensor

_FEWEST_DISTINCT = 50
"""Among fewer, rows repeat because few values are possible, and new rows will repeat them too."""
_MANY_COPIES = 0.2


def first_occurrences(rows: Tensor) -> Tensor:
    """For each row, the number of the first row that equals it."""
    cells = np.ascontiguousarray(rows.cpu().numpy() + 0.0)  # the sum turns -0 into 0
    keys = np.fromiter((hash(row.tobytes()) for row in cells), np.int64, len(cells))
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    return torch.from_numpy(firsts[groups]).to(rows.device)


def without_copies(rows: Tensor, labels: Tensor) -> Tensor:
    """A mask without the later copies of a row and its label, if they are many and no chance, as the columns are fine.

    Rows that repeat with differing labels stay, as their counts are evidence.
    """
    firsts = first_occurrences(rows)
    distinct = firsts == torch.arange(len(rows), device=rows.device)
    if distinct.float().mean() > 1 - _MANY_COPIES:
        return torch.ones_like(distinct)
    sample = rows[distinct][:: 1 + len(rows) // 1000]
    fine = (sample.sort(0).values.diff(dim=0) > 0).sum(0) > max(len(sample) / 2, _FEWEST_DISTINCT)
    if fine.sum() < 2:
        return torch.ones_like(distinct)
    return distinct | torch.isin(firsts, firsts[labels != labels[firsts]])


def folds(labels: Tensor, seed: int, rows: Tensor | None = None) -> list[tuple[Tensor, Tensor]]:
    """Masks of the known and the held rows, for each half of each class. A class that cannot be split is known."""
    firsts = torch.arange(len(labels), device=labels.device)
    if rows is not None and len((found := first_occurrences(rows)).unique()) >= _FEWEST_DISTINCT:
        firsts = found
    order = torch.from_numpy(np.random.default_rng(seed).permutation(len(labels))).to(labels.device)
    mask = torch.zeros_like(labels, dtype=torch.bool)
    for label in labels.unique():
        mask[order[labels[order] == label][::2]] = True
    return [(side | ~torch.isin(labels, labels[side]), ~side) for side in (mask[firsts], ~mask[firsts])]
