"""The samples of both domains that the adapters judge by."""

import dataclasses
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from lightning_da.inputs.encoding.encoders import Categories
from lightning_da.inputs.rows import take
from lightning_da.inputs.scaling import scaling_for
from lightning_da.methods.auto.labelled import Labelled
from lightning_da.methods.auto.problem import Problem
from lightning_da.methods.auto.stages import Stages
from lightning_da.methods.self_training.clusters import CLEAR_CLUSTERS, NARROW, are_clusters, clustering_of
from lightning_da.methods.shift import ShiftTest, measure_shift
from lightning_da.methods.source_summary import SourceSummary
from lightning_da.methods.target_sample import Answered, target_sample

MOST_BOOSTED = 2000
"""Boosting's time grows with the columns times the classes."""
_MOST_CELLS = 200_000_000
"""Of a source that is read whole. Boosting needs about 16 bytes for each."""


class Column(NamedTuple):
    name: str
    span: slice
    """Its features."""
    levels: int | None = None
    """For a category, how many of its first features are one-hot."""


@dataclasses.dataclass(frozen=True)
class Rows:
    """Seeded samples, of shape (n, features). Several sources are pooled."""

    labelled: Labelled
    domains: np.ndarray
    """The index of the source that each labelled row is from."""
    target: Tensor
    answered: Answered | None
    gaps: Tensor
    """The share of the target's cells that were empty, by feature."""
    columns: list[Column]
    has_categories: bool
    seed: int
    is_sampled: bool
    """Whether the source has more rows than were read."""
    n_copies: int
    """The rows that were left out as exact copies of others."""
    summary: SourceSummary | None = None
    """What the source rows were drawn from, if they only stand in for the real ones."""

    @classmethod
    def read(cls, problem: Problem) -> Self:
        data, device = problem.data, problem.device
        labelled, domains, n_read = _source(problem, problem.max_rows)
        is_sampled = n_read < sum(map(len, data.sources))
        n_copies = n_read - len(domains) if labelled.weights is None else 0
        source = labelled.rows
        chosen, target, answered = target_sample(data, problem.max_rows, device)
        gaps = torch.zeros_like(source[0])
        if data.pipeline.filling is not None:
            gaps = take(data.target.rows, chosen, seeds=chosen).flatten(1).isnan().float().mean(0)
        columns, has_categories = _columns(problem, source.shape[1]), data.pipeline.has_categories
        return cls(
            labelled,
            domains,
            target.to(device),
            answered,
            gaps.to(device),
            columns,
            has_categories,
            problem.seed,
            is_sampled,
            n_copies,
            problem.summary,
        )

    @classmethod
    def none(cls) -> Self:
        """For text, whose steps read sparse samples of their own."""
        nothing = torch.zeros(0, 0)
        return cls(Labelled(nothing, nothing), np.zeros(0), nothing, None, nothing, [], False, 0, False, 0)

    @property
    def source(self) -> Tensor:
        return self.labelled.rows

    @property
    def labels(self) -> Tensor:
        return self.labelled.labels

    @property
    def is_table(self) -> bool:
        """Whether each column has a meaning of its own, unlike those of an embedding or a spectrum."""
        return self.has_categories or self.source.shape[1] < NARROW

    @property
    def has_classes(self) -> bool:
        return not self.labels.is_floating_point()

    @property
    def takes_trees(self) -> bool:
        """For classes, whether trees suit the rows: those of a table, or wider ones that boosting can afford."""
        return self.is_table or self.source.shape[1] * (int(self.labels.max()) + 1) <= MOST_BOOSTED

    @cached_property
    def shift(self) -> ShiftTest:
        return measure_shift(self.source, self.target, self.seed)

    @cached_property
    def clustering(self) -> float:
        """How far the source's classes are clusters, from 0 to 1."""
        if self.summary is not None:
            return self.summary.clustering
        return 0.0 if self.has_categories else clustering_of(self.source, self.labels, self.seed)

    @property
    def classes_are_clusters(self) -> bool:
        return are_clusters(self.clustering, self.source.shape[1])

    @property
    def classes_are_clear_clusters(self) -> bool:
        return self.clustering >= CLEAR_CLUSTERS

    def standardising(self) -> Tensor | None:
        """The factors that give each column a deviation of 1, if the columns' scales differ enough to call for it."""
        source = self.source.cpu()
        if self.has_categories or scaling_for([source.numpy()])[0] != ["standardize"]:
            return None
        deviation = source.double().std(0, correction=0)
        return torch.where(source.amax(0) > source.amin(0), 1 / deviation, 1).to(self.source)

    def scaled(self, factors: Tensor) -> Self:
        """With the columns of both domains multiplied. A column times 0 is ignored by every learner."""
        kept = (factors != 0).tolist()
        columns = [column for column in self.columns if kept[column.span.start]]
        return dataclasses.replace(self.mapped(self.source * factors, self.target * factors), columns=columns)

    def mapped(self, source: Tensor, target: Tensor) -> Self:
        """With other values in the same rows."""
        return dataclasses.replace(self, labelled=self.labelled._replace(rows=source), target=target)

    def aligned(self, stages: Stages) -> Self:
        """With the columns of both domains as ``stages`` maps them."""
        return self.mapped(stages.aligned(self.source, 0), stages.aligned(self.target))

    def whole_source(self, problem: Problem, scale: Tensor) -> Labelled:
        """As much of the source as memory allows, times ``scale``."""
        if not self.is_sampled:
            return self.labelled
        whole = _source(problem, max(len(self.source), _MOST_CELLS // len(scale)))[0]
        return whole._replace(rows=whole.rows.mul_(scale))


def evenly(rows: Tensor, at_most: int = 2000) -> Tensor:
    """Every so-manyth row."""
    return rows[:: -(-len(rows) // at_most)]


def _source(problem: Problem, at_most: int) -> tuple[Labelled, np.ndarray, int]:
    """A sample without copies and without rows of no weight, its rows' sources, and its size with them."""
    rows, labels, domains, groups, weights = problem.data.source_sample(at_most)
    rows = rows.to(problem.device)
    labels = labels.to(rows) if labels.is_floating_point() else labels.to(problem.device)
    sample = Labelled(rows, labels, None if weights is None else weights.to(rows), groups)
    kept = sample.distinct()
    if sample.weights is not None:
        kept &= sample.weights > 0
        if not labels.is_floating_point():  # a class without weight keeps its place among the outputs
            kept |= ~torch.isin(labels, labels[kept])
            sample = sample._replace(weights=sample.weights.clamp(min=1e-9))
    return (sample, domains, len(kept)) if kept.all() else (sample.part(kept), domains[kept.cpu().numpy()], len(kept))


def _columns(problem: Problem, width: int) -> list[Column]:
    """Each category's block of features, and every other feature by itself."""
    encoding = problem.data.pipeline.encoding
    names = problem.data.schema.columns or [f"column {number + 1}" for number in range(width)]
    blocks = [
        Column(name, span, len(encoder.levels))
        for name, span in (encoding.spans() if encoding else {}).items()
        if encoding and isinstance(encoder := encoding.encoders[name], Categories)
    ]
    taken = {index for block in blocks for index in range(width)[block.span]}
    alone = [Column(name, slice(index, index + 1)) for index, name in enumerate(names) if index not in taken]
    return sorted(blocks + alone, key=lambda column: column.span.start)
