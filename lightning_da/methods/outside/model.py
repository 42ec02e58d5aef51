"""A user's model, or the columns that stand in for it, as one function from rows to outputs."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

from lightning_da.core.errors import InputError
from lightning_da.core.plain import plain
from lightning_da.data.outside import Outputs
from lightning_da.inputs.columns import listed
from lightning_da.inputs.contents import Request
from lightning_da.inputs.readers.in_memory import InMemory, read_in_memory
from lightning_da.inputs.tables.table import Table
from lightning_da.methods.outside.calling import as_given, call, model_columns
from lightning_da.methods.outside.meaning import Meaning
from lightning_da.methods.outside.stored import columns_of, read_stored


@dataclasses.dataclass(frozen=True, eq=False)
class OutsideModel:
    """All but ``model`` goes into a checkpoint."""

    meaning: Meaning
    features: list[str]
    others: list[str]
    """As for :func:`model_columns`."""
    columns: list[str]
    """Those that held the stored predictions, if any did."""
    model: Any = None

    def __call__(self, rows: Any, place: object = "the input") -> Outputs:
        """``rows`` are as the user has them, or a file's table with all its columns."""
        if self.model is not None:
            return self.meaning(call(self.model, self.inputs(rows), place), place)
        if not self.columns:
            raise InputError(
                "This run assessed a model of your own, which is never stored. Give it again, in Python: "
                "lightning_da.load_result(folder, model=your_model).model.predict(rows)."
            )
        if not isinstance(rows, Table) and hasattr(rows := as_given(rows), "columns"):
            rows = read_in_memory(InMemory(str(place), rows), Request())
        if not isinstance(rows, Table):
            raise InputError(
                f"This model corrects stored predictions, so {place} must be a table with {listed(self.columns)}."
            )
        returned = read_stored(columns_of(rows, self.columns), self.meaning.classes, Request(predicting=True))
        return self.meaning(returned, place)

    def inputs(self, rows: Any) -> Any:
        """What the model gets of such rows."""
        return model_columns(as_given(rows), self.features, self.others)

    def plain(self) -> dict[str, Any]:
        return plain(vars(self) | {"meaning": vars(self.meaning), "model": None})

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{**stored, "meaning": Meaning(**stored["meaning"])})

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """The user's model may be large, or impossible to copy, and nothing changes it."""
        return self
