"""The options for turning a user's rows into training data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import torch

from lightning_da.backbones.spec import check_no_module
from lightning_da.core.errors import InputError, check_choice, check_integer, suggestion
from lightning_da.core.schema import CLASSIFICATION, SHIFTS, TASKS, UNKNOWN
from lightning_da.inputs.columns import ColumnIndex, listed
from lightning_da.inputs.encoding.date_cells import DATE_ORDERS
from lightning_da.inputs.rules import LATEST, NUMBERS_ONLY, RULES
from lightning_da.inputs.scaling import as_steps
from lightning_da.inputs.spellings import SPELLINGS
from lightning_da.inputs.tables.typed import Kind

Names: TypeAlias = str | int | Iterable[str | int] | None

_KINDS: dict[str, Kind] = {"numeric": "number", "categorical": "category", "dates": "date", "text": "text"}


def turns_off(groups: object) -> bool:
    """Whether the option ``groups`` says that every row stands alone."""
    return groups is False or (isinstance(groups, str) and groups == "none")


def as_names(given: Names) -> tuple[str, ...]:
    if given is None:
        return ()
    return tuple(map(str, given)) if isinstance(given, Iterable) and not isinstance(given, str) else (str(given),)


@dataclass(frozen=True)
class DataOptions:
    """Unless they are described here, the options are those of :class:`Files` and :class:`PairedDataModule`."""

    task: str = "auto"
    missing: str = "refuse"
    wild: str = "fill"
    preprocess: str | Sequence[str] | None = None
    numeric: Names = None
    categorical: Names = None
    dates: Names = None
    text: Names = None
    date_order: str | None = None
    spellings: str = "auto"
    rules: int = LATEST
    guess_types: bool = False
    backbone: str | Mapping[str, Any] = "none"
    infers_groups: bool = True
    """Whether to look for rows that belong together, in sources that carry no groups."""
    shift: str = UNKNOWN
    seed: int = 0
    dtype: torch.dtype = torch.float32
    origin: Mapping[str, Any] = field(default_factory=dict)
    """The stored form of any steps of the pipeline that are settled already. They are kept as they are."""

    def __post_init__(self) -> None:
        check_choice("data.task", self.task, TASKS)
        check_choice("data.missing", self.missing, ("auto", "refuse", "median", "mean"))
        check_choice("data.wild", self.wild, ("fill", "keep"))
        check_choice("data.shift", self.shift, SHIFTS)
        check_choice("data.spellings", self.spellings, SPELLINGS)
        check_choice("data.rules", self.rules, RULES)
        check_no_module(self.backbone)
        if self.rules == NUMBERS_ONLY and self.names_types:
            raise InputError("With data.rules=1 every feature is a number. Leave that out to give columns a type.")
        if self.rules == NUMBERS_ONLY:  # under these rules nothing is automatic
            object.__setattr__(self, "missing", "refuse" if self.missing == "auto" else self.missing)
            object.__setattr__(self, "task", CLASSIFICATION if self.task == "auto" else self.task)
        if self.date_order is not None:
            check_choice("data.date_order", self.date_order, DATE_ORDERS)
        if self.preprocess != "auto":
            as_steps(self.preprocess)
        check_integer("seed", self.seed, at_least=0)
        if self.seed >= 2**32:
            raise InputError(f"seed must be below 2**32; got {self.seed}.")

    @property
    def fills_gaps(self) -> bool:
        return self.missing != "refuse"

    @property
    def fills_wild(self) -> bool:
        """Whether sentinels and other far-off cells count as gaps."""
        return self.missing == "auto" and self.wild == "fill"

    @property
    def names_types(self) -> bool:
        """Whether the user gave any column a type."""
        return any(as_names(getattr(self, option)) for option in _KINDS)

    def settled(self, origin: Mapping[str, Any], preprocess: str | Sequence[str] | None) -> "DataOptions":
        """For rows that the steps in ``origin`` have made features already, so that no column is left to type."""
        untyped: dict[str, Any] = dict.fromkeys(_KINDS)
        return replace(self, origin=origin, preprocess=preprocess, guess_types=False, **untyped)

    def kinds(self, names: Sequence[str], place: object) -> dict[str, Kind]:
        """The types that the user gave, by the column's name among ``names``."""
        index, kinds = ColumnIndex(names, place), dict[str, Kind]()
        for option, kind in _KINDS.items():
            for name in as_names(getattr(self, option)):
                if (position := index.find(name)) is None:
                    raise InputError(
                        f'{place} has no feature "{name}" for data.{option}.{suggestion(name, names)} '
                        f"Its features are {listed(names, 20)}."
                    )
                if kinds.setdefault(names[position], kind) != kind:
                    raise InputError(f'"{name}" is given two types. Name it in one of {listed(_KINDS)} only.')
        return kinds
