"""What a model remembers of its data: enough to notice new drift, and to follow it without the source."""

from typing import Any, NamedTuple

from lightning_da.data.training_data import TrainingData
from lightning_da.inputs.drift import Profile
from lightning_da.inputs.rows import is_matrix
from lightning_da.methods.companions.summary import SourceSummary


class Records(NamedTuple):
    source: SourceSummary
    target: Profile

    @classmethod
    def of(cls, data: TrainingData) -> "Records | None":
        """``None`` unless the rows are a matrix."""
        if not data.sources or data.schema.from_names or not is_matrix(data.target.rows):
            return None
        if "records" not in data.shared:
            data.shared["records"] = cls(SourceSummary.of(data), Profile.of(data.target.rows))
        return data.shared["records"]

    def plain(self) -> dict[str, Any]:
        return {"source": self.source._asdict(), "target": self.target._asdict()}

    @classmethod
    def stored(cls, plain: dict[str, Any] | None) -> "Records | None":
        return None if plain is None else cls(SourceSummary(**plain["source"]), Profile(**plain["target"]))
