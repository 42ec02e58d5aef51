"""Scaling each channel of a series by the sources' statistics."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from lightning_da.inputs.series.windows import Windows

_SAMPLE_VALUES, _FEWEST_SAMPLED, _MOST_SAMPLED = 2**22, 16, 20_000
_TAIL = 0.001
"""The share of a channel's values, at each end, that may be glitches and so must not set its scale."""
_LARGEST = 1e6
"""In deviations. Its fourth power still fits a float32."""


def sample_windows(sources: Sequence[Windows], at_most: int = _MOST_SAMPLED) -> Tensor:
    """Evenly spaced windows of all the sources, of shape (n, channels, steps), padded with NaN."""
    _, n_channels, _ = sources[0].shape
    steps = max(int(each.lengths.max()) for each in sources)
    size = min(at_most, max(_FEWEST_SAMPLED, _SAMPLE_VALUES // (n_channels * steps)))
    share = min(1, size / sum(map(len, sources)))
    chosen = (np.linspace(0, len(each) - 1, int(np.ceil(share * len(each)))).round().astype(int) for each in sources)
    parts = [each.with_steps(steps).read(indices) for each, indices in zip(sources, chosen, strict=True)]
    return torch.from_numpy(np.concatenate(parts))


def lengths_of(windows: Tensor) -> Tensor:
    """The number of steps before each window's padding."""
    return windows[:, 0].isnan().logical_not().sum(1)


def repeated(windows: Tensor) -> Tensor:
    """With each window repeated from its start in place of its padding, so that its length shifts no average."""
    steps = torch.arange(windows.shape[2], device=windows.device) % lengths_of(windows).clamp(min=1)[:, None]
    return windows.gather(2, steps[:, None].expand_as(windows))


class ChannelScaling(nn.Module):
    """``(windows - mean) * gain``, with one of each for a channel. Padding stays NaN.

    A channel that never varies in the sources has a gain of 0: what another value means there was never shown.
    """

    mean: Tensor
    gain: Tensor

    def __init__(self, mean: Sequence[float], gain: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean, dtype=torch.float64), persistent=False)
        self.register_buffer("gain", torch.tensor(gain, dtype=torch.float64), persistent=False)

    @classmethod
    def fit(cls, sources: Sequence[Windows]) -> Self:
        means, gains = [], []
        for channel in sample_windows(sources).unbind(1):
            values = channel[~channel.isnan()].double().numpy()
            low, high = np.quantile(values, [_TAIL, 1 - _TAIL], method="nearest")
            usual = values.clip(low, high) if high > low else values
            means.append(float(usual.mean()))
            gains.append(1 / float(usual.std()) if np.ptp(usual) else 0.0)
        return cls(means, gains)

    def plain(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return {"mean": self.mean.tolist(), "gain": self.gain.tolist()}

    def forward(self, windows: Tensor) -> Tensor:
        scaled = (windows - self.mean[:, None]) * self.gain[:, None]
        return scaled.clamp(-_LARGEST, _LARGEST).to(windows.dtype)
