"""The lines of a text file, which may be compressed."""

import bz2
import gzip
import io
import itertools
import json
import lzma
import zipfile
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from lightning_da.core.errors import InputError
from lightning_da.inputs import limits
from lightning_da.inputs.columns import listed
from lightning_da.inputs.contents import Request, parsing

_STREAMS: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
COMPRESSED = (*_STREAMS, ".zip")


class Text:
    """An iterator over lines that can look ahead, and can hand out many at once. Every line end is ``\\n``."""

    def __init__(self, path: Path, file: io.TextIOBase, suffix: str) -> None:
        self.path, self.suffix = path, suffix
        self._file, self._ahead = file, deque[str]()
        self._size, self._limit = 0, limits.unpacked_limit(path.stat().st_size)

    def __iter__(self) -> "Text":
        return self

    def __next__(self) -> str:
        if line := self._ahead.popleft() if self._ahead else self._rest_of_line():
            return line
        raise StopIteration

    def peek(self, count: int) -> list[str]:
        while len(self._ahead) < count and (line := self._rest_of_line()):
            self._ahead.append(line)
        return list(itertools.islice(self._ahead, count))

    def block(self, size: int) -> str:
        """Whole lines of about ``size`` characters in all, or nothing at the end of the file."""
        most = self._counted(self._file.read(min(size, limits.MAX_LINE_LENGTH)))
        block = "".join([*self._ahead, most, self._rest_of_line(len(most) - most.rfind("\n") - 1)])
        self._ahead.clear()
        return block

    def blocks(self) -> Iterator[str]:
        """All that is left."""
        return iter(lambda: self.block(2**20), "")

    def _rest_of_line(self, begun: int = 0) -> str:
        line = self._file.readline(limits.MAX_LINE_LENGTH + 1)
        if begun + len(line) > limits.MAX_LINE_LENGTH:
            raise InputError(
                f"{self.path} has a line of more than {limits.MAX_LINE_LENGTH:,} characters. Give it one line a row."
            )
        return self._counted(line)

    def _counted(self, text: str) -> str:
        """A compressed stream declares no size that could be trusted."""
        self._size += len(text)
        if self._size > self._limit:
            raise InputError(
                f"{self.path}, unpacked, is too large: over {self._limit / 2**30:.3g} GiB. "
                "Unpack it first, or save it as Parquet."
            )
        return text


def plain_name(path: Path) -> Path:
    """``path`` without the ending of its compression."""
    return path.with_suffix("") if path.suffix.lower() in COMPRESSED else path


def inner_suffix(path: Path) -> str:
    """The extension that tells the format: for a compressed file, that of what it holds."""
    if path.suffix.lower() != ".zip":
        return plain_name(path).suffix.lower()
    with parsing(path, "a zip archive"), zipfile.ZipFile(path) as archive:
        return PurePosixPath(_only_member(path, archive)).suffix.lower() or plain_name(path).suffix.lower()


@contextmanager
def open_text(path: Path, request: Request) -> Iterator[Text]:
    """Unicode is recognised; an older encoding cannot be, so ``request`` must name it."""
    limits.check_bytes(path, path.stat().st_size, limits.MAX_TEXT_BYTES)
    encoding = _encoding(path, request.encoding)
    with _opened(path) as file, io.TextIOWrapper(file, encoding) as decoded:
        try:
            yield Text(path, decoded, inner_suffix(path))
        except UnicodeError as error:
            start = getattr(error, "start", 0)
            near = getattr(error, "object", b"")[max(0, start - 15) : start + 15]
            name, option = request.encoding or encoding.removesuffix("-sig").upper(), request.option("encoding")
            raise InputError(
                f"{path} is not {name} text, near {str(near)[1:]}. "
                f"Save it as UTF-8, or name its encoding, such as {option}=cp1252 for Western Windows."
            ) from None


def _encoding(path: Path, named: str | None) -> str:
    """One job may have files of both kinds, so ``named`` is only for a file that is not Unicode throughout."""
    with _opened(path) as file:
        unicode = json.detect_encoding(file.read(4))
    if named is None:
        return unicode
    with _opened(path) as file, io.TextIOWrapper(file, unicode) as decoded:
        try:
            deque(Text(path, decoded, "").blocks(), maxlen=0)
        except UnicodeError:
            return named
    return unicode


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    suffix = path.suffix.lower()
    if suffix == ".zip":
        with (
            parsing(path, "a zip archive"),
            zipfile.ZipFile(path) as archive,
            archive.open(_only_member(path, archive)) as member,
        ):
            yield member
    elif suffix in _STREAMS:
        with parsing(path, f"a {suffix} file"), _STREAMS[suffix](path) as stream:
            yield stream
    else:
        with path.open("rb") as file:
            yield file


def _only_member(path: Path, archive: zipfile.ZipFile) -> str:
    """Folders, and the hidden files that macOS adds, do not count."""
    files = [member.filename for member in archive.infolist() if not member.is_dir()]
    names = [name for name in files if not PurePosixPath(name).name.startswith(".")]
    if len(names) != 1:
        raise InputError(f"{path} must hold one table, but holds {listed(names) or 'no file'}. Unpack it and name one.")
    return names[0]
