"""All that a method is given. The target's labels have no place in it."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from lightning_da.core.distributed import Group
from lightning_da.core.errors import InputError
from lightning_da.core.memory import check_memory
from lightning_da.core.outcome import Classes
from lightning_da.core.schema import TARGET, Schema
from lightning_da.data.domain import Domain
from lightning_da.data.loaders import Labelled, PairedBatches, with_indices
from lightning_da.data.prepared import PreparedRows
from lightning_da.data.sampling import PairedSampler
from lightning_da.data.tabular import prepare_matrices
from lightning_da.inputs.filling import ORIGIN_KEY, fills_gaps, fit_filling
from lightning_da.inputs.pipeline import Pipeline
from lightning_da.inputs.scaling import as_steps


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

    @classmethod
    def prepare(
        cls,
        sources: Sequence[Domain],
        target: Domain,
        preprocess: str | Sequence[str] | None = None,
        missing: str = "refuse",
        seed: int = 0,
        dtype: torch.dtype = torch.float32,
        origin: dict[str, Any] | None = None,
        wild: bool = True,
    ) -> Self:
        """Fit the pipeline to domains that have the same columns."""
        first, domains, origin = sources[0], [*sources, target.unlabelled()], dict(origin or {})
        for domain in sources:
            if domain.labels is None and not domain.labels_in_items:
                raise InputError(f"{domain.name} has no labels. A source needs one for each row.")
        names, rows = [domain.name for domain in domains], [domain.rows for domain in domains]
        unfit = next(filter(None, (Classes.why_not(domain.labels, domain.name) for domain in sources)), None)
        outcome = Classes([]) if unfit else Classes.of([domain.labels for domain in sources], " and ".join(names[:-1]))
        if missing == "auto" and ORIGIN_KEY not in origin:
            ready = prepare_matrices(domains, len(sources), missing, wild, in_python=True)
            ready.warn()
            origin |= ready.origin
        elif fills_gaps("missing", missing) and ORIGIN_KEY not in origin:
            origin[ORIGIN_KEY] = fit_filling(names, rows, len(sources), first.columns, missing)
        schema = Schema(
            row_shape=list(first.row_shape),
            columns=first.columns,
            classes=outcome.names,
            source_names=names[:-1],
            source_sizes=[len(domain) for domain in sources],
            target_name=target.name,
            target_size=len(target),
            preprocess=as_steps(preprocess),
            signed=len(first.row_shape) != 1,
            seed=int(seed),
            origin=origin,
        )
        pipeline = Pipeline(schema).fit(rows)
        prepared = [PreparedRows(part.rows, pipeline, index, dtype, part.words) for index, part in enumerate(sources)]
        signed = schema.signed or any(part.has_negatives() for part in prepared)
        pipeline.schema = dataclasses.replace(schema, signed=signed)
        labels = [
            torch.zeros(len(part), dtype=torch.int64) if unfit else outcome.encode(part.labels) for part in sources
        ]
        return cls(
            pipeline.schema,
            pipeline,
            prepared,
            labels,
            PreparedRows(rows[-1], pipeline, TARGET, dtype, target.words),
            unfit=unfit,
        )

    def without_sources(self) -> Self:
        return dataclasses.replace(self, sources=[], source_labels=[])

    def batches(self, group: Group = None, labelled: Sequence[Labelled] | None = None) -> PairedBatches:
        """This rank's part of each step's batch. ``labelled`` gives each source's rows with other labels."""
        rows = self.batch_size or sum(map(len, self.sources)) + len(self.target)
        needed = 2 * rows * math.prod(self.schema.row_shape) * self.target.dtype.itemsize
        kind = "full batch" if self.batch_size is None else "batch"
        check_memory(needed, f"A {kind} of {rows:,} rows", "Set data.batch_size=256, or less for large rows.")
        labels: list[np.ndarray] = [labels.numpy() for labels in self.source_labels]
        balanced = self.balanced and self.unfit is None
        sampler = PairedSampler(labels, len(self.target), self.batch_size, balanced, self.schema.seed)
        labelled = labelled or list(map(with_indices, self.sources, self.source_labels))
        return PairedBatches(labelled, self.target, sampler, self.schema.seed, group)
