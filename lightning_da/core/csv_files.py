"""The one way in which the package writes CSV."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Sequence
from datetime import datetime, time
from pathlib import Path
from typing import IO, Any

from lightning_da.core.atomic import atomic_path
from lightning_da.core.errors import InputError

_FORMULA = re.compile(r"\s*[-+=@].|[\t\r]", re.DOTALL)
_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_QUESTIONS_HEADER = re.compile(rb'(\xef\xbb\xbf)?"?id"?[,;\t]"?label"?[,;\t\r\n]')


def _as_text(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text such as ``=A1`` as a formula.

    Every time gets its fraction of a second, so that a reader finds one format in the column.
    """
    if isinstance(value, datetime | time):
        return value.isoformat(timespec="microseconds").replace("T", " ")
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value


def as_given(cell: str) -> str:
    """A cell that :func:`write_rows` wrote, without the apostrophe that it may have added."""
    return cell[1:] if cell.startswith("'") and _as_text(cell[1:]) == cell else cell


def write_rows(file: IO[str], rows: Iterable[Sequence[Any]]) -> None:
    plain = csv.writer(file, lineterminator="\n")
    quoting = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        cells = list(map(_as_text, row))
        # The csv module does not quote these, yet a spreadsheet may start a new cell or row at them.
        splits = any(isinstance(value, str) and re.search(r"[;\t\r]", value) for value in cells)
        (quoting if splits else plain).writerow(cells)


def csv_text(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    write_rows(text, itertools.chain([header], rows))
    return text.getvalue()


def check_holds_no_answers(path: Path) -> None:
    """Refuse to replace a run's rows to label, or a copy of them under another name."""
    if not path.is_file():
        return
    with path.open("rb") as file:
        if path.resolve().name.startswith("to_label") or _QUESTIONS_HEADER.match(file.read(100)):
            raise InputError(f"That would replace {path}, which may hold your answers. Choose another name.")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with atomic_path(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        write_rows(file, itertools.chain([header], rows))
