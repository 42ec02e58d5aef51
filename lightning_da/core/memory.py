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

_MEMBERSHIPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


@functools.cache
def total_memory(device: "torch.device | None" = None) -> float:
    """The bytes that a GPU has, or this machine, container or SLURM job, where the system tells."""
    if device is not None and device.type == "cuda":
        import torch  # the file readers use this module without it

        return torch.cuda.get_device_properties(device).total_memory
    sizes = [math.inf]
    with suppress(AttributeError, OSError, ValueError):
        sizes.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for path in _limit_files():
        with suppress(OSError, ValueError):
            sizes.append(int(path.read_text()))
    return min(sizes)


def _limit_files() -> list[Path]:
    """Those of this process's control groups and of all above them, in version 2 and version 1."""
    files = [_CGROUPS / "memory.max"]
    with suppress(OSError, ValueError):
        for _, controllers, group in (line.split(":", 2) for line in _MEMBERSHIPS.read_text().splitlines()):
            own = Path(group.lstrip("/"))
            if not controllers:
                files += [_CGROUPS / each / "memory.max" for each in (own, *own.parents)]
            elif "memory" in controllers.split(","):
                files += [_CGROUPS / "memory" / each / "memory.limit_in_bytes" for each in (own, *own.parents)]
    return files


def check_memory(needed: float, what: str, remedy: str, device: "torch.device | None" = None) -> None:
    """``needed`` is an estimate of the peak in bytes, and ``remedy`` a sentence naming an option that will work."""
    if needed > (total := total_memory(device)):
        raise InputError(f"{what} needs about {needed / 2**30:.3g} GiB, and there are {total / 2**30:.3g}. {remedy}")
