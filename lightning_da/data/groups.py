"""Which rows belong together, so that no fold parts them: as the user says, or else as the rows show."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lightning_da.core.errors import InputError
from lightning_da.data import dependence
from lightning_da.data.dependence import codes_of
from lightning_da.data.domain import Domain, Grouping
from lightning_da.inputs.encoding.guess import is_id_name
from lightning_da.inputs.spellings import tidied_code
from lightning_da.inputs.tables.typed import Column, joined

_FEWEST_ROWS, _FEWEST_GROUPS, _FEWEST_INDIVIDUALS = 40, 8, 3
_MOST_ROWS = 2_000_000
_MOST_COLUMNS = 32
_LARGEST_GROUP = 0.3
_MOST_CONFINED = 0.1
"""The share of rows whose class may lie in a single group. Held out, such a class could never be predicted."""
_FEWEST_BLOCKS, _MOST_BLOCKS, _BLOCK_LENGTH = 10, 100, 10
"""A block of time is this many times as long as the rows stay alike."""
_ROWS_IN_TIME = 2000
_INDIVIDUAL = re.compile(
    r"(?i)(?:patient|subject|participant|person|speaker|animal|specimen|donor)[\W_]?(?:id|no|nr|num|number|code|name|#)?"
)
_TIME = re.compile(r"(?i)time|date|year|month|week|day|hour|minute|second|step|cycle|frame|epoch|^t$")


class Groups(NamedTuple):
    codes: list[np.ndarray | None]
    """For each domain, the sources first. Equal codes mean one group, in whichever domains."""
    grouping: Grouping


def named_groups(domains: Sequence[Domain], n_sources: int) -> Groups | None:
    """Those that the domains carry, if the sources do."""
    sources = domains[:n_sources]
    if all(source.groups is None for source in sources):
        return None
    if lacking := [source.name for source in sources if source.groups is None]:
        raise InputError(f"{lacking[0]} has no groups, and another source has. Give every source its groups.")
    codes = _shared_codes(
        [None if each.groups is None else pa.array(each.groups).cast(pa.string()) for each in domains]
    )
    if not any(own.any() for own in codes[:n_sources] if own is not None):
        raise InputError(
            f'Every row of {" and ".join(source.name for source in sources)} is in the group "{sources[0].groups[0]}", '
            "so none could be held out. Give at least two groups, or leave data.groups out."
        )
    column = sources[0].group_column
    return Groups(codes, Grouping("the groups given" if column is None else f'the column "{column}"', inferred=False))


def _shared_codes(parts: Sequence[pa.Array | None]) -> list[np.ndarray | None]:
    """From each domain's cells. A row without a value is a group of its own."""
    known, unused = dict[str, int](), itertools.count()
    found: list[np.ndarray | None] = []
    for cells in parts:
        if cells is None:
            found.append(None)
            continue
        coded = cells.fill_null("").dictionary_encode()
        keys = list(map(tidied_code, coded.dictionary.to_pylist()))
        known |= {key: next(unused) for key in dict.fromkeys(keys) if key and key not in known}
        codes = np.array([known.get(key, -1) for key in keys])[coded.indices.to_numpy()]
        codes[codes < 0] = list(itertools.islice(unused, int((codes < 0).sum())))
        found.append(codes)
    return found


