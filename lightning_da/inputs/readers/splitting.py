"""From delimited text to cells: Arrow splits regular blocks of lines, and the csv module the others."""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.csv

from lightning_da.core.errors import InputError
from lightning_da.inputs import limits
from lightning_da.inputs.readers.text import Text
from lightning_da.inputs.tables.grid import Block, Record

_BLOCK_CHARACTERS = 2**22
_LINES_TO_CLOSE_A_QUOTE = 1000


class QuoteError(InputError):
    """Quotes that do not enclose cells."""


class Splitter:
    """Rows are numbered as a spreadsheet would number them."""

    def __init__(self, text: Text, separator: str, skipped: int = 0, quotes: bool = True) -> None:
        self.text, self.separator, self.count = text, separator, skipped
        self.quotes = quotes
        self.saw_line_breaks = False
        """Whether any cell holds one."""

    def records(self, block: str | None = None) -> Iterator[Record]:
        """The rows that begin in ``block``, or else all that are left."""
        lines: Iterable[str] = itertools.chain(io.StringIO(block or ""), self.text)
        last = None if block is None else _line_count(block.encode())
        # Strict, or an open quote would swallow the rows after it.
        quote, line = '"' if self.quotes else None, 0
        reader = csv.reader(lines, delimiter=self.separator, quotechar=quote, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                self.saw_line_breaks |= reader.line_num > line + 1
                self.count, line = self.count + 1, reader.line_num
                yield self.count, cells
                if last is not None and line >= last:
                    return
        except csv.Error as error:
            raise QuoteError(
                f"{self.text.path}, row {self.count + 1} cannot be split into cells ({error}). "
                "Look for a stray or unclosed quote."
            ) from None

    def rest(self, width: int) -> Iterator[Block | Iterator[Record]]:
        while block := self.text.block(max(_BLOCK_CHARACTERS, _BLOCK_CHARACTERS // 2048 * width)):
            data = block.encode()
            if (quoted := self.quotes and b'"' in data) and _count(data, '"') % 2:
                block += "".join(self._until_a_quote_closes())
                data = block.encode()
            if (columns := self._columns(data, width, quoted)) is None:
                yield self.records(block)
                continue
            first, self.count = self.count + 1, self.count + len(columns[0])
            self.saw_line_breaks |= quoted and _line_count(data) > len(columns[0])
            yield Block(np.arange(first, self.count + 1), columns)

    def _until_a_quote_closes(self) -> Iterator[str]:
        for line in itertools.islice(self.text, _LINES_TO_CLOSE_A_QUOTE):
            yield line
            if line.count('"') % 2:
                return

    def _columns(self, data: bytes, width: int, quoted: bool) -> list[pa.Array] | None:
        """``None`` unless Arrow finds the cells that the csv module would, ``width`` a row. It keeps leading spaces."""
        if self.separator == " " or not self.separator.isascii() or (quoted and not self._well_quoted(data)):
            return None
        names = list(map(str, range(width)))
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator,
                    quote_char=quoted and '"',
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                ),
                pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowInvalid:
            return None
        return [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]

    def _well_quoted(self, data: bytes) -> bool:
        """Whether each quote begins a cell, ends one or is doubled. Arrow lets the others pass."""
        codes = np.frombuffer(b"\n%b\n" % data, np.uint8)
        quotes = np.flatnonzero(codes == ord('"'))
        outside = np.concatenate([codes[quotes[::2] - 1], codes[quotes[1::2] + 1]])
        return len(quotes) % 2 == 0 and not outside.tobytes().strip(f'"\n{self.separator}'.encode())


def _count(data: bytes, character: str) -> int:
    """Several times as fast as ``bytes.count``."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def _line_count(data: bytes) -> int:
    return _count(data, "\n") + (not data.endswith(b"\n"))


@contextmanager
def long_cells() -> Iterator[None]:
    """The csv module's limit is one setting for the whole process."""
    before = csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_LENGTH))
    try:
        yield
    finally:
        csv.field_size_limit(before)
