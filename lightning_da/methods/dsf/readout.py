"""DSF's prediction of values: the ridge regression of its discriminant term."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad


class Readout(nn.Module):
    """Keeps the sums of squares and products, so that it can take more rows later."""

    sums: Tensor
    weight: Tensor

    def __init__(self, ridge: float) -> None:
        super().__init__()
        self.ridge = ridge
        for name in ("sums", "weight"):
            self.register_buffer(name, torch.zeros(0))

    def fill(self, features: Tensor, values: Tensor, weights: Tensor | None = None) -> None:
        self.sums = features.new_zeros(())
        self.add(features, values, weights)

    def add(self, features: Tensor, values: Tensor, weights: Tensor | None = None) -> None:
        rows = pad(features.double(), (1, 0), value=1.0)
        weighted = rows if weights is None else rows * weights[:, None].to(rows)
        sums = self.sums + weighted.T @ torch.cat([rows, values[:, None].to(rows)], 1)
        penalty = self.ridge * sums[0, 0] * torch.eye(len(sums)).to(sums)
        self.sums = sums.to(features)
        self.weight = torch.linalg.solve(sums[:, :-1] + penalty, sums[:, -1:]).to(features)

    def forward(self, features: Tensor) -> Tensor:
        return features @ self.weight[1:] + self.weight[0]
