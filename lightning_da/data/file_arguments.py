"""The arguments of :class:`Files` that may be a path, data in memory, or a list of either."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from lightning_da.core.errors import InputError
from lightning_da.data.naming import names_of_roles
from lightning_da.inputs.columns import listed
from lightning_da.inputs.readers.in_memory import InMemory
from lightning_da.inputs.tables.memory import as_frame

Inputs: TypeAlias = Any
"""A path, a DataFrame, an array or a sparse matrix; a list of them; or ``None``."""


def as_text(value: object) -> str | None:
    return None if value is None else str(value)


def is_name(value: object) -> bool:
    """Whether an argument is a name, a number or a path, or was left out; as opposed to one value for each row."""
    return value is None or isinstance(value, os.PathLike) or np.isscalar(value)


def as_inputs(side: str, given: Inputs) -> list[Path | InMemory]:
    """The sources or the targets. A list of records or of rows is one table."""
    items = (
        [] if given is None else [as_frame(each) for each in given] if _is_list(given, _is_input) else [as_frame(given)]
    )
    if any(isinstance(each, str) and not each for each in items):
        raise InputError("A path is empty. Give each file or folder after its = sign, with no space between.")
    names = names_of_roles(len(items), 0) if side == "source" else names_of_roles(0, len(items))
    inputs = [_path(each) if is_name(each) else InMemory(name, each) for name, each in zip(names, items, strict=True)]
    paths = [each for each in inputs if isinstance(each, Path)]
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError(f"A path occurs twice in {listed(paths)}. List each once.")
    return inputs


def for_each(side: str, inputs: Sequence[Path | InMemory], labels: Any, what: str = "labels") -> list[Any]:
    """For each of ``inputs``: the path of its labels, the labels themselves, or ``None``."""
    if labels is None or (isinstance(labels, list | tuple) and not labels):
        return [None] * len(inputs)
    has_files = all(isinstance(each, Path) for each in inputs)
    are_paths = _is_list(labels, lambda each: isinstance(each, str | Path)) and (
        len(labels) == len(inputs) or (has_files and _path(labels[0]).exists())
    )
    are_arrays = _is_list(labels, lambda each: not is_name(each)) and len(labels) == len(inputs)
    parts = list(labels) if are_paths or are_arrays else [labels]
    if len(parts) != len(inputs):
        raise InputError(f"data.{side}_{what} must name one file for each of data.{side}: {len(inputs)} in all.")
    return [_path(each) if is_name(each) else each for each in parts]


def _is_input(item: object) -> bool:
    return is_name(item) or hasattr(item, "collect_schema") or len(getattr(item, "shape", ())) >= 2


def _is_list(given: object, of: Callable[[Any], bool]) -> bool:
    return isinstance(given, Sequence) and not isinstance(given, str) and all(map(of, given))


def _path(given: object) -> Path:
    return Path(str(given)).expanduser()
