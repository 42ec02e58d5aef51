"""Members that the released modules had, and that the package itself no longer uses."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from torch import Tensor

from lightning_da.core.schema import Schema
from lightning_da.data.training_data import TrainingData
from lightning_da.inputs.encoding.encoding import Chunk
from lightning_da.inputs.pipeline import Pipeline
from lightning_da.methods.base import Method, check_same
from lightning_da.methods.source_free import retarget

if TYPE_CHECKING:
    _Method = Method
else:  # the class that puts a mixin to use supplies the method
    _Method = object


class ReleasedMembers(_Method):
    """Each does what it did, by way of what has replaced it."""

    @property
    def preprocessor(self) -> Pipeline:
        return self.pipeline

    @property
    def follows(self) -> bool:
        return self.source_free

    def follow(self, data: TrainingData) -> list[str]:
        return self.adapt_source_free(data)

    def retarget(self, data: TrainingData) -> None:
        retarget(self, data)

    def find_unknown(self, data: TrainingData) -> None:
        if self.unknown:
            self._known_rows = self.heads["unknown"].prepare(data)  # type: ignore[operator]

    def fit_intervals(self, data: TrainingData) -> None:
        self.fit_heads(data)

    def check_suits(self, schema: Schema, fields: Sequence[str], remedy: str) -> None:
        check_same(self.schema, schema, fields, remedy)

    def outputs(self, chunk: Chunk, domain: str = "target") -> Tensor:
        return self._infer_raw(chunk.rows, domain, chunk.words).outputs

    def probabilities(self, chunk: Chunk, domain: str = "target") -> Tensor:
        return self.with_features(chunk, domain)[0]

    def with_features(self, chunk: Chunk, domain: str = "target") -> tuple[Tensor, Tensor]:
        inference = self._infer_raw(chunk.rows, domain, chunk.words)
        return self._scores(inference), inference.features
