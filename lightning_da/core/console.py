"""Printing where the output's encoding, such as cp1252, lacks some characters."""

import codecs
import io
import sys

_HANDLER = "lightning_da"
_STAND_INS = {"→": "->", "─": "-", "±": "+/-"}


def _stand_in(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    missing = error.object[error.start : error.end]
    return "".join(_STAND_INS.get(each) or ascii(each)[1:-1] for each in missing), error.end


def tolerate_any_text() -> None:
    """From now on, such a character is printed as a plain stand-in or as its escape, and raises no error."""
    codecs.register_error(_HANDLER, _stand_in)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors=_HANDLER)


def printable(text: str) -> str:
    """``text`` as it will be printed, so that a table can be laid out by its width."""
    codecs.register_error(_HANDLER, _stand_in)
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, _HANDLER).decode(encoding)
