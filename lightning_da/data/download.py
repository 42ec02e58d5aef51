"""Checked downloads into the cache."""

import hashlib
import time
from pathlib import Path

import requests
from filelock import FileLock
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TransferSpeedColumn

from lightning_da.atomic import atomic_path
from lightning_da.data.catalogue import RemoteFile
from lightning_da.errors import InputError
from lightning_da.locations import is_offline

_ATTEMPTS = 3
_FIRST_PAUSE_SECONDS = 0.5
_TIMEOUT_SECONDS = 30


class DownloadError(InputError):
    """The message is the reason alone; the caller knows what the user can do instead."""


def git_blob_id(path: Path) -> str:
    with path.open("rb") as file:
        start = hashlib.sha1(f"blob {path.stat().st_size}\0".encode(), usedforsecurity=False)
        return hashlib.file_digest(file, lambda: start).hexdigest()


def download(remote: RemoteFile, destination: Path) -> Path:
    """Fetch ``remote`` unless another job has. ``destination`` only ever appears whole and verified."""
    if is_offline():
        raise DownloadError("LIGHTNING_DA_OFFLINE forbids downloads")
    destination.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(destination.with_name(f".{destination.name}.lock")):
        attempt = 0
        while not destination.exists():
            try:
                _fetch(remote, destination)
            except (requests.RequestException, DownloadError) as error:
                attempt += 1
                response = getattr(error, "response", None)
                status = None if response is None else response.status_code
                final = status is not None and 400 <= status < 500 and status not in (408, 429)
                if final or attempt == _ATTEMPTS:
                    raise DownloadError(f"downloading {remote.name} failed: {_reason(error, status)}") from None
                time.sleep(_FIRST_PAUSE_SECONDS * 2 ** (attempt - 1))
    return destination


def _reason(error: Exception, status: int | None) -> str:
    if isinstance(error, DownloadError):
        return str(error)
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the transfer was cut off"
    return f"the server answered {status}" if status else f"no answer from the server ({type(error).__name__})"


def _fetch(remote: RemoteFile, destination: Path) -> None:
    columns = (TextColumn("Downloading {task.description}"), BarColumn(), DownloadColumn(), TransferSpeedColumn())
    with requests.get(remote.url, stream=True, timeout=_TIMEOUT_SECONDS) as response:
        response.raise_for_status()
        size = int(response.headers.get("Content-Length", 0)) or None
        with atomic_path(destination) as partial, Progress(*columns, console=Console(stderr=True)) as progress:
            bar = progress.add_task(remote.name, total=size)
            with partial.open("wb") as file:
                for block in response.iter_content(2**16):
                    file.write(block)
                    progress.advance(bar, len(block))
            if (found := git_blob_id(partial)) != remote.blob_id:
                raise DownloadError(f"its checksum is {found}, not {remote.blob_id}")
