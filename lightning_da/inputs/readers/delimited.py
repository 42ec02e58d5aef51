"""CSV, TSV and their relatives."""

import functools
import itertools
import re
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from lightning_da.core.errors import InputError
from lightning_da.inputs import limits
from lightning_da.inputs.columns import name_key
from lightning_da.inputs.contents import Request
from lightning_da.inputs.readers.splitting import QuoteError, Splitter, long_cells
from lightning_da.inputs.readers.text import Text, open_text
from lightning_da.inputs.tables.grid import HEAD_ROWS, gather
from lightning_da.inputs.tables.header import NUMBER
from lightning_da.inputs.tables.table import Table

_SEPARATORS = ("\t", ";", "|", ",")  # a tie goes to the first, since commas also occur in numbers
_QUOTED = re.compile(r'(?:^|(?<=[,;\t|])) *"[^"]*(?:""[^"]*)*(?:"|\Z)|"[^"\n]*"', re.MULTILINE)


class Dialect(NamedTuple):
    separator: str
    skipped: int = 0
    """The number of lines above the table that only declare the separator."""
    quotes: bool = True
    """Without them, as in corpora, each line is a row and a quote is a character like any other."""


def read_delimited(text: Text, request: Request, in_pieces: bool) -> Iterator[Table]:
    """The whole table, or with ``in_pieces`` a long one in runs of rows."""
    head = text.peek(HEAD_ROWS)
    lines = [line for line in _QUOTED.sub("_", "".join(head)).split("\n") if line.strip()]
    declared = re.fullmatch(r'"?sep=(.)"?\n', head[0], re.IGNORECASE) if head else None  # Excel's hint
    dialect = Dialect(declared[1], skipped=1) if declared else Dialect(_separator(lines, text.suffix, request))
    if not in_pieces and len(head) == HEAD_ROWS:
        cells = sum(len(line.split()) if dialect.separator == " " else line.count(dialect.separator) for line in lines)
        limits.check_values(text.path, [text.path.stat().st_size * cells // len("".join(head).encode())])
    if dialect.separator == "\t":
        dialect = _with_or_without_quotes(text.path, dialect, request)
    yield from _tables(text, dialect, request, in_pieces)


def _with_or_without_quotes(path: Path, dialect: Dialect, request: Request) -> Dialect:
    """Tab-separated files come both ways, and only the whole file tells which."""

    def check(tried: Dialect) -> Dialect:
        with open_text(path, request) as text:
            deque(_tables(text, tried, request, in_pieces=True), maxlen=0)
        return tried

    with open_text(path, request) as text:
        if not any('"' in block for block in text.blocks()):
            return dialect
    try:
        return check(dialect)
    except QuoteError:
        with suppress(InputError):
            return check(dialect._replace(quotes=False))
        raise


def _tables(text: Text, dialect: Dialect, request: Request, in_pieces: bool) -> Iterator[Table]:
    deque(itertools.islice(text, dialect.skipped), maxlen=0)
    splitter = Splitter(text, *dialect)
    with long_cells():
        for table in gather(text.path, splitter.records(), request, dialect.separator, splitter.rest, in_pieces):
            if splitter.saw_line_breaks:
                _refuse_swallowed_rows(table, dialect.separator)
            if not dialect.quotes:
                table.notes.append(
                    f"{text.path.name}: its quotes do not enclose cells, so they are read as part of the text."
                )
            yield table


def _separator(lines: list[str], suffix: str, request: Request) -> str:
    """The one that splits the most ``lines``, which are without their quoted cells, into equally many cells."""

    def agreement(separator: str) -> int:
        return max(Counter(count for line in lines if (count := line.count(separator))).values(), default=0)

    best, rarest = max(_SEPARATORS, key=agreement), min(_SEPARATORS, key=agreement)
    expected = request.like.columns if request.like else None
    if lines and expected and [name_key(lines[0])] == list(map(name_key, expected)):
        return rarest  # one column, in which any of them is punctuation
    if 2 * agreement(best) >= len(lines):
        return best
    if suffix not in (".csv", ".tsv"):
        return " "
    return best if best in lines[0] or all(best in line for line in lines[-2:]) else rarest


def _refuse_swallowed_rows(table: Table, separator: str) -> None:
    """Two stray quotes in one column make one cell of the rows between them.

    Prose has line breaks and commas too, so the pieces must also look like the cells of the columns they would be in.
    """
    width = len(table.columns)
    values = functools.cache(lambda position: set(table.text(position).unique().to_pylist()))

    def belongs(piece: str, row: int, position: int) -> bool:
        numbers = width > 2 and NUMBER.fullmatch(piece) and NUMBER.fullmatch(table.columns[position][row].as_py())
        return bool(numbers) or piece in values(position)

    for position, column in enumerate(table.columns):
        for row in np.flatnonzero(pc.match_substring(column, "\n").to_numpy()).tolist():
            whole = separator * position + column[row].as_py() + separator * (width - 1 - position)
            lines = [line.split(separator) for line in whole.split("\n") if line.strip()]
            if len(lines) < 2 or any(len(cells) != width for cells in lines):
                continue
            pieces = [(piece.strip(), at) for cells in lines for at, piece in enumerate(cells) if at != position]
            fitting = [belongs(piece, row, at) for piece, at in pieces if piece]
            if fitting and 2 * sum(fitting) >= len(fitting):
                raise QuoteError(
                    f"{table.place}, row {table.row_numbers[row]}: a quote runs on over the next rows. "
                    "Close or remove it."
                )
