"""Target rows that the user labelled on purpose. Methods learn from them, and no score counts them."""

import difflib
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from lightning_da.core.errors import InputError
from lightning_da.core.outcome import UNKNOWN_CLASS
from lightning_da.inputs.columns import listed, name_key, number_in
from lightning_da.inputs.contents import Request
from lightning_da.inputs.label_values import as_values
from lightning_da.inputs.tables.table import MISSING

_NO_ANSWER = re.compile(r"[-\u2010-\u2015\u2212?._/ ]*|n[./ ] ?a\.?|nat")
_TYPO_LIKENESS = 0.75
_WILD_GAP = 2.0
"""A value is wild if it lies beyond the others by more than this many times their range."""


class Answers(NamedTuple):
    rows: np.ndarray = np.zeros(0, np.int64)
    """Rising numbers of target rows."""
    labels: np.ndarray = np.zeros(0)
    """Values, or classes as the schema spells them."""

    @classmethod
    def of(cls, by_row: Mapping[int, Any]) -> "Answers":
        rows = sorted(by_row)
        return cls(np.array(rows, np.int64), np.array([by_row[row] for row in rows]))

    def __bool__(self) -> bool:
        return len(self.rows) > 0

    def by_row(self) -> dict[int, Any]:
        return dict(zip(self.rows.tolist(), self.labels.tolist(), strict=True))

    def updated(self, later: "Answers") -> "Answers":
        """These answers and the ``later`` ones, which count where a row has both."""
        return Answers.of(self.by_row() | later.by_row())

    def others(self, length: int) -> np.ndarray:
        """The numbers of the rows that have no answer."""
        return np.delete(np.arange(length), self.rows)


class LeftOut(NamedTuple):
    """What a model predicts for answered rows when it does not know their own answers.

    Predictions have shape (answers, classes) and are probabilities, or shape (answers,) and the labels' unit.
    """

    rows: np.ndarray
    """Rising numbers of target rows: all the answered ones, or a sample of very many."""
    before: np.ndarray
    """From the model without any answer."""
    after: np.ndarray
    """From the model with all the other answers."""


def is_blank(label: Any, classes: Sequence[Any] | None = None) -> bool:
    """Whether ``label`` is a gap, or a way to write "no answer" such as ``n/a`` or ``-`` that names no class."""
    text = name_key(str(label)).removeprefix("'")
    if text not in MISSING and not _NO_ANSWER.fullmatch(text):
        return False
    return not (text and isinstance(label, str) and text in (name_key(str(name)) for name in classes or ()))


def class_key(label: Any) -> str:
    """What two spellings of a class share. A spreadsheet may save 007 as 7, or 3 as 3.0."""
    text = name_key(str(label)).removeprefix("'").removesuffix(".")
    number = number_in(text.lstrip("0") or "0" if text.isdigit() else text)
    return text if number is None else repr(number[0])


def as_known(labels: Sequence[Any], classes: Sequence[Any]) -> list[Any]:
    """Each label as ``classes`` spell it. One that is no class takes its own first spelling, or is ``unknown``."""
    exact = {str(name): name for name in classes}
    close = {class_key(name): name for name in (UNKNOWN_CLASS, *reversed(classes))}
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


def without_wild(answers: Answers, source_values: np.ndarray, where: Callable[[int], str]) -> tuple[Answers, list[str]]:
    """The answers without those that lie far from the source's values and from the other answers, and a note on each.

    The range of usual values starts as the source's, widened to the middle half of the answers. It then grows by
    every answer that is near it, so a long tail or a target on another scale is kept whole.

    Args:
        where: From a target row's number to the place of its answer.
    """
    values = answers.labels
    middle = np.quantile(values, [0.25, 0.75], method="nearest")
    usual, is_near = np.append(source_values, middle), np.zeros(len(values), bool)
    while True:
        low, high = usual.min(), usual.max()
        reached = np.abs(values - values.clip(low, high)) <= _WILD_GAP * (high - low)
        if (reached == is_near).all():
            break
        usual, is_near = np.append([low, high], values[reached]), reached
    notes = [
        f"{where(row)}: {value:.10g} is far from the source's labels and the other answers ({low:.6g} to {high:.6g}), "
        "and is left out. Correct it, or if it is right, set data.wild=keep."
        for row, value in zip(answers.rows[~is_near].tolist(), values[~is_near], strict=True)
    ]
    return Answers(answers.rows[is_near], values[is_near]), notes


