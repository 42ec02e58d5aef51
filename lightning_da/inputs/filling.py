"""Values that stand in for missing ones. Each domain has its own, since its scale may be its own."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from lightning_da.core.errors import InputError
from lightning_da.inputs.rows import Rows, count_gaps, extremes, is_matrix, sample_rows, tamed
from lightning_da.inputs.tables.sparse import SparseRows
from lightning_da.inputs.wild import UNLIMITED, Limits

_STRATEGIES: dict[str, Callable[..., np.ndarray]] = {"median": np.nanmedian, "mean": np.nanmean}
_BLOCK_VALUES = 2**24


@dataclass
class FillValues:
    """What stands in for a gap in each feature, by the domain's name."""

    strategy: str
    values: dict[str, list[float]]
    takes_strays: bool = False
    """Whether a stray word among numbers counts as a gap."""
    limits: dict[str, list[list[float]]] | None = None
    """The lowest and the highest value of each feature that is no gap."""
    held: list[int] | None = None
    """The features that always get their value."""

    @classmethod
    def fit(
        cls,
        names: Sequence[str],
        domains: Sequence[Rows],
        n_sources: int,
        columns: Sequence[str] | None,
        strategy: str,
        limits: Sequence[Limits] | None = None,
    ) -> Self:
        """A column that one domain lacks altogether takes the sources' value.

        ``auto`` is the median of a sample, and takes the sources' wherever over half of a domain's column is empty.
        It also takes a value beyond its domain's ``limits`` for a gap.
        """
        automatic, values = strategy == "auto", []
        for index, (name, rows) in enumerate(zip(names, domains, strict=True)):
            if not is_matrix(rows):
                raise InputError(f"Gaps are filled in tables, and {name} is a Dataset. Fill them in its items.")
            own = None if limits is None else limits[index]
            values.append(_sampled_median(rows, index < n_sources, own) if automatic else _statistic(rows, strategy))
        strategy = "median" if automatic else strategy
        fallback = _statistic(np.stack(values[:n_sources]), strategy)
        if len(empty := np.flatnonzero(np.isnan(fallback))):
            column = f'"{columns[empty[0]]}"' if columns else empty[0] + 1
            raise InputError(
                f"{names[0]}, column {column} has no values to impute from. Leave it out with data.exclude."
            )
        filled = [np.where(np.isnan(own), fallback, own).tolist() for own in values]
        bounds = None if limits is None else {name: own.tolist() for name, own in zip(names, limits, strict=True)}
        return cls(strategy, dict(zip(names, filled, strict=True)), automatic, bounds)

    def plain(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if value not in (None, False)}

    def domain_limits(self) -> list[Limits] | None:
        """In the order in which the domains were fitted."""
        return None if self.limits is None else [np.array(own) for own in self.limits.values()]

    def for_target(self, names: Sequence[str], name: str, rewritten: Callable[[np.ndarray], np.ndarray]) -> Self:
        """With a new target in place of the last of the domains ``names``.

        Its gaps and wild cells are treated as that one's were, once ``rewritten`` has put the features in its units.
        """
        *sources, old = (each if each in self.values else next(iter(self.values)) for each in names)
        values = {each: own for each, own in self.values.items() if each in sources}
        values[name] = rewritten(np.array(self.values[old])).tolist()
        if self.limits is None:
            return replace(self, values=values)
        limits = {each: own for each, own in self.limits.items() if each in sources}
        limits[name] = rewritten(np.array(self.limits[old])).clip(-UNLIMITED, UNLIMITED).tolist()
        return replace(self, values=values, limits=limits)

    def hold_constants(self, sources: Sequence[Any]) -> None:
        """Have the features that never vary in the sources keep that value. What another one means was never shown."""
        low, high = extremes(sources, self.domain_limits())
        self.held = np.flatnonzero(low == high).tolist()
        for values in self.values.values():
            for column in self.held:
                values[column] = float(low[column])


def _sampled_median(rows: np.ndarray, is_source: bool, limits: Limits | None) -> np.ndarray:
    if isinstance(rows, SparseRows):
        medians, busy = np.zeros(rows.shape[1]), np.flatnonzero(2 * rows.filled() >= len(rows))
        if len(busy):
            medians[busy] = _sampled_median(rows[:, busy], is_source, None if limits is None else limits[:, busy])
        return medians
    sample = tamed(sample_rows(rows), limits)
    medians = _statistic(sample, "median")
    if not is_source:
        return np.where(np.isnan(sample).mean(0) > 0.5, np.nan, medians)
    if len(unseen := np.flatnonzero(np.isnan(medians))):
        medians[unseen] = _statistic(tamed(rows[:, unseen], None if limits is None else limits[:, unseen]), "median")
    return medians


def _statistic(rows: np.ndarray, strategy: str) -> np.ndarray:
    step = max(1, _BLOCK_VALUES // len(rows))
    parts = (np.asarray(rows[:, start : start + step], np.float64) for start in range(0, rows.shape[1], step))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # about empty columns
        return np.concatenate([_STRATEGIES[strategy](part, axis=0) for part in parts])


class Filling(nn.Module):
    """Replaces NaN and wild values. Domains are numbered as in ``names``; one that was not fitted is as the first."""

    values: Tensor
    held: Tensor
    limits: Tensor | None

    def __init__(self, fitted: FillValues, names: Sequence[str]) -> None:
        super().__init__()
        self.strategy, self.takes_strays = fitted.strategy, fitted.takes_strays
        self.names = [name if name in fitted.values else next(iter(fitted.values)) for name in names]
        values = torch.tensor([fitted.values[name] for name in self.names], dtype=torch.float64)
        self.register_buffer("values", values, persistent=False)
        held = torch.zeros(values.shape[1], dtype=torch.bool)
        held[fitted.held or []] = True
        self.register_buffer("held", held, persistent=False)
        limits = fitted.limits and [fitted.limits[name] for name in self.names]
        self.register_buffer("limits", torch.tensor(limits, dtype=torch.float64) if limits else None, persistent=False)

    def forward(self, rows: Tensor, domain: int) -> Tensor:
        gaps = rows.isnan() | self.held
        if self.limits is not None:
            limits = self.limits[domain].to(rows.dtype)
            gaps = gaps | (rows < limits[0]) | (rows > limits[1])
        return torch.where(gaps, self.values[domain].to(rows.dtype), rows)

    def notes(self, rows: np.ndarray, place: str, domain: int) -> list[str]:
        """A sentence if ``rows`` have gaps."""
        count = count_gaps(rows)
        own, first = self.names[domain], self.names[0]
        whose = own + (", or in the source where most are missing" if self.takes_strays and own != first else "")
        note = f"{place}: missing values ({count}) were filled with the column's {self.strategy} in {whose}."
        return [note] if count else []
