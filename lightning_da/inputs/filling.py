"""Values that stand in for missing ones. Each domain has its own, since its scale may be its own."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lightning_da.core.errors import InputError, check_choice
from lightning_da.inputs.rows import Rows, count_gaps, extremes, is_matrix, sample_rows, tamed
from lightning_da.inputs.tables.sparse import SparseRows
from lightning_da.inputs.wild import Limits

ORIGIN_KEY = "imputation"
"""Where a schema's ``origin`` keeps what :func:`fit_filling` gave."""

_STRATEGIES: dict[str, Callable[..., np.ndarray]] = {"median": np.nanmedian, "mean": np.nanmean}
_BLOCK_VALUES = 2**24


def fills_gaps(option: str, missing: str) -> bool:
    check_choice(option, missing, ("auto", "refuse", *_STRATEGIES))
    return missing != "refuse"


def fit_filling(
    names: Sequence[str],
    domains: Sequence[Rows],
    n_sources: int,
    columns: Sequence[str] | None,
    strategy: str,
    limits: Sequence[Limits] | None = None,
) -> dict[str, Any]:
    """Plain data for :class:`Filling`. A column that one domain lacks altogether takes the sources' value.

    ``auto`` is the median of a sample, and takes the sources' wherever over half of a domain's column is empty.
    It also takes a value beyond its domain's ``limits`` for a gap.
    """
    values: list[np.ndarray] = []
    for index, (name, rows) in enumerate(zip(names, domains, strict=True)):
        if not is_matrix(rows):
            raise InputError(f"Gaps are filled in tables, and {name} is a Dataset. Fill them in its items.")
        own = None if limits is None else limits[index]
        values.append(
            _sampled_median(rows, index < n_sources, own) if strategy == "auto" else _statistic(rows, strategy)
        )
    automatic, strategy = strategy == "auto", strategy.replace("auto", "median")
    fallback = _statistic(np.stack(values[:n_sources]), strategy)
    if len(empty := np.flatnonzero(np.isnan(fallback))):
        column = f'"{columns[empty[0]]}"' if columns else empty[0] + 1
        raise InputError(f"{names[0]}, column {column} has no values to impute from. Leave it out with data.exclude.")
    filled = {name: np.where(np.isnan(own), fallback, own).tolist() for name, own in zip(names, values, strict=True)}
    fitted = {"strategy": strategy, "values": filled} | ({"takes_strays": True} if automatic else {})
    if limits is not None:
        fitted["limits"] = {name: own.tolist() for name, own in zip(names, limits, strict=True)}
    return fitted


def hold_constants(fitted: dict[str, Any], sources: Sequence[np.ndarray], limits: Sequence[Limits] | None) -> list[int]:
    """Have the columns that never vary in the sources keep that value. What another one means was never shown."""
    low, high = extremes(sources, limits)
    fitted["held"] = held = np.flatnonzero(low == high).tolist()
    for values in fitted["values"].values():
        for column in held:
            values[column] = float(low[column])
    return held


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

    def __init__(self, fitted: Mapping[str, Any], names: Sequence[str]) -> None:
        super().__init__()
        self.strategy, first = fitted["strategy"], next(iter(fitted["values"]))
        self.names = [name if name in fitted["values"] else first for name in names]
        values = torch.tensor([fitted["values"][name] for name in self.names], dtype=torch.float64)
        self.register_buffer("values", values, persistent=False)
        self.takes_strays: bool = fitted.get("takes_strays", False)
        """Whether a stray word among numbers counts as a gap."""
        held = torch.zeros(values.shape[1], dtype=torch.bool)
        held[fitted.get("held", [])] = True
        self.register_buffer("held", held, persistent=False)
        limits = [fitted["limits"][name] for name in self.names] if "limits" in fitted else None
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
