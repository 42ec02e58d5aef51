"""A column of raw input, under the user's name for it and in the type that it was taken as."""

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
