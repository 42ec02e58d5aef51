"""From a file's label cells to class names."""

import re
import unicodedata
from collections.abc import Callable, Sequence

import numpy as np

from lightning_da.core.errors import InputError
from lightning_da.inputs import limits
from lightning_da.inputs.contents import Request
from lightning_da.inputs.tables.table import MISSING

_WHOLE = re.compile(r"[-+]?(0|[1-9][0-9]{0,17})(\.0*|,00?)?")
_REAL = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_EXPONENT = re.compile(r"[-+]?[0-9]\.[0-9]+[eE][-+][0-9]{2}")  # as numpy.savetxt writes whole numbers too


def as_classes(
    cells: Sequence[str], where: Callable[[int], str], request: Request, notes: list[str]
) -> np.ndarray | None:
    """Integers if every label is one, else text. Unusable optional labels give ``None`` and a note."""
    try:
        return _classes(cells, where, required=request.labels == "required")
    except InputError as error:
        return unusable(str(error), request, notes)


def unusable(reason: str, request: Request, notes: list[str]) -> np.ndarray | None:
    """The target's labels only score a model, so a fault in them does not stop the run."""
    if request.labels == "required":
        raise InputError(reason) from None
    notes.append(f"The target is not scored. {reason}")
    return None


def _classes(cells: Sequence[str], where: Callable[[int], str], required: bool) -> np.ndarray | None:
    distinct = list(dict.fromkeys(cells))
    known = [text for text in distinct if text.lower() not in MISSING]
    if not known and not required:
        return None
    numeric = bool(known) and all(map(_REAL.fullmatch, known))

    def refuse(text: str, fault: str) -> InputError:
        return InputError(f"{where(cells.index(text))}: {fault}")

    for text in distinct:
        # Among words, "none" or "-" may well be a class.
        if text.lower() in (MISSING if numeric else ("", "nan", "?", "#n/a", "<na>")):
            shown = f' ("{text}")' if text else ""
            raise refuse(text, f"the label is missing{shown}. Fill it in, or delete the row.")
        if len(text) > limits.MAX_NAME_LENGTH:
            raise refuse(text, f"the label is longer than {limits.MAX_NAME_LENGTH:,} characters. Shorten it.")
        if numeric and not float(text.replace(",", ".")).is_integer() and re.search("[.,]|-[0-9]+$", text):
            raise refuse(
                text, f"the label {text} is not a class. Labels are text or whole numbers; bin continuous values first."
            )
    if len(distinct) > limits.MAX_CLASSES:
        fault = f"there are more than {limits.MAX_CLASSES:,} classes. Check that these are the labels."
        raise refuse(distinct[limits.MAX_CLASSES], fault)

    wholes = list(map(_whole, distinct))
    classes = list(map(_plain, distinct)) if None in wholes else wholes
    position = {text: index for index, text in enumerate(distinct)}
    return np.array(classes)[[position[text] for text in cells]]


def _plain(text: str) -> str:
    """Without the differences that cannot be seen: decomposed accents and no-break spaces."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def _whole(text: str) -> int | None:
    """A code such as 007 is text."""
    if _WHOLE.fullmatch(text):
        return int(re.split("[.,]", text)[0])
    return int(float(text)) if _EXPONENT.fullmatch(text) and abs(float(text)) < 2**53 else None
