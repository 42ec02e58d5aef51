"""Refusing work that cannot fit, before anything is allocated for it."""

import functools
import math
import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from lightning_da.core.errors import InputError

if TYPE_CHECKING:
    import torch

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


@functools.cache
def total_memory(device: "torch.device | None" = None) -> float:
    """The bytes that a GPU has, or this machine or container, where the system tells."""
    if device is not None and device.type == "cuda":
        import torch  # the file readers use this module without it

        return torch.cuda.get_device_properties(device).total_memory
    sizes = [math.inf]
    with suppress(AttributeError, OSError, ValueError):
        sizes.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    with suppress(OSError, ValueError):
        sizes.append(int(_CONTAINER_LIMIT.read_text()))
    return min(sizes)


def check_memory(needed: float, what: str, remedy: str, device: "torch.device | None" = None) -> None:
    """``needed`` is an estimate of the peak in bytes, and ``remedy`` a sentence naming an option that will work."""
    if needed > (total := total_memory(device)):
        raise InputError(f"{what} needs about {needed / 2**30:.3g} GiB, and there are {total / 2**30:.3g}. {remedy}")
