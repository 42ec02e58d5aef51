"""A sparse matrix that is read like a memory map: only the part that is asked for becomes dense."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lightning_da.inputs.limits import check_values


class SparseRows(np.lib.mixins.NDArrayOperatorsMixin):
    ndim = 2

    def __init__(self, matrix: Any) -> None:
        from scipy.sparse import csr_array

        self.matrix = csr_array(matrix, copy=True)
        self.matrix.sum_duplicates()
        self.matrix.eliminate_zeros()
        self.shape: tuple[int, int] = self.matrix.shape
        self.dtype, self.size = self.matrix.dtype, self.shape[0] * self.shape[1]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> np.ndarray:
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        single = tuple(0 if isinstance(each, int | np.integer) else slice(None) for each in (rows, columns))
        rows, columns = ([each] if isinstance(each, int | np.integer) else each for each in (rows, columns))
        return self.matrix[rows][:, columns].toarray()[single]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.matrix.toarray(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        dense = (np.asarray(each) if isinstance(each, SparseRows) else each for each in inputs)
        return getattr(ufunc, method)(*dense, **options)

    def __getattr__(self, name: str) -> Any:
        """For users who treat a domain's ``rows`` as the array that it stands for."""
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)

    def by_column(self) -> Iterator[np.ndarray]:
        stored = self.matrix.tocsc()
        for start, stop in zip(stored.indptr, stored.indptr[1:], strict=False):
            column = np.zeros(len(self), self.dtype)
            column[stored.indices[start:stop]] = stored.data[start:stop]
            yield column

    def filled(self) -> np.ndarray:
        """How many cells of each column are not zero."""
        return np.bincount(self.matrix.indices, minlength=self.shape[1])


def from_sparse(matrix: Any, place: object) -> Any:
    """:class:`SparseRows` of a SciPy matrix that is mostly zero, and an array of any other."""
    check_values(place, matrix.shape, sparse=True)
    if matrix.ndim == 2 and 2 * matrix.nnz < matrix.shape[0] * matrix.shape[1]:
        return SparseRows(matrix)
    check_values(place, matrix.shape)
    return matrix.toarray()
