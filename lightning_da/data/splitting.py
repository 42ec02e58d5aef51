"""One input that holds several domains, such as a table with a column that tells them apart."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from lightning_da.core.errors import InputError, suggestion
from lightning_da.inputs.columns import ColumnIndex, listed
from lightning_da.inputs.contents import Contents, Request
from lightning_da.inputs.readers.formats import read_whole
from lightning_da.inputs.readers.in_memory import InMemory
from lightning_da.inputs.spellings import Spellings, rule_for, tidied_code
from lightning_da.inputs.tables.roles import assign_roles
from lightning_da.inputs.tables.table import Table

_MOST_DOMAINS = 100


class DomainNames:
    """The domains within one input, which options may name in any letter case.

    Args:
        place: This and ``noun`` are what messages call the input and one of its domains.
    """

    def __init__(self, names: list[str], values: Spellings, place: str, noun: str) -> None:
        self.names, self._values, self._place, self._noun = names, values, place, noun

    def pairs(self, sources: Sequence[str], targets: Sequence[str]) -> list[tuple[tuple[str, ...], str]]:
        """By default each domain is the target in turn, and all the others are its sources."""
        sources, targets = self._find(sources, "source"), self._find(targets, "target")
        if both := [name for name in sources if name in targets]:
            raise InputError(f"{listed(both)} is in both data.source_domain and data.target_domain. Choose one.")
        if len(self.names) > _MOST_DOMAINS and not (sources and targets):
            raise InputError(
                f"{self._place} has {len(self.names):,} {self._noun}s. Above {_MOST_DOMAINS}, "
                "name those to use with data.source_domain and data.target_domain."
            )
        if not (targets := targets or [name for name in self.names if name not in sources]):
            raise InputError("data.source_domain names every domain. Leave one out as the target.")
        pairs = [(sources or [name for name in self.names if name != target], target) for target in targets]
        return [(tuple(sources), target) for sources, target in pairs]

    def _find(self, wanted: Sequence[str], side: str) -> list[str]:
        for name in wanted:
            if self._values.find(name) is None:
                raise InputError(
                    f'{self._place} has no {self._noun} "{name}" for data.{side}_domain.'
                    f"{suggestion(name, self.names)} Its {self._noun}s are {listed(self.names, 20)}."
                )
        return list(dict.fromkeys(str(self._values.find(name)) for name in wanted))


class Partition(DomainNames):
    """The rows of ``table`` by their value in the column at ``position``."""

    def __init__(self, table: Table, position: int, rules: int, spellings: str) -> None:
        self.table, self.column = table, table.names[position]
        cells = table.text(position)
        if (blank := pc.index(cells, "").as_py()) >= 0:
            raise InputError(f"{table.cell(blank, position)}: the domain is missing. Fill it in, or delete the row.")
        coded = cells.dictionary_encode()
        is_declared, is_given = self.column in table.declared, table.is_from_program
        found = Spellings(rule_for(spellings, rules, is_declared=is_declared, is_from_program=is_given), tidied_code)
        found.add(texts := coded.dictionary.to_pylist())
        names, place = (
            list(dict.fromkeys(found.known[name] for name in texts)),
            f'{table.place}, column "{self.column}"',
        )
        super().__init__(names, Spellings("merge", tidied_code, found.known), place, "value")
        self.notes = found.notes("domain", f'Column "{self.column}": ')
        if len(self.names) < 2:
            raise InputError(f'{place} has only the value "{names[0]}". It needs two.')
        number = {name: index for index, name in enumerate(self.names)}
        self._codes = np.array([number[found.known[name]] for name in texts])[coded.indices]

    def positions(self, name: str) -> np.ndarray:
        """Of the rows that have this value."""
        return np.flatnonzero(self._codes == self.names.index(name))


class SplitTable(Partition):
    """The rows of ``path`` by their value in ``column``. By default a row's id is its position in the file."""

    def __init__(self, path: Path | InMemory, column: str, request: Request, spellings: str) -> None:
        table = read_whole(path, request)
        if not isinstance(table, Table):
            raise InputError(f"data.domain names a table's column, and {path} is no table. Give two files.")
        position = ColumnIndex(table.names, path).require(column, "for data.domain")
        super().__init__(table, position, request.rules, spellings)
        self.request = dataclasses.replace(request, exclude=(*request.exclude, self.column))

    def read(self, name: str, request: Request) -> Contents:
        rows = self.positions(name)
        contents = assign_roles(self.table.take(rows), dataclasses.replace(request, exclude=self.request.exclude))
        contents.ids = rows if contents.ids is None else contents.ids
        return contents