def inferred_groups(
    features: Sequence[Sequence[Column]],
    others: Sequence[Sequence[Column]],
    n_sources: int,
    labels: np.ndarray | None,
) -> Groups | None:
    """Groups by a column, by copies or by time, whichever the sources show first; or ``None`` for independent rows.

    Args:
        features: Each domain's features, the sources first.
        others: Its columns that are no features, such as ids, as text.
        labels: The class index, or as a float the value, of each row of all the sources.
    """
    sizes = [len(columns[0].values) for columns in features]
    if not _FEWEST_ROWS <= sum(sizes[:n_sources]) <= _MOST_ROWS:
        return None
    source = _Rows([joined(parts) for parts in zip(*map(_some, features[:n_sources]), strict=True)], labels)
    for name, cells in _candidates(features, others, n_sources):
        codes = _shared_codes(cells)
        pooled = np.concatenate([own for own in codes[:n_sources] if own is not None])
        if source.suits(pooled, is_named=_names_individuals(name)) and dependence.alike_within(
            pooled, source.evidence(without=name)
        ):
            return Groups(codes, Grouping(f'the column "{name}"', inferred=True))

    for find, words in ((_Rows.copies, "their exact or near copies"), (_Rows.blocks, "blocks of time")):
        if (found := find(source)) is not None:
            codes, unused = [*np.split(found, np.cumsum(sizes[: n_sources - 1], dtype=int))], found.max() + 1
            for columns, size in zip(features[n_sources:], sizes[n_sources:], strict=True):
                theirs = find(_Rows(_some(columns), None)) if _FEWEST_ROWS <= size <= _MOST_ROWS else None
                codes.append(None if theirs is None else unused + theirs)
                unused += size
            return Groups(codes, Grouping(words, inferred=True))
    return None


def _candidates(
    features: Sequence[Sequence[Column]], others: Sequence[Sequence[Column]], n_sources: int
) -> Iterator[tuple[str, list[pa.Array | None]]]:
    """The columns that may name the individual which a row is of, with each domain's cells. The likeliest come first.

    Where the target has the source's values again, as with shops or cities, rows held out at random are a fair test.
    """
    domains = [{each.name: each for each in (*own, *more)} for own, more in zip(features, others, strict=True)]
    unused = {column.name for column in others[0]}
    for name in sorted(domains[0], key=lambda name: (not _names_individuals(name), not is_id_name(name))):
        kind, is_id = domains[0][name].kind, is_id_name(name)
        is_individual = _names_individuals(name)
        if not (kind == "category" or (kind == "number" and (is_id or is_individual))):
            continue
        sources, targets = (
            [own[name] for own in side if name in own] for side in (domains[:n_sources], domains[n_sources:])
        )
        is_likely = is_individual or (is_id and name in unused) or _are_new(sources, targets)
        if is_likely and len(sources) == n_sources and len(_cells(sources[0]).unique()) < len(sources[0].values):
            yield name, [_cells(own[name]) if name in own else None for own in domains]


def _names_individuals(name: str) -> bool:
    return bool(_INDIVIDUAL.fullmatch(name))


def _are_new(sources: Sequence[Column], targets: Sequence[Column]) -> bool:
    """Whether most of the targets' rows have a value that no source has."""
    if not targets:
        return False
    theirs = pa.concat_arrays([_cells(each) for each in targets]).drop_null()
    for rows in (slice(1000), slice(None)):  # the first rows settle most columns
        known = pa.concat_arrays([_cells(each._replace(values=each.values[rows])) for each in sources]).unique()
        if 2 * pc.is_in(theirs, known).true_count >= len(theirs):
            return False
    return True


def _cells(column: Column) -> pa.Array:
    values = pa.array(column.values, from_pandas=True) if isinstance(column.values, np.ndarray) else column.values
    return values.cast(pa.large_string())


