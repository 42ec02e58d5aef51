"""Values that stand in for missing ones. Each domain has its own, since its scale may be its own."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lightning_da.core.errors import InputError, check_choice
from lightning_da.inputs.rows import Rows, chunk_indices

ORIGIN_KEY = "imputation"
"""Where a schema's ``origin`` keeps what :func:`fit_filling` gave."""

_STRATEGIES: dict[str, Callable[..., np.ndarray]] = {"median": np.nanmedian, "mean": np.nanmean}
_BLOCK_VALUES = 2**24


def fills_gaps(option: str, missing: str) -> bool:
    check_choice(option, missing, ("refuse", *_STRATEGIES))
    return missing != "refuse"


def fit_filling(
    names: Sequence[str], domains: Sequence[Rows], n_sources: int, columns: Sequence[str] | None, strategy: str
) -> dict[str, Any]:
    """Plain data for :class:`Filling`. A column that one domain lacks altogether takes the sources' value."""
    values = []
    for name, rows in zip(names, domains, strict=True):
        if not isinstance(rows, np.ndarray):
            raise InputError(f"Gaps are filled in tables, and {name} is a Dataset. Fill them in its items.")
        values.append(_statistic(rows, strategy))
    fallback = _statistic(np.stack(values[:n_sources]), strategy)
    if len(empty := np.flatnonzero(np.isnan(fallback))):
        column = f'"{columns[empty[0]]}"' if columns else empty[0] + 1
        raise InputError(f"{names[0]}, column {column} has no values to impute from. Leave it out with data.exclude.")
    filled = {name: np.where(np.isnan(own), fallback, own).tolist() for name, own in zip(names, values, strict=True)}
    return {"strategy": strategy, "values": filled}


def _statistic(rows: np.ndarray, strategy: str) -> np.ndarray:
    step = max(1, _BLOCK_VALUES // len(rows))
    blocks = (np.asarray(rows[:, start : start + step], np.float64) for start in range(0, rows.shape[1], step))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # about empty columns
        return np.concatenate([_STRATEGIES[strategy](block, axis=0) for block in blocks])


class Filling(nn.Module):
    """Replaces NaN. Domains are numbered as in ``names``; one that was not fitted gets the first source's values."""

    values: Tensor

    def __init__(self, fitted: Mapping[str, Any], names: Sequence[str]) -> None:
        super().__init__()
        self.strategy, first = fitted["strategy"], next(iter(fitted["values"]))
        self.names = [name if name in fitted["values"] else first for name in names]
        values = torch.tensor([fitted["values"][name] for name in self.names], dtype=torch.float64)
        self.register_buffer("values", values, persistent=False)

    def forward(self, rows: Tensor, domain: int) -> Tensor:
        return torch.where(rows.isnan(), self.values[domain].to(rows.dtype), rows)

    def notes(self, rows: np.ndarray, place: str, domain: int) -> list[str]:
        """A sentence if ``rows`` have gaps."""
        count = sum(int(np.isnan(rows[indices]).sum()) for indices in chunk_indices(rows))
        note = (
            f"{place}: missing values ({count}) were filled with the column's {self.strategy} in {self.names[domain]}."
        )
        return [note] if count else []
