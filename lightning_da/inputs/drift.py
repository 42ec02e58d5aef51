"""A sketch of the rows that a model was adapted to, by which it notices that new rows have moved away."""

import itertools
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from lightning_da.inputs.columns import listed
from lightning_da.inputs.drift_tests import beyond_chance, exchange_statistics, normal_scores
from lightning_da.inputs.feature_owners import Owner, feature_owners

if TYPE_CHECKING:
    from lightning_da.inputs.pipeline import Pipeline

_QUANTILES = np.array([0.01, *np.linspace(0.05, 0.95, 19), 0.99])
_ROWS, _CELLS, _MOST_FEATURES = 5000, 2**22, 4096
_FALSE_ALARMS, _FALSE_SWAPS = 0.01, 0.002
"""The most that chance may name any column, by its values and by its correlations."""
_MOST_RELATED, _FEWEST_VALUES, _MOST_SUSPECTS = 40, 4, 6

Moved = list[dict[str, Any]]
"""The ``column``, ``size`` and ``note`` of each that moved, largest first."""


def _sample(rows: Any) -> np.ndarray:
    size = max(100, min(_ROWS, _CELLS // rows.shape[1]))
    chosen = np.sort(np.random.default_rng(0).choice(len(rows), min(size, len(rows)), replace=False))
    return np.asarray(rows[chosen][:, :_MOST_FEATURES], np.float64)


def _counts(rows: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Of each feature: the rows below each cut, the rows up to it, and last the rows that are filled."""
    room = 1e-6 * np.abs(cuts) + 1e-30  # a file of float32 may round a value that many rows share
    edges = np.concatenate([cuts - room, cuts + room, np.full_like(cuts[:1], np.inf)])
    ordered = np.ascontiguousarray(np.where(np.isnan(rows), np.inf, rows).T, np.float64)
    ordered.sort(1)
    return torch.searchsorted(torch.from_numpy(ordered), torch.from_numpy(edges.T.copy())).numpy().T


def _distinct_values(cuts: np.ndarray) -> np.ndarray:
    return 1 + (np.diff(cuts, axis=0) > 0).sum(0)


def _related(cuts: np.ndarray) -> np.ndarray:
    """The features whose correlations are kept."""
    return np.flatnonzero(_distinct_values(cuts) >= _FEWEST_VALUES)[:_MOST_RELATED]


def _cells(shares: np.ndarray) -> np.ndarray:
    """``shares``, and then the share at each cut and between each two."""
    below, up_to = np.split(shares[:-1], 2)
    return np.concatenate([shares, up_to - below, below[1:] - up_to[:-1], shares[-1:] - up_to[-1:]]).clip(0, 1)


class Profile(NamedTuple):
    """Inner quantiles of each feature, before filling and scaling. Of very wide rows, the first few thousand."""

    cuts: Tensor
    shares: Tensor
    size: int
    correlations: Tensor | None = None
    """Between the ranks of the first few graded features. Checkpoints of format 2 lack them."""

    @classmethod
    def of(cls, rows: Any) -> "Profile":
        ordered = np.sort(sample := _sample(rows), axis=0)
        ranks = np.multiply.outer(_QUANTILES, np.maximum((~np.isnan(ordered)).sum(0) - 1, 0)).round().astype(int)
        cuts = np.nan_to_num(np.take_along_axis(ordered, ranks, 0))
        scores, size = normal_scores(sample[:, _related(cuts)]), len(sample)
        shares, correlations = _counts(sample, cuts) / size, scores.T @ scores / size
        return cls(torch.from_numpy(cuts), torch.from_numpy(shares).float(), size, torch.from_numpy(correlations))

    def counts(self, rows: Any) -> np.ndarray:
        """What :meth:`differences` needs of a matrix. The counts of several add up."""
        return _counts(np.asarray(rows[:, :_MOST_FEATURES]), self.cuts.numpy())

    def values_at(self, quantiles: np.ndarray) -> np.ndarray:
        """Each feature's values near these quantiles, which have the shape (rows, features)."""
        levels = _QUANTILES if len(self.cuts) == len(_QUANTILES) else _QUANTILES[1:-1]  # as in format 2
        return np.take_along_axis(self.cuts.numpy(), np.searchsorted((levels[1:] + levels[:-1]) / 2, quantiles), 0)

    def moved(self, rows: Any, pipeline: "Pipeline") -> Moved:
        """The :meth:`differences` of a sample of ``rows``."""
        sample = _sample(rows)
        return self.differences(self.counts(sample), len(sample), sample, feature_owners(pipeline))

    def differences(self, counts: np.ndarray, n_rows: int, rows: Any, owners: list[Owner]) -> Moved:
        """The columns that differ by a relevant amount beyond chance. The size is Kolmogorov's distance at the cuts.

        Args:
            counts: Of all ``n_rows`` new rows.
            rows: Some of them.
        """
        sample, owners = _sample(rows), owners[: counts.shape[1]]
        before, now = self.shares.double().numpy(), counts / n_rows
        for index in (index for index, owner in enumerate(owners) if owner.advances):  # only its gaps can tell
            now[:-1, index] = before[:-1, index] * now[-1, index] / max(before[-1, index], 1e-12)
        levels = self._levels(owners)
        sizes, order = np.abs(now - before).max(0), np.flatnonzero(self._differ(now, n_rows, levels, slice(None)))
        order = order[np.argsort(-sizes[order], kind="stable")]
        notes: dict[int, str] = {}
        for pair in self._exchanged(sample, owners, levels, order):
            if not notes.keys() & pair:
                notes |= {own: f'it seems swapped with "{owners[other].column}"' for own, other in (pair, pair[::-1])}
        found: dict[str, dict[str, Any]] = {}
        for index in sorted({*order.tolist(), *notes}, key=lambda index: (-sizes[index], index)):
            if (name := owners[index].column) not in found:
                note = notes.get(index) or self._note(index, now[:, index], sample[:, index], owners[index])
                found[name] = {"column": name, "size": round(float(sizes[index]), 4), "note": note}
        return list(found.values())

    def _levels(self, owners: list[Owner]) -> np.ndarray:
        """By Bonferroni's bound: an equal part for each column, which its features' distinct cells share."""
        columns = np.unique([owner.column for owner in owners], return_inverse=True)[1]
        cells = np.bincount(columns, 4 * _distinct_values(self.cuts.numpy()))
        return _FALSE_ALARMS / len(cells) / cells[columns]

    def _differ(self, now: np.ndarray, n_rows: int, levels: np.ndarray, features: slice | list[int]) -> np.ndarray:
        """Whether each of these features does, in any cell."""
        before = _cells(self.shares[:, features].double().numpy())
        return np.any(beyond_chance(before, self.size, _cells(now), n_rows, levels[features]), axis=0)

    def _exchanged(
        self, sample: np.ndarray, owners: list[Owner], levels: np.ndarray, moved: np.ndarray
    ) -> Iterator[tuple[int, int]]:
        """Pairs of numbers whose values or correlations differ, and each of whose values would suit the other."""
        cuts = self.cuts.numpy()
        suspects = list(itertools.combinations([i for i in moved if owners[i].number][:_MOST_SUSPECTS], 2))
        if self.correlations is not None:
            scores = normal_scores(sample[:, (related := _related(cuts))])
            kept = np.flatnonzero([owners[i].number and own.any() for i, own in zip(related, scores.T, strict=True)])
            found = exchange_statistics(scores[:, kept], self.correlations.numpy()[np.ix_(kept, kept)], self.size)
            least = math.sqrt(2 * math.log(max(1, len(found)) / _FALSE_SWAPS))
            strongest = sorted((pair for pair in found if found[pair] > least), key=found.__getitem__, reverse=True)
            suspects += [(related[kept[i]], related[kept[j]]) for i, j in strongest[:_MOST_SUSPECTS]]
        for first, second in suspects:
            own = [owners[first].as_feature(owners[second].as_given(sample[:, second]))]
            own += [owners[second].as_feature(owners[first].as_given(sample[:, first]))]
            shares = _counts(np.column_stack(own), cuts[:, [first, second]]) / len(sample)
            if not self._differ(shares, len(sample), levels, [first, second]).any():
                yield int(first), int(second)

    def _note(self, index: int, now: np.ndarray, sample: np.ndarray, owner: Owner) -> str:
        cuts, before, filled = self.cuts[:, index].numpy(), self.shares[:, index].numpy(), sample[~np.isnan(sample)]
        if abs(now[-1] - before[-1]) > np.abs(now - before).max() / 2 or not len(filled):
            return f"empty in {1 - now[-1]:.0%} of the rows, against {1 - before[-1]:.0%} before"
        if owner.number is None:
            return "distributed differently"
        medians = owner.as_given(np.array([np.median(filled), cuts[len(cuts) // 2]]))
        medians[np.abs(medians) < 1e-6 * abs(owner.number.centre)] = 0  # which centring in float32 has blurred
        new, old = (f"{value:.4g}" for value in medians)
        if np.ptp(filled) == 0 and np.ptp(cuts) > 0:
            return f"stuck at {new}"
        return "distributed differently" if new == old else f"its median is {new}, against {old} before"


def drift_warning(moved: Moved, place: str, caution: str = "") -> list[str]:
    if not moved:
        return []
    first = "; ".join(f'"{each["column"]}" ({each["note"]})' for each in moved[:3])
    more = f"; and {listed([each['column'] for each in moved[3:]], 5)}" if moved[3:] else ""
    return [
        f"{place} has moved away from the rows that the model was adapted to: {first}{more}. "
        f"{caution}To adapt the model to it: python -m lightning_da.adapt checkpoint=RUN input=FILE"
    ]
