"""Statistics and spectra of scaled windows. Each function takes (n, channels, steps) and gives (n, features).

The number of features depends on the channels alone, so windows of any length can be compared.
"""

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool1d

_QUANTILES = (0.0, 0.1, 0.25, 0.5, 0.75, 0.9, 1.0)
_BANDS, _SEGMENTS, _FRAMES, _OUTLINE = 16, 8, 6, 32
_MANY_CHANNELS = 16
"""Beyond so many, spectrograms get coarser, so that a window keeps to a few thousand features."""
_FLOOR = 1e-3
"""In the sources' deviations. Less variation than this counts as none."""


def summaries(windows: Tensor) -> Tensor:
    """Each channel's mean, spread and quantiles, the same of its changes, its band powers and its segments' means."""
    changes = windows.diff(dim=2, prepend=windows[:, :, :1])
    parts = [_distribution(windows), _distribution(changes), _band_powers(windows, _BANDS)]
    return torch.cat([*parts, adaptive_avg_pool1d(windows, _SEGMENTS)], 2).flatten(1)


def standardised(windows: Tensor) -> Tensor:
    """Each channel of each window with a mean of 0 and a deviation of 1, which leaves only its shape."""
    centred = windows - windows.mean(2, keepdim=True)
    return centred / (_deviation(centred) + _FLOOR**2)


def spectrograms(windows: Tensor) -> Tensor:
    """The band powers in a few half-overlapping frames of each channel, and the channel's smoothed outline."""
    _, n_channels, steps = windows.shape
    coarser = 1 if n_channels <= _MANY_CHANNELS else 2
    n_frames, width = _FRAMES // coarser, max(1, 2 * steps // (_FRAMES // coarser + 1))
    starts = torch.linspace(0, steps - width, n_frames, device=windows.device).round().long()
    frames = windows.unfold(2, width, 1)[:, :, starts]
    outline = adaptive_avg_pool1d(windows, _OUTLINE // coarser**2)
    return torch.cat([_band_powers(frames, _BANDS // coarser).flatten(2), outline], 2).flatten(1)


def _deviation(centred: Tensor) -> Tensor:
    return centred.square().mean(-1, keepdim=True).sqrt()


def _distribution(windows: Tensor) -> Tensor:
    mean, ranks = windows.mean(2, keepdim=True), [round(share * (windows.shape[2] - 1)) for share in _QUANTILES]
    return torch.cat([mean, (_deviation(windows - mean) + _FLOOR).log(), windows.sort(2).values[:, :, ranks]], 2)


def _band_powers(signals: Tensor, n_bands: int) -> Tensor:
    """The log of the mean periodogram, along the last axis, in bands whose edges are spaced quadratically."""
    steps, dtype, device = signals.shape[-1], signals.dtype, signals.device
    taper = torch.hann_window(steps + 2, periodic=False, dtype=dtype, device=device)[1:-1]
    spectrum = torch.fft.rfft((signals - signals.mean(-1, keepdim=True)) * taper)
    edges = steps / 2 * torch.linspace(0, 1, n_bands + 1, dtype=dtype, device=device).square()
    bins = torch.arange(spectrum.shape[-1], dtype=dtype, device=device)[:, None]
    overlaps = (torch.minimum(bins + 0.5, edges[1:]) - torch.maximum(bins - 0.5, edges[:-1])).clamp(min=0)
    powers = (spectrum.real.square() + spectrum.imag.square()) / steps
    return (powers @ (overlaps / overlaps.sum(0)) + _FLOOR**2).log()
