"""Messages name the command's options. These reword them for someone who works in Python."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from lightning_da.core.errors import InputError

_CONSTANTS = {"true": "True", "false": "False", "null": "None"}
_SUFFIXES = (
    "[ct]sv|txt|dat|tab|(?:nd)?jsonl?|parquet|pq|feather|arrow|xls[xm]?|orc|arff|mat|np[yz]|svm|svmlight|zip|tar"
)
_PARTS = re.compile(
    rf"""
    "[^"\n]*"                                   # the user's own text
    | (?<![\w./\\=-])
      (?: (?P<group>data|trainer|model|backbone)\.(?!(?:{_SUFFIXES})\b)(?P<option>[a-z_]+)\b(?![(/\\]|\.\w)
        | (?P<choice>model|metric|backbone|baseline|overwrite|unknown|keep_source_rows)(?==) )
      (?: =(?P<value>[\w/<-]+(?:\.\w+)*>?) (?![\w(]) | (?!=) )
    | (?<![\w./\\=-])(?P<word>output_dir|to_label\.csv)\b(?![,:]\ (?:row|the\ column))
    """,
    re.VERBOSE,
)
_BEFORE_AN_ARGUMENT = (" with ", " in ", " as ", " set ", "Set ", " give ")
_WORDS = {"output_dir": "folder", "to_label.csv": "the rows to label"}


def in_python(message: str) -> str:
    """``data.shift=measurement`` becomes ``shift="measurement"``. What stands in double quotes is left alone."""
    return _PARTS.sub(_reworded, message).replace("=....", "=...")


def _reworded(found: re.Match[str]) -> str:
    if found["word"]:
        return _WORDS[found["word"]]
    name, value = found["option"] or found["choice"], found["value"]
    if name is None:
        return found[0]
    if found["group"] in ("model", "backbone"):
        keyword = "model_params" if found["group"] == "model" else "backbone"
        return found[0] if value is None else f'{keyword}={{"{name}": {_literal(value)}}}'
    if value is None:
        return f"{name}=..." if found.string[: found.start()].endswith(_BEFORE_AN_ARGUMENT) else name
    return f"{name}={_literal(value)}"


def _literal(value: str) -> str:
    if value in _CONSTANTS.values() or re.fullmatch(r"-?[\d.]+", value):
        return value
    return _CONSTANTS.get(value, f'"{value}"')


@contextmanager
def speaking_python(**names: str) -> Iterator[None]:
    """Reword any :class:`InputError` that is raised inside. ``names`` are the caller's own for some data options."""
    try:
        yield
    except InputError as error:
        message = str(error)
        for option, name in names.items():
            message = message.replace(f"data.{option}", f"data.{name}")
        error.args = (in_python(message),)
        raise
