"""The rows that the policy judges by."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from lightning_da.data.training_data import TrainingData
from lightning_da.inputs.rows import take
from lightning_da.inputs.scaling import scaling_for
from lightning_da.methods.auto import limits
from lightning_da.methods.auto.adapters.columns import Column, columns_of
from lightning_da.methods.auto.folds import without_copies
from lightning_da.methods.target_sample import Answered, target_sample

_MOST_CELLS = 200_000_000
"""Of a source that is read whole. Boosting needs about 16 bytes for each."""


@dataclass
class Problem:
    """Seeded samples of both domains, times ``scale``. Several sources are pooled."""

    data: TrainingData
    source: Tensor
    labels: Tensor
    target: Tensor
    """Empty if there are no answers and nothing is to be adapted."""
    gaps: Tensor
    """The share of the target's cells that were empty, by feature."""
    scale: Tensor
    columns: list[Column]
    has_categories: bool
    is_sampled: bool
    notes: list[str]
    answered: Answered | None = None
    """Positions in ``target``."""
    adapts: bool = True

    @classmethod
    def read(cls, data: TrainingData, max_rows: int, adapt: bool, device: torch.device) -> Self:
        source, labels, n_read = _source(data, max_rows)
        encoding, notes = data.pipeline.encoding, []
        if n_read > len(source):
            notes.append(f"{n_read - len(source):,} source rows are exact copies of others, and count once.")
        has_categories = data.pipeline.has_categories  # and then it is scaled already
        scale = torch.ones_like(source[0])
        # Only the columns' relative scales count: no candidate depends on a unit that all of them share.
        if not has_categories and not data.schema.from_names and scaling_for([source.numpy()])[0] == ["standardize"]:
            deviation = source.double().std(0, correction=0)
            scale = torch.where(source.amax(0) > source.amin(0), 1 / deviation, 1).to(source)
            notes.append("Each column is scaled to a deviation of 1.")
        target, gaps = source[:0], torch.zeros_like(scale)
        answered = None
        if adapt or data.answers:
            chosen, target, answered = target_sample(data, max_rows, device)
            if data.pipeline.filling is not None:
                gaps = take(data.target.rows, chosen, seeds=chosen).flatten(1).isnan().float().mean(0)
            if adapt and len(target) < len(data.target):
                notes.append(f"It adapted to a sample of {len(target):,} target rows (model.max_rows).")
        source, labels, target, gaps, scale = (
            part.to(device) for part in (source * scale, labels, target * scale, gaps, scale)
        )
        columns, is_sampled = (
            columns_of(encoding, data.schema.columns, len(scale)),
            n_read < sum(data.schema.source_sizes),
        )
        return cls(
            data, source, labels, target, gaps, scale, columns, has_categories, is_sampled, notes, answered, adapt
        )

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
    rows, labels = data.labelled_sample(at_most)
    kept = without_copies(rows, labels)
    return (rows, labels, len(kept)) if kept.all() else (rows[kept], labels[kept], len(kept))
