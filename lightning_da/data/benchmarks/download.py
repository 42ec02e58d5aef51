"""Checked downloads into the cache."""

import hashlib
from pathlib import Path

import requests
from filelock import FileLock
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TransferSpeedColumn
from urllib3.exceptions import InvalidHeader, MaxRetryError
from urllib3.util import Retry

from lightning_da.core.atomic import atomic_path
from lightning_da.core.errors import InputError
from lightning_da.core.locations import is_offline
from lightning_da.data.benchmarks.catalogue import RemoteFile

_RETRY = Retry(total=2, backoff_factor=0.5, backoff_jitter=0.5, status_forcelist=(408, 429, *range(500, 600)))
_LONGEST_WAIT_SECONDS = 120
_TIMEOUT_SECONDS = 30


class DownloadError(InputError):
    """The message is the reason alone; the caller knows what the user can do instead."""


def git_blob_id(path: Path) -> str:
    with path.open("rb") as file:
        start = hashlib.sha1(f"blob {path.stat().st_size}\0".encode(), usedforsecurity=False)
        return hashlib.file_digest(file, lambda: start).hexdigest()


def check_download(remote: RemoteFile, path: Path) -> None:
    if git_blob_id(path) != remote.blob_id:
        raise InputError(
            f"{path} is not the published file, and may be damaged. Delete it to download it again, "
            "or if it is your own, move it under a data.root."
        )


def download(remote: RemoteFile, destination: Path) -> Path:
    """Fetch ``remote`` unless another job has. ``destination`` only ever appears whole and verified."""
    if is_offline():
        raise DownloadError("LIGHTNING_DA_OFFLINE forbids downloads")
    destination.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(destination.with_name(f".{destination.name}.lock")):
        retry = _RETRY
        while not destination.exists():
            try:
                _fetch(remote, destination)
            except (requests.RequestException, DownloadError) as error:
                retry = _wait_or_give_up(retry, error, remote)
    return destination


def _wait_or_give_up(retry: Retry, error: Exception, remote: RemoteFile) -> Retry:
    """The policy is applied here and not in the connection, so that it also covers a cut-off or wrong body."""
    response = getattr(error, "response", None)
    answer, status = (None, None) if response is None else (response.raw, response.status_code)
    failure = f"downloading {remote.name} failed: {_reason(error, status)}"
    if status is not None and not retry.is_retry("GET", status):
        raise DownloadError(failure) from None
    try:
        retry = retry.increment("GET", remote.url, answer)
        if answer is not None and (wait := retry.get_retry_after(answer) or 0) > _LONGEST_WAIT_SECONDS:
            raise DownloadError(f"{failure}, and asks to be tried again in {wait:.0f} seconds") from None
        retry.sleep(answer)
    except (MaxRetryError, InvalidHeader):
        raise DownloadError(failure) from None
    return retry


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
