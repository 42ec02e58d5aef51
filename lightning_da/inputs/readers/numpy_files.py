"""NumPy's .npy and .npz files, and SciPy's sparse .npz."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from lightning_da.core.errors import InputError
from lightning_da.inputs import limits
from lightning_da.inputs.contents import Contents, Layout, Request, parsing
from lightning_da.inputs.readers.variables import Variable, array_labels, as_matrix, from_variables, oriented, row_shape
from lightning_da.inputs.series.hints import flattening_notes
from lightning_da.inputs.tables.matrix import Matrix


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype


def _refuse_objects(place: object, dtype: np.dtype) -> None:
    if dtype.hasobject:
        raise InputError(
            f"{place} holds pickled Python objects, which are never loaded because they can run code. "
            "Save it with a plain type, as in array.astype(str) or array.astype(float)."
        )


def map_array(path: Path) -> np.ndarray:
    with parsing(path, "a NumPy array"):
        with path.open("rb") as file:
            _refuse_objects(path, _header(file)[1])
        return np.load(path, mmap_mode="r", allow_pickle=False)


def read_npy(path: Path, request: Request) -> Contents:
    """The rows stay on disk. The first or last column may be the label."""
    like, matrix = request.like, as_matrix(array := map_array(path), str(path))
    label = like.label if like is not None and like.order is None else request.label
    labelled = label in ("1", "-1", str(matrix.shape[1])) and (like is None or matrix.shape[1] == like.width + 1)
    if not labelled and request.labels == "required":
        raise InputError(
            f"{path} needs labels. Give their file with data.source_labels=FILE, "
            "or if they are its first or last column, set data.label=1 or data.label=-1."
        )
    if labelled:
        rows, labels = (matrix[:, 1:], matrix[:, 0]) if label == "1" else (matrix[:, :-1], matrix[:, -1])
    else:
        rows = oriented(matrix, like.width if like else None, None, request, None)
    layout = like or Layout(rows.shape[1], label=label if labelled else None, shape=row_shape(array, rows))
    contents = Contents(Matrix(path, rows), layout)
    if labelled and request.labels != "ignored":
        contents.labels = array_labels(labels, len(rows), str(path), request, contents.notes)
    if like is None:
        contents.notes += flattening_notes(path.name, array.shape)
    elif like.columns is not None:
        contents.notes.append(f"{path.name}: columns are matched by position, as it has no column names.")
    return contents


def read_npz(path: Path, request: Request) -> Contents:
    with open_npz(path) as variables:
        return from_variables(path, variables, request, matlab=False)


@contextmanager
def open_npz(path: Path) -> Iterator[dict[str, Variable]]:
    with parsing(path, "a NumPy archive"), zipfile.ZipFile(path) as archive:

        def load(member: zipfile.ZipInfo, dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
            place = f"{path}, variable {member.filename.removesuffix('.npy')},"
            _refuse_objects(place, dtype)
            limits.check_values(place, [*shape, -(-dtype.itemsize // 8)])
            with archive.open(member) as file:
                return npy.read_array(file, allow_pickle=False)

        variables = {}
        for member in archive.infolist():
            if member.filename.endswith(".npy"):
                with archive.open(member) as file:
                    shape, dtype = _header(file)
                numeric = dtype.kind not in "SU"
                variables[member.filename[:-4]] = Variable(shape, partial(load, member, dtype, shape), numeric)
        if {"format", "shape", "data"} <= set(variables):
            variables = {"X": _sparse(path, variables)}
        yield variables


def _sparse(path: Path, parts: dict[str, Variable]) -> Variable:
    from scipy.sparse import load_npz

    for part in parts.values():
        limits.check_values(path, part.shape)

    def load() -> object:
        matrix = load_npz(path)
        if hasattr(matrix, "check_format"):
            matrix.check_format(full_check=True)
        return matrix

    return Variable(tuple(parts["shape"].load().tolist()), load, sparse=True)
