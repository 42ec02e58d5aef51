"""From a network's last hidden layer to its outputs."""

from torch import Tensor, nn


class Head(nn.Linear):
    """A linear map.

    With ``residual_speed``, the source's outputs in training also get a two-layer residual of themselves, which
    learns at that share of the network's rate. Prediction leaves it out (Long et al. 2016).
    """

    def __init__(self, in_features: int, out_features: int, residual_speed: float | None = None) -> None:
        super().__init__(in_features, out_features)
        self.residual_speed = residual_speed
        self.residual: nn.Sequential | None = None
        if residual_speed is not None:
            last = nn.Linear(out_features, out_features)
            for parameter in last.parameters():
                nn.init.zeros_(parameter)  # the two classifiers start out the same
            self.residual = nn.Sequential(nn.Linear(out_features, out_features), nn.ReLU(), last)

    def for_source(self, features: Tensor) -> Tensor:
        outputs = self(features)
        return outputs if self.residual is None else outputs + self.residual(outputs)
