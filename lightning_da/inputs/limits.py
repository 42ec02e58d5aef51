"""Limits on the size of an input, checked from its declared size before it is loaded."""

import math
from collections.abc import Sequence

from lightning_da.core.errors import InputError
from lightning_da.core.memory import total_memory

MAX_VALUES = 10**9
MAX_COLUMNS = 100_000
MAX_CLASSES = 10_000
MAX_NAME_LENGTH = 1000
MAX_LINE_LENGTH = 2**24
MAX_TEXT_BYTES = 8 * 2**30
MAX_WORKBOOK_BYTES = 2**30
MAX_EXPANSION = 100
ALWAYS_UNPACKED_BYTES = 2**30

_BYTES_PER_VALUE = 16  # the values as read, the copy that training converts them to, and working room


def check_values(place: object, shape: Sequence[int], sparse: bool = False) -> None:
    """Refuse a matrix that is too large to hold as a dense one or, if it stays ``sparse``, to go through in chunks."""
    count, memory = math.prod(map(int, shape)), total_memory()
    if count > MAX_VALUES:
        reason = f"the limit is {MAX_VALUES:,}"
    elif count * _BYTES_PER_VALUE > memory and not sparse:
        reason = f"{memory / 2**30:.1f} GiB of memory holds {int(memory // _BYTES_PER_VALUE):,}"
    else:
        return
    raise InputError(
        f"{place} is too large: about {count:,} values, and {reason}. "
        "Use fewer rows or features, or save it as .npy, which is read from disk as needed."
    )


def check_steps(place: object, steps: int, channels: int) -> None:
    """Refuse a log that is too long to hold, with each step's time, recording and label beside its values."""
    most = min(MAX_VALUES // channels, int(total_memory() // (8 * channels + 48)))
    if steps > most:
        raise InputError(
            f"{place} is too long: with {channels:,} channels, the limit here is {most:,} steps. Split it into files."
        )


def check_columns(place: object, count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(f"{place} has {count:,} columns, and the limit is {MAX_COLUMNS:,}. Use fewer features.")


def unpacked_limit(size: int) -> int:
    """How much text a compressed file of ``size`` bytes may hold."""
    return min(MAX_TEXT_BYTES, max(ALWAYS_UNPACKED_BYTES, MAX_EXPANSION * size))


def check_bytes(place: object, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"{place} is too large: {size / 2**30:.1f} GiB, and the limit for its format is {limit / 2**30:g} GiB. "
            "Use fewer rows, or save it as Parquet or .npy."
        )
