"""Any table or array file, by its extension. A format's library is imported when it is needed."""

import itertools
import pkgutil
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from lightning_da.core.errors import InputError, suggestion
from lightning_da.inputs import limits
from lightning_da.inputs.contents import Contents, Request, parsing
from lightning_da.inputs.readers.arff import read_arff
from lightning_da.inputs.readers.delimited import read_delimited, read_unquoted
from lightning_da.inputs.readers.json_lines import read_json_lines
from lightning_da.inputs.readers.numpy_files import map_array, read_npy, read_npz
from lightning_da.inputs.readers.splitting import QuoteError
from lightning_da.inputs.readers.svmlight import looks_like_svmlight, read_svmlight
from lightning_da.inputs.readers.text import COMPRESSED, Text, inner_suffix, read_text
from lightning_da.inputs.readers.variables import array_labels
from lightning_da.inputs.tables.roles import assign_roles
from lightning_da.inputs.tables.table import Table

TABLES = {
    **dict.fromkeys((".xlsx", ".xlsm"), "lightning_da.inputs.readers.workbook:read_workbook"),
    ".xls": "lightning_da.inputs.readers.xls:read_xls",
    **dict.fromkeys((".parquet", ".pq"), "lightning_da.inputs.readers.columnar:read_parquet"),
    **dict.fromkeys((".feather", ".ftr", ".arrow"), "lightning_da.inputs.readers.columnar:read_feather"),
}
"""For each extension, the function that takes a path and a ``Request``, and returns a ``Table``."""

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
    suffix = inner_suffix(path)
    for suffixes, fault in _UNREADABLE.items():
        if suffix in suffixes:
            raise InputError(
                f"{path} {fault}. Give CSV, TSV, Excel, Parquet, Feather, ARFF, JSON Lines (.jsonl), "
                ".npy, .npz, .mat or svmlight."
            )
    if path.suffix.lower() in COMPRESSED and suffix in (".npy", ".npz", ".mat", *TABLES, *COMPRESSED):
        raise InputError(f"{path} holds a {suffix} file, and only text is read while compressed. Unpack it first.")
    if suffix == ".npy":
        return read_npy(path, request)
    if suffix == ".npz":
        return read_npz(path, request)
    if suffix == ".mat":
        from lightning_da.inputs.readers.matlab import read_matlab

        return read_matlab(path, request)
    if suffix in TABLES:
        return pkgutil.resolve_name(TABLES[suffix])(path, request)
    if path.suffix.lower() not in COMPRESSED:
        _refuse_misnamed(path)
    try:
        return read_text(path, request, lambda text: _from_text(text, request))
    except QuoteError as error:
        if error.separator == "\t":
            with suppress(InputError):
                return read_text(path, request, lambda text: read_unquoted(text, request))
        raise


def _from_text(text: Text, request: Request) -> Table | Contents:
    if text.suffix == ".arff":
        return read_arff(text, request)
    if text.suffix in (".jsonl", ".ndjson"):
        return read_json_lines(text, request)
    if text.suffix in _SVMLIGHT or (text.suffix not in (".csv", ".tsv") and looks_like_svmlight(text.peek(20))):
        return read_svmlight(text.path, text, request)
    return read_delimited(text, request)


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


def read_labels(path: Path, count: int, request: Request, notes: list[str]) -> np.ndarray | None:
    """A file of labels alone: a .npy vector, or text with one label a line and perhaps a header."""
    check_exists(path)
    if path.suffix.lower() == ".npy":
        array = map_array(path)
        limits.check_values(path, array.shape)
    else:
        lines = read_text(path, request, lambda text: list(itertools.islice(filter(str.strip, text), count + 2)))
        cells = [line.strip().strip('"') for line in lines]
        if len(cells) == count + 1 and cells[0] not in cells[1:] and request.header is not False:
            notes.append(f'{path.name}: the first line, "{cells.pop(0)}", is taken as a header.')
        array = np.array(cells, dtype=object)
    return array_labels(array, count, str(path), request, notes)
