"""Features on disk, found by the contents of their images or texts.

A cache is a folder of shards. A shard appears whole or not at all and never changes, so jobs and ranks need no
lock to share the folder, and an interruption loses only what was not written yet.
"""

import time
import uuid
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from lightning_da.core.atomic import atomic_path
from lightning_da.core.integrity import is_damaged_zip
from lightning_da.core.locations import cache_dir

FORMAT = 1
"""Raise this when the shards' layout changes, or when decoding gives other pixels."""


class FeatureCache:
    """The features of one network with one preprocessing, which ``identity`` names."""

    def __init__(self, identity: str, width: int) -> None:
        self.folder, self.width = cache_dir() / "features" / f"v{FORMAT}" / identity, width

    def read(self, keys: Collection[str]) -> dict[str, np.ndarray]:
        """The features of those ``keys`` that are here. The oldest copy wins, so an answer never changes."""
        wanted, found = set(keys), {}
        for path in sorted(self.folder.glob("*.npz")):
            if not wanted:
                break
            rows = self._read_shard(path, wanted)
            found.update(rows)
            wanted -= rows.keys()
        return found

    def _read_shard(self, path: Path, wanted: set[str]) -> dict[str, np.ndarray]:
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as shard:
                keys = shard["keys"].astype(str).tolist()
                if wanted.isdisjoint(keys) or is_damaged_zip(path):
                    return {}
                features = shard["features"]
        except MemoryError:
            raise
        except Exception:  # damaged in one of many ways, so its rows are extracted again
            return {}
        if features.shape != (len(keys), self.width):
            return {}
        return {key: row.copy() for key, row in zip(keys, features, strict=True) if key in wanted}

    def write(self, rows: Mapping[str, np.ndarray]) -> None:
        if not rows:
            return
        path = self.folder / f"{time.time_ns():020d}-{uuid.uuid4().hex[:8]}.npz"
        with atomic_path(path) as partial, partial.open("wb") as file:
            np.savez(file, keys=np.array(list(rows), dtype="S"), features=np.stack(list(rows.values())))