def _some(columns: Sequence[Column]) -> list[Column]:
    """Evenly spaced ones of each kind."""
    kinds = ([each for each in columns if each.kind == kind] for kind in ("number", "date", "category", "text"))
    return [column for own in kinds for column in own[:: 1 + len(own) // _MOST_COLUMNS]]


class _Rows:
    """Some of the columns of one side, as arrays."""

    def __init__(self, columns: Sequence[Column], labels: np.ndarray | None) -> None:
        self.columns, self.labels, self.size = columns, labels, len(columns[0].values)
        self.classes = labels if labels is not None and labels.dtype.kind != "f" else None

    def _of(self, *kinds: str, without: str | None = None, rows: np.ndarray | None = None) -> list[np.ndarray]:
        found = [each.values for each in self.columns if each.kind in kinds and each.name != without]
        found = found if rows is None else [values.take(rows) for values in found]
        return [
            each if isinstance(each, np.ndarray) else each.dictionary_encode("encode").indices.to_numpy()
            for each in found
        ]

    def evidence(self, without: str) -> list[np.ndarray]:
        return [*([] if self.labels is None else [self.labels]), *self._of("number", without=without)]

    def suits(self, groups: np.ndarray, is_named: bool = False) -> bool:
        """Whether there are enough groups, none very large, and whether the classes are spread over them.

        Fewer will do for a column that ``is_named`` after individuals.
        """
        sizes = np.bincount(codes_of(groups))
        fewest, largest = (_FEWEST_INDIVIDUALS, 2 * _LARGEST_GROUP) if is_named else (_FEWEST_GROUPS, _LARGEST_GROUP)
        if len(sizes) < fewest or not 1 < sizes.max() <= largest * self.size:
            return False
        return self._confined(groups, to=1) <= _MOST_CONFINED

    def _confined(self, groups: np.ndarray, to: int) -> float:
        """The share of the rows whose class lies in no more than that many groups."""
        if self.classes is None:
            return 0
        pairs = np.unique(self.classes * self.size + codes_of(groups))
        return float(np.mean(np.bincount(pairs // self.size)[self.classes] <= to))

    def copies(self) -> np.ndarray | None:
        numbers = self._of("number")
        if numbers and (near := dependence.near_copies(numbers)) is not None and self.suits(near):
            return near
        if numbers and not dependence.may_have_copies(numbers):  # which spares coding the other columns
            return None
        has_text = any(column.kind == "text" for column in self.columns)
        exact = dependence.exact_copies(self._of("number", "date", "category", "text"), has_text)
        return exact if exact is not None and self.suits(exact) else None

    def blocks(self) -> np.ndarray | None:
        """Runs of rows in the table's order or in that of its first dates, if neighbours there are alike."""
        orders = [np.argsort(dates, kind="stable") for dates in self._of("date")[:1]]
        for order in (*orders, np.arange(self.size)):
            if (
                correlation := self._autocorrelation(order, is_by_date=bool(orders) and order is orders[0])
            ) is not None:
                count = int(np.clip(self.size * (1 - correlation) / _BLOCK_LENGTH, _FEWEST_BLOCKS, _MOST_BLOCKS))
                blocks = np.empty(self.size, np.int64)
                blocks[order] = np.arange(self.size) * count // self.size
                if self.classes is not None and self._confined(blocks, to=2) > _MOST_CONFINED:
                    for label in np.unique(self.classes):  # recordings of one class after another
                        rows = order[self.classes[order] == label]
                        blocks[rows] = label * _FEWEST_BLOCKS + np.arange(len(rows)) * _FEWEST_BLOCKS // len(rows)
                return codes_of(blocks)
        return None

    def _autocorrelation(self, order: np.ndarray, is_by_date: bool) -> float | None:
        rows = order[:_ROWS_IN_TIME]
        names = [column.name for column in self.columns if column.kind == "number"]
        numbers = dict(zip(names, self._of("number", rows=rows), strict=True))
        keys = [name for name, values in numbers.items() if dependence.is_sorted(values)]
        values = None if self.labels is None or self.classes is not None else self.labels[rows]
        has_clock = is_by_date or any(map(_TIME.search, keys))
        has_key = not has_clock and (bool(keys) or (values is not None and dependence.is_sorted(values)))
        kinds = [*self._of("category", rows=rows), *([] if self.classes is None else [self.classes[rows]])]
        found = dependence.autocorrelation([each for name, each in numbers.items() if name not in keys], kinds, has_key)
        if found is None and has_clock and values is not None:  # a model can follow the label by the clock alone
            return dependence.autocorrelation([values], [], has_key=False)
        return found