def by_position(labels: Any, index: Iterable[Any], ids: Iterable[Any] | None = None) -> dict[int, Any]:
    """A pandas Series of answers as a dict by row number.

    The Series is matched to the target's ``index``. It is matched to the ``ids`` instead if only they hold all its
    keys, or if both do and its index has a name that the target's index lacks.
    """
    labels = labels.dropna()
    choices = [index] if ids is None else [index, ids]
    if labels.index.name not in (None, getattr(index, "name", None)):
        choices.reverse()
    keys, lookups = list(map(str, labels.index)), list(map(rows_by_name, choices))
    rows = min(lookups, key=lambda lookup: sum(key not in lookup for key in keys))
    if absent := [key for key in keys if key not in rows]:
        raise InputError(
            f"The answers name rows that the target lacks: {listed(absent)}. "
            "Give a Series on part of the target's index or ids."
        )
    found: dict[int, Any] = {}
    for key, label in zip(keys, labels.tolist(), strict=True):
        if len(rows[key]) > 1:
            raise InputError(
                f'The answer for "{key}" fits {len(rows[key])} rows, as the target repeats that index. '
                "Give the target a unique index, or give the answers as a dict by row number."
            )
        if found.setdefault(rows[key][0], label) != label:
            raise InputError(f'"{key}" has two answers, "{found[rows[key][0]]}" and "{label}". Keep one.')
    return found


def rows_by_name(names: Iterable[Any], key: Callable[[Any], str] = str) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, name in enumerate(names):
        rows[key(name)].append(row)
    return dict(rows)


def as_answers(
    given: Any,
    length: int,
    classes: Sequence[Any] | None,
    *,
    index: Iterable[Any] | None = None,
    ids: Iterable[Any] | None = None,
    source_values: np.ndarray | None = None,
) -> Answers:
    """Answers as Python code gives them.

    Args:
        given: A label or a gap for each target row, in order; a dict by row number; or a shorter pandas Series, on
            part of the target's ``index`` or ``ids``. A gap is ``None``, NaN or empty text. So are ``n/a``, ``-``
            and, as in scikit-learn, -1, unless they are classes.
        length: The number of target rows.
        classes: ``None`` if the answers are values.
        index: That of the target's DataFrame; by default, the row numbers.
        source_values: If given, a value far from these and from the other answers is left out, with a warning.
    """
    if given is None or isinstance(given, Answers):
        return given or Answers()
    if hasattr(given, "iloc") and given.ndim == 1 and len(given) != length:
        given = by_position(given, range(length) if index is None else index, ids)
    if not isinstance(given, Mapping):
        cells = np.asarray(given.cpu().numpy() if isinstance(given, Tensor) else given, object)
        if cells.size != length or len(cells) != length:
            raise InputError(f"The answers have shape {cells.shape}. Give a label or a gap for each of {length} rows.")
        given = dict(enumerate(cells.ravel().tolist()))
    if outside := [row for row in given if not isinstance(row, int | np.integer) or not 0 <= row < length]:
        raise InputError(f"The answers name rows that the target lacks: {listed(outside)}. Count from 0.")
    skips_minus_one = classes is not None and "-1.0" not in map(class_key, classes)
    filled = {row: label for row, label in given.items() if not is_blank(label, classes)}
    rows = sorted(row for row, label in filled.items() if not (skips_minus_one and class_key(label) == "-1.0"))
    if not rows:
        return Answers()
    if classes is None:
        texts, request = [str(filled[row]).strip() for row in rows], Request(in_python=True)
        answers = Answers(np.array(rows), as_values(texts, lambda i: _answer_for(rows[i]), request, None))
        notes: list[str] = []
        if source_values is not None:
            answers, notes = without_wild(answers, source_values, _answer_for)
    else:
        labels = as_known([filled[row] for row in rows], classes)
        answers = Answers(np.array(rows), np.array(labels))
        notes = [
            f'The answer "{label}" is taken as a new class. Did you mean "{meant}"?'
            for label in dict.fromkeys(labels)
            if (meant := mistaken_for(label, classes)) is not None
        ]
    for note in notes:
        warnings.warn(note, stacklevel=3)
    return answers


def _answer_for(row: int) -> str:
    return f"The answer for row {row + 1}"
