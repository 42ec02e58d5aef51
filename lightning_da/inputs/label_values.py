"""From a file's label cells to the values of a regression."""

import dataclasses
import re
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from lightning_da.core.errors import InputError
from lightning_da.core.schema import REGRESSION
from lightning_da.inputs.contents import Request
from lightning_da.inputs.tables.numbers import as_numbers
from lightning_da.inputs.tables.table import MISSING, Table

REAL = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_GROUPED = re.compile(r"[-+]?[0-9]{1,3}([,. \u00a0\u202f'][0-9]{3})+([.,][0-9]+)?")
_INFINITE = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
_FEWEST_AMONG_WORDS = 20
"""Fewer distinct fractions, beside words, may be the classes' codes: 1.1, 1.2 and other."""


def is_fraction(text: str) -> bool:
    is_number = REAL.fullmatch(text) and re.search("[.,]|-[0-9]+$", text)
    return bool(is_number) and not float(text.replace(",", ".")).is_integer()


def hold_values(cells: Sequence[str], request: Request) -> bool:
    """Whether these labels are a quantity. Whole numbers are one only if the user says so."""
    if request.task != "auto":
        return request.task == REGRESSION
    distinct = [text for text in dict.fromkeys(cells) if text.lower() not in MISSING]
    words = sum(not _is_number(text) and not _INFINITE.fullmatch(text) for text in distinct)
    fractions = sum(map(is_fraction, distinct))
    return fractions > 0 and (words == 0 or (fractions >= _FEWEST_AMONG_WORDS and 4 * words < len(distinct)))


def _is_number(text: str) -> bool:
    return bool(REAL.fullmatch(text) or _GROUPED.fullmatch(text))


def as_values(cells: Sequence[str], where: Callable[[int], str], request: Request, separator: str | None) -> np.ndarray:
    """``separator`` is that of the cells' table, which bears on their decimal mark."""
    for text in dict.fromkeys(cells):
        if text.lower() in MISSING:
            raise InputError(f"{where(cells.index(text))}: the label is missing. Fill it in, or delete the row.")
        if not _is_number(text) or (REAL.fullmatch(text) and np.isinf(float(text.replace(",", ".")))):
            raise InputError(
                f'{where(cells.index(text))}: the label "{text[:60]}" is not a finite number, as those of a regression '
                "must be. Fix the cell, or delete the row."
            )
    column, numbers = pa.chunked_array([pa.array(cells, pa.string())]), np.arange(len(cells)) + 1
    table = Table(f"The labels from {where(0)} on", ["label"], [column], numbers, separator=separator or ",")
    return as_numbers(table, dataclasses.replace(request, allow_missing=False))[:, 0]
