"""A column of raw input, under the user's name for it and in the type that it was taken as."""

import hashlib
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

Kind: TypeAlias = Literal["number", "category", "date", "text"]


class Column(NamedTuple):
    name: str
    kind: Kind
    values: np.ndarray | pa.Array
    """Numbers, and dates in seconds since 1970, are a float array with NaN for a gap. The others are Arrow strings
    with null for a gap."""

    @property
    def is_empty(self) -> bool:
        if isinstance(self.values, np.ndarray):
            return bool(np.isnan(self.values[0]) and np.isnan(self.values).all())
        return self.values.null_count == len(self.values)


def joined(parts: Sequence[Column]) -> Column:
    """One column of several domains, end to end."""
    if len(parts) == 1:
        return parts[0]
    concatenate = np.concatenate if isinstance(parts[0].values, np.ndarray) else pa.concat_arrays
    return parts[0]._replace(values=concatenate([part.values for part in parts]))


def digest_of(columns: Sequence[Column]) -> str:
    digest = hashlib.sha256()
    for name, kind, values in columns:
        digest.update(repr((name, kind)).encode())
        if isinstance(values, np.ndarray):
            digest.update(np.ascontiguousarray(values).data)
        else:
            coded = values.dictionary_encode("encode")
            digest.update(repr(coded.dictionary.to_pylist()).encode())
            digest.update(coded.indices.to_numpy().data)
    return digest.hexdigest()
