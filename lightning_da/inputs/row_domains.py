"""Which domain each of some new rows is treated as."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias

import numpy as np
import pyarrow as pa

from lightning_da.core.errors import InputError
from lightning_da.core.schema import Schema
from lightning_da.inputs.columns import ColumnIndex, listed
from lightning_da.inputs.spellings import Spellings, tidied_code
from lightning_da.inputs.tables.memory import as_column, as_frame
from lightning_da.inputs.tables.table import Table

if TYPE_CHECKING:
    from lightning_da.inputs.pipeline import Pipeline

DomainChoice: TypeAlias = str | Sequence[Any] | np.ndarray
"""``target``, ``source`` or a domain's name; or a domain for each row."""


class _Default(str):
    """Tells an argument that was left out from the same word given on purpose."""


OWN = _Default("target")
"""Each row's own domain if the rows say which that is, and otherwise the target."""


class RowDomains(NamedTuple):
    names: np.ndarray
    """For each row, a source's name or ``target``."""
    notes: list[str]

    @classmethod
    def of(cls, cells: pa.Array, pipeline: "Pipeline") -> Self:
        """From the cells of the column that told the domains apart. Whatever is no source counts as the target."""
        schema, layout = pipeline.schema, pipeline.selection and pipeline.selection.layout
        domains = {name: name for name in [*schema.domain_names, "target", "source"]} | (
            layout.domains if layout else {}
        )
        known, coded = Spellings("typed", tidied_code, {value: value for value in domains}), cells.dictionary_encode()
        values = coded.dictionary.to_pylist()
        names = [domains.get(known.find(value) or "") for value in values]
        new = [
            value
            for value, name in zip(values, names, strict=True)
            if name not in (*schema.domain_names, "target", "source")
        ]
        own = np.array(
            [
                name if name in (*schema.source_names, "source") and name != schema.target_name else "target"
                for name in names
            ],
            object,
        )
        note = (
            f"The model holds no correction of its own for the domain {listed(new, 5)}. "
            f'Such rows are treated as those of its target, "{schema.target_name}".'
        )
        unnamed = int(schema.target_name == "target")  # then one new value is taken for the target's own
        return cls(own[coded.indices.to_numpy()], [note] if len(new) > unnamed else [])

    @classmethod
    def given(cls, rows: Any, domain: DomainChoice, pipeline: "Pipeline", column: str | None = None) -> "Self | None":
        """From a domain for each row, or from a DataFrame's ``column``, by default that of the model's training."""
        if not isinstance(domain, str):
            return cls.of(_as_text(domain), pipeline)
        column = column or (pipeline.selection.layout.domain if pipeline.selection else None)
        if not column or not goes_by_row(domain, pipeline.schema):
            return None
        if not hasattr(frame := as_frame(rows), "iloc") or frame.ndim != 2:
            return None
        position = ColumnIndex(list(map(str, frame.columns)), "The input").find(str(column))
        return None if position is None else cls.of(_as_text(frame.iloc[:, position]), pipeline).under(domain)

    def under(self, domain: DomainChoice) -> Self:
        """With ``source``, the rows of no source are treated as the first source's."""
        if isinstance(domain, str) and domain == "source":
            return self._replace(names=np.where(self.names == "target", "source", self.names), notes=[])
        return self


def goes_by_row(domain: str, schema: Schema) -> bool:
    """Whether this choice leaves it to the rows to name their domains."""
    return domain is OWN or (domain == "source" and schema.n_sources > 1 and domain not in schema.domain_names)


def positions_by_domain(names: np.ndarray, n_rows: int) -> dict[str, np.ndarray]:
    if len(names) != n_rows:
        raise InputError(f"domain has {len(names):,} names for {n_rows:,} rows. Give one name, or one for each row.")
    return {name: np.flatnonzero(names == name) for name in dict.fromkeys(names.tolist())}


def _as_text(values: Any) -> pa.Array:
    column = as_column(values)
    return Table("domain", ["domain"], [column], np.arange(len(column))).text(0)
