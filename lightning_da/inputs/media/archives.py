"""Zip and tar archives of images or sounds, unpacked once into the cache."""

import hashlib
import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO, NamedTuple

from filelock import FileLock

from lightning_da.backbones.decoding import MAX_FILE_BYTES
from lightning_da.core.atomic import write_atomically
from lightning_da.core.errors import InputError
from lightning_da.core.locations import cache_dir
from lightning_da.inputs.media.listing import check_count, is_hidden
from lightning_da.inputs.media.medium import IMAGES, Medium

MAX_EXPANSION = 100
ALWAYS_ALLOWED_BYTES = 2**30
"""An archive may unpack to this much, or to ``MAX_EXPANSION`` times its own size if that is more."""

_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_GLANCE_BYTES = 2**26
_BLOCK_BYTES = 4096  # what even an empty file is counted as, since millions of them compress to nothing
_MAX_TAR_HEADER_BYTES = 2**20
# zipfile raises RuntimeError for a password, and its subclass NotImplementedError for an unknown compression.
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, RuntimeError, UnicodeError)


class _Member(NamedTuple):
    name: str
    size: int
    is_regular: bool
    open: Callable[[], IO[bytes] | None]

    @property
    def parts(self) -> tuple[str, ...]:
        return PurePosixPath(self.name.replace("\\", "/")).parts

    def is_of(self, medium: Medium) -> bool:
        return medium.includes(self.name) and not any(is_hidden(part) for part in self.parts if part != "..")


class _StrictHeader(tarfile.TarInfo):
    """tarfile takes a cut-off or damaged header for the archive's end, and reads a long name of any length."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> "_StrictHeader":
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise tarfile.ReadError(str(error)) from None

    def _proc_member(self, archive: tarfile.TarFile) -> "_StrictHeader":
        if not self.isreg() and not 0 <= self.size <= _MAX_TAR_HEADER_BYTES:
            raise tarfile.ReadError("an oversized header")
        return super()._proc_member(archive)  # type: ignore[misc]


def _members(path: Path) -> Generator[_Member, None, None]:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir():
                    regular = not stat.S_ISLNK(entry.external_attr >> 16)
                    yield _Member(_zip_name(entry), entry.file_size, regular, partial(zipped.open, entry))
    else:
        with tarfile.open(path, tarinfo=_StrictHeader) as tarred:
            for item in tarred:
                if item.size < 0:  # some versions of tarfile would go round in a circle
                    raise tarfile.ReadError("a negative size")
                yield _Member(item.name, item.size, item.isreg() or item.isdir(), partial(tarred.extractfile, item))


def _zip_name(entry: zipfile.ZipInfo) -> str:
    """Many programs write UTF-8 names without setting the flag that says so."""
    try:
        return entry.filename if entry.flag_bits & 0x800 else entry.filename.encode("cp437").decode()
    except UnicodeError:
        return entry.filename


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(_SUFFIXES)


def holds(path: Path, medium: Medium) -> bool:
    """Whether an archive has such a file; for a tar, near its start. A damaged one counts, so that it gets named."""
    passed = 0
    try:
        with closing(_members(path)) as members:
            for member in members:
                if member.is_of(medium):
                    return True
                passed += member.size + _BLOCK_BYTES
                if passed > _GLANCE_BYTES and path.suffix.lower() != ".zip":
                    break
    except (*_DAMAGE, OSError):
        return True
    return False


def unpack(path: Path, medium: Medium) -> Path:
    """A folder with the archive's files of this medium. It only ever appears whole, and is mended if damaged."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:32]
    folder = cache_dir() / "archives" / (digest if medium == IMAGES else f"{digest}-{medium.noun}")
    checksum = folder.with_name(f".{folder.name}.checksum")

    def is_whole() -> bool:
        return folder.is_dir() and checksum.is_file() and checksum.read_bytes() == _checksum(folder, medium)

    if is_whole():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        if not is_whole():
            unfinished = folder.with_name(f".{folder.name}.unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir()
            try:
                _check(path, medium, shutil.disk_usage(unfinished).free)
                _write(path, medium, unfinished)
                write_atomically(checksum, _checksum(unfinished, medium))
                shutil.rmtree(folder, ignore_errors=True)
                unfinished.rename(folder)
            except (*_DAMAGE, OSError) as error:
                if getattr(error, "errno", None):  # the machine's fault; gzip and bz2 raise OSError without one
                    raise
                reason = str(error).splitlines()[0].rstrip(":") if str(error) else type(error).__name__
                raise InputError(f"{path} cannot be unpacked ({reason}). Copy it again, or give a folder.") from None
            finally:
                shutil.rmtree(unfinished, ignore_errors=True)
    return folder


def _checksum(folder: Path, medium: Medium) -> bytes:
    total = 0
    for path in sorted(folder.rglob("*")):
        if path.is_file() and medium.includes(path.name):
            total = zlib.crc32(path.read_bytes(), zlib.crc32(bytes(path.relative_to(folder)), total))
    return b"%08x" % total


def _check(path: Path, medium: Medium, free_bytes: int) -> None:
    """Judge the archive by its headers, before anything is written. Neither reader yields more than they state."""
    allowed = max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * path.stat().st_size)
    total = needed = 0
    with closing(_members(path)) as members:
        for count, member in enumerate(members, 1):
            check_count(count, path)
            if ".." in member.parts or any(PureWindowsPath(part).anchor for part in member.parts):
                raise InputError(f"{path} holds {member.name}, which points outside the archive. Pack it again.")
            if not member.is_regular and (member.is_of(medium) or not PurePosixPath(member.name).suffix):
                raise InputError(f"{path} holds {member.name}, which is a link or a device. Pack the files themselves.")
            if member.is_of(medium) and member.size > MAX_FILE_BYTES:
                raise InputError(f"{path} holds {member.name}, which is beyond {MAX_FILE_BYTES:,} bytes. Remove it.")
            total, needed = total + member.size + _BLOCK_BYTES, needed + member.size * member.is_of(medium)
            if total > allowed:
                raise InputError(
                    f"{path} unpacks to more than {allowed:,} bytes, the limit for an archive of its size. "
                    "If you trust it, unpack it yourself and give the folder."
                )
    if needed > free_bytes:
        raise InputError(
            f"{path} needs {needed:,} bytes in {cache_dir()}, which has {free_bytes:,} free. "
            "Make room, or set LIGHTNING_DA_CACHE to another disk."
        )


def _write(path: Path, medium: Medium, folder: Path) -> None:
    with closing(_members(path)) as members:
        for member in members:
            if not member.is_of(medium) or (source := member.open()) is None:
                continue
            destination = folder.joinpath(*member.parts)
            try:
                destination.parent.mkdir(parents=True, exist_ok=True)
                with source, destination.open("xb") as file:
                    shutil.copyfileobj(source, file)
            except (FileExistsError, NotADirectoryError):
                raise InputError(f"{path} holds {member.name} twice. Pack it again with distinct names.") from None
