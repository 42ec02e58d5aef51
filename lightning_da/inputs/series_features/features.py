"""``backbone=series``: several views of each window, side by side in one row."""

import copy
import hashlib
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from lightning_da.core.errors import InputError
from lightning_da.core.memory import check_memory
from lightning_da.inputs.rows import chunk_indices
from lightning_da.inputs.series.windows import Windows
from lightning_da.inputs.series_features.channels import ChannelScaling, lengths_of, sample_windows
from lightning_da.inputs.series_features.kernels import Kernels
from lightning_da.inputs.series_features.summaries import spectrograms, standardised, summaries

FORMAT = 1
"""Of the stored form. Any change to what a feature means needs a new number."""
_BIAS_WINDOWS = 512
_FLOOR = 0.01
"""Added to each feature's deviation, so that one which hardly varies in the sources is not blown up."""


class SeriesFeatures(nn.Module):
    """From windows of any lengths to rows that have a mean of 0 and a deviation of about 1 in the sources.

    Args:
        kernels: For the scaled windows.
        shapes: Kernels for windows whose channels are each standardised first.
    """

    centre: Tensor
    scale: Tensor

    def __init__(self, channels: ChannelScaling, kernels: Kernels, shapes: Kernels) -> None:
        super().__init__()
        self.channels, self.kernels, self.shapes = channels, kernels, shapes
        widths = {name: each.shape[1] for name, each in self._views(channels.mean[None, :, None]).items()}
        edges = itertools.pairwise(itertools.accumulate(widths.values(), initial=0))
        self.views = {name: slice(*span) for name, span in zip(widths, edges, strict=True)}
        """Where each view is in a row."""
        self.register_buffer("centre", torch.zeros(sum(widths.values()), dtype=torch.float32), persistent=False)
        self.register_buffer("scale", torch.ones_like(self.centre), persistent=False)
        self.digest = ""
        """Tells rows that this step made from those of another."""

    @classmethod
    def fit(
        cls, channels: ChannelScaling, sources: Sequence[Windows], n_kernel_features: int, device: torch.device
    ) -> tuple[Self, list[np.ndarray]]:
        """The step for these sources, and their rows. Its random choices are the same whatever the run's seed."""
        sample, random = channels(sample_windows(sources, _BIAS_WINDOWS).double()), torch.Generator().manual_seed(0)
        shapes = sample.clone()
        for window, length in zip(shapes, lengths_of(shapes), strict=True):
            window[:, :length] = standardised(window[None, :, :length])[0]
        step = cls(channels, *(Kernels.fit(each, n_kernel_features, random) for each in (sample, shapes)))
        rows = [step.encode(each, device) for each in sources]
        count = sum(map(len, rows))
        centre = sum(each.sum(0, np.float64) for each in rows) / count
        blocks = (each[indices] for each in rows for indices in chunk_indices(each))
        deviation = np.sqrt(sum(np.square(block - centre).sum(0) for block in blocks) / count)
        step.centre.copy_(torch.from_numpy(centre))
        step.scale.copy_(torch.from_numpy(np.where(deviation > 1e-5, 1 / (deviation + _FLOOR), 0)))
        for each in rows:
            torch.from_numpy(each).sub_(step.centre).mul_(step.scale)
        step.digest = hashlib.sha256(repr((channels.plain(), step.plain())).encode()).hexdigest()[:32]
        return step, rows

    def plain(self) -> dict[str, Any]:
        """The stored form, without that of the channels' scaling."""
        own = {"format": FORMAT, "digest": self.digest, "centre": self.centre.tolist(), "scale": self.scale.tolist()}
        return own | {"kernels": self.kernels.plain(), "shapes": self.shapes.plain()}

    @classmethod
    def of(cls, channels: ChannelScaling, stored: Mapping[str, Any]) -> Self:
        if stored["format"] != FORMAT:
            raise InputError("This model's series features are from a later release. Upgrade lightning_da to use it.")
        step = cls(channels, Kernels(**stored["kernels"]), Kernels(**stored["shapes"]))
        step.centre.copy_(torch.tensor(stored["centre"]))
        step.scale.copy_(torch.tensor(stored["scale"]))
        step.digest = stored["digest"]
        return step

    def encode(self, windows: Windows, device: torch.device | str = "cpu") -> np.ndarray:
        """The rows of all ``windows``, computed on ``device`` some hundreds at a time."""
        shape = len(windows), len(self.centre)
        remedy = "Take fewer with a larger data.step, or lower backbone.kernels."
        check_memory(4 * shape[0] * shape[1], f"Holding the features of {shape[0]:,} windows", remedy)
        rows, order = np.empty(shape, np.float32), windows.lengths.argsort(kind="stable")
        own = copy.deepcopy(self).to(device)  # the model stays where it is
        for positions in chunk_indices(windows):
            chosen = order[positions]
            rows[chosen] = own(torch.from_numpy(windows.read(chosen)).to(device)).cpu().numpy()
        return rows

    @torch.no_grad()
    def forward(self, windows: Tensor) -> Tensor:
        """From raw windows of shape (n, channels, steps), padded with NaN, to rows of shape (n, features).

        Each window is taken at its own length, so neither its padding nor the other windows change its row.
        """
        rows, lengths = self.centre.new_empty(len(windows), len(self.centre)), lengths_of(windows)
        with torch.autocast(windows.device.type, enabled=False):
            for length in lengths.unique().tolist():
                own = lengths == length
                views = self._views(self.channels(windows[own, :, :length].double()))
                rows[own] = torch.cat([view.float() for view in views.values()], 1)
        return rows.sub_(self.centre).mul_(self.scale)

    def _views(self, scaled: Tensor) -> dict[str, Tensor]:
        shapes = standardised(scaled)
        return {
            "kernels": self.kernels(scaled),
            "shapes": self.shapes(shapes),
            "summaries": summaries(scaled),
            "spectrograms": spectrograms(shapes),
        }
