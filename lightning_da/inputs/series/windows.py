"""Rows that are pieces of a signal."""

import dataclasses
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import torch
from torch.utils.data import Dataset


@dataclass(eq=False)
class Windows(Dataset[Any]):
    """Reads like a float32 array of shape (windows, channels, steps). Windows that overlap share their memory.

    A window that is shorter than ``steps`` is padded at its end with NaN, and has no NaN anywhere else.
    """

    signal: np.ndarray
    """All the recordings end to end, of shape (their steps, channels)."""
    starts: np.ndarray
    lengths: np.ndarray
    steps: int
    channels: list[str] | None = None
    spans: dict[str, np.ndarray] = field(default_factory=dict)
    """For windows of a log, the columns that say where each is: its recording, its ``start`` and its ``end``."""

    @classmethod
    def whole(cls, signal: np.ndarray, lengths: np.ndarray, channels: list[str] | None = None) -> Self:
        """One window for each recording."""
        return cls(signal, np.cumsum(lengths) - lengths, lengths, int(lengths.max()), channels)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """They have the same channels. A column of spans that some lack is empty there."""
        if len(parts) == 1:
            return parts[0]
        names = dict.fromkeys(name for part in parts for name in part.spans)
        offsets = np.cumsum([0, *(len(part.signal) for part in parts[:-1])])
        return cls(
            np.concatenate([part.signal for part in parts]),
            np.concatenate([part.starts + offset for part, offset in zip(parts, offsets, strict=True)]),
            np.concatenate([part.lengths for part in parts]),
            max(part.steps for part in parts),
            parts[0].channels,
            {
                name: np.concatenate([part.spans.get(name, np.full(len(part), "", object)) for part in parts])
                for name in names
            },
        )

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self), self.signal.shape[1], self.steps

    @property
    def channel_names(self) -> list[str]:
        """Nameless channels are numbered from 1."""
        return self.channels or [f"channel {number + 1}" for number in range(self.shape[1])]

    def __getitem__(self, index: Any) -> Any:
        """One window as a tensor, as a Dataset gives it; or several as an array."""
        if isinstance(index, int | np.integer):
            return torch.from_numpy(self.read(np.array([index]))[0])
        return self.read(index)

    def read(self, indices: np.ndarray | slice) -> np.ndarray:
        offsets, lengths = np.arange(self.steps), self.lengths[indices][:, None]
        values = self.signal.take(self.starts[indices][:, None] + np.minimum(offsets, lengths - 1), axis=0)
        values[offsets >= lengths] = np.nan
        return np.ascontiguousarray(values.transpose(0, 2, 1))

    def part(self, indices: np.ndarray) -> Self:
        spans = {name: values[indices] for name, values in self.spans.items()}
        return dataclasses.replace(self, starts=self.starts[indices], lengths=self.lengths[indices], spans=spans)

    def unpadded(self) -> tuple[np.ndarray, np.ndarray]:
        """A signal of these windows end to end, and their lengths."""
        offsets = np.arange(self.lengths.sum()) - np.repeat(np.cumsum(self.lengths) - self.lengths, self.lengths)
        return self.signal[np.repeat(self.starts, self.lengths) + offsets], self.lengths

    def with_steps(self, steps: int) -> Self:
        """Padded or cut off to that many."""
        return dataclasses.replace(self, lengths=np.minimum(self.lengths, steps), steps=steps)

    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr(self.channels).encode())
        for values in (self.signal, self.starts.astype(np.int64), self.lengths.astype(np.int64)):
            digest.update(np.ascontiguousarray(values).data)
        return digest.hexdigest()
