"""What a reader is asked for, and what it returns."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from lightning_da.core.errors import InputError, check_choice, check_flag
from lightning_da.core.schema import TASKS
from lightning_da.inputs.rules import LATEST
from lightning_da.inputs.tables.matrix import Matrix

if TYPE_CHECKING:
    from lightning_da.inputs.tables.table import Table


@dataclass(frozen=True)
class Layout:
    """What the first source looked like. Later files are read to match it, and a checkpoint keeps it."""

    width: int
    columns: list[str] | None = None
    """The features' names, if they have any."""
    label: str | None = None
    id: str | None = None
    order: list[str] | None = None
    """Every column of a table, used or not, for reading a file that has no header."""
    unused: list[str] = field(default_factory=list)
    """The columns in ``order`` that were left out."""
    first_index: int = 1
    """The number of an svmlight file's first feature."""
    groups: str | None = None
    weights: str | None = None
    """The columns with these roles, which are among ``unused`` unless they are the id too."""
    domain: str | None = None
    """The column that told the domains apart."""
    domains: dict[str, str] = field(default_factory=dict)
    """The name of the domain that each of its values stands for."""
    shape: list[int] | None = None
    """Of a row before it was flattened, if the source was an array with more than two axes."""

    @property
    def lacks_id(self) -> bool:
        """Whether an id was asked for that the first source does not have, so that the targets must."""
        return self.id is not None and self.id not in (self.order or ())

    @property
    def features(self) -> list[str]:
        """The features' names in a table. Without a header, columns are named by their numbers from 1."""
        if self.columns is not None:
            return self.columns
        if self.order is None:
            return [str(number + 1) for number in range(self.width)]
        others = {self.label, self.id, *self.unused}
        return [name for name in self.order if name not in others]


@dataclass(frozen=True)
class Request:
    """How to read one file. The options are those of :class:`lightning_da.Files`."""

    label: str | None = None
    id: str | None = None
    exclude: tuple[str, ...] = ()
    groups: str | None = None
    weights: str | None = None
    variable: str | None = None
    header: bool | None = None
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    samples_in: str | None = None
    allow_missing: bool = False
    labels: Literal["required", "optional", "ignored"] = "required"
    side: Literal["source", "target"] = "source"
    """Which domain to take from a file that holds both."""
    like: Layout | None = None
    predicting: bool = False
    in_python: bool = False
    """Whether the rows come from a Python call rather than a file, so that advice names arguments."""
    source_name: str = "the source"
    task: str = "auto"
    rules: int = LATEST

    def __post_init__(self) -> None:
        check_choice(self.option("task"), self.task, TASKS)
        if self.header is not None:
            check_flag(self.option("header"), self.header)
        if self.decimal is not None:
            check_choice(self.option("decimal"), self.decimal, ("point", "comma"))
        if self.samples_in is not None:
            check_choice(self.option("samples_in"), self.samples_in, ("rows", "columns"))
        if self.encoding is not None:
            try:
                codecs.lookup(self.encoding)
                b"".decode(self.encoding)
            except LookupError:
                raise InputError(
                    f"{self.option('encoding')} must be a text encoding, such as cp1252; got {self.encoding!r}."
                ) from None

    def option(self, name: str) -> str:
        """The option as the running command spells it."""
        return name if self.predicting else f"data.{name}"

    @property
    def owner(self) -> str:
        """Whose layout ``like`` is."""
        return "the model" if self.predicting else self.source_name

    @property
    def missing_fix(self) -> str:
        if self.in_python:
            return f'Fix the cell, or {"fit with" if self.predicting else "pass"} missing="median".'
        return f"Fix the cell, or {'train with' if self.predicting else 'set'} data.missing=median."


@dataclass
class Contents:
    """One domain of a file."""

    table: "Table | Matrix"
    """As a reader found it, until the pipeline selects its features."""
    layout: Layout
    labels: np.ndarray | None = None
    ids: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)
    """What the reader decided or skipped, for the user to see."""
    holds_both: bool = False
    """Whether the file also holds the other domain."""
    declares_classes: bool = False
    """Whether the file itself lists the labels' possible values."""
    groups: "Table | None" = None
    weights: "Table | None" = None
    """The one column with each of these roles, if the file has it."""

    @property
    def matrix(self) -> Matrix:
        assert isinstance(self.table, Matrix)
        return self.table

    @property
    def rows(self) -> np.ndarray:
        """Missing values, where allowed, are NaN."""
        return self.matrix.values


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    """Around a library's parser, which may fail in any way on a damaged file."""
    try:
        yield
    except (InputError, PermissionError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"{path} cannot be read as {kind} ({str(error)[:200] or type(error).__name__}). "
            "It is cut off, damaged or in another format: save or copy it again."
        ) from None
