"""The lines of a text file."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from lightning_da.core.errors import InputError
from lightning_da.inputs import limits
from lightning_da.inputs.contents import Request

T = TypeVar("T")


def read_lines(path: Path, request: Request, consume: Callable[[Iterator[str]], T]) -> T:
    """``consume(lines)``. Unicode is recognised; an older encoding cannot be, so ``request`` must name it."""
    limits.check_bytes(path, path.stat().st_size, limits.MAX_TEXT_BYTES)
    with path.open("rb") as file:
        unicode = json.detect_encoding(file.read(4))
    for encoding in filter(None, (unicode, request.encoding)):
        try:
            return consume(_lines(path, encoding))
        except UnicodeError as error:
            start = getattr(error, "start", 0)
            near = getattr(error, "object", b"")[max(0, start - 15) : start + 15]
    raise InputError(
        f"{path} is not {request.encoding or unicode.removesuffix('-sig').upper()} text, near {str(near)[1:]}. "
        f"Save it as UTF-8, or name its encoding, such as {request.option('encoding')}=cp1252 for Western Windows."
    )


def _lines(path: Path, encoding: str) -> Iterator[str]:
    with path.open(encoding=encoding) as file:
        while line := file.readline(limits.MAX_LINE_LENGTH + 1):
            if len(line) > limits.MAX_LINE_LENGTH:
                raise InputError(
                    f"{path} has a line of more than {limits.MAX_LINE_LENGTH:,} characters. Give it one line a row."
                )
            yield line
