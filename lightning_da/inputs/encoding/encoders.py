"""One column as a block of features. Each encoder's fields are plain data."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lightning_da.core.folds import fold_numbers
from lightning_da.inputs.spellings import Rule, Spellings, tidied_code
from lightning_da.inputs.wild import UNLIMITED

_LEAST_GAPS = 0.05
_MOST_LEVELS = 30
_MOST_CLASSES = 10
_PRIOR_ROWS = 20
_FOLDS = 5
_DAY = 86_400
_PERIODS = {"season": 365.2425 * _DAY, "weekday": 7 * _DAY, "time of day": _DAY}


def category_key(value: str) -> str:
    """What all the spellings share that could be one category."""
    return tidied_code(value).casefold()


class ClassLabels(NamedTuple):
    """One entry for each row of all the sources."""

    indices: np.ndarray
    groups: np.ndarray | None = None
    weights: np.ndarray | None = None


@dataclass
class Numbers:
    """``(x - centre) / scale``, with gaps left for the pipeline to fill."""

    centre: float
    scale: float
    flag: bool
    """Whether a second feature marks the gaps."""
    low: float = -UNLIMITED
    high: float = UNLIMITED
    """It marks a value beyond these too, which no domain takes as it stands."""

    @classmethod
    def fit(cls, values: np.ndarray, standardize: bool, may_flag: bool, limits: Sequence[float] = ()) -> Self:
        known = values[~np.isnan(values)]
        flag = may_flag and 1 - len(known) / len(values) >= _LEAST_GAPS
        centre, scale = (float(known.mean()), float(known.std()) or 1.0) if standardize else (0.0, 1.0)
        return cls(centre, scale, flag, *limits)

    def names(self, column: str) -> list[str]:
        return [column, f"{column} is empty"] if self.flag else [column]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        scaled = (values - self.centre) / self.scale
        if not self.flag:
            return scaled[:, None]
        return np.stack([scaled, ~((values >= self.low) & (values <= self.high))], axis=1)

    def describe(self) -> str:
        scaled = "as it is" if (self.centre, self.scale) == (0, 1) else "standardised"
        return scaled + (", with its gaps flagged" if self.flag else "")


@dataclass
class Categories:
    """A row of ``table`` for each of ``values``, then one for a gap and one for a value that the source lacks.

    The commonest values are one-hot. Where there are more, each value also gets the source's class shares among its
    rows, shrunk toward the overall shares (Micci-Barreca 2001).
    """

    values: list[str]
    """As :func:`category_key` gives them, unless that would make two of them one."""
    spellings: dict[str, int]
    """Their positions under each spelling that the source has."""
    levels: list[int]
    """The rows of ``table`` that have a feature to themselves."""
    unseen: list[float]
    """Those features for a value that the source lacks."""
    shares: list[list[float]]
    """For each value and the gap, the standardised class shares, if they are used."""
    gap_is_new: bool
    rule: Rule = "merge"
    """By which a spelling that the source lacks may be one of its values."""

    @classmethod
    def fit(cls, cells: pa.Array, labels: ClassLabels | None, rule: Rule) -> tuple[Self, np.ndarray | None]:
        """Also the class shares for the source's own rows, each found without its fold so that no label leaks."""
        spelled, found = cells.unique().drop_null(), Spellings(rule, tidied_code)
        found.add(texts := spelled.to_pylist())
        keys = {value: category_key(value) for value in found.known.values()}
        repeats = Counter(keys.values())
        names = [keys[value] if repeats[keys[value]] == 1 else value for value in map(found.known.__getitem__, texts)]
        distinct, positions = np.unique(np.array(names, object), return_inverse=True)
        values, spellings = distinct.tolist(), dict(zip(texts, positions.tolist(), strict=True))
        codes = np.append(positions, len(values))[pc.index_in(cells, spelled).fill_null(len(spelled)).to_numpy()]
        counts = np.bincount(codes, minlength=len(values) + 1)
        ranked = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        many = len(ranked) > _MOST_LEVELS
        levels = np.sort(ranked[: 1 if len(ranked) == 2 else _MOST_LEVELS])
        # Among many values a new one is another rare one. Among few it is no more one than another.
        unseen = np.zeros(len(levels)) if many else counts[levels] / len(codes)
        shares, own = np.zeros((0, 0)), None
        if many and labels is not None and 0 < labels.indices.max() < _MOST_CLASSES:
            shares, own = _class_shares(codes, len(counts), labels)
        return cls(values, spellings, levels.tolist(), unseen.tolist(), shares.tolist(), not counts[-1], rule), own

    @property
    def table(self) -> np.ndarray:
        table = np.zeros((len(self.values) + 2, len(self.names(""))), np.float32)
        table[self.levels, range(len(self.levels))] = 1
        table[-2 if self.gap_is_new else -1 :, : len(self.levels)] = self.unseen
        if self.shares:
            table[:-1, len(self.levels) :] = self.shares
        return table

    def names(self, column: str) -> list[str]:
        levels = [f"{column}={self.values[i]}" if i < len(self.values) else f"{column} is empty" for i in self.levels]
        return levels + [f"{column}: class share {i + 1}" for i in range(len(self.shares[0]) if self.shares else 0)]

    def codes(self, cells: pa.Array) -> np.ndarray:
        coded = cells.dictionary_encode("encode")
        return self._find(coded.dictionary.to_pylist())[coded.indices.to_numpy()]

    def _find(self, spelled: Sequence[str | None]) -> np.ndarray:
        codes = dict[str | None, int](self.spellings.items()) | {None: len(self.values)}
        if new := [each for each in spelled if each is not None and each not in codes]:
            known = self._known()
            codes |= {each: codes[value] for each in new if (value := known.find(each)) is not None}
        return np.array([codes.get(each, len(self.values) + 1) for each in spelled], int)

    def _known(self) -> Spellings:
        first = {code: each for each, code in reversed(self.spellings.items())}
        return Spellings(self.rule, tidied_code, {each: first[code] for each, code in self.spellings.items()})

    def adopt(self, cells: pa.Array) -> None:
        """Learn a target's spellings, if it writes all the values in another letter case."""
        spelled = cells.unique().drop_null().to_pylist()
        if not any(each in self.spellings for each in spelled):
            self.spellings |= {each: self.spellings[value] for each, value in self._known().retyped(spelled).items()}

    def spelling_notes(self, column: str, later: Sequence[pa.Array], with_source: bool) -> list[str]:
        """On the spellings in ``later`` cells that the source lacks, and if asked on the source's own."""
        new = [each for cells in later for each in cells.unique().drop_null().to_pylist() if each not in self.spellings]
        keys = {category_key(each).removesuffix(".") for each in new}
        has_variants = len(self.spellings) > len(self.values) or any(value != value.casefold() for value in self.values)
        if not keys and not (with_source and has_variants):
            return []
        known = self._known()
        shown = {
            each: value
            for each, value in known.known.items()
            if with_source or category_key(each).removesuffix(".") in keys
        }
        shown |= {each: known.find(each) or each for each in new}
        return Spellings(self.rule, tidied_code, shown).notes("value", f'Column "{column}": ')

    def unknown(self, cells: pa.Array) -> list[str]:
        """The values that the source lacks."""
        spelled = np.array(cells.unique().drop_null().to_pylist(), object)
        return spelled[self._find(spelled) > len(self.values)].tolist()  # type: ignore[arg-type]

    def respelled(self, cells: pa.Array) -> pa.Array:
        """With one spelling for each of the source's values."""
        coded, first = cells.dictionary_encode(), {code: each for each, code in reversed(self.spellings.items())}
        own = coded.dictionary.to_pylist()
        spelled = [first.get(code, each) for code, each in zip(self._find(own).tolist(), own, strict=True)]
        return cells if spelled == own else pa.array(spelled, cells.type).take(coded.indices)

    def describe(self) -> str:
        if len(self.values) + (not self.gap_is_new) <= _MOST_LEVELS:
            return f"{len(self.values)} values, one-hot"
        shares = ", and each value's class shares" if self.shares else ""
        return f"{len(self.values):,} values: the {_MOST_LEVELS} commonest one-hot{shares}"


