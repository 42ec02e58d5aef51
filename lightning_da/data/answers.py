"""Target rows that the user labelled on purpose. Methods learn from them, and no score counts them."""

import difflib
import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from lightning_da.core.errors import InputError
from lightning_da.inputs.columns import listed, name_key, number_in
from lightning_da.inputs.contents import Request
from lightning_da.inputs.label_values import as_values

_BLANK = ("", "?", "nan", "<na>", "nat")
_TYPO_LIKENESS = 0.75


class Answers(NamedTuple):
    rows: np.ndarray = np.zeros(0, np.int64)
    """Rising numbers of target rows."""
    labels: np.ndarray = np.zeros(0)
    """Values, or classes as the schema spells them."""

    def __bool__(self) -> bool:
        return len(self.rows) > 0

    def others(self, length: int) -> np.ndarray:
        """The numbers of the rows that have no answer."""
        return np.delete(np.arange(length), self.rows)


def is_blank(label: Any) -> bool:
    return label is None or str(label).strip().lower() in _BLANK


def class_key(label: Any) -> str:
    """What two spellings of a class share. A spreadsheet may save 007 as 7, or 3 as 3.0."""
    text = name_key(str(label)).removeprefix("'").removesuffix(".")
    number = number_in(text.lstrip("0") or "0" if text.isdigit() else text)
    return text if number is None else repr(number[0])


def as_known(labels: Sequence[Any], classes: Sequence[Any]) -> list[Any]:
    """Each label as ``classes`` spell it. One that is no class takes its own first spelling."""
    exact, close = {str(name): name for name in classes}, {class_key(name): name for name in reversed(classes)}
    numbered = all(isinstance(name, int) for name in classes)

    def spelled(label: Any) -> Any:
        text, key = str(label).strip(), class_key(label)
        own = int(float(key)) if numbered and re.fullmatch(r"-?[0-9]+\.0", key) else text
        return exact[text] if text in exact else close.setdefault(key, own)

    return list(map(spelled, labels))


def mistaken_for(label: Any, classes: Sequence[Any]) -> Any | None:
    """The class of which a new ``label`` looks like a typo. Another number, as in line_4 for line_3, is none."""
    text, names = name_key(str(label)), {name_key(str(name)): name for name in classes}
    letters = re.sub("[0-9]", "", text)
    if text in names or any(re.sub("[0-9]", "", name) == letters for name in names):
        return None
    swapped = [name for name in names if sorted(name) == sorted(text)]
    close = swapped or difflib.get_close_matches(text, names, 1, _TYPO_LIKENESS if len(text) > 3 else 0.65)
    return names[close[0]] if close else None


def as_answers(given: Any, length: int, classes: Sequence[Any] | None) -> Answers:
    """From a label or a gap for each target row, or a dict by row number. ``classes`` is ``None`` for values.

    A gap is ``None``, NaN or empty text; or -1, as in scikit-learn, if that is no class.
    """
    if given is None or isinstance(given, Answers):
        return given or Answers()
    if not isinstance(given, Mapping):
        cells = np.asarray(given.cpu().numpy() if isinstance(given, Tensor) else given, object)
        if cells.size != length or len(cells) != length:
            raise InputError(f"The answers have shape {cells.shape}. Give a label or a gap for each of {length} rows.")
        given = dict(enumerate(cells.ravel().tolist()))
    if outside := [row for row in given if not isinstance(row, int | np.integer) or not 0 <= row < length]:
        raise InputError(f"The answers name rows that the target lacks: {listed(outside)}. Count from 0.")
    skips_minus_one = classes is not None and "-1.0" not in map(class_key, classes)
    filled = {row: label for row, label in given.items() if not is_blank(label)}
    rows = sorted(row for row, label in filled.items() if not (skips_minus_one and class_key(label) == "-1.0"))
    if not rows:
        return Answers()
    if classes is None:
        texts, request = [str(filled[row]).strip() for row in rows], Request(in_python=True)
        return Answers(np.array(rows), as_values(texts, lambda i: f"The answer for row {rows[i] + 1}", request, None))
    labels = as_known([filled[row] for row in rows], classes)
    for label in dict.fromkeys(labels):
        if (meant := mistaken_for(label, classes)) is not None:
            warnings.warn(f'The answer "{label}" is taken as a new class. Did you mean "{meant}"?', stacklevel=3)
    return Answers(np.array(rows), np.array(labels))
