"""All that a method is given. Of the target's labels, only the answers have a place in it."""

import copy
import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from lightning_da.core.distributed import Group
from lightning_da.core.memory import check_memory
from lightning_da.core.schema import Schema
from lightning_da.core.values import strata
from lightning_da.data.answers import Answers
from lightning_da.data.domain import Domain
from lightning_da.data.loaders import Labelled, PairedBatches, with_indices
from lightning_da.data.prepared import PreparedRows
from lightning_da.data.sampling import PairedSampler
from lightning_da.data.subsets import read_rows, source_indices
from lightning_da.inputs.pipeline import Pipeline


class SourceSample(NamedTuple):
    """Rows of all the sources together."""

    rows: Tensor
    """Flattened, of shape (n, features)."""
    labels: Tensor
    domains: np.ndarray
    """The index of each row's source."""
    groups: np.ndarray | None
    weights: Tensor | None


@dataclasses.dataclass(frozen=True, eq=False)
class TrainingData:
    schema: Schema
    pipeline: Pipeline
    sources: list[PreparedRows]
    """Empty when a fitted model goes on without its source."""
    source_labels: list[Tensor]
    """As the outcome encodes them."""
    target: PreparedRows
    batch_size: int | None = 256
    balanced: bool = True
    unfit: str | None = None
    """Why the package's methods cannot take these labels, if they cannot. They are then all encoded as 0."""
    answers: Answers = dataclasses.field(default_factory=Answers)
    shared: dict[str, Any] = dataclasses.field(default_factory=dict)
    """What one model has worked out from these rows, for the next."""
    source_groups: list[np.ndarray] | None = None
    """An integer code for each row. Rows with one code, in whichever source, belong in the same fold."""
    target_groups: np.ndarray | None = None
    """Likewise. A group that a source has too has the same code there."""
    grouped_by: str | None = None
    """What the groups are, in words that complete "Rows are grouped by ..."."""
    groups_inferred: bool = False
    """Whether the groups were found in the rows, rather than named by the user."""
    source_weights: list[Tensor] | None = None
    """How much each row counts, with a mean of 1 over all the sources."""
    source_domains: list[Domain] = dataclasses.field(default_factory=list)
    target_domain: Domain | None = None
    """The domains that these rows were prepared from, which know the user's columns. The target's has no labels."""
    notes: list[str] = dataclasses.field(default_factory=list)
    """What was done to the columns, and why."""
    warnings: list[str] = dataclasses.field(default_factory=list)
    """What may make the results wrong, such as a column that gives the label away."""
    columns: dict[str, dict[str, str]] = dataclasses.field(default_factory=dict)
    """The ``kind`` and ``treatment`` of each column of a table that was offered as a feature."""

    @property
    def strata(self) -> list[Tensor]:
        """The sources' classes; or for values, ranges that stand in for them."""
        if not self.schema.is_regression or not self.sources:
            return self.source_labels
        return list(strata(torch.cat(self.source_labels)).split(list(map(len, self.sources))))

    @property
    def answered_rows(self) -> Tensor:
        return self.target.take(self.answers.rows, self.answers.rows)

    @property
    def answered_labels(self) -> Tensor:
        return self.schema.outcome.encode(self.answers.labels) if self.answers else torch.zeros(0, dtype=torch.int64)

    def source_sample(self, at_most: int) -> SourceSample:
        """A seeded sample of about ``at_most`` rows, which loses no class and crowds out no source."""
        chosen = source_indices(self.strata, at_most, self.schema.seed)

        def of(parts: Sequence[Any]) -> list[Any]:
            return [part[indices] for part, indices in zip(parts, chosen, strict=True)]

        return SourceSample(
            torch.cat([read_rows(*pair) for pair in zip(self.sources, chosen, strict=True)]),
            torch.cat(of(self.source_labels)),
            np.repeat(np.arange(len(chosen)), list(map(len, chosen))),
            None if self.source_groups is None else np.concatenate(of(self.source_groups)),
            None if self.source_weights is None else torch.cat(of(self.source_weights)),
        )

    def labelled_sample(self, at_most: int, with_answers: bool = False) -> tuple[Tensor, Tensor]:
        """The rows and labels of :meth:`source_sample`, followed by the answered rows if asked."""
        rows, labels, *_ = self.source_sample(at_most)
        if with_answers and self.answers:
            return torch.cat([rows, self.answered_rows.flatten(1)]), torch.cat([labels, self.answered_labels])
        return rows, labels

    def pooled(self) -> Self:
        """With the answered rows at the end of the last source, for a method that has no better use for them."""
        if not self.answers:
            return self
        last = self.sources[-1].holding(torch.cat([self.sources[-1].all(), self.answered_rows]))
        labels = [*self.source_labels[:-1], torch.cat([self.source_labels[-1], self.answered_labels])]
        groups, weights = self.source_groups, self.source_weights
        if groups is not None:
            unused = max(part.max() for part in groups) + 1 + np.arange(len(self.answers.rows))
            own = unused if self.target_groups is None else self.target_groups[self.answers.rows]
            groups = [*groups[:-1], np.concatenate([groups[-1], own])]
        if weights is not None:
            weights = [*weights[:-1], torch.cat([weights[-1], weights[-1].new_ones(len(self.answers.rows))])]
        return dataclasses.replace(
            self,
            sources=[*self.sources[:-1], last],
            source_labels=labels,
            source_groups=groups,
            source_weights=weights,
            answers=Answers(),
        )

    def with_answers(self, answers: Answers) -> Self:
        """With these in place of its own. The classes are the sources', and then any that only the answers have."""
        pipeline = copy.copy(self.pipeline)
        if self.schema.is_regression:
            labels = np.concatenate([answers.labels, *(domain.labels for domain in self.source_domains)])
            is_possible = bool(self.source_domains) or self.schema.non_negative
            pipeline.schema = dataclasses.replace(self.schema, non_negative=is_possible and not (labels < 0).any())
        else:
            classes = self.schema.classes[: int(torch.cat(self.source_labels).max()) + 1]
            pipeline.schema = dataclasses.replace(
                self.schema, classes=with_new_classes(classes, answers, self.target_domain)
            )
        return dataclasses.replace(self, schema=pipeline.schema, pipeline=pipeline, answers=answers)

    def with_target_rows(self, kept: np.ndarray) -> Self:
        """With only those, and the answered ones."""
        kept = np.union1d(kept, self.answers.rows)
        if len(kept) == len(self.target):
            return self
        answers = self.answers._replace(rows=kept.searchsorted(self.answers.rows))
        groups = None if self.target_groups is None else self.target_groups[kept]
        return dataclasses.replace(self, target=self.target.part(kept), target_groups=groups, answers=answers)

    def without_sources(self) -> Self:
        return dataclasses.replace(self, sources=[], source_labels=[], source_groups=None, source_weights=None)

    def batches(self, group: Group = None, labelled: Sequence[Labelled] | None = None) -> PairedBatches:
        """This rank's part of each step's batch. ``labelled`` gives each source's rows with other labels."""
        rows = self.batch_size or sum(map(len, self.sources)) + len(self.target)
        needed = 2 * rows * math.prod(self.schema.row_shape) * self.target.dtype.itemsize
        kind = "full batch" if self.batch_size is None else "batch"
        check_memory(needed, f"A {kind} of {rows:,} rows", "Set data.batch_size=256, or less for large rows.")
        labels: list[np.ndarray] = [labels.numpy() for labels in self.source_labels]
        balanced = self.balanced and self.unfit is None and not self.schema.is_regression
        sampler = PairedSampler(labels, len(self.target), self.batch_size, balanced, self.schema.seed)
        labelled = labelled or list(map(with_indices, self.sources, self.source_labels))
        return PairedBatches(labelled, self.target, sampler, self.schema.seed, group, self.source_weights)


def with_new_classes(classes: list[Any], answers: Answers, target: Domain | None = None) -> list[Any]:
    """Followed by any that only an outside model predicts, and then by any that only the answers have."""
    outside = [] if target is None or target.outside is None else target.outside.classes
    known = set(map(str, classes))
    new = {str(label): label for label in (*outside, *np.unique(answers.labels).tolist()) if str(label) not in known}
    return [*classes, *new.values()]
