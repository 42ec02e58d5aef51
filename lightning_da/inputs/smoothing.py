"""The steps that chemometricians apply to each spectrum: SNV and Savitzky-Golay."""

import re

import numpy as np
import torch
from torch import Tensor, nn

from lightning_da.core.errors import InputError

SAVGOL = re.compile(r"savgol(?:_d([12]))?(?:_w([0-9]{1,3}))?")
_WINDOW, _ORDER = 11, 2


class NormalVariate(nn.Module):
    """Each row less its mean, over its sample deviation (Barnes et al. 1989)."""

    def forward(self, rows: Tensor, domain: int) -> Tensor:
        centred = rows - rows.mean(1, keepdim=True)
        deviation = (centred.square().sum(1, keepdim=True) / max(1, rows.shape[1] - 1)).sqrt()
        return centred / torch.where(deviation > 0, deviation, 1)


class SavitzkyGolay(nn.Module):
    """The value, or a derivative per column, of a parabola fitted round each column. The ends use the last window."""

    weights: Tensor

    def __init__(self, name: str, width: int) -> None:
        super().__init__()
        derivative, window = savgol_settings(name)
        if window % 2 == 0 or not _ORDER < window <= width:
            raise InputError(f"The window of {name} must be odd, from 3 to the number of columns, {width}.")
        places = np.arange(window) - window // 2
        polynomials = np.linalg.pinv(np.vander(places, _ORDER + 1, increasing=True))
        weights = np.polynomial.polynomial.polyval(places, np.polynomial.polynomial.polyder(polynomials, derivative))
        self.register_buffer("weights", torch.from_numpy(weights), persistent=False)

    def forward(self, rows: Tensor, domain: int) -> Tensor:
        """By plain sums, as a GPU may convolve or multiply matrices in TF32, whose noise swamps a derivative."""
        weights, window = self.weights.to(rows.dtype), len(self.weights)
        half, width = window // 2, rows.shape[1] - window + 1
        middle = rows[:, :width] * weights[0, half]
        for place in range(1, window):
            middle = middle + rows[:, place : place + width] * weights[place, half]
        first, last = rows[:, :window, None] * weights[:, :half], rows[:, -window:, None] * weights[:, -half:]
        return torch.cat([first.sum(1), middle, last.sum(1)], 1)


def savgol_settings(name: str) -> tuple[int, int]:
    """The derivative and the window that a name such as ``savgol_d1_w15`` asks for."""
    derivative, window = SAVGOL.fullmatch(name).groups()  # type: ignore[union-attr]
    return int(derivative or 0), int(window or _WINDOW)
