"""Any table or array file, by its extension. A format's library is imported when it is needed."""

import itertools
import pkgutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lightning_da.core.errors import InputError, suggestion
from lightning_da.inputs import limits
from lightning_da.inputs.contents import Contents, Request
from lightning_da.inputs.readers.delimited import read_delimited
from lightning_da.inputs.readers.numpy_files import map_array, read_npy, read_npz
from lightning_da.inputs.readers.svmlight import looks_like_svmlight, read_svmlight
from lightning_da.inputs.readers.text import read_lines
from lightning_da.inputs.readers.variables import array_labels
from lightning_da.inputs.tables.roles import assign_roles
from lightning_da.inputs.tables.table import Table

TABLES = {
    **dict.fromkeys((".xlsx", ".xlsm"), "lightning_da.inputs.readers.workbook:read_workbook"),
    **dict.fromkeys((".parquet", ".pq"), "lightning_da.inputs.readers.parquet:read_parquet"),
}
"""For each extension, the function that takes a path and a ``Request``, and returns a ``Table``."""

_SVMLIGHT = (".svm", ".svmlight", ".libsvm")
_UNREADABLE = {
    (".pkl", ".pickle", ".joblib", ".pt", ".pth"): "is a pickle, which is never loaded because it can run code",
    (".xls", ".xlsb", ".ods", ".numbers"): "is a kind of spreadsheet that cannot be read",
    (".gz", ".bz2", ".xz", ".zip", ".tar", ".7z"): "is compressed, and must be unpacked first",
    (".json", ".jsonl", ".arff", ".feather", ".h5", ".hdf5", ".rds", ".sav"): "is in a format that cannot be read",
}


def check_exists(path: Path) -> None:
    if not path.exists():
        siblings = (entry.name for entry in itertools.islice(path.parent.iterdir(), 1000))
        close = suggestion(path.name, siblings) if path.parent.is_dir() else ""
        raise InputError(f"There is no file or folder {path}. Check the path; it is relative to {Path.cwd()}.{close}")


def read_file(path: Path, request: Request) -> Contents:
    """One domain, with its labels and ids taken out. Its cells are as the file has them."""
    found = read_whole(path, request)
    contents = assign_roles(found, request) if isinstance(found, Table) else found
    count = len(contents.table) if isinstance(contents.table, Table) else len(contents.table.values)
    if contents.ids is not None and len(contents.ids) != count:
        raise InputError(f"{path} has {count} rows but {len(contents.ids)} ids. Give one for each row.")
    limits.check_columns(path, contents.layout.width)
    return contents


def read_whole(path: Path, request: Request) -> Table | Contents:
    """A table with all its columns, or the contents of an array file."""
    check_exists(path)
    if not path.is_file():
        raise InputError(f"{path} is neither a file nor a folder of images. Give the path of a table or array file.")
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty. Save or copy it again.")
    suffix = path.suffix.lower()
    for suffixes, fault in _UNREADABLE.items():
        if suffix in suffixes:
            raise InputError(f"{path} {fault}. Give CSV, TSV, xlsx, Parquet, .npy, .npz, .mat or svmlight.")
    if suffix == ".npy":
        return read_npy(path, request)
    if suffix == ".npz":
        return read_npz(path, request)
    if suffix == ".mat":
        from lightning_da.inputs.readers.matlab import read_matlab

        return read_matlab(path, request)
    if suffix in TABLES:
        return pkgutil.resolve_name(TABLES[suffix])(path, request)

    def read_text(lines: Iterator[str]) -> Table | Contents:
        head = list(itertools.islice(lines, 20))
        lines = itertools.chain(head, lines)
        if suffix in _SVMLIGHT or (suffix not in (".csv", ".tsv") and looks_like_svmlight(head)):
            return read_svmlight(path, lines, request)
        return read_delimited(path, lines, request)

    return read_lines(path, request, read_text)


def read_labels(path: Path, count: int, request: Request, notes: list[str]) -> np.ndarray | None:
    """A file of labels alone: a .npy vector, or text with one label a line and perhaps a header."""
    check_exists(path)
    if path.suffix.lower() == ".npy":
        array = map_array(path)
        limits.check_values(path, array.shape)
    else:
        lines = read_lines(path, request, lambda lines: list(itertools.islice(filter(str.strip, lines), count + 2)))
        cells = [line.strip().strip('"') for line in lines]
        if len(cells) == count + 1 and cells[0] not in cells[1:] and request.header is not False:
            notes.append(f'{path.name}: the first line, "{cells.pop(0)}", is taken as a header.')
        array = np.array(cells, dtype=object)
    return array_labels(array, count, str(path), request, notes)
