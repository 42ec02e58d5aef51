"""Values that stand in for missing ones. Each domain has its own, since its scale may be its own."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from lightning_da.data.domain import Domain, chunk_indices
from lightning_da.data.readers.limits import check_values
from lightning_da.data.schema import TARGET, Schema
from lightning_da.errors import InputError

STRATEGIES: dict[str, Callable[..., np.ndarray]] = {"median": np.nanmedian, "mean": np.nanmean}
_ORIGIN_KEY = "imputation"
_BLOCK_VALUES = 2**24


def fit_imputation(sources: Sequence[Domain], targets: Sequence[Domain], strategy: str) -> dict[str, Any]:
    """The entry for ``origin``. A column that one domain lacks altogether takes the value of a source that has it."""
    values = {domain.name: _statistic(domain.rows, strategy) for domain in (*sources, *targets)}
    fallback = _statistic(np.stack([values[domain.name] for domain in sources]), strategy)
    if len(empty := np.flatnonzero(np.isnan(fallback))):
        first = sources[0]
        column = f'"{first.columns[empty[0]]}"' if first.columns else empty[0] + 1
        raise InputError(f"{first.name}, column {column} has no values to impute from. Leave it out with data.exclude.")
    filled = {name: np.where(np.isnan(own), fallback, own).tolist() for name, own in values.items()}
    return {_ORIGIN_KEY: {"strategy": strategy, "values": filled}}


def _statistic(rows: np.ndarray, strategy: str) -> np.ndarray:
    step = max(1, _BLOCK_VALUES // len(rows))
    blocks = (np.asarray(rows[:, start : start + step], np.float64) for start in range(0, rows.shape[1], step))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # about empty columns
        return np.concatenate([STRATEGIES[strategy](block, axis=0) for block in blocks])


def impute(domain: Domain, origin: Mapping[str, Any], like: str) -> list[str]:
    """Fill ``domain``'s gaps with the values kept for the domain named ``like``, and return a note if it had any."""
    count = sum(int(np.isnan(domain.rows[indices]).sum()) for indices in chunk_indices(domain.rows))
    if count == 0:
        return []
    check_values(f"{domain.name}, to be imputed in memory,", domain.rows.shape)
    kept = origin[_ORIGIN_KEY]
    domain.rows = np.where(np.isnan(domain.rows), np.array(kept["values"][like]), domain.rows)
    return [f"{domain.name}: missing values ({count}) were filled with the column's {kept['strategy']} in {like}."]


def imputed_like(schema: Schema, domain: str) -> str | None:
    """The name under which a model keeps the values for ``domain``, or ``None`` if it does not impute."""
    index = schema.domain_index(domain)
    if _ORIGIN_KEY not in schema.origin:
        return None
    return schema.target_name if index == TARGET else schema.source_names[index]


def fill_values(schema: Schema, domain: str) -> list[float] | None:
    name = imputed_like(schema, domain)
    return None if name is None else schema.origin[_ORIGIN_KEY]["values"][name]
