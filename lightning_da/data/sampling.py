"""Which rows make up the batch of each step.

A batch is a pure function of the seed and the step, so every rank draws the same global batch and a
resumed run continues where it stopped. The source rows drawn do not depend on the target.
"""

from collections.abc import Sequence

import numpy as np


class _Passes:
    """An endless sequence of row numbers, shuffled afresh for every pass."""

    def __init__(self, size: int, key: tuple[int, ...]) -> None:
        self.size, self.key = size, key
        self._number, self._order = -1, np.empty(0, np.int64)

    def read(self, start: int, stop: int) -> np.ndarray:
        parts = [np.empty(0, np.int64)]
        while start < stop:
            number, offset = divmod(start, self.size)
            if number != self._number:
                self._number, self._order = number, np.random.default_rng([*self.key, number]).permutation(self.size)
            parts.append(self._order[offset : offset + stop - start])
            start += len(parts[-1])
        return np.concatenate(parts)


class _BalancedDraws:
    """An endless sequence that takes the classes in turn, and a random row of each."""

    def __init__(self, labels: np.ndarray, key: tuple[int, ...]) -> None:
        self.key = key
        self.rows_by_class = np.argsort(labels, kind="stable")
        _, self.starts, self.sizes = np.unique(labels[self.rows_by_class], return_index=True, return_counts=True)

    def read(self, start: int, stop: int) -> np.ndarray:
        classes = np.arange(start, stop) % len(self.sizes)
        offsets = np.random.default_rng([*self.key, start]).integers(self.sizes[classes])
        return self.rows_by_class[self.starts[classes] + offsets]


class PairedSampler:
    """Draws ``batch_size`` rows evenly across the sources, and as many of the target as it has, up to that.

    With ``batch_size=None`` every batch is all the rows.
    """

    def __init__(
        self, source_labels: Sequence[np.ndarray], target_size: int, batch_size: int | None, balanced: bool, seed: int
    ) -> None:
        self.batch_size = batch_size
        self.source_sizes = [len(labels) for labels in source_labels]
        self.sources = [
            _BalancedDraws(labels, (seed, index + 1)) if balanced else _Passes(len(labels), (seed, index + 1))
            for index, labels in enumerate(source_labels)
        ]
        self.target = _Passes(target_size, (seed, 0))

    def draw(self, step: int) -> tuple[list[np.ndarray], np.ndarray]:
        """Row numbers for each source, and for the target."""
        if self.batch_size is None:
            return [np.arange(size) for size in self.source_sizes], np.arange(self.target.size)
        start, stop, n = step * self.batch_size, (step + 1) * self.batch_size, len(self.sources)
        sources = [source.read((start + i) // n, (stop + i) // n) for i, source in enumerate(self.sources)]
        size = min(self.batch_size, self.target.size)
        return sources, self.target.read(step * size, (step + 1) * size)
