"""What the monitor keeps of each period, so that later rows and labels can be added when the log has been rotated."""

import dataclasses
import hashlib
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from lightning_da.core.atomic import write_atomically
from lightning_da.core.errors import InputError

FORMAT = 1
"""Of monitor.json and of the periods' files."""
_NAME_LENGTH = 20

Entry = dict[str, Any]
"""A period as monitor.json has it."""


@dataclasses.dataclass
class Period:
    """It holds no feature of any row."""

    rows: np.ndarray
    """Of the type ``ROW``."""
    outputs: np.ndarray
    """Each row's predictions, as the fields of a structured array."""
    counts: np.ndarray
    """Of the features' values between the profile's cuts. Empty if the model has no profile."""
    moved: list[dict[str, Any]]
    gap: float
    """What the predictions lose if it was the measurements that moved: points of accuracy, or their RMS change."""
    entry: Entry = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Store:
    """One file a period, each of which is whole or absent."""

    folder: Path

    def _path(self, name: str) -> Path:
        return self.folder / f"{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:_NAME_LENGTH]}.npz"

    def _paths(self) -> list[Path]:
        """As they were written."""
        return sorted(self.folder.glob(f"{'[0-9a-f]' * _NAME_LENGTH}.npz"), key=lambda path: path.stat().st_mtime_ns)

    def entries(self) -> Iterator[Entry]:
        return (json.loads(_read(path, ["plain"])["plain"].item())["entry"] for path in self._paths())

    def read(self, name: str) -> Period | None:
        if not (path := self._path(name)).exists():
            return None
        arrays = _read(path, ["plain", "rows", "outputs", "counts"])
        return Period(**json.loads(arrays.pop("plain").item()), **arrays)

    def write(self, period: Period) -> None:
        plain = json.dumps({"moved": period.moved, "gap": period.gap, "entry": period.entry})
        content = io.BytesIO()
        np.savez(content, format=FORMAT, plain=plain, rows=period.rows, outputs=period.outputs, counts=period.counts)
        write_atomically(self._path(period.entry["period"]), content.getbuffer())

    def clear(self) -> None:
        for path in self._paths():
            path.unlink()


def _read(path: Path, names: list[str]) -> dict[str, np.ndarray]:
    try:
        with path.open("rb") as file, np.load(file) as stored:
            return {name: stored[name] for name in names}
    except PermissionError:
        raise
    except Exception:  # a damaged archive fails in many ways
        raise InputError(f"{path} is damaged. Delete it, and its period is read from the log again.") from None
