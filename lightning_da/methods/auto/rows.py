"""The samples of both domains that the adapters judge by."""

import dataclasses
from functools import cached_property
from typing import NamedTuple, Self

import torch
from torch import Tensor

from lightning_da.inputs.encoding.encoders import Categories
from lightning_da.inputs.rows import take
from lightning_da.inputs.scaling import scaling_for
from lightning_da.methods.auto.folds import without_copies
from lightning_da.methods.auto.problem import Problem
from lightning_da.methods.self_training.clusters import NARROW, are_clusters, clustering_of
from lightning_da.methods.shift import ShiftTest, measure_shift
from lightning_da.methods.target_sample import Answered, target_sample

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

    source: Tensor
    labels: Tensor
    target: Tensor
    """Empty if there are no answers and nothing is to be adapted."""
    answered: Answered | None
    gaps: Tensor
    """The share of the target's cells that were empty, by feature."""
    columns: list[Column]
    has_categories: bool
    seed: int
    n_read: int
    """The number of source rows that were sampled, before exact copies were left out."""

    @classmethod
    def read(cls, problem: Problem, with_target: bool) -> Self:
        data, device = problem.data, problem.device
        source, labels, n_read = _source(problem, problem.max_rows)
        target, gaps, answered = source[:0], torch.zeros_like(source[0]), None
        if with_target:
            chosen, target, answered = target_sample(data, problem.max_rows, device)
            if data.pipeline.filling is not None:
                gaps = take(data.target.rows, chosen, seeds=chosen).flatten(1).isnan().float().mean(0)
        source, labels, target, gaps = (part.to(device) for part in (source, labels, target, gaps))
        columns = _columns(problem, source.shape[1])
        return cls(source, labels, target, answered, gaps, columns, data.pipeline.has_categories, problem.seed, n_read)

    @classmethod
    def none(cls) -> Self:
        """For text, whose steps read sparse samples of their own."""
        nothing = torch.zeros(0, 0)
        return cls(nothing, nothing, nothing, None, nothing, [], False, 0, 0)

    @property
    def is_table(self) -> bool:
        """Whether each column has a meaning of its own, unlike those of an embedding or a spectrum."""
        return self.has_categories or self.source.shape[1] < NARROW

    @cached_property
    def shift(self) -> ShiftTest:
        return measure_shift(self.source, self.target, self.seed)

    @cached_property
    def clustering(self) -> float:
        """How far the source's classes are clusters, from 0 to 1."""
        return 0.0 if self.has_categories else clustering_of(self.source, self.labels, self.seed)

    @property
    def classes_are_clusters(self) -> bool:
        return are_clusters(self.clustering, self.source.shape[1])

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
        return dataclasses.replace(self, source=self.source * factors, target=self.target * factors, columns=columns)

    def is_sampled(self, problem: Problem) -> bool:
        return self.n_read < sum(problem.data.schema.source_sizes)

    def whole_source(self, problem: Problem, scale: Tensor) -> tuple[Tensor, Tensor]:
        """As much of the source as memory allows, times ``scale``, and its labels."""
        if not self.is_sampled(problem):
            return self.source, self.labels
        rows, labels, _ = _source(problem, max(len(self.source), _MOST_CELLS // len(scale)))
        return rows.to(scale.device).mul_(scale), labels.to(self.labels)


def evenly(rows: Tensor, at_most: int = 2000) -> Tensor:
    """Every so-manyth row."""
    return rows[:: -(-len(rows) // at_most)]


def _source(problem: Problem, at_most: int) -> tuple[Tensor, Tensor, int]:
    """Rows and labels without copies, and how many there were with them."""
    rows, labels = problem.data.labelled_sample(at_most)
    kept = without_copies(rows, labels)
    labels = labels.to(rows) if labels.is_floating_point() else labels
    return (rows, labels, len(kept)) if kept.all() else (rows[kept], labels[kept], len(kept))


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
