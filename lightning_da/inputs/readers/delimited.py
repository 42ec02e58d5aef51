"""CSV, TSV and their relatives."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from lightning_da.core.errors import InputError
from lightning_da.inputs import limits
from lightning_da.inputs.contents import Request
from lightning_da.inputs.tables.grid import HEAD_ROWS, Record, gather
from lightning_da.inputs.tables.table import Table

_SEPARATORS = ("\t", ";", "|", ",")  # a tie goes to the first, since commas also occur in numbers


def read_delimited(path: Path, lines: Iterator[str], request: Request) -> Table:
    head = list(itertools.islice(lines, HEAD_ROWS))
    if head and (declared := re.fullmatch(r'"?sep=(.)"?\n', head[0], re.IGNORECASE)):  # Excel's hint
        separator, head[0] = declared[1], "\n"
    else:
        separator = _separator(head, path)
    if len(head) == HEAD_ROWS:
        sample = "".join(head[HEAD_ROWS // 2 :])
        cells = len(sample.split()) if separator == " " else sample.count(separator)
        limits.check_values(path, [path.stat().st_size * cells // len(sample.encode())])
    return gather(path, _records(path, itertools.chain(head, lines), separator), request, separator)


def _separator(head: list[str], path: Path) -> str:
    """The one that splits the most lines into the same number of cells."""
    lines = [re.sub(r'"[^"]*"', "", line) for line in head if line.strip()]

    def agreement(separator: str) -> int:
        return max(Counter(count for line in lines if (count := line.count(separator))).values(), default=0)

    best = max(_SEPARATORS, key=agreement)
    return best if 2 * agreement(best) >= len(lines) or path.suffix.lower() in (".csv", ".tsv") else " "


def _records(path: Path, lines: Iterable[str], separator: str) -> Iterator[Record]:
    # Strict, or an open quote would swallow the rows after it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = line = 0
    try:
        for number, cells in enumerate(reader, 1):
            if reader.line_num > line + 1 and any(_holds_rows(value, separator, len(cells)) for value in cells):
                raise InputError(f"{path}, row {number}: a quote runs on over the next rows. Close or remove it.")
            line = reader.line_num
            yield number, cells
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number + 1} cannot be split into cells ({error}). Look for a stray or unclosed quote."
        ) from None


def _holds_rows(value: str, separator: str, width: int) -> bool:
    lines = value.count("\n")
    return lines > 0 and value.count(separator) == lines * (width - 1)
