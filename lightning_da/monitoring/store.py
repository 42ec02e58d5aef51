"""What the monitor keeps of each period, so that later rows and labels can be added when the log has been rotated."""

import dataclasses
import hashlib
import io
import json
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from lightning_da.core.atomic import PARTIAL_PATTERN, write_atomically
from lightning_da.core.errors import InputError

FORMAT = 1
"""Of monitor.json and of the periods' files."""
_NAME_LENGTH = 20
_SETTINGS = "settings.json"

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

    home: Path
    """The monitor's ``output_dir``."""

    @property
    def folder(self) -> Path:
        return self.home / "periods"

    def settings(self) -> dict[str, Any]:
        """What the periods were made with. Empty if there are none."""
        path = self.folder / _SETTINGS
        return read_json(path)["settings"] if path.exists() else {}

    def begin(self, settings: dict[str, Any], anew: bool) -> None:
        """Record the settings, before any period is kept under them."""
        for path in self._paths() if anew else ():
            path.unlink()
        write_atomically(self.folder / _SETTINGS, json.dumps({"format": FORMAT, "settings": settings}))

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
        return Period(arrays["rows"], arrays["outputs"], arrays["counts"], **json.loads(arrays["plain"].item()))

    def write(self, period: Period) -> None:
        plain = json.dumps({"moved": period.moved, "gap": period.gap, "entry": period.entry})
        content = io.BytesIO()
        np.savez(content, format=FORMAT, plain=plain, rows=period.rows, outputs=period.outputs, counts=period.counts)
        write_atomically(self._path(period.entry["period"]), content.getbuffer())


@contextmanager
def held(output_dir: str | Path | None) -> Iterator[Store]:
    """The store in that folder or in a temporary one, in which no other job runs meanwhile."""
    with ExitStack() as stack:
        store = Store(Path(output_dir or stack.enter_context(tempfile.TemporaryDirectory())).expanduser())
        store.home.mkdir(parents=True, exist_ok=True)
        try:
            stack.enter_context(FileLock(store.home / ".lock", timeout=0))
        except Timeout:
            raise InputError(f"Another job is running in {store.home}. Wait, or choose another output_dir.") from None
        for partial in store.folder.glob(PARTIAL_PATTERN):
            partial.unlink()
        yield store


def read_json(path: Path) -> dict[str, Any]:
    """One of the monitor's files, without its format's number."""
    try:
        stored = json.loads(path.read_text(encoding="utf-8-sig"))
        if (found := stored.pop("format")) <= FORMAT and "settings" in stored:
            return stored
    except (ValueError, TypeError, KeyError, AttributeError):
        found = FORMAT
    if found > FORMAT:
        raise InputError(f"{path} has format {found}, and this version reads up to {FORMAT}. Upgrade lightning_da.")
    raise InputError(f"{path} is damaged, or not the monitor's. Delete it, or choose another output_dir.")


def _read(path: Path, names: list[str]) -> dict[str, np.ndarray]:
    try:
        with path.open("rb") as file, np.load(file) as stored:
            return {name: stored[name] for name in names}
    except PermissionError:
        raise
    except Exception:  # a damaged archive fails in many ways
        raise InputError(f"{path} is damaged. Delete it, and its period is read from the log again.") from None
