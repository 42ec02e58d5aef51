"""Users' Datasets and DataLoaders as map-style Datasets of ``row`` or ``(row, label)`` items."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import (
    DataLoader,
    Dataset,
    DistributedSampler,
    IterableDataset,
    RandomSampler,
    SequentialSampler,
    Subset,
    SubsetRandomSampler,
    default_collate,
)

from lightning_da.core.errors import InputError
from lightning_da.core.memory import check_memory
from lightning_da.inputs.columns import listed
from lightning_da.inputs.rows import Rows, row_of
from lightning_da.inputs.series.windows import Windows
from lightning_da.inputs.tables.memory import as_numpy
from lightning_da.inputs.tables.sparse import SparseRows

_ROW_KEYS = ("x", "input", "inputs", "image", "images", "img", "features", "data", "pixel_values", "input_ids")
_LABEL_KEYS = ("y", "label", "labels", "target", "targets", "class")


class Items(Dataset[Any]):
    """Takes apart items that are dicts, or that pass through a DataLoader's own ``collate`` first.

    Args:
        keys: The keys of a dict's row and label. By default they are found by their usual names.
    """

    def __init__(
        self, dataset: Any, name: str, collate: Callable[[list[Any]], Any] | None, keys: Sequence[str] | None
    ) -> None:
        self.dataset, self.collate = dataset, collate
        first = self.whole(0)
        self.keys = _find_keys(list(first), keys, name) if isinstance(first, Mapping) else None

    def __len__(self) -> int:
        return len(self.dataset)

    def whole(self, index: int) -> Any:
        """The item with all its fields."""
        item = self.dataset[index]
        if self.collate is None:
            return item
        batch = self.collate([item])
        if isinstance(batch, Mapping):
            return {key: values[0] for key, values in batch.items()}
        return tuple(values[0] for values in batch) if isinstance(batch, tuple | list) else batch[0]

    def __getitem__(self, index: int) -> Any:
        item = self.whole(index)
        return item if self.keys is None else tuple(item[key] for key in self.keys if key in item)


class RowsOnly(Dataset[Any]):
    """A Dataset's items without their labels."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, index: int) -> tuple[Any]:
        return (row_of(self._dataset[index]),)


class _Stored(Dataset[Any]):
    """The items of an IterableDataset, read once."""

    def __init__(self, stream: Any, name: str) -> None:
        items = iter(stream)
        self.items = list(itertools.islice(items, 1))
        first = self.items[0] if self.items else ()
        parts = first.values() if isinstance(first, Mapping) else first if isinstance(first, tuple | list) else [first]
        needed = len(stream) * sum(getattr(part, "nbytes", 0) for part in parts)
        check_memory(needed, f"Holding {name}, an IterableDataset,", "Give it __getitem__ in place of __iter__.")
        self.items += itertools.islice(items, max(0, len(stream) - 1))

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Any:
        return self.items[index]


class _Slices(Dataset[Any]):
    """An array whose rows are no vectors, such as windows of shape (channels, steps). It is not copied."""

    def __init__(self, array: np.ndarray | Tensor, name: str) -> None:
        self.array = as_numpy(array) if isinstance(array, Tensor) else array
        if self.array.dtype.kind not in "biuf":
            raise InputError(f"{name} must hold real numbers; got {self.array.dtype}.")
        if (
            row := next((row for row, values in enumerate(self.array) if not np.isfinite(values).all()), None)
        ) is not None:
            raise InputError(f"{name}, row {row + 1}: a value is missing or infinite. Fix it, or delete the row.")

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, index: int) -> tuple[Tensor]:
        return (torch.tensor(self.array[index]),)


def needs_dataset(rows: Any) -> bool:
    """Whether ``rows`` are read item by item, rather than as a table."""
    return isinstance(rows, Dataset | DataLoader) or (isinstance(rows, np.ndarray | Tensor) and rows.ndim > 2)


def as_dataset(given: Any, name: str, keys: Sequence[str] | None = None) -> Dataset[Any]:
    """Of what :func:`needs_dataset`. That is ``given`` itself if it is of that kind already."""
    if isinstance(given, np.ndarray | Tensor):
        return _Slices(given, name)
    dataset: Any
    dataset, collate = _unwrapped(given, name) if isinstance(given, DataLoader) else (given, None)
    if not hasattr(dataset, "__len__"):
        raise InputError(f"{name} is a Dataset without a length. Give it __len__ and __getitem__.")
    if isinstance(dataset, IterableDataset):
        dataset = _Stored(dataset, name)
    plain = isinstance(dataset, Dataset) and collate is None
    if len(dataset) == 0 or (plain and not isinstance(dataset[0], Mapping)):
        return dataset if plain else Subset(dataset, [])
    return Items(dataset, name, collate, keys)


def subset(dataset: Dataset[Any], indices: list[int]) -> Dataset[Any]:
    if isinstance(dataset, Items):
        return Items(Subset(dataset.dataset, indices), "", dataset.collate, dataset.keys)
    return Subset(dataset, indices)


def _unwrapped(loader: DataLoader[Any], name: str) -> tuple[Any, Callable[[list[Any]], Any] | None]:
    """The items that the loader would give, and its own collate function if it has one."""
    dataset, sampler = loader.dataset, loader.sampler
    reaches_all = isinstance(sampler, SequentialSampler | DistributedSampler | RandomSampler)
    if isinstance(sampler, SubsetRandomSampler) and loader.batch_size is not None:
        dataset = Subset(dataset, [int(index) for index in sampler.indices])
    elif loader.batch_size is None or not (reaches_all or isinstance(dataset, IterableDataset)):
        raise InputError(
            f"{name} is a DataLoader that draws its own batches, and paired batches are drawn here. "
            "Pass its Dataset, or a Subset of it; balanced=True draws the classes equally often."
        )
    return dataset, None if loader.collate_fn is default_collate else loader.collate_fn


def _find_keys(present: list[Any], given: Sequence[str] | None, name: str) -> tuple[str, str]:
    labels = [key for key in present if str(key).lower() in _LABEL_KEYS]
    others = [key for key in present if key not in labels]
    rows = [key for key in others if str(key).lower() in _ROW_KEYS] or others
    if given is None and len(rows) == 1 and len(labels) <= 1:
        return rows[0], labels[0] if labels else "label"
    if given is None or isinstance(given, str) or len(given) != 2 or given[0] not in present:
        raise InputError(
            f"The items of {name} have the keys {listed(present)}. "
            "Say which hold the row and the label: PairedDataModule(..., keys=(ROW_KEY, LABEL_KEY))."
        )
    return given[0], given[1]


def rows_at(rows: Rows, indices: np.ndarray) -> Any:
    """The chosen rows, in the form that ``rows`` have. A matrix's are copied."""
    if isinstance(rows, Windows):
        return rows.part(indices)
    if isinstance(rows, Dataset):
        return subset(rows, indices.tolist())
    return SparseRows(rows.matrix[indices]) if isinstance(rows, SparseRows) else np.array(rows[indices])
