"""Any table or array file, by its extension. A format's library is imported when it is needed."""

import itertools
import pkgutil
import zipfile
from collections.abc import Iterator
from pathlib import Path

from lightning_da.core.errors import InputError, NoRowsError, suggestion
from lightning_da.inputs import limits
from lightning_da.inputs.contents import Contents, Request, parsing
from lightning_da.inputs.readers.arff import read_arff
from lightning_da.inputs.readers.delimited import read_delimited
from lightning_da.inputs.readers.in_memory import InMemory, read_in_memory
from lightning_da.inputs.readers.json_lines import read_json_lines
from lightning_da.inputs.readers.svmlight import looks_like_svmlight, read_svmlight
from lightning_da.inputs.readers.text import COMPRESSED, inner_suffix, open_text
from lightning_da.inputs.tables.roles import assign_roles
from lightning_da.inputs.tables.table import Table

TABLES = {
    **dict.fromkeys((".xlsx", ".xlsm"), "lightning_da.inputs.readers.workbook:read_workbook"),
    ".xls": "lightning_da.inputs.readers.xls:read_xls",
    **dict.fromkeys((".parquet", ".pq"), "lightning_da.inputs.readers.columnar:read_parquet"),
    **dict.fromkeys(
        (".feather", ".ftr", ".arrow", ".arrows", ".ipc"), "lightning_da.inputs.readers.columnar:read_feather"
    ),
}
"""For each extension, the function that takes a path and a ``Request``, and returns a ``Table``."""

_ARRAYS = {
    ".npy": "lightning_da.inputs.readers.numpy_files:read_npy",
    ".npz": "lightning_da.inputs.readers.numpy_files:read_npz",
    ".mat": "lightning_da.inputs.readers.matlab:read_matlab",
}
_SVMLIGHT = (".svm", ".svmlight", ".libsvm")
_UNREADABLE = {
    (".pkl", ".pickle", ".joblib", ".pt", ".pth"): "is a pickle, which is never loaded because it can run code",
    (".xlsb", ".ods", ".numbers"): "is a kind of spreadsheet that cannot be read",
    (".tar", ".tgz", ".7z", ".rar", ".zst"): "is compressed, and must be unpacked first",
    (".json", ".h5", ".hdf5", ".rds", ".sav"): "is in a format that cannot be read",
}
_SIGNATURES = {
    b"PK\x03\x04": ("a zip archive", ".zip"),
    b"\xd0\xcf\x11\xe0": ("an Excel workbook", ".xls"),
    b"\x1f\x8b\x08": ("compressed", ".csv.gz"),
    b"PAR1\x15": ("a Parquet file", ".parquet"),
    b"ARROW1\0": ("a Feather file", ".feather"),
}


def check_exists(path: Path) -> None:
    if not path.exists():
        siblings = (entry.name for entry in itertools.islice(path.parent.iterdir(), 1000))
        close = suggestion(path.name, siblings) if path.parent.is_dir() else ""
        raise InputError(f"There is no file or folder {path}. Check the path; it is relative to {Path.cwd()}.{close}")


def read_file(path: Path | InMemory, request: Request) -> Contents:
    """One domain, with its labels and ids taken out. Its cells are as the file has them."""
    return _with_roles(read_whole(path, request), request)


def read_pieces(path: Path | InMemory, request: Request) -> Iterator[Contents]:
    """The same, but a long delimited file comes in runs of rows, so that the whole is never held."""
    if isinstance(path, InMemory):
        return iter([read_file(path, request)])
    return (_with_roles(found, request) for found in _read(path, request, in_pieces=True))


def read_tables(path: Path | InMemory, request: Request) -> Iterator[Table]:
    """A table with all its columns and no roles, in such runs of rows."""
    for found in [read_whole(path, request)] if isinstance(path, InMemory) else _read(path, request, in_pieces=True):
        if not isinstance(found, Table):
            raise InputError(f"{path} holds an array, which has no named columns. Give a table.")
        yield found


def read_whole(path: Path | InMemory, request: Request) -> Table | Contents:
    """A table with all its columns, or the contents of an array file."""
    if isinstance(path, InMemory):
        return read_in_memory(path, request)
    [found] = _read(path, request, in_pieces=False)
    return found


def _with_roles(found: Table | Contents, request: Request) -> Contents:
    contents = assign_roles(found, request) if isinstance(found, Table) else found
    path = contents.table.place
    if contents.ids is not None and len(contents.ids) != (count := len(contents.table)):
        raise InputError(f"{path} has {count} rows but {len(contents.ids)} ids. Give one for each row.")
    limits.check_columns(path, contents.layout.width)
    return contents


def _read(path: Path, request: Request, in_pieces: bool) -> Iterator[Table | Contents]:
    check_exists(path)
    if not path.is_file():
        raise InputError(f"{path} is neither a file nor a folder of images. Give the path of a table or array file.")
    if path.stat().st_size == 0:
        raise NoRowsError(f"{path} is empty. Save or copy it again.")
    suffix = inner_suffix(path)
    if suffix == ".ts":
        raise InputError(f"{path} holds time series, which only a model with backbone=series or cnn1d takes.")
    for suffixes, fault in _UNREADABLE.items():
        if suffix in suffixes:
            raise InputError(
                f"{path} {fault}. Give CSV, TSV, Excel, Parquet, Feather, ARFF, JSON Lines (.jsonl), "
                ".npy, .npz, .mat or svmlight."
            )
    if path.suffix.lower() in COMPRESSED and suffix in (*_ARRAYS, *TABLES, *COMPRESSED):
        raise InputError(f"{path} holds a {suffix} file, and only text is read while compressed. Unpack it first.")
    if suffix in _ARRAYS or suffix in TABLES:
        yield pkgutil.resolve_name((_ARRAYS | TABLES)[suffix])(path, request)
        return
    if path.suffix.lower() not in COMPRESSED:
        _refuse_misnamed(path)
    with open_text(path, request) as text:
        if suffix == ".arff":
            yield read_arff(text, request)
        elif suffix in (".jsonl", ".ndjson"):
            yield read_json_lines(text, request)
        elif suffix in _SVMLIGHT or (suffix not in (".csv", ".tsv") and looks_like_svmlight(text.peek(20))):
            yield read_svmlight(path, text, request)
        else:
            yield from read_delimited(text, request, in_pieces)


def _refuse_misnamed(path: Path) -> None:
    """A binary file under a text file's name, for which no encoding would help."""
    with path.open("rb") as file:
        start = file.read(8)
    for signature, (kind, suffix) in _SIGNATURES.items():
        if start.startswith(signature):
            if suffix == ".zip":
                with parsing(path, "text"), zipfile.ZipFile(path) as archive:
                    if "xl/workbook.xml" in archive.namelist():
                        kind, suffix = "an Excel workbook", ".xlsx"
            raise InputError(f"{path} is {kind}, not text. Rename it to {path.stem}{suffix}.")