def _class_shares(codes: np.ndarray, size: int, labels: ClassLabels) -> tuple[np.ndarray, np.ndarray]:
    folds = fold_numbers(len(codes), _FOLDS, 0, groups=labels.groups)
    shape, weights = (_FOLDS, size, labels.indices.max() + 1), labels.weights
    if labels.groups is not None:  # a group's rows with one value are one piece of evidence
        _, pairs, repeats = np.unique(labels.groups * size + codes, return_inverse=True, return_counts=True)
        weights = (1 if weights is None else weights) / repeats[pairs]
    cells = np.ravel_multi_index((folds, codes, labels.indices), shape)
    counts = np.bincount(cells, weights, minlength=np.prod(shape)).reshape(shape)
    prior = (counts.sum((0, 1)) / counts.sum()).clip(1e-12, 1 - 1e-12)
    kept = slice(1, None) if len(prior) == 2 else slice(None)

    def standardised(counts: np.ndarray) -> np.ndarray:
        shares = (counts + _PRIOR_ROWS * prior) / (counts.sum(-1, keepdims=True) + _PRIOR_ROWS)
        return (2 * (shares - prior) / np.sqrt(prior * (1 - prior)))[..., kept]

    return standardised(counts.sum(0)), standardised(counts.sum(0) - counts)[folds, codes]


@dataclass
class Dates:
    """The time, held within the source's span so that no trend is extrapolated, and each cycle as an angle."""

    first: float
    last: float
    cycles: list[str]

    @classmethod
    def fit(cls, seconds: np.ndarray) -> Self:
        first, last = float(np.nanmin(seconds)), float(np.nanmax(seconds))
        covered = [name for name, period in _PERIODS.items() if last - first >= 0.9 * period]
        return cls(first, last, [name for name in covered if np.nanstd(seconds % _PERIODS[name]) > 2 * 3600])

    def names(self, column: str) -> list[str]:
        return [column, *(f"{column}: {cycle} {axis}" for cycle in self.cycles for axis in ("sine", "cosine"))]

    def __call__(self, seconds: np.ndarray) -> np.ndarray:
        time = (seconds.clip(self.first, self.last) - self.first) / (self.last - self.first or 1)
        angles = [(seconds / _PERIODS[cycle] % 1 * 2 * np.pi).astype(np.float32) for cycle in self.cycles]
        return np.stack([2 * time - 1, *(wave(angle) for angle in angles for wave in (np.sin, np.cos))], axis=1)

    def describe(self) -> str:
        return ", ".join(["the time within the source's span", *self.cycles])


@dataclass
class Length:
    """The standardised logarithm of a text's length, which its other features leave out."""

    centre: float
    scale: float

    @classmethod
    def fit(cls, texts: pa.Array) -> Self:
        lengths = cls(0.0, 1.0)(texts)
        return cls(float(lengths.mean()), float(lengths.std()) or 1.0)

    def names(self, column: str) -> list[str]:
        return [f"{column}: length"]

    def __call__(self, texts: pa.Array) -> np.ndarray:
        return (np.log1p(pc.utf8_length(texts).fill_null(0).to_numpy()[:, None]) - self.centre) / self.scale

    def describe(self) -> str:
        return "its length"


Encoder: TypeAlias = Numbers | Categories | Dates | Length
