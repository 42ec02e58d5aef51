"""The stages that hold what answers taught, as checkpoints store them."""

from typing import Any

import torch
from torch import Tensor, nn

from lightning_da.methods.auto.gaussian_processes import AnswerRegression

_LEAST_LOGIT = -7.0


class Correction(nn.Module):
    """What checkpoints of format 2 hold in place of an :class:`AnswerRegression`. It only predicts.

    It is a weighted average of members, each ``slope * reading + offset + process(row)``.
    """

    centre: Tensor
    unit: Tensor
    rows: Tensor
    duals: Tensor
    settings: Tensor
    """Each member's weight, slope and offset, and the variances of its constant, linear and local kernels."""
    picks: Tensor
    """Each member's reading."""

    def __init__(self) -> None:
        super().__init__()
        for name in ("centre", "unit", "rows", "duals", "settings", "picks"):
            self.register_buffer(name, torch.zeros(0))

    def forward(self, readings: Tensor, rows: Tensor) -> Tensor:
        scaled = (rows - self.centre) * self.unit
        products = scaled @ self.rows.T
        squares = scaled.square().sum(1, keepdim=True) + self.rows.square().sum(1) - 2 * products
        kernels = torch.cat([torch.ones_like(products), products, (-squares.clamp(min=0)).exp()], 1)
        weights, slopes, offsets = self.settings[:, :3, None, None].unbind(1)
        processes = kernels @ (self.settings[:, 3:, None, None] * self.duals[:, None]).flatten(1, 2)
        readings = readings[..., : self.duals.shape[2]]  # without the classes that later answers added
        if self.duals.shape[2] == 1:
            return (weights * (slopes * readings[self.picks] + offsets + processes)).sum(0)
        logits = slopes * readings.log_softmax(-1).clamp(min=_LEAST_LOGIT)[self.picks] + offsets + processes
        return (weights * logits.softmax(2)).sum(0).clamp(min=1e-12).log()


class Corrections(nn.ModuleList):
    """One for the answers of a fit, and one more for each later batch with answers. Loading follows their number."""

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        del self[:]
        while f"{(own := f'{prefix}{len(self)}.')}duals" in state_dict:
            self.append(correction := Correction() if f"{own}settings" in state_dict else AnswerRegression())
            for name, _ in list(correction.named_buffers()):
                owner, _, attribute = name.rpartition(".")
                setattr(correction.get_submodule(owner), attribute, state_dict[own + name].clone())
