"""The rows that the policy judges by."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from lightning_da.data.subsets import read_rows, sample_indices, source_indices
from lightning_da.data.training_data import TrainingData
from lightning_da.inputs.rows import take
from lightning_da.inputs.scaling import scaling_for
from lightning_da.methods.auto import limits
from lightning_da.methods.auto.adapters.columns import Column, columns_of
from lightning_da.methods.auto.folds import without_copies

_MOST_CELLS = 200_000_000
"""Of a source that is read whole. Boosting needs about 16 bytes for each."""


@dataclass
class Problem:
    """Seeded samples of both domains, times ``scale``. Several sources are pooled."""

    data: TrainingData
    source: Tensor
    labels: Tensor
    target: Tensor
    """Empty if nothing is to be adapted."""
    gaps: Tensor
    """The share of the target's cells that were empty, by feature."""
    scale: Tensor
    columns: list[Column]
    has_categories: bool
    is_sampled: bool
    notes: list[str]

    @classmethod
    def read(cls, data: TrainingData, max_rows: int, adapt: bool, device: torch.device) -> Self:
        source, labels, n_read = _source(data, max_rows)
        encoding, notes = data.pipeline.encoding, []
        if n_read > len(source):
            notes.append(f"{n_read - len(source):,} source rows are exact copies of others, and count once.")
        has_categories = encoding is not None and not encoding.only_numbers  # and then it is scaled already
        scale = torch.ones_like(source[0])
        # Only the columns' relative scales count: no candidate depends on a unit that all of them share.
        if not has_categories and scaling_for([source.numpy()])[0] == ["standardize"]:
            deviation = source.double().std(0, correction=0)
            scale = torch.where(source.amax(0) > source.amin(0), 1 / deviation, 1).to(source)
            notes.append("Each column is scaled to a deviation of 1.")
        target, gaps = source[:0], torch.zeros_like(scale)
        if adapt:
            chosen = sample_indices(len(data.target), max_rows, data.schema.seed)
            target = read_rows(data.target, chosen)
            if data.pipeline.filling is not None:
                gaps = take(data.target.rows, chosen, seeds=chosen).flatten(1).isnan().float().mean(0)
            if len(target) < len(data.target):
                notes.append(f"It adapted to a sample of {len(target):,} target rows (model.max_rows).")
        tensors = (part.to(device) for part in (source * scale, labels, target * scale, gaps, scale))
        columns = columns_of(encoding, data.schema.columns, len(scale))
        return cls(data, *tensors, columns, has_categories, n_read < sum(data.schema.source_sizes), notes)  # type: ignore[arg-type,call-arg]

    @property
    def seed(self) -> int:
        return self.data.schema.seed

    @property
    def is_table(self) -> bool:
        return self.has_categories or len(self.scale) < limits.NARROW

    def whole_source(self) -> tuple[Tensor, Tensor]:
        """As much of it as memory allows, scaled like the sample."""
        if not self.is_sampled:
            return self.source, self.labels
        rows, labels, _ = _source(self.data, max(len(self.source), _MOST_CELLS // len(self.scale)))
        return rows.to(self.scale.device).mul_(self.scale), labels.to(self.scale.device)

    def drop(self, columns: list[Column]) -> None:
        """They become zero in both domains, which every learner ignores."""
        kept = torch.ones_like(self.scale)
        for column in columns:
            kept[column.span] = 0
        self.source, self.target, self.scale = self.source * kept, self.target * kept, self.scale * kept
        self.columns = [column for column in self.columns if kept[column.span.start]]


def _source(data: TrainingData, at_most: int) -> tuple[Tensor, Tensor, int]:
    """Rows and labels without copies, and how many there were with them."""
    chosen = source_indices(data.source_labels, at_most, data.schema.seed)
    rows = torch.cat([read_rows(*pair) for pair in zip(data.sources, chosen, strict=True)])
    labels = torch.cat([part[indices] for part, indices in zip(data.source_labels, chosen, strict=True)])
    kept = without_copies(rows, labels)
    return (rows, labels, len(kept)) if kept.all() else (rows[kept], labels[kept], len(kept))
