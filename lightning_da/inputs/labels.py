"""From a file's label cells to class names or values."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from lightning_da.core.errors import InputError
from lightning_da.inputs import limits
from lightning_da.inputs.contents import Request
from lightning_da.inputs.label_values import REAL, as_values, hold_values, is_fraction
from lightning_da.inputs.rules import LATEST, TYPED
from lightning_da.inputs.spellings import Rule, Spellings, tidied
from lightning_da.inputs.tables.table import MISSING, as_strings, is_text

_WHOLE = re.compile(r"[-+]?(0|[1-9][0-9]{0,17})(\.0*|,00?)?")
_EXPONENT = re.compile(r"[-+]?[0-9]\.[0-9]+[eE][-+][0-9]{2}")  # as numpy.savetxt writes whole numbers too
_ERROR_VALUE = re.compile(r"#(REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!|SPILL!|CALC!)|Err:[0-9]{3}")
_PERHAPS_MISSING = ("na", "n/a", "null")
_MOST_MISTYPED_LETTERS = 5


def as_labels(
    cells: Sequence[str], where: Callable[[int], str], request: Request, notes: list[str], separator: str | None = None
) -> np.ndarray | None:
    """Floats for a regression; integers if every label is one; else text.

    Unusable optional labels give ``None`` and a note.
    """
    if request.labels != "required" and all(text.lower() in MISSING for text in set(cells)):
        return None
    try:
        if hold_values(cells, request):
            return as_values(cells, where, request, separator)
        classes = _classes(cells, where, request.rules)
    except InputError as error:
        return unusable(str(error), request, notes)
    if classes.dtype.kind != "U":
        return classes
    for text in dict.fromkeys(cells):
        if text.lower() in _PERHAPS_MISSING:
            notes.append(
                f'{where(cells.index(text))}: "{text}" is taken as a class. If it marks a missing label, '
                "fill it in or delete those rows."
            )
    return classes


def in_own_type(labels: np.ndarray | None, column: pa.ChunkedArray) -> np.ndarray | None:
    """Classes that were read from a program's ``column``, in its own type again: booleans, or text such as "1"."""
    if labels is None or labels.dtype.kind == "f":
        return labels
    if pa.types.is_boolean(column.type):
        return labels == "True"
    return np.array(as_strings(column)) if is_text(column) and labels.dtype.kind == "i" else labels


def merged_spellings(
    label_arrays: Sequence[np.ndarray | None], rule: Rule = "typed", rules: int = LATEST
) -> tuple[list[np.ndarray | None], list[str]]:
    """One spelling for each class, and notes that say what was merged or looks alike.

    A class takes its commonest spelling in the first array that has it, so list the sources first.
    """
    spellings, merged = Spellings(rule, lambda text: tidied(text).removesuffix(".")), []
    for labels in label_arrays:
        if labels is None or labels.dtype.kind not in "UO" or rule == "keep":
            merged.append(labels)
            continue
        counts = Counter(cells := labels.tolist())
        texts = [text for text, _ in counts.most_common() if isinstance(text, str)]
        letters = {text: text for text in texts if len(text) == 1}
        if (
            rules == TYPED
            and sum(text.isupper() and text.lower() in letters for text in letters) > _MOST_MISTYPED_LETTERS
        ):
            spellings.known |= letters  # an alphabet, as in handwriting
        spellings.add(texts)
        is_changed = any(spellings.known[text] != text for text in texts)
        kind = object if labels.dtype.kind == "O" else str
        merged.append(np.array([spellings.known.get(cell, cell) for cell in cells], kind) if is_changed else labels)
    return merged, spellings.notes("class")


def unusable(reason: str, request: Request, notes: list[str]) -> np.ndarray | None:
    """The target's labels only score a model, so a fault in them does not stop the run."""
    if request.labels == "required":
        raise InputError(reason) from None
    notes.append(f"The target is not scored. {reason}")
    return None


def _classes(cells: Sequence[str], where: Callable[[int], str], rules: int) -> np.ndarray:
    distinct = list(dict.fromkeys(cells))
    known = [text for text in distinct if text.lower() not in MISSING]
    numeric = bool(known) and all(map(REAL.fullmatch, known))

    def refuse(text: str, fault: str) -> InputError:
        return InputError(f"{where(cells.index(text))}: {fault}")

    for text in distinct:
        # Among words, "none" or "-" may well be a class.
        if text.lower() in (MISSING if numeric else ("", "nan", "?", "#n/a", "<na>")):
            shown = f' ("{text}")' if text else ""
            raise refuse(text, f"the label is missing{shown}. Fill it in, or delete the row.")
        if rules >= TYPED and _ERROR_VALUE.fullmatch(text):
            raise refuse(text, f"the label is a spreadsheet's error, {text}. Fix its formula, or delete the row.")
        if len(text) > limits.MAX_NAME_LENGTH:
            raise refuse(text, f"the label is longer than {limits.MAX_NAME_LENGTH:,} characters. Shorten it.")
        if numeric and is_fraction(text):
            raise refuse(text, f"the label {text} is not a class. To predict a quantity, set data.task=regression.")
    if len(distinct) > limits.MAX_CLASSES:
        fault = f"there are more than {limits.MAX_CLASSES:,} classes. Check that these are the labels; "
        fault += "if they are a quantity, set data.task=regression."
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
