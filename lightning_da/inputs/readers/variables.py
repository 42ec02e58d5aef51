"""Features and labels among a file's named arrays, by the names that the field gives them."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lightning_da.core.errors import InputError
from lightning_da.inputs import limits
from lightning_da.inputs.columns import listed
from lightning_da.inputs.contents import Contents, Layout, Request
from lightning_da.inputs.labels import as_labels, unusable
from lightning_da.inputs.row_roles import one_a_row
from lightning_da.inputs.series.hints import flattening_notes
from lightning_da.inputs.tables.matrix import Matrix
from lightning_da.inputs.tables.sparse import from_sparse
from lightning_da.inputs.tables.table import Table

_FEATURES = "x|fts|feas?|feats?|features?|data|embeddings?|.+_features"
_LABELS = "y|labels?|gnd|class|targets?"
IDS = "ids?|files|filenames|paths"
_COLUMNS = "columns|feature_names"
CLASSES = "classes|class_names|target_names"
_SIDES = {"source": "s|src|source|train|tr", "target": "t|tar|tgt|target|test|te"}


@dataclass(frozen=True)
class Variable:
    """An array that is loaded only if it is needed. ``load`` raises InputError if it cannot be decoded."""

    shape: tuple[int, ...]
    load: Callable[[], Any]
    numeric: bool = True
    sparse: bool = False

    @property
    def sizes(self) -> list[int]:
        return [size for size in self.shape if size != 1]


class Finder:
    def __init__(self, path: Path, variables: Mapping[str, Variable], side: str) -> None:
        self.path, self.variables = path, variables
        matrices = [name for name, variable in variables.items() if variable.numeric and variable.sizes]
        self.holds_both = all(any(self._fits(name, _FEATURES, each) for name in matrices) for each in _SIDES)
        self.side = side

    @staticmethod
    def _fits(name: str, pattern: str, side: str | None) -> bool:
        if side is not None:
            pattern = f"({pattern})[_.]?({_SIDES[side]})|({_SIDES[side]})[_.]?({pattern})"
        return any(re.fullmatch(pattern, part, re.IGNORECASE) for part in (name, name.rpartition(".")[2]))

    def named(self, pattern: str, shared: bool = False) -> list[str]:
        """The variables of this side that fit ``pattern``. Only ``shared`` ones serve both domains of a file."""
        for side in [self.side, *([None] if shared else [])] if self.holds_both else [None, self.side, *_SIDES]:
            if found := [name for name in self.variables if self._fits(name, pattern, side)]:
                return found
        return []

    def given(self, name: str) -> list[str]:
        return [name] if name in self.variables and not self.holds_both else self.named(re.escape(name))

    def load(self, name: str) -> np.ndarray:
        variable = self.variables[name]
        limits.check_values(f"{self.path}, variable {name},", variable.shape)
        array = variable.load()
        return array.toarray() if hasattr(array, "toarray") else np.asarray(array)

    def load_features(self, name: str) -> Any:
        """A sparse matrix stays one."""
        variable = self.variables[name]
        if not variable.sparse or len(variable.shape) != 2:
            return self.load(name)
        limits.check_values(f"{self.path}, variable {name},", variable.shape, sparse=True)
        return variable.load()

    def choose(self, what: str, option: str, found: list[str]) -> InputError:
        shapes = (f"{name} {variable.shape}" for name, variable in self.variables.items())
        fault = f"Several variables of {self.path} could be" if found else f"No variable of {self.path} looks like"
        return InputError(f"{fault} the {what}. Name one with {option}=NAME; it holds {listed(shapes, 12) or 'none'}.")


def from_variables(path: Path, variables: Mapping[str, Variable], request: Request, matlab: bool) -> Contents:
    finder, notes = Finder(path, variables, request.side), list[str]()
    name = features_name(finder, request)
    array, place = finder.load_features(name), f"{path}, variable {name},"
    sizes = (*array.shape, math.prod(array.shape[1:]))
    if request.like is None:
        notes += flattening_notes(path.name, array.shape)
    labels = None if request.labels == "ignored" else load_labels(finder, name, sizes, request, notes)
    columns = next((texts(finder.load(found)) for found in finder.named(_COLUMNS, shared=True)), None)

    width = len(columns) if columns else request.like.width if request.like else None
    label_shape, unsure = None if labels is None else labels[1].shape, path if matlab else None
    if sum(size > 1 for size in array.shape) > 2 and len(array) > 1:
        last = _samples_are_last(array.squeeze().shape, width, label_shape, request, unsure)
        array = np.moveaxis(array.squeeze(), -1, 0) if last else array
        rows = as_matrix(array, place)
        if last:
            notes.append(f"{path.name}: the samples of {name} are taken from its last axis.")
    else:
        rows = oriented(as_matrix(array, place), width, label_shape, request, unsure)
    rows = from_sparse(rows, place) if hasattr(rows, "toarray") else rows
    if columns is not None and len(columns) != rows.shape[1]:
        raise InputError(f"{path} names {len(columns)} columns but has {rows.shape[1]}. Give one name for each.")
    ids = finder.named(IDS) if request.id is None else finder.given(request.id)
    layout = request.like or Layout(
        rows.shape[1], columns, id=None if ids else request.id, shape=row_shape(array, rows)
    )
    if layout.columns is not None and columns is None:
        notes.append(f"{path.name}: columns are matched by position, as it has no column names.")

    contents = Contents(Matrix(path, rows, columns), layout, notes=notes, holds_both=finder.holds_both)
    if labels is not None:
        hint = f" To choose one of several properties by its number, set data.label={labels[0]}:1."
        # Whether a MATLAB file's labels count from 0 or 1 is anyone's guess, so they stay numbers.
        names = None if matlab else next((texts(finder.load(n)) for n in finder.named(CLASSES, shared=True)), None)
        contents.labels = array_labels(
            labels[1], len(rows), f"{path}, variable {labels[0]}", request, notes, names, hint
        )
    if not ids and request.id is not None and (request.predicting or (layout.lacks_id and request.side == "target")):
        raise finder.choose(f'id "{request.id}"', request.option("id"), [])
    if not request.predicting:
        contents.groups = variable_a_row(finder, request.groups, "groups", len(rows))
        contents.weights = variable_a_row(finder, request.weights, "weights", len(rows))
    if ids:
        contents.ids = np.array(texts(finder.load(ids[0])), dtype=object)
    return contents


def variable_a_row(finder: Finder, name: str | None, role: str, count: int, required: bool = True) -> Table | None:
    """At most a source must have the variable."""
    found = [] if name is None else finder.given(name)
    if name is not None and not found and required and finder.side == "source":
        raise finder.choose(f'{role} "{name}"', f"data.{role}", [])
    return one_a_row(texts(finder.load(found[0])), count, finder.path, found[0]) if found else None


def features_name(finder: Finder, request: Request) -> str:
    variables = finder.variables
    found = [] if request.variable is None else finder.given(request.variable)
    if not found and (request.variable is None or request.like is not None):
        found = [name for name in finder.named(_FEATURES) if variables[name].numeric] or [
            name for name, variable in variables.items() if variable.numeric and len(variable.sizes) > 1
        ]
        if not found and len(variables) == 1:
            found = list(variables)
    if len(found) != 1:
        error = finder.choose("features", request.option("variable"), found)
        both = " For one on each side, give two: data.variable=[SOURCE,TARGET]."
        raise InputError(f"{error}{both}") if len(found) > 1 and not request.predicting else error
    return found[0]


def load_labels(
    finder: Finder, features: str, shape: tuple[int, ...], request: Request, notes: list[str]
) -> tuple[str, np.ndarray] | None:
    wanted, _, number = (request.label or "").rpartition(":")
    if not (wanted and number.isdigit()):
        wanted, number = request.label or "", ""
    found = finder.given(wanted) if wanted else []
    if not found and (request.label is None or request.like is not None):
        found = finder.named(_LABELS)
        if not found and not finder.holds_both:
            others = {
                features,
                request.id,
                request.groups,
                request.weights,
                *(name for each in (IDS, _COLUMNS, CLASSES) for name in finder.named(each)),
            }
            vectors = {name: variable.sizes for name, variable in finder.variables.items() if name not in others}
            found = [name for name, sizes in vectors.items() if len(sizes) == 1 and sizes[0] in shape]
            if len(found) == 1:
                notes.append(f'{finder.path.name}: the variable "{found[0]}" is taken as the labels.')
    try:
        if len(found) == 1:
            return found[0], _one_property(finder, found[0], int(number), shape) if number else finder.load(found[0])
        if found or request.labels == "required":
            raise finder.choose("labels", "data.label", found)
    except InputError as error:
        unusable(str(error), request, notes)
    return None


def _one_property(finder: Finder, name: str, number: int, features: tuple[int, ...]) -> np.ndarray:
    """One column, counting from 1, of a matrix that has several values for each sample."""
    matrix = np.atleast_2d(finder.load(name))
    matrix = matrix if len(matrix) in features else matrix.T
    if matrix.ndim != 2 or not 1 <= number <= matrix.shape[1]:
        raise InputError(
            f"{finder.path}, variable {name} has shape {matrix.shape}, so no property {number}. "
            f"Choose one from 1 to {matrix.shape[1]}."
        )
    return matrix[:, number - 1]


def row_shape(array: Any, rows: Any) -> list[int] | None:
    """The shape that each of ``rows`` had in ``array``, if it was flattened."""
    return list(array.shape[1:]) if len(array.shape) > 2 and math.prod(array.shape[1:]) == rows.shape[1] else None


def as_matrix(array: np.ndarray, place: str) -> np.ndarray:
    """Two dimensions. Further ones, as in pooled feature maps of shape (n, d, 1, 1), are flattened."""
    if array.dtype.kind not in "biuf":
        raise InputError(f"{place} must hold real numbers, not {array.dtype}. Save the features as a numeric matrix.")
    if 0 in array.shape or array.ndim == 0:
        raise InputError(f"{place} has no rows: its shape is {array.shape}. Give a matrix with a row for each sample.")
    return array.reshape(array.shape[0], math.prod(array.shape[1:]))


def _samples_are_last(
    shape: tuple[int, ...], width: int | None, labels: tuple[int, ...] | None, request: Request, unsure: Path | None
) -> bool:
    """Whether an array of three or more dimensions is like channels x time x trials, or has its samples first."""
    first, last = shape[0], shape[-1]
    if first != last and width in (math.prod(shape[1:]), math.prod(shape[:-1])):
        return width == math.prod(shape[:-1])
    if first != last and labels and max(labels) in (first, last):
        return max(labels) == last
    if request.samples_in is None and unsure is not None and first == last:
        option = request.option("samples_in")
        raise InputError(
            f"{unsure} holds an array of shape {shape}, so its samples could be on the first or the last axis. "
            f"Set {option}=rows for the first, or {option}=columns for the last."
        )
    return request.samples_in == "columns"


def oriented(
    matrix: np.ndarray, width: int | None, labels: tuple[int, ...] | None, request: Request, unsure: Path | None
) -> np.ndarray:
    """One sample a row. ``unsure`` is the file, if its format has no convention to settle a square matrix."""
    first, second = matrix.shape
    if first != second and width in matrix.shape:
        return matrix if second == width else matrix.T
    if first != second and labels is not None and (first in labels) != (second in labels):
        return matrix if first in labels else matrix.T
    if request.samples_in is None and unsure is not None and first == second > 1:
        option = request.option("samples_in")
        raise InputError(
            f"{unsure} holds a square matrix, so its samples could be rows or columns. "
            f"Set {option}=rows or {option}=columns."
        )
    return matrix.T if request.samples_in == "columns" else matrix


def texts(array: np.ndarray) -> list[str]:
    """Each entry as text, with whole numbers written as such."""

    def text(value: Any) -> str:
        if isinstance(value, np.ndarray):  # an entry of a MATLAB cell array
            return " ".join(texts(value))
        if isinstance(value, bytes):
            return value.decode(errors="backslashreplace").strip()
        return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()

    return [text(value) for value in array.ravel().tolist()]


def array_labels(
    array: np.ndarray,
    count: int,
    place: str,
    request: Request,
    notes: list[str],
    names: list[str] | None = None,
    hint: str = "",
) -> np.ndarray | None:
    """Labels from a vector or a one-hot matrix. Labels from 0 are looked up in ``names``, if it is given.

    ``hint`` is for the error about a matrix with several values for each sample.
    """
    if array.ndim == 2 and array.size != count and count in array.shape and array.dtype.kind in "biuf":
        hot = array if len(array) == count else array.T
        if ((hot == 1).sum(1) == 1).all() and ((hot != 0).sum(1) == 1).all():
            array = hot.argmax(1)
    if array.size != count:
        reason = f"{place}: labels of shape {array.shape} do not suit {count} samples. Give one label for each."
        return unusable(reason + (hint if count in array.shape else ""), request, notes)
    cells = texts(array)
    if names is not None and not set(cells) <= set(names):
        lookup = {str(index): name for index, name in enumerate(names)}
        if set(cells) <= set(lookup):
            cells = [lookup[text] for text in cells]
    return as_labels(cells, lambda row: f"{place}, row {row + 1}", request, notes)
