"""A table that holds numbers only."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lightning_da.core.errors import cell


@dataclass
class Matrix:
    place: object
    """What messages call it."""
    values: np.ndarray
    """Or :class:`SparseRows`, which reads like one."""
    names: list[str] | None = None
    row_numbers: np.ndarray | None = None
    """Where each row is in its file, counting from 1; by default its position."""

    def __len__(self) -> int:
        return len(self.values)

    def cell(self, row: int, position: int) -> str:
        number = row + 1 if self.row_numbers is None else self.row_numbers[row]
        return cell(self.place, number, self.names[position] if self.names else position + 1)

    def pick(self, positions: Sequence[int]) -> "Matrix":
        """With all its columns in their order it is not copied, so a memory map stays on disk."""
        if self.names is None or list(positions) == list(range(len(self.names))):
            return self
        return replace(self, values=self.values[:, positions], names=[self.names[i] for i in positions])
