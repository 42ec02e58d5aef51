"""Random convolution kernels, after MiniRocket (Dempster, Schmidt and Webb 2021)."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from lightning_da.inputs.series_features.channels import lengths_of

_TAPS = 9
_TRIPLES = list(itertools.combinations(range(_TAPS), 3))
N_KERNELS = len(_TRIPLES)
"""Each has the weight 2 at three of its nine taps, and -1 at the others."""
_MOST_DILATIONS, _GROUPS, _MOST_MIXED = 8, 12, 9
_GRID = 2.0**12
"""Windows are rounded to whole multiples of its inverse. The convolution then adds whole numbers, which is exact in
any order, so no output falls on the other side of its bias in another batch or on another device."""
_CACHED_STEPS = 1024
"""The outputs for so many steps stay in the processor's cache while they are compared with each bias."""


class Kernels(nn.Module):
    """Each feature is the share of a window's steps at which one dilated kernel's output exceeds one bias.

    For each dilation the 84 kernels are dealt into groups, and each group reads the sum of a few channels.

    Args:
        dilations: The steps between a kernel's taps, for each of a few layers that run side by side.
        mixes: 1 where a group reads a channel, of shape (layers, groups, channels).
        orders: The order in which the kernels are dealt, of shape (layers, 84).
        biases: In units of the grid, of shape (layers, biases, 84).
    """

    mixes: Tensor
    orders: Tensor
    biases: Tensor
    weights: Tensor

    def __init__(self, dilations: Sequence[int], mixes: Any, orders: Any, biases: Any) -> None:
        super().__init__()
        self.dilations = list(dilations)
        self.register_buffer("mixes", torch.as_tensor(mixes, dtype=torch.float32), persistent=False)
        self.register_buffer("orders", torch.as_tensor(orders), persistent=False)
        self.register_buffer("biases", torch.as_tensor(biases, dtype=torch.float32), persistent=False)
        weights = torch.full((N_KERNELS, _TAPS), -1.0, dtype=torch.float32).scatter(1, torch.tensor(_TRIPLES), 2.0)
        self.register_buffer("weights", weights[self.orders].unflatten(1, (self.mixes.shape[1], -1)), persistent=False)

    @classmethod
    def fit(cls, windows: Tensor, n_features: int, random: torch.Generator) -> Self:
        """About ``n_features``, for scaled windows of shape (n, channels, steps) that are padded with NaN.

        The dilations grow exponentially until a kernel spans a typical window. Each bias is the kernel's output at a
        random step of a random window, so the biases follow the outputs' distribution.
        """
        lengths, n_channels = lengths_of(windows), windows.shape[1]
        widest = max(1.0, (lengths.median().item() - 1) / (_TAPS - 1))
        n_layers = max(1, min(_MOST_DILATIONS, n_features // N_KERNELS))
        dilations = [int(widest ** (layer / max(1, n_layers - 1)) + 1e-6) for layer in range(n_layers)]
        n_groups, n_biases = _GROUPS if n_channels > 1 else 1, max(1, round(n_features / (n_layers * N_KERNELS)))
        sizes = 2 ** (torch.rand(n_layers, n_groups, 1, generator=random) * math.log2(min(n_channels, _MOST_MIXED) + 1))
        mixes = torch.rand(n_layers, n_groups, n_channels, generator=random).argsort(2) < sizes.floor()
        orders = torch.rand(n_layers, N_KERNELS, generator=random).argsort(1)
        kernels = cls(dilations, mixes, orders, torch.zeros(n_layers, n_biases, N_KERNELS))

        whole = pad(_on_grid(windows.nan_to_num()), (0, 1))  # taps outside a window read this last step
        for layer, dilation in enumerate(dilations):
            rows = torch.randint(len(windows), (n_biases, N_KERNELS, 1), generator=random)
            centres = (torch.rand(rows.shape, generator=random) * lengths[rows]).long()
            steps = centres + dilation * (torch.arange(_TAPS) - _TAPS // 2)
            taps = whole[rows, :, steps.where((steps >= 0) & (steps < lengths[rows]), -1)]
            own_mixes = kernels.mixes[layer].repeat_interleave(N_KERNELS // n_groups, 0)
            outputs = torch.einsum("bktc,kc,kt->bk", taps, own_mixes, kernels.weights[layer].flatten(0, 1))
            kernels.biases[layer] = outputs
        return kernels

    def plain(self) -> dict[str, Any]:
        """The constructor's arguments."""
        parts = {"mixes": self.mixes.int(), "orders": self.orders, "biases": self.biases}
        return {"dilations": self.dilations} | {name: part.tolist() for name, part in parts.items()}

    def forward(self, windows: Tensor) -> Tensor:
        """From scaled windows of one length, of shape (n, channels, steps), to features of shape (n, features)."""
        steps = windows.shape[2]
        size = max(1, _CACHED_STEPS // steps) if windows.is_cpu else len(windows)
        return torch.cat([self._counts(part) for part in _on_grid(windows).split(size)]) / steps

    def _counts(self, windows: Tensor) -> Tensor:
        (n, _, steps), (n_layers, n_biases, _) = windows.shape, self.biases.shape
        margin = _TAPS // 2 * max(self.dilations)
        mixed = pad((self.mixes @ windows.transpose(0, 1).flatten(1)).unflatten(2, (n, steps)), (margin, margin))
        counts = windows.new_empty(n_layers, n_biases, N_KERNELS, n)
        outputs, exceeds = windows.new_empty(2, N_KERNELS, n, steps)
        for signals, dilation, weights, biases, own in zip(
            mixed, self.dilations, self.weights, self.biases[..., None, None], counts, strict=True
        ):
            taps = signals[..., margin - _TAPS // 2 * dilation :].unfold(2, steps, dilation)[:, :, :_TAPS]
            torch.bmm(weights, taps.transpose(1, 2).flatten(2), out=outputs.view(len(weights), -1, n * steps))
            for bias, count in zip(biases, own, strict=True):
                # Into floats, as torch neither vectorises a comparison into booleans nor sums those without a copy.
                torch.sum(torch.gt(outputs, bias, out=exceeds), 2, out=count)
        return counts.flatten(0, 2).T


def _on_grid(windows: Tensor) -> Tensor:
    return (windows * _GRID).round().float()
