"""Random convolution kernels, after MiniRocket (Dempster, Schmidt and Webb 2021).

A kernel has nine taps, with the weight 2 at three of them and -1 at the others. So its output is three times the sum
of three taps less the sum of all nine, and needs no multiplication. The work is done in 16-bit integers: twice as many
fit a vector register, and no rounding can move an output across its bias in another batch or on another device.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, cycle, pairwise
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from lightning_da.inputs.series_features.channels import lengths_of, repeated

_TAPS, _REACH = 9, 4
_MIDDLES = range(1, _TAPS - 1)
"""The kernels form groups by the middle one of their three taps of weight 2."""
_SIZES = [middle * (_TAPS - 1 - middle) for middle in _MIDDLES]
_GROUPS = [slice(*span) for span in pairwise(accumulate(_SIZES, initial=0))]
N_KERNELS = sum(_SIZES)
_MOST_LAYERS, _MOST_MIXED = 8, 9
_LARGEST = torch.iinfo(torch.int16).max
_LIMIT = _LARGEST // 12
"""The largest input whose output fits 16 bits, as the sizes of a kernel's weights sum to 12."""
_RANGE = 8
"""Inputs are clipped at so many of the sources' deviations within a window."""
_BIAS_STEPS = 2**16
_CACHED_STEPS, _DEVICE_STEPS = 2**16, 2**19
"""The steps of all the windows that are worked on together, on a CPU and elsewhere."""
_FEWEST_POSITIONS = 100
"""A wide kernel is placed at every second, fourth, ... step only while a typical window keeps so many."""
_MOST_WINDOWS = 512
_LANES = 128
"""Sums are fastest in a multiple of so many columns."""


