"""MATLAB files: up to v7 through SciPy, and v7.3, which is HDF5."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.io import loadmat, whosmat
from scipy.io.matlab import MatlabOpaque
from scipy.sparse import csc_array, issparse

from lightning_da.core.errors import InputError
from lightning_da.inputs import limits
from lightning_da.inputs.contents import Contents, Request, parsing
from lightning_da.inputs.readers.variables import Variable, from_variables

_DECODABLE = ("double", "single", "logical", "char", "cell", "struct", "int", "uint")


def read_matlab(path: Path, request: Request) -> Contents:
    with open_matlab(path) as variables:
        return from_variables(path, variables, request, matlab=True)


@contextmanager
def open_matlab(path: Path) -> Iterator[dict[str, Variable]]:
    with parsing(path, "a MATLAB file"):
        if h5py.is_hdf5(path):
            with h5py.File(path, "r", locking=False) as file:
                yield dict(_hdf5_variables(path, file))
        else:
            yield dict(_older_variables(path))


def _undecodable(path: Path, name: str) -> Variable:
    def load() -> None:
        raise InputError(
            f"{path}: {name} is a MATLAB object, such as a categorical, string or table, which only MATLAB can "
            f"decode. Save it as double({name}) or cellstr({name})."
        )

    return Variable((), load, numeric=False)


def _older_variables(path: Path) -> Iterator[tuple[str, Variable]]:
    try:
        shapes = [shape for _, shape, _ in whosmat(path)]
    except TypeError:  # SciPy cannot list a file that holds an object
        shapes = []
    limits.check_values(path, [sum(int(np.prod(shape, dtype=object)) for shape in shapes)])
    with warnings.catch_warnings(action="ignore"):  # about objects, which all get one name
        stored = loadmat(path)
    for name, value in stored.items():
        if isinstance(value, MatlabOpaque):
            own = value[0][0] if name == "None" else name
            name = own.decode() if isinstance(own, bytes) else str(own)
            yield name, _undecodable(path, name)
        elif not name.startswith("__"):
            is_struct = value.dtype.names and value.size == 1
            parts = {f"{name}.{key}": value.item()[i] for i, key in enumerate(value.dtype.names)} if is_struct else None
            for key, array in (parts or {name: value}).items():
                yield key, Variable(array.shape, partial(_checked, array), array.dtype.kind in "biufc")


def _checked(array: Any) -> Any:
    if issparse(array) and hasattr(array, "check_format"):
        array.check_format(full_check=True)  # bad indices would write outside the dense matrix
    return array


def _matlab_class(node: Any) -> str:
    kind = node.attrs.get("MATLAB_class", "double")
    return kind.decode() if isinstance(kind, bytes) else str(kind)


def _hdf5_variables(path: Path, group: h5py.Group, prefix: str = "") -> Iterator[tuple[str, Variable]]:
    for key in group:
        if key.startswith("#") or not isinstance(group.get(key, getlink=True), h5py.HardLink):
            continue
        name, node = prefix + key, group[key]
        kind = _matlab_class(node)
        if not kind.startswith(_DECODABLE):
            yield name, _undecodable(path, name)
        elif "MATLAB_sparse" in node.attrs:
            shape = (int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1)
            yield name, Variable(shape, partial(_sparse, path, node, shape), sparse=True)
        elif isinstance(node, h5py.Group):
            if not prefix:
                yield from _hdf5_variables(path, node, f"{name}.")
        elif "MATLAB_empty" not in node.attrs:
            shape = node.shape[:0:-1] if kind == "char" else node.shape[::-1]
            numeric = kind != "char" and node.dtype.kind in "biuf"
            yield name, Variable(shape, partial(_decoded, path, node), numeric)


def _stored(path: Path, dataset: h5py.Dataset) -> np.ndarray:
    if dataset.external or dataset.is_virtual or Path(dataset.file.filename) != path:
        raise InputError(f"{path} keeps {dataset.name} in another file. Save it with its data inside.")
    limits.check_values(path, [*dataset.shape, -(-dataset.dtype.itemsize // 8)])
    return np.asarray(dataset[()])


def _decoded(path: Path, dataset: h5py.Dataset, nested: bool = False) -> np.ndarray:
    if "MATLAB_empty" in dataset.attrs:
        return np.array([""])
    array, kind = _stored(path, dataset).T, _matlab_class(dataset)  # MATLAB stores columns first
    if kind == "char":
        return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in array])
    if kind == "cell" and not nested:
        return np.array([_decoded(path, dataset.file[entry], nested=True).ravel()[0] for entry in array.ravel()])
    return array


def _sparse(path: Path, group: h5py.Group, shape: tuple[int, int]) -> csc_array:
    if "data" not in group:
        return csc_array(shape)
    values, rows, starts = (_stored(path, group[key]) for key in ("data", "ir", "jc"))
    return _checked(csc_array((values, rows.astype(np.int64), starts.astype(np.int64)), shape))
