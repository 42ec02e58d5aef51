"""One domain's rows and labels, as the user has them."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from lightning_da.data.columns import ColumnIndex, listed
from lightning_da.data.readers.limits import check_values
from lightning_da.errors import InputError

Rows: TypeAlias = np.ndarray | Dataset[Any]

_CHUNK_VALUES = 2**22
_DATASET_CHUNK_ROWS = 64


@dataclass(eq=False)
class Domain:
    """A named set of rows.

    Args:
        name: Used in messages, results and folder names.
        rows: A matrix (array, memory map, tensor, sparse matrix or DataFrame), or a map-style ``Dataset``
            of ``x`` or ``(x, label)`` items.
        labels: One string or integer a row. By default, those in the Dataset's items, if any.
        ids: What the predictions call each row; by default its position, from 0.
        columns: The features' names; by default those of a DataFrame.
    """

    name: str
    rows: Any
    labels: Any = None
    ids: Any = None
    columns: list[str] | None = None

    def __post_init__(self) -> None:
        if self.columns is None and hasattr(self.rows, "columns"):
            self.columns = [str(column) for column in self.rows.columns]
        self.rows = _as_rows(self.rows, self.name)
        if len(self.rows) == 0:
            raise InputError(f"{self.name} has no rows. Give it some, or choose another domain.")
        if self.labels is None and isinstance(self.rows, Dataset):
            self.labels = _labels_of_dataset(self.rows)
        if self.labels is not None:
            self.labels = _as_labels(self.labels, self.name)
        self.ids = np.arange(len(self)) if self.ids is None else np.asarray(self.ids)
        if self.columns is not None and self.row_shape != (len(self.columns),):
            raise InputError(f"{self.name} has {len(self.columns)} column names for rows of shape {self.row_shape}.")
        for what, values in (("labels", self.labels), ("ids", self.ids)):
            if values is not None and len(values) != len(self):
                raise InputError(f"{self.name} has {len(self)} rows but {len(values)} {what}. Give one for each row.")

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def row_shape(self) -> tuple[int, ...]:
        return tuple(take(self.rows, np.arange(1)).shape[1:])

    def check_finite(self) -> None:
        """Refuse NaN, infinity and values beyond float32. Datasets are not read for this."""
        if isinstance(self.rows, Dataset):
            return
        for indices in chunk_indices(self.rows):
            values = take(self.rows, indices)
            bad = ~values.float().isfinite()
            if bad.any():
                row, column = bad.nonzero()[0].tolist()
                where = f'"{self.columns[column]}"' if self.columns else column + 1
                raise InputError(
                    f"{self.name}, row {indices[row] + 1}, column {where}: {values[row, column].item()} is not a "
                    "finite float32 number. Fix the value or remove the row."
                )

    def with_columns(self, columns: Sequence[str] | None, row_shape: Sequence[int], owner: str) -> "Domain":
        """This domain with the columns that ``owner`` has, matched by name if both have names."""
        if columns is not None and self.columns is not None and list(columns) != self.columns:
            rows = self.rows[:, ColumnIndex(self.columns, self.name).find_all(columns, owner)]
            return Domain(self.name, rows, self.labels, self.ids, list(columns))
        if self.row_shape != tuple(row_shape):
            own, wanted = (" x ".join(map(str, shape)) for shape in (self.row_shape, row_shape))
            raise InputError(
                f"{self.name} has {own} features a row, but {owner} has {wanted}. Use the same features for both."
            )
        return self

    def fingerprint(self) -> str:
        """A digest of the rows, labels, ids and column names. A Dataset may supply its own for the rows."""
        digest = hashlib.sha256()
        if hasattr(self.rows, "fingerprint"):
            digest.update(self.rows.fingerprint().encode())
        else:
            for indices in chunk_indices(self.rows):
                digest.update(take(self.rows, indices, seeds=indices).contiguous().numpy().data)
        labels = None if self.labels is None else self.labels.tolist()
        digest.update(repr((self.row_shape, labels, self.ids.tolist(), self.columns)).encode())
        return digest.hexdigest()[:32]


def take(rows: Rows, indices: np.ndarray, seeds: np.ndarray | None = None) -> Tensor:
    """The chosen rows as one tensor: float64 if they are, else float32.

    With ``seeds``, torch's generator is seeded for each Dataset item, so that random augmentation does
    not depend on the worker or rank that loads it.
    """
    if isinstance(rows, np.ndarray):
        return torch.from_numpy(np.asarray(rows[indices], np.float64 if rows.dtype.char == "d" else np.float32))
    if len(indices) == 0:
        return take(rows, np.arange(1))[:0]
    items = []
    with torch.random.fork_rng(devices=[]):
        for position, index in enumerate(indices):
            if seeds is not None:
                torch.default_generator.manual_seed(int(seeds[position]))
            item = rows[int(index)]
            items.append(torch.as_tensor(item[0] if isinstance(item, tuple | list) else item))
    batch = torch.stack(items)
    return batch if batch.dtype == torch.float64 else batch.float()


def chunk_indices(rows: Any) -> Iterator[np.ndarray]:
    """All row numbers in order, in runs whose rows fit in a few tens of megabytes."""
    size = _DATASET_CHUNK_ROWS if isinstance(rows, Dataset) else min(8192, max(1, _CHUNK_VALUES // rows.shape[1]))
    for start in range(0, len(rows), size):
        yield np.arange(start, min(start + size, len(rows)))


def _as_rows(rows: Any, name: str) -> Rows:
    if isinstance(rows, Dataset):
        if not hasattr(rows, "__len__"):
            raise InputError(f"{name} is a Dataset without a length. Give it __len__ and __getitem__.")
        return rows
    if isinstance(rows, Tensor):
        rows = (rows.float() if rows.dtype == torch.bfloat16 else rows).detach().cpu().numpy()
    elif hasattr(rows, "toarray"):
        check_values(name, rows.shape)
        rows = rows.toarray()
    try:
        array = np.asanyarray(rows)
        if array.dtype.kind in "OUS":
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        if texts := [str(column) for column, kind in getattr(rows, "dtypes", {}).items() if kind.kind not in "biuf"]:
            raise InputError(f"{name} must hold numbers only. Encode or drop its columns {listed(texts)}.") from None
        raise InputError(f"{name} must hold numbers only, in rows of one length ({error}).") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers; got {array.dtype}.")
    if array.shape[:1] != (0,) and (array.ndim != 2 or array.shape[1] == 0):
        raise InputError(f"{name} must be a (rows, features) matrix or a Dataset; got shape {array.shape}.")
    return array


def _labels_of_dataset(dataset: Any) -> list[Any] | None:
    first = dataset[0]
    if not isinstance(first, tuple | list) or len(first) < 2:
        return None
    labels = (dataset[index][1] for index in range(len(dataset)))
    return [label.item() if isinstance(label, Tensor) else label for label in labels]


def _as_labels(labels: Any, name: str) -> np.ndarray:
    array = np.asarray(labels.cpu() if isinstance(labels, Tensor) else labels)
    if array.ndim == 2 and 1 in array.shape:
        array = array.ravel()
    if array.ndim != 1:
        raise InputError(f"The labels of {name} must be one a row, not one-hot; got shape {array.shape}.")
    if array.dtype.kind == "O":
        for row, label in enumerate(array):
            if not isinstance(label, str | int | float | np.generic) or label != label:
                raise InputError(f"{name}, row {row + 1}: the label is missing ({label!r}). Fill it in.")
        array = np.asarray(array.tolist())
    if array.dtype.kind == "f":
        bad = np.flatnonzero(~np.isfinite(array) | (array != np.round(array)))
        if len(bad):
            raise InputError(
                f"{name}, row {bad[0] + 1}: the label {array[bad[0]]} is not a class. "
                "Labels must be strings or whole numbers; bin continuous values first."
            )
        array = array.astype(np.int64)
    return array if array.dtype.kind in "biu" else array.astype(str)
