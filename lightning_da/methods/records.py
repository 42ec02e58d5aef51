"""What a model remembers of its data: enough to notice new drift, and to adapt to it without the source."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from lightning_da.core.linalg import leading_axes
from lightning_da.data.training_data import TrainingData
from lightning_da.inputs.drift import Profile
from lightning_da.inputs.rows import is_matrix, tamed
from lightning_da.inputs.series.moved_channels import ChannelProfile
from lightning_da.methods.pooling import FEWEST_POOLED, pools
from lightning_da.methods.pseudo_labels import class_sums
from lightning_da.methods.self_training.clusters import NARROW, clustering_of
from lightning_da.methods.source_summary import MOST_CELLS, SourceSummary

_ROWS = 5000
_MOST_AXES, _AXIS_CELLS = 256, 2**20
_MOST_POOLS, _POOL_CELLS, _POOL_AXES = 400, 2**19, 32
_FEWEST_PROFILED, _WIDEST_PROFILED = 100, 512
"""The quantiles of fewer rows would be most of their cells."""


class Records(NamedTuple):
    source: SourceSummary
    target: Profile
    source_columns: Profile | None = None
    """Not of few or of wide rows, nor in checkpoints of format 2."""
    channels: ChannelProfile | None = None
    """Of a target of series."""

    @classmethod
    def of(cls, data: TrainingData) -> "Records | None":
        """``None`` unless the rows are a matrix."""
        if not data.sources or data.schema.from_names or not is_matrix(data.target.rows):
            return None
        if "records" not in data.shared:
            profiles = Profile.of(data.target.rows), _source_columns(data), channel_profile(data)
            data.shared["records"] = cls(summarise(data), *profiles)
        return data.shared["records"]

    def plain(self) -> dict[str, Any]:
        return {name: part._asdict() for name, part in self._asdict().items() if part is not None}

    @classmethod
    def stored(cls, plain: dict[str, Any] | None) -> "Records | None":
        if plain is None:
            return None
        kinds = {"source": SourceSummary, "target": Profile, "source_columns": Profile, "channels": ChannelProfile}
        return cls(**{name: kinds[name](**part) for name, part in plain.items()})


def channel_profile(data: TrainingData) -> ChannelProfile | None:
    windows = data.target_domain.windows if data.target_domain else None
    return None if windows is None else ChannelProfile.of(windows)


def _source_columns(data: TrainingData) -> Profile | None:
    size = sum(map(len, data.sources))
    if size < _FEWEST_PROFILED or data.schema.n_features > _WIDEST_PROFILED or not is_matrix(data.sources[0].rows):
        return None
    parts = [(each.rows[:: 1 + size // _ROWS], data.pipeline.limits(each.domain)) for each in data.sources]
    return Profile.of(np.concatenate([tamed(np.asarray(rows), limits) for rows, limits in parts]))


def summarise(data: TrainingData) -> SourceSummary:
    """Of the sources' rows, flattened."""
    schema, width = data.schema, math.prod(data.schema.row_shape)
    sample = data.source_sample(max(10, min(_ROWS, MOST_CELLS // width)))
    rows, strata = sample.rows.float(), schema.outcome.strata(sample.labels)
    pool = _pool_numbers(rows, strata, schema.seed)
    sizes = pool.bincount()
    means = class_sums(rows, pool, len(sizes)) / sizes[:, None]
    labels = schema.outcome.from_mean(class_sums(sample.labels[:, None].float(), pool, len(sizes))[:, 0] / sizes)

    residuals, freedom = rows - means[pool], max(1, len(rows) - len(sizes)) ** 0.5
    if schema.is_regression:
        residuals = torch.column_stack([residuals, sample.labels.float() - labels[pool]])
    squares = class_sums(residuals.square().sum(1, keepdim=True), pool, len(sizes))[:, 0]
    spreads = (squares / (sizes - 1).clamp(min=1)).sqrt()
    residuals /= spreads[pool, None].clamp(min=1e-30)
    unit = residuals.norm(dim=0)
    unit = unit + unit.median() + 1e-30  # so that neither a column's unit nor one that hardly varies sets the axes
    axes = leading_axes(residuals / unit, max(1, min(_MOST_AXES, _AXIS_CELLS // width)), schema.seed)
    along = residuals / unit @ axes
    factors = (axes * along.norm(dim=0)).T * unit / freedom
    rest = (residuals - along @ axes.T * unit).norm(dim=0) / freedom

    clustering = 0.0
    if schema.classes and not data.pipeline.has_categories:
        clustering = clustering_of(rows / (rows.std(0) + 1e-30) if width < NARROW else rows, strata, schema.seed)
    return SourceSummary(sizes, means, labels, factors, rest, clustering, spreads)


def _pool_numbers(rows: Tensor, strata: Tensor, seed: int) -> Tensor:
    """Each row's pool. Those of many or wide rows are larger, so that the summary stays small."""
    fewest = max(FEWEST_POOLED, len(rows) // max(1, min(_MOST_POOLS, _POOL_CELLS // rows.shape[1])))
    centred = rows - rows.mean(0)
    leading, numbers = centred @ leading_axes(centred, _POOL_AXES, seed), torch.empty_like(strata)
    members = [(strata == stratum).nonzero()[:, 0] for stratum in strata.unique()]
    for number, pool in enumerate(own[pool] for own in members for pool in pools(leading[own], fewest)):
        numbers[pool] = number
    return numbers
