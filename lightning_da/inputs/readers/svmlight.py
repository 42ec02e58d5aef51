"""svmlight (LIBSVM) files."""

import io
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lightning_da.core.errors import InputError
from lightning_da.inputs import limits
from lightning_da.inputs.contents import Contents, Layout, Request
from lightning_da.inputs.labels import as_labels, unusable
from lightning_da.inputs.tables.matrix import Matrix
from lightning_da.inputs.tables.sparse import from_sparse

_ROW = re.compile(r"\s*([^\s:]+\s+)?(qid:\d+\s+)?\d+:[^\s:,]+(\s+\d+:[^\s:,]+)*\s*(#.*)?\s*")
_CHUNK_ROWS = 1024


def looks_like_svmlight(head: Sequence[str]) -> bool:
    return any(_ROW.fullmatch(line) for line in head if ":" in line) and not any(
        re.search(r"\d:\d\d:\d", line.partition("#")[0]) for line in head
    )


def read_svmlight(path: Path, lines: Iterator[str], request: Request) -> Contents:
    """A label may be followed by a remark, as in ``class;concentration``, or be absent."""
    from scipy import sparse

    stripped = ((number, line.partition("#")[0].strip()) for number, line in enumerate(lines, 1))
    samples = ((number, line) for number, line in stripped if line)
    numbers: list[int] = []
    labels: list[str] = []
    parts = []
    while chunk := list(itertools.islice(samples, _CHUNK_ROWS)):
        rows = []
        for number, line in chunk:
            first = line.split(maxsplit=1)[0]
            label = "" if ":" in first else first
            numbers.append(number)
            labels.append(label.partition(";")[0])
            rows.append((number, line[len(label) :]))
        parts.append(_parse_rows(path, rows))
        limits.check_columns(path, parts[-1].shape[1] - 1)
        limits.check_values(path, (len(numbers), max(part.shape[1] for part in parts)), sparse=True)
    if not any(part.nnz for part in parts):
        raise InputError(f"{path} has no features. Give it lines such as: label 1:0.5 2:1.5")

    lowest = min(int(part.indices.min()) for part in parts if part.nnz)
    end = max(part.shape[1] for part in parts)
    layout = request.like or Layout(end - min(lowest, 1), first_index=min(lowest, 1))
    start, stop = layout.first_index, layout.first_index + layout.width
    if lowest < start:
        raise InputError(f"{path} numbers its features from 0, but {request.owner} from 1. Number both alike.")
    for part in parts:
        part.resize(part.shape[0], max(end, stop))
    values = from_sparse(sparse.vstack(parts, "csr")[:, start:stop], path)
    contents = Contents(Matrix(path, values, None, np.array(numbers)), layout)
    if end != stop:
        effect = "the rest are left out" if end > stop else "the rest count as 0"
        contents.notes.append(f"{path.name} has features up to {end - 1} and {request.owner} to {stop - 1}; {effect}.")
    several = next((row for row, label in enumerate(labels) if "," in label), None)
    if request.labels != "ignored" and several is not None:
        fault = f'{path}, row {numbers[several]} has several labels, "{labels[several][:60]}". Give each row one.'
        contents.labels = unusable(f"{fault} Multi-label data is not supported.", request, contents.notes)
    elif request.labels != "ignored":
        contents.labels = as_labels(labels, lambda row: f"{path}, row {numbers[row]}", request, contents.notes)
    return contents


def _parse(rows: Sequence[str]) -> Any:
    from sklearn.datasets import load_svmlight_file

    return load_svmlight_file(io.BytesIO("".join(f"0 {row}\n" for row in rows).encode()), zero_based=True)[0]


def _parse_rows(path: Path, rows: list[tuple[int, str]]) -> Any:
    try:
        return _parse([row for _, row in rows])
    except (ValueError, OverflowError) as error:
        if len(rows) > 1:  # scikit-learn does not say where
            for row in rows:
                _parse_rows(path, [row])
        number, text = rows[0]
        for pair in text.split():
            try:
                _parse([pair])
            except (ValueError, OverflowError):
                column = pair.partition(":")[0][:20]
                raise InputError(
                    f'{path}, row {number}, column {column}: "{pair[:60]}" is not index:number. Fix it.'
                ) from None
        raise InputError(f"{path}, row {number}: {error} Fix the row.") from None
