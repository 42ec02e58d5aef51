"""Which channels differ between two sets of windows, by each window's level, spread and roughness."""

import itertools
import math
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from lightning_da.inputs.rows import chunk_indices
from lightning_da.inputs.series.windows import Windows

LEVEL, SPREAD, ROUGHNESS = range(3)
_MOST_WINDOWS = 1000
_FALSE_ALARMS, _RELEVANT = 0.001, 0.1
_FLOOR = 1e-3
"""Less variation than this share of a channel's deviation counts as none."""
_EXPLAINED = 0.4
"""A swap or a changed sign is named if undoing it leaves no more than this share of the distance."""
_MOST_SUSPECTS = 12
_QUANTILES = np.linspace(0.05, 0.95, 19)


class MovedChannel(NamedTuple):
    position: int
    statistic: int
    """The one that moved most."""
    entry: dict[str, Any]
    """Its ``column``, ``size`` and ``note``."""


class ChannelProfile(NamedTuple):
    """What a model keeps of the windows that it was adapted to, so that it notices when a channel moves."""

    statistics: Tensor

    @classmethod
    def of(cls, windows: Windows) -> "ChannelProfile":
        return cls(torch.from_numpy(channel_statistics([windows])))

    def moved(self, now: np.ndarray, names: Sequence[str]) -> list[MovedChannel]:
        """``now`` is what :func:`channel_statistics` gives."""
        return moved_channels(self.statistics.numpy(), now[:: math.ceil(len(now) / _MOST_WINDOWS)], names, "before")


def channel_statistics(parts: Sequence[Windows]) -> np.ndarray:
    """Of shape (windows, channels, 3): the mean, the deviation, and the deviation of the changes from step to step.

    They are of up to a thousand windows that do not overlap, so that a test may count each as a sample of its own.
    """
    found = []
    for whole in parts:
        order = np.argsort(whole.starts, kind="stable")
        hop = np.median(np.diff(whole.starts[order])) if len(whole) > 1 else 1
        order = order[:: max(1, math.ceil(np.median(whole.lengths) / max(hop, 1) - 0.5))]
        windows = whole.part(order[:: math.ceil(len(order) * len(parts) / _MOST_WINDOWS)])
        for indices in chunk_indices(windows):
            values = windows.read(indices).astype(np.float64)
            changes = np.diff(values, axis=2, prepend=values[:, :, :1])
            found.append(np.stack([np.nanmean(values, 2), np.nanstd(values, 2), np.nanstd(changes, 2)], 2))
    return np.concatenate(found)


def moved_channels(before: np.ndarray, now: np.ndarray, names: Sequence[str], then: str) -> list[MovedChannel]:
    """Those that differ by a relevant amount beyond chance, largest first.

    The distance is Wasserstein's: for the level in the channel's deviations, and for the others between logarithms.
    A size is 1 - exp(-distance), and the test is that of Kolmogorov and Smirnov.

    Args:
        before: This and ``now`` are what :func:`channel_statistics` gives.
        then: The words that follow an earlier value, such as "in the source".
    """
    from scipy.stats import ks_2samp

    moved: dict[int, MovedChannel] = {}
    for position, name in enumerate(names):
        old, new = _comparable(before[:, position], now[:, position])
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # on giving up the exact p-value
            p_values = [ks_2samp(*pair, method="asymp").pvalue for pair in zip(old.T, new.T, strict=True)]
        distances = _distances(old, new) * (np.array(p_values) * 3 * len(names) < _FALSE_ALARMS)
        if (size := 1 - math.exp(-distances.max())) >= _RELEVANT:
            note = _note(before[:, position], now[:, position], int(distances.argmax()), then)
            entry = {"column": name, "size": round(size, 4), "note": note}
            moved[position] = MovedChannel(position, int(distances.argmax()), entry)
    found = sorted(moved.values(), key=lambda each: -each.entry["size"])
    for first, second in _swapped(before, now, [each.position for each in found[:_MOST_SUSPECTS]]):
        moved[first].entry["note"] = f'it seems swapped with "{names[second]}"'
        moved[second].entry["note"] = f'it seems swapped with "{names[first]}"'
    return found


def _comparable(before: np.ndarray, now: np.ndarray) -> list[np.ndarray]:
    """One channel's statistics without their unit."""
    scale = math.sqrt(before[:, LEVEL].var() + np.mean(before[:, SPREAD] ** 2)) or float(abs(now).max()) or 1.0
    sides = [each / scale + [0, _FLOOR, _FLOOR] for each in (before, now)]
    return [
        np.stack([level, np.log(spread), np.log(rough / spread)], 1)
        for level, spread, rough in map(np.transpose, sides)
    ]


def _distances(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    return np.abs(np.quantile(old, _QUANTILES, axis=0) - np.quantile(new, _QUANTILES, axis=0)).mean(0)


def _apart(before: np.ndarray, now: np.ndarray) -> float:
    return float(_distances(*_comparable(before, now)).sum())


def _swapped(before: np.ndarray, now: np.ndarray, suspects: list[int]) -> list[tuple[int, int]]:
    """Pairs of channels each of which is now as the other was."""
    apart = {(i, j): _apart(before[:, i], now[:, j]) for i, j in itertools.product(suspects, repeat=2)}
    left = {
        (i, j): max(apart[i, j] / apart[i, i], apart[j, i] / apart[j, j])
        for i, j in itertools.combinations(suspects, 2)
    }
    pairs: list[tuple[int, int]] = []
    for pair in sorted(left, key=left.__getitem__):
        if left[pair] <= _EXPLAINED and set(pair).isdisjoint(itertools.chain(*pairs)):
            pairs.append(pair)
    return pairs


def _note(before: np.ndarray, now: np.ndarray, statistic: int, then: str) -> str:
    old, new = np.median(before, axis=0), np.median(now, axis=0)
    if now[:, SPREAD].max() == 0 < before[:, SPREAD].max():
        return f"stuck at {new[LEVEL]:.4g}" if np.ptp(now[:, LEVEL]) == 0 else "flat within each window"
    if statistic == LEVEL and _apart(before, now * [-1, 1, 1]) <= _EXPLAINED * _apart(before, now):
        return f"its sign seems reversed: its level is {new[LEVEL]:.3g}, against {old[LEVEL]:.3g} {then}"
    earlier, later = (np.quantile(side[:, 1:], _QUANTILES, axis=0) for side in _comparable(before, now))
    gain, roughness = np.exp((later - earlier).mean(0))
    if statistic == ROUGHNESS and 1 / 5 < gain < 5:
        return f"it changes {'faster, or is noisier,' if roughness > 1 else 'more smoothly'} than {then}"
    if statistic == LEVEL and 1 / 5 < gain < 5:
        return f"its level is {new[LEVEL]:.3g}, against {old[LEVEL]:.3g} {then}"
    if 2 / 3 < gain < 1.5:
        return f"it varies within windows by other amounts than {then}"
    factor = max(gain, 1 / gain)
    times = f"{factor:,.0f}" if factor >= 20 else f"{factor:.1f}"
    # A unit scales quiet and lively windows alike, and another mix of classes does not.
    is_uniform = np.std(later[:, 0] - earlier[:, 0]) < _EXPLAINED * math.log(factor)
    unit = ": another unit?" if factor >= 5 and is_uniform else ""
    return f"it varies {times} times {'more' if gain > 1 else 'less'} than {then}{unit}"
