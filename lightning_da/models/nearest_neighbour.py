"""No adaptation: 1-NN on the preprocessed features."""

import torch
from torch import Tensor

from lightning_da.data.datamodule import PairedDataModule
from lightning_da.models.closed_form import ClosedFormModule
from lightning_da.models.neighbours import NeighbourBank


class NearestNeighbourModule(ClosedFormModule):
    """Gives each row the label of the nearest source row. It is the baseline of the projection methods."""

    def build(self) -> None:
        self.bank = NeighbourBank()

    def solve(self, data: PairedDataModule) -> None:
        features = torch.cat([self.embed_domain(data, index) for index in range(len(data.sources))])
        self.bank.fill(features, torch.cat(data.source_labels))

    def embed(self, rows: Tensor, domain: int) -> Tensor:
        return rows.flatten(1)

    def classify(self, features: Tensor) -> Tensor:
        return self.bank(features)

    def baseline(self) -> None:
        return None
