"""The methods that map rows in closed form and then classify by 1-NN."""

import math

import torch
from torch import Tensor

from lightning_da.core.errors import check_flag
from lightning_da.core.memory import check_memory
from lightning_da.data.training_data import TrainingData
from lightning_da.methods.base import Method
from lightning_da.methods.nearest_neighbour import NearestNeighbour, source_bank
from lightning_da.methods.neighbours import NeighbourBank


def whole_domains(data: TrainingData, device: torch.device) -> list[Tensor]:
    """Each source's preprocessed rows and then the target's, as float64 matrices."""
    n, d = sum(data.schema.source_sizes) + data.schema.target_size, math.prod(data.schema.row_shape)
    check_memory(
        8 * 4 * (n * d + min(n, d) ** 2),  # about four float64 copies of the rows, and of their square matrix
        f"A closed-form solution for {n} rows of {d} features",
        "Use a model that trains on batches, such as model=dsf data.batch_size=256.",
        device,
    )
    return [rows.all().flatten(1).to(device, torch.float64) for rows in (*data.sources, data.target)]


class Projection(Method):
    """A subclass supplies ``fit_map`` and ``embed``. Its baseline is 1-NN on the preprocessed rows."""

    def __init__(self, normalize: bool) -> None:
        super().__init__()
        check_flag("normalize", normalize)
        self.normalize = normalize

    def build(self) -> None:
        self.bank = NeighbourBank()

    def classify(self, features: Tensor) -> Tensor:
        return self.bank(features)

    def scaled(self, rows: Tensor) -> Tensor:
        """Rows of unit length, if ``normalize`` is set."""
        return torch.nn.functional.normalize(rows) if self.normalize else rows

    def fit_map(self, sources: list[Tensor], labels: list[Tensor], target: Tensor) -> None:
        """Fill the buffers that ``embed`` uses from float64 rows. They are cast to the model's type afterwards."""
        raise NotImplementedError

    def solve(self, data: TrainingData) -> None:
        *sources, target = whole_domains(data, self.device)
        self.fit_map(sources, [labels.to(self.device) for labels in data.source_labels], target)
        self.to(self.dtype)
        self.bank.fill(*source_bank(self, data, None))

    def baseline(self) -> NearestNeighbour:
        return self.sibling(NearestNeighbour)()
