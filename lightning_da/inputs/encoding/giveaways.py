"""Columns that alone tell the source's label, which are usually a record of the outcome and absent in use."""

from collections.abc import Sequence

import numpy as np

from lightning_da.inputs.tables.typed import Column

_ROWS = 2000
_LEAST_CHANGES = 10
_LEFT = 0.02
_ROWS_A_VALUE = 5
_FEWEST_PAIRS, _RANK_CORRELATION = 20, 0.995


def giveaways(columns: Sequence[Column], labels: np.ndarray) -> list[str]:
    """In such a column's order, the label changes a fiftieth as often as in a random order.

    ``labels`` are indices, or the values of a regression.
    """
    if labels.dtype.kind == "f":
        return [name for name, kind, values in columns if kind == "number" and _in_one_order(values, labels)]
    rows = np.random.default_rng(0).permutation(len(labels))[:_ROWS]  # shuffled, so that ties tell nothing
    labels = labels[rows]
    sizes = np.bincount(labels)
    by_chance = len(rows) * (1 - np.square(sizes / len(rows)).sum())
    if by_chance < _LEAST_CHANGES * np.count_nonzero(sizes):
        return []
    found = []
    for name, kind, values in columns:
        if isinstance(values, np.ndarray):
            order = values[rows]
        else:
            codes = values.take(rows).dictionary_encode("encode").indices.to_numpy()
            if kind == "text" or codes.max() > len(rows) / _ROWS_A_VALUE:
                continue
            order = (np.bincount(codes, labels) / np.bincount(codes))[codes]
        changes = np.count_nonzero(np.diff(labels[order.argsort(kind="stable")]))
        if changes - (np.count_nonzero(sizes) - 1) <= _LEFT * by_chance:
            found.append(name)
    return found


def _in_one_order(values: np.ndarray, labels: np.ndarray) -> bool:
    """Whether a column is the label on any scale, in the rows that have it."""
    step = 1 + len(labels) // _ROWS
    pairs = np.stack([values[::step], labels[::step]])
    pairs = pairs[:, ~np.isnan(pairs[0])]
    if pairs.shape[1] < _FEWEST_PAIRS or not np.ptp(pairs, axis=1).all():
        return False
    ranks = np.array([np.sort(each).searchsorted(each) + np.sort(each).searchsorted(each, "right") for each in pairs])
    return bool(np.abs(np.corrcoef(ranks)).min() >= _RANK_CORRELATION)
