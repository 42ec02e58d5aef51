"""Finding a table among the rows of a text file or sheet."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lightning_da.core.errors import InputError, NoRowsError
from lightning_da.inputs import limits
from lightning_da.inputs.contents import Request
from lightning_da.inputs.tables.header import find_start, only_word
from lightning_da.inputs.tables.table import Table

HEAD_ROWS = 100
_CHUNK_CELLS = 2**20
_PIECE_CELLS = 2**18

Record = tuple[int, list[str]]
"""A row's number in the file, and its cells."""


class Block(NamedTuple):
    """Rows that are already split into the table's columns."""

    numbers: np.ndarray
    columns: list[pa.Array]


def gather(
    path: Path,
    records: Iterator[Record],
    request: Request,
    separator: str | None,
    rest: Callable[[int], Iterable[Block | Iterator[Record]]] | None = None,
    in_pieces: bool = False,
) -> Iterator[Table]:
    """The table in ``records``. Blank rows and rows above the header are skipped, and the notes say so.

    Args:
        rest: Given the table's width, a quicker way to the rows that have not been taken from ``records``.
        in_pieces: Give a long table as several, so that the whole is never held.
    """
    head = list(itertools.islice(_filled(records), HEAD_ROWS))
    if not head:
        raise NoRowsError(f"{path} is empty. Give a table with one row for each sample.")
    notes: list[str] = []
    start, has_header = find_start(path, [[value.strip() for value in cells] for _, cells in head], request, notes)
    header = [value.strip() for value in head[start][1]] if has_header else []
    body = head[start + has_header :]
    if not body:
        raise NoRowsError(f"{path} has a header but no rows. Give a table with one row for each sample.")
    widths = [_used_width(cells) for _, cells in body]
    needed = _used_width(header) if has_header else min(len(body[0][1]), max(widths))
    width = max(needed, len(header)) if separator else max(needed, *widths)
    limits.check_columns(path, width)

    def blocks_of(part: Iterable[Record]) -> Iterator[Block]:
        rows = _filled(part)
        while chunk := list(itertools.islice(rows, max(1, _CHUNK_CELLS // width))):
            for number, cells in chunk:
                if len(cells) == width:
                    continue
                if _used_width(cells) > width or (separator and len(cells) < needed):
                    raise InputError(
                        f"{path}, row {number} has {len(cells)} cells, but the table has {needed} columns. Give it one "
                        "cell a column and quote any text that holds the separator, or delete it if it is not a sample."
                    )
                cells[:] = cells[:width] + [""] * (width - len(cells))
            columns = zip(*(cells for _, cells in chunk), strict=True)
            yield Block(np.array([number for number, _ in chunk]), [pa.array(each, pa.string()) for each in columns])

    if start:
        notes.append(f"{path.name}: the table starts at row {head[start][0]}; what is above it was skipped.")
    names = (header + [""] * width)[:width] if has_header else [str(number + 1) for number in range(width)]

    def table_of(blocks: list[Block], is_last: bool) -> Table:
        numbers = np.concatenate([block.numbers for block in blocks])
        blank = numbers[-1] - numbers[0] + 1 - len(numbers)
        own = notes + [f"{path.name}: blank rows were skipped ({blank})."] * bool(blank)
        columns = [pa.chunked_array(parts) for parts in zip(*(block.columns for block in blocks), strict=True)]
        table = Table(path, names, columns, numbers, has_header, separator, own, usual_label=only_word(header))
        table.has_first_row, table.has_last_row = numbers[0] == body[0][0], is_last
        return table

    blocks, count = list[Block](), 0
    for part in itertools.chain([body], rest(width) if rest else [records]):
        for block in [_without_blank_rows(part)] if isinstance(part, Block) else blocks_of(part):
            if in_pieces and count * width > _PIECE_CELLS and len(block.numbers) > HEAD_ROWS:
                yield table_of(blocks, is_last=False)
                blocks, count = [], 0
            count += len(block.numbers)
            limits.check_values(path, (count, width))
            blocks.append(block)
    yield table_of(blocks, is_last=True)


def _filled(records: Iterable[Record]) -> Iterator[Record]:
    return (record for record in records if any(map(str.strip, record[1])))


def _without_blank_rows(block: Block) -> Block:
    blank = np.arange(len(block.numbers))
    for column in block.columns:
        blank = blank[pc.binary_length(pc.utf8_trim_whitespace(column.take(blank))).to_numpy() == 0]
        if len(blank) == 0:
            return block
    kept = np.delete(np.arange(len(block.numbers)), blank)
    return Block(block.numbers[kept], [column.take(kept) for column in block.columns])


def _used_width(cells: Sequence[str]) -> int:
    return next((len(cells) - back for back, value in enumerate(reversed(cells)) if value.strip()), 0)
