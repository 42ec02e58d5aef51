"""A small network for windows of shape (channels, steps), and the augmentation that it is trained with."""

import numpy as np
import torch
from torch import Tensor, nn

from lightning_da.core.distributed import Group, row_span

_WIDTHS, _KERNEL = (32, 48, 64), 5
_POSITIONS = 64
"""About how many the first convolution leaves of a long window, so that the later ones cost the same for any length."""
_WARP, _GAIN = 0.2, 0.2
_FEWEST_STEPS, _EPOCHS, _MOST_STEPS = 300, 6, 3000
LEARNING_RATE = 3e-3


def training_steps(n_source: int, batch_size: int | None) -> int:
    return min(max(_FEWEST_STEPS, _EPOCHS * n_source // (batch_size or n_source)), _MOST_STEPS)


class CNN1D(nn.Module):
    """Three blocks of convolution, pooling, batch normalisation and ReLU, and then the mean over time.

    The input and the output are batch-normalised too, which by domain removes a sensor's gain and offset.
    """

    def __init__(self, channels: int, steps: int) -> None:
        super().__init__()
        stride, pool = max(1, round(steps / _POSITIONS)), 2
        if stride > 4:  # a filter for a waveform must be read at several phases
            stride, pool = stride // 2, 4
        first, second, third = _WIDTHS
        self.blocks = nn.Sequential(
            nn.BatchNorm2d(channels, affine=False),
            *_block(channels, first, 4 * stride + 1, stride, pool),
            *_block(first, second, _KERNEL, 1, 2),
            *_block(second, third, _KERNEL, 1, 1),
        ).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.output = nn.BatchNorm1d(third)

    def forward(self, windows: Tensor) -> Tensor:
        # As images of height 1, since only 2-D layers take the faster layout with the channels last.
        images = windows.transpose(1, 2).contiguous()[:, None].permute(0, 3, 1, 2)
        return self.output(self.blocks(images).mean((2, 3)))


def _block(inputs: int, outputs: int, kernel: int, stride: int, pool: int) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, (1, kernel), (1, stride), (0, kernel // 2), bias=False)
    pooling = [nn.MaxPool2d((1, pool), ceil_mode=True)] if pool > 1 else []
    return [convolution, *pooling, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


def augment_series(windows: Tensor, strength: float, key: tuple[int, ...], group: Group = None) -> Tensor:
    """Play each window a little faster or slower, shift it in time, and scale each channel's swing about its mean.

    Args:
        windows: This rank's part of the batch, of shape (n, channels, steps).
        strength: At 1 the speed changes by up to a fifth, the shift is up to a tenth of the window, and the gains have
            a deviation of a fifth. 0 changes nothing.
        key: Decides the draws for the whole batch, such as the seed, the step and the side.
    """
    (start, total), (count, channels, steps) = row_span(windows, group), windows.shape
    if strength == 0 or steps == 1:
        return windows
    random, own, last = np.random.default_rng(key), slice(start, start + count), steps - 1
    speed, shift = strength * _WARP * random.uniform(-1, 1, (2, total, 1, 1))[:, own]
    gains = np.exp(strength * _GAIN * random.standard_normal((total, channels, 1))[own])
    times = (np.arange(steps) - last / 2) * np.exp(speed) + (1 + shift) * last / 2
    times = last - np.abs(last - np.abs(times)).clip(max=last)  # mirrored at both ends
    before = times.astype(np.int64).clip(max=last - 1)
    indices = torch.from_numpy(before).to(windows.device).expand(-1, channels, -1)
    left, right = windows.gather(2, indices), windows[:, :, 1:].gather(2, indices)
    warped = left.lerp(right, torch.from_numpy(times - before).to(windows))
    return warped.mean(2, keepdim=True).lerp(warped, torch.from_numpy(gains).to(windows))