class Kernels(nn.Module):
    """Each feature is the share of a window's steps at which one dilated kernel's output exceeds one bias.

    Args:
        dilations: The steps between a kernel's taps, for each of a few layers that run side by side.
        strides: The steps from one position of a kernel to the next. Each divides its layer's dilation.
        mixes: The weights with which each group of kernels sums the channels, of shape (layers, 7, channels). With
            one channel all groups read the same, and the shape is (layers, 1, 1).
        biases: Of shape (layers, biases, 84).
    """

    mixes: Tensor
    biases: Tensor

    def __init__(self, dilations: Sequence[int], strides: Sequence[int], mixes: Any, biases: Any) -> None:
        super().__init__()
        self.dilations, self.strides = list(dilations), list(strides)
        self.register_buffer("mixes", torch.as_tensor(mixes, dtype=torch.float64), persistent=False)
        # In 32 bits, as DDP cannot broadcast a buffer of 16.
        self.register_buffer("biases", torch.as_tensor(biases, dtype=torch.int32), persistent=False)

    @classmethod
    def fit(cls, windows: Tensor, n_features: int, random: torch.Generator) -> Self:
        """About ``n_features``, for scaled windows of shape (n, channels, steps) that are padded with NaN.

        The dilations grow exponentially until a kernel spans a typical window. Each bias is the kernel's output at a
        random step of a random window, so the biases follow the outputs' distribution.
        """
        typical = int(lengths_of(windows).median())
        widest = max(1.0, (typical - 1) / (_TAPS - 1))
        n_layers = min(_MOST_LAYERS, n_features // N_KERNELS)
        dilations = [int(widest ** (layer / max(1, n_layers - 1)) + 1e-6) for layer in range(n_layers)]
        strides = [1 << (min(each // 2, typical // _FEWEST_POSITIONS) // 2).bit_length() for each in dilations]
        dilations = [each - each % stride for each, stride in zip(dilations, strides, strict=True)]
        deviations = (windows - windows.nanmean(2, keepdim=True)).square().nanmean((0, 2)).sqrt()
        gains = torch.where(deviations > 1e-6, 1 / deviations, 1) * _LIMIT / _RANGE
        shape = n_layers, round(n_features / (n_layers * N_KERNELS)), N_KERNELS
        kernels = cls(dilations, strides, _random_mixes(n_layers, len(gains), random) * gains, torch.zeros(shape))

        chosen = torch.randperm(len(windows), generator=random)[: max(2, _BIAS_STEPS // typical)]
        layers = kernels._layers(repeated(windows[chosen])[:, :, :typical])
        for layer, biases in zip(layers, kernels.biases, strict=True):
            for group, outputs in _convolve(*layer):
                places = torch.randint(outputs[0].numel(), (len(outputs), len(biases)), generator=random)
                biases[:, group] = outputs.flatten(1).gather(1, places).T
        return kernels

    def plain(self) -> dict[str, Any]:
        """The constructor's arguments."""
        tensors = {"mixes": self.mixes.tolist(), "biases": self.biases.tolist()}
        return {"dilations": self.dilations, "strides": self.strides} | tensors

    def forward(self, windows: Tensor) -> Tensor:
        """From scaled windows of one length, of shape (n, channels, steps), to features of shape (n, features)."""
        most = (_CACHED_STEPS if windows.is_cpu else _DEVICE_STEPS) // windows.shape[2]
        features = windows.new_empty(len(windows), self.biases.numel(), dtype=torch.float32)
        size = min(_MOST_WINDOWS, 1 << (most // 2).bit_length())
        for part, own in zip(windows.split(size), features.split(size), strict=True):
            spare = -len(part) % min(_LANES // 4, 1 << (len(part) - 1).bit_length())  # few folds then fill the lanes
            layers = zip(self._layers(pad(part, (0, 0, 0, 0, 0, spare))), self.biases.short(), strict=True)
            own.copy_(torch.cat([_shares_above(*layer, biases) for layer, biases in layers]).T[: len(part)])
        return features

    def _layers(self, windows: Tensor) -> Iterator[tuple[Tensor, int]]:
        """For each layer, the steps that it reads as integers of shape (groups, padded steps, n), and its dilation.

        Each window is centred with its padding. That keeps it within the range, and changes no output, since a
        kernel's weights sum to 0.
        """
        means = windows.mean(2, keepdim=True)
        centred = torch.cat([windows - means, -means], 2).permute(1, 2, 0).contiguous()
        for mixes, dilation, stride in zip(self.mixes, self.dilations, self.strides, strict=True):
            mixed = torch.tensordot(mixes, centred, 1).round_().clamp_(-_LIMIT, _LIMIT).to(torch.int16)
            padding = mixed[:, -1:].expand(-1, _REACH * dilation // stride, -1)
            yield torch.cat([padding, mixed[:, :-1:stride], padding], 1), dilation // stride


def _convolve(signals: Tensor, dilation: int) -> Iterator[tuple[slice, Tensor]]:
    """Each group of kernels with its outputs, of shape (kernels, steps, n). The next group overwrites them."""
    steps, n = signals.shape[1] - 2 * _REACH * dilation, signals.shape[2]
    first, second, third = signals.unfold(1, steps + 6 * dilation, dilation).transpose(2, 3).unbind(1)
    first, second, third = (first + second + third).unfold(1, steps, 3 * dilation).transpose(2, 3).unbind(1)
    totals, tripled = first + second + third, (3 * signals).unfold(1, steps, dilation).transpose(2, 3)
    outputs = signals.new_empty(max(_SIZES), steps, n)
    for group, middle, taps, total in zip(_GROUPS, _MIDDLES, cycle(tripled), cycle(totals), strict=False):
        own, pairs = outputs[: group.stop - group.start], taps[:middle] + (taps[middle] - total)
        torch.add(pairs[:, None], taps[middle + 1 :], out=own.view(middle, -1, steps, n))
        yield group, own


def _shares_above(signals: Tensor, dilation: int, biases: Tensor) -> Tensor:
    """The share of the steps at which each kernel's output exceeds each of its biases, of shape (biases * 84, n).

    torch is fastest where a comparison's result has its inputs' type, and where a sum runs down wide columns. So the
    steps are folded into columns, of which none can overflow, and those are summed last.
    """
    steps, n = signals.shape[1] - 2 * _REACH * dilation, signals.shape[2]
    folds = max(math.lcm(n, _LANES) // n, math.ceil(steps / _LARGEST))
    exceeds = signals.new_zeros(max(_SIZES), math.ceil(steps / folds), folds * n)
    counts = signals.new_empty(*biases.shape, folds * n)
    for group, outputs in _convolve(signals, dilation):
        folded = exceeds[: len(outputs)]
        unfolded = folded.view(len(outputs), -1, n)[:, :steps]
        for bias, count in zip(biases[:, group, None, None], counts[:, group], strict=True):
            torch.gt(outputs, bias, out=unfolded)
            torch.sum(folded, 1, dtype=torch.int16, out=count)
    return counts.view(-1, folds, n).sum(1, dtype=torch.int16 if steps <= _LARGEST else torch.int64).float() / steps


def _random_mixes(n_layers: int, n_channels: int, random: torch.Generator) -> Tensor:
    """Weights of unit length on a few channels. The channels are dealt out, so that none is overlooked."""
    n_groups = len(_MIDDLES) if n_channels > 1 else 1
    mixes, deck = torch.zeros(n_layers * n_groups, n_channels, dtype=torch.float64), list[int]()
    sizes = (min(n_channels, _MOST_MIXED) + 1) ** torch.rand(len(mixes), generator=random)
    for mix, size in zip(mixes, sizes.long().tolist(), strict=True):
        if len(deck) < size:
            deck = list(dict.fromkeys([*deck, *torch.randperm(n_channels, generator=random).tolist()]))
        mix[deck[:size]], deck = size**-0.5, deck[size:]
    return mixes.view(n_layers, n_groups, n_channels)
