"""The methods that map rows in closed form and then classify by 1-NN."""

import torch
from torch import Tensor

from lightning_da.data.datamodule import PairedDataModule
from lightning_da.errors import check_flag
from lightning_da.models.nearest_neighbour import NearestNeighbourModule
from lightning_da.models.subspaces import whole_domains


class ProjectionModule(NearestNeighbourModule):
    """A subclass supplies ``fit_map`` and ``embed``. Its baseline is 1-NN on the preprocessed rows."""

    def __init__(self, normalize: bool) -> None:
        super().__init__()
        check_flag("normalize", normalize)
        self.normalize = normalize

    def scaled(self, rows: Tensor) -> Tensor:
        """Rows of unit length, if ``normalize`` is set."""
        return torch.nn.functional.normalize(rows) if self.normalize else rows

    def fit_map(self, sources: list[Tensor], labels: list[Tensor], target: Tensor) -> None:
        """Fill the buffers that ``embed`` uses from float64 rows. They are cast to the model's type afterwards."""
        raise NotImplementedError

    def solve(self, data: PairedDataModule) -> None:
        *sources, target = whole_domains(data, self.device)
        self.fit_map(sources, [labels.to(self.device) for labels in data.source_labels], target)
        self.to(self.dtype)
        super().solve(data)

    def baseline(self) -> NearestNeighbourModule:  # type: ignore[override]
        return NearestNeighbourModule()
