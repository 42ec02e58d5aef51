"""The pipeline's step for single columns that broke after the model was fitted. It acts on the target alone."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from lightning_da.inputs.feature_owners import Owner


class Unit(NamedTuple):
    """``values * gain + offset`` are in the unit that the model takes."""

    gain: float = 1.0
    offset: float = 0.0

    def convert(self, values: Any) -> Any:
        return values * self.gain + self.offset

    def inverse(self) -> "Unit":
        return Unit(1 / self.gain, -self.offset / self.gain)

    def then(self, other: "Unit") -> "Unit":
        return Unit(self.gain * other.gain, other.convert(self.offset))


@dataclass
class Repairs:
    """Features are given by their numbers."""

    units: dict[int, Unit] = field(default_factory=dict)
    left_out: dict[int, float] = field(default_factory=dict)
    """Each with a usual value, which it has while the rows are scaled."""
    weights: list[list[float]] = field(default_factory=list)
    """Then a linear regression on the scaled row takes its place. These are of shape (features + 1, left out)."""
    flags: list[int] = field(default_factory=list)
    """Those that mark the gaps of the converted feature before them."""

    @classmethod
    def of(cls, plain: dict[str, Any]) -> Self:
        units = {feature: Unit(*unit) for feature, unit in plain["units"]}
        return cls(units, dict(plain["left_out"]), plain["weights"], plain["flags"])

    def plain(self) -> dict[str, Any]:
        units = [[feature, list(unit)] for feature, unit in self.units.items()]
        return vars(self) | {"units": units, "left_out": list(map(list, self.left_out.items()))}

    def unit(self, feature: int) -> Unit:
        return self.units.get(feature, Unit())

    def converted_columns(self, owners: list[Owner]) -> dict[str, str]:
        """A sentence for each, by the column's name."""
        sentences = {}
        for feature, unit in self.units.items():
            owner = owners[feature]
            offset = owner.as_given(unit.convert(owner.as_feature(0.0)))
            steps = [f"multiplied by {unit.gain:.6g}"] if not np.isclose(unit.gain, 1) else []
            steps += [f"moved by {offset:+.6g}"] if abs(offset) > 1e-9 * abs(owner.as_given(0.0)) else []
            if feature not in self.left_out:
                sentences[owner.column] = f'"{owner.column}" is in another unit, so it is {" and ".join(steps)}.'
        return sentences

    def left_out_columns(self, owners: list[Owner]) -> dict[str, str]:
        """Likewise."""
        why = "is empty, stuck or far out of range in nearly all rows, so it is left out."
        return {owners[feature].column: f'"{owners[feature].column}" {why}' for feature in self.left_out}

    def rewritten(self, values: np.ndarray, earlier: "Repairs") -> np.ndarray:
        """``values``, whose last axis runs over the features, from the units of an ``earlier`` target to this one's."""
        values = np.array(values, np.float64)
        for feature in {*self.units, *earlier.units}:
            values[..., feature] = (
                earlier.unit(feature).then(self.unit(feature).inverse()).convert(values[..., feature])
            )
        return values


class Repairing(nn.Module):
    gain: Tensor
    offset: Tensor
    is_flag: Tensor
    is_left_out: Tensor
    positions: Tensor
    """Of each feature among those that are left out."""
    weights: Tensor

    def __init__(self, repairs: Repairs, width: int) -> None:
        super().__init__()
        units = repairs.units | {feature: Unit(0, value) for feature, value in repairs.left_out.items()}
        gain, offset = torch.tensor([units.get(feature, Unit()) for feature in range(width)], dtype=torch.float64).T
        features, left_out = torch.arange(width), torch.tensor(list(repairs.left_out), dtype=torch.int64)
        buffers = {
            "gain": gain.clone(),
            "offset": offset.clone(),
            "is_flag": torch.isin(features, torch.tensor(repairs.flags)),
            "is_left_out": torch.isin(features, left_out),
            "positions": torch.zeros_like(features).index_copy(0, left_out, torch.arange(len(left_out))),
            "weights": torch.tensor(repairs.weights, dtype=torch.float64),
        }
        for name, values in buffers.items():
            self.register_buffer(name, values, persistent=False)

    def converted(self, filled: Tensor, given: Tensor) -> Tensor:
        """The encoder's flags go by the source's unit, so they are set anew from the cells that were filled."""
        gaps = (filled != given).to(filled.dtype).roll(1, 1)
        return torch.where(self.is_flag, gaps, (filled.double() * self.gain + self.offset).to(filled.dtype))

    def imputed(self, scaled: Tensor) -> Tensor:
        if len(self.weights) == 0:
            return scaled
        weights = self.weights.to(scaled.dtype)
        return torch.where(self.is_left_out, (scaled @ weights[:-1] + weights[-1])[:, self.positions], scaled)
