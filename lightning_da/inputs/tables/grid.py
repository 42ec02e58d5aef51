"""Finding a table among the rows of a text file or sheet."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from lightning_da.core.errors import InputError
from lightning_da.inputs import limits
from lightning_da.inputs.columns import name_key
from lightning_da.inputs.contents import Request
from lightning_da.inputs.tables.table import LABEL_NAMES, MISSING, Table

HEAD_ROWS = 100
_CHUNK_CELLS = 2**20
_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d[\d.,\s]*([eE][-+]?\d+)?")

Record = tuple[int, list[str]]
"""A row's number in the file, and its cells."""


def gather(path: Path, records: Iterator[Record], request: Request, separator: str | None) -> Table:
    """The table in ``records``. Blank rows and rows above the header are skipped, and the notes say so."""
    records = (record for record in records if any(map(str.strip, record[1])))
    head = list(itertools.islice(records, HEAD_ROWS))
    if not head:
        raise InputError(f"{path} is empty. Give a table with one row for each sample.")
    start, has_header = _find_start([[value.strip() for value in cells] for _, cells in head], request)
    header = [value.strip() for value in head[start][1]] if has_header else []
    body = head[start + has_header :]
    if not body:
        raise InputError(f"{path} has a header but no rows. Give a table with one row for each sample.")
    widths = [_used_width(cells) for _, cells in body]
    needed = _used_width(header) if has_header else min(len(body[0][1]), max(widths))
    width = max(needed, len(header)) if separator else max(needed, *widths)
    limits.check_columns(path, width)

    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    numbers: list[int] = []
    remaining = itertools.chain(body, records)
    while chunk := list(itertools.islice(remaining, max(1, _CHUNK_CELLS // width))):
        limits.check_values(path, (len(numbers) + len(chunk), width))
        for number, cells in chunk:
            if len(cells) == width:
                continue
            if _used_width(cells) > width or (separator and len(cells) < needed):
                raise InputError(
                    f"{path}, row {number} has {len(cells)} cells, but the table has {needed} columns. Give it one "
                    "cell a column and quote any text that holds the separator, or delete it if it is not a sample."
                )
            cells[:] = cells[:width] + [""] * (width - len(cells))
        numbers += [number for number, _ in chunk]
        for parts, values in zip(chunks, zip(*(cells for _, cells in chunk), strict=True), strict=True):
            parts.append(pa.array(values, pa.string()))

    notes = []
    if start:
        notes.append(f"{path.name}: the table starts at row {head[start][0]}; what is above it was skipped.")
    if blank := numbers[-1] - numbers[0] + 1 - len(numbers):
        notes.append(f"{path.name}: blank rows were skipped ({blank}).")
    names = (header + [""] * width)[:width] if has_header else [str(number + 1) for number in range(width)]
    columns = [pa.chunked_array(parts) for parts in chunks]
    return Table(path, names, columns, np.array(numbers), has_header, separator, notes)


def _used_width(cells: Sequence[str]) -> int:
    return next((len(cells) - back for back, value in enumerate(reversed(cells)) if value.strip()), 0)


def _find_start(rows: list[list[str]], request: Request) -> tuple[int, bool]:
    """The table's first row, and whether that is a header."""
    filled = [sum(map(bool, row)) for row in rows]
    usual = max(Counter(filled).items(), key=lambda item: item[::-1])[0]
    candidates = [index for index, count in enumerate(filled) if 2 * count > usual]
    if request.header is not False and (named := _row_with_names(rows, candidates, request)) is not None:
        return named, True

    start = candidates[0]
    has_header = request.header if request.header is not None else _looks_like_header(rows[start], rows[start + 1 :])
    if not has_header:  # a first row with many gaps is still a sample
        start = next((index for index in range(start) if any(map(_NUMBER.fullmatch, rows[index]))), start)
    return start, has_header


def _row_with_names(rows: list[list[str]], candidates: list[int], request: Request) -> int | None:
    """The first row with the most of the names that are expected."""
    features = {name_key(name) for name in (request.like.columns or [] if request.like else [])}
    others = {name_key(name) for name in (request.label, request.id, *request.exclude) if name}
    words = {name for name in features | others if not _NUMBER.fullmatch(name)}
    best, most = None, 0
    for index in candidates:
        keys = set(map(name_key, rows[index]))
        # Names that are numbers, such as wavelengths, could be values too. They count only in the first row.
        count = len(words & keys) + (index == candidates[0] and len(features) > 1 and features <= keys)
        if count > most:
            best, most = index, count
        if words <= keys:
            break
    return best


def _looks_like_header(row: list[str], below: list[list[str]]) -> bool:
    if any(name_key(value) in LABEL_NAMES and all(value not in other for other in below) for value in row):
        return True
    counting = [str(number) for number in range(len(row))]
    if len(row) > 2 and below and row in (counting, ["", *counting[:-1]]):  # what pandas writes for unnamed columns
        return True
    numeric = {position for other in below[:10] for position, value in enumerate(other) if _NUMBER.fullmatch(value)}
    judged = [value for position, value in enumerate(row) if position in numeric and value.lower() not in MISSING]
    if not below:
        return not any(map(_NUMBER.fullmatch, row))
    return 2 * sum(bool(_NUMBER.fullmatch(value)) for value in judged) < max(1, len(judged))
