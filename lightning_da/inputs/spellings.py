"""Which spellings of a class or a category are one value."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Literal, TypeAlias

from lightning_da.inputs.columns import listed
from lightning_da.inputs.rules import LATEST, TYPED

Rule: TypeAlias = Literal["merge", "typed", "given", "keep"]
"""``merge`` ignores letter case, and ``keep`` never does. ``typed`` ignores it where it plainly means nothing.
``given`` keeps the source's spellings apart, and lets a later one that is plainly one of them stand for it."""

SPELLINGS = ("auto", "merge", "keep")

_WHOLE_NUMBER = re.compile(r"\+?(-?)0*([0-9]+)(?:[.,]0{1,2})?")
_FEWEST_LETTERS = 3
"""Fewer different letters are often a symbol whose case matters: Co and CO, Aa and aa, mW and MW."""
_SHORT_WORDS = ("no", "ok", "on", "off")
_INITIALS = ({"m", "f"}, {"y", "n"}, {"t", "f"})
_MOST_NOTES = 5


def rule_for(option: str, rules: int, *, is_declared: bool = False, is_from_program: bool = False) -> Rule:
    """For one column, under the options ``spellings`` and ``rules``."""
    if option != "auto":
        return "merge" if option == "merge" else "keep"
    if rules < LATEST:
        return "merge" if rules == TYPED else "keep"
    return "keep" if is_declared else "given" if is_from_program else "typed"


def tidied(text: str) -> str:
    """Without differences in spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


def tidied_code(text: str) -> str:
    """Likewise for a category. Spreadsheets and pandas write the code 007 as 7 or 7.0."""
    text = tidied(text)
    return "".join(number.groups()) if (number := _WHOLE_NUMBER.fullmatch(text)) else text


class Spellings:
    """Learns the spellings of one column, a file at a time. No file changes what an earlier one's spellings mean.

    Args:
        tidy: Removes the differences, other than letter case, that two spellings of a value may have.
        known: For each spelling that is settled already, the one that stands for its value.
    """

    def __init__(self, rule: Rule, tidy: Callable[[str], str], known: Mapping[str, str] | None = None) -> None:
        self.rule, self.known, self._tidy = rule, dict(known or {}), tidy
        self._alike = self._by_key(self.known)

    def tidy(self, spelling: str) -> str:
        """Typed by hand, a value may also end in a full stop."""
        return self._tidy(spelling).removesuffix(".") if self.rule == "typed" else self._tidy(spelling)

    def _by_key(self, spellings: Iterable[str]) -> dict[str, list[str]]:
        alike = defaultdict(list)
        for spelling in spellings:
            alike[self.tidy(spelling).casefold()].append(spelling)
        return dict(alike)

    def find(self, spelling: str) -> str | None:
        """The known value that ``spelling`` is, if any."""
        if spelling in self.known or not self.known:
            return self.known.get(spelling)
        tidy = self.tidy(spelling)
        alike = self._alike.get(tidy.casefold(), [])
        values = {self.known[each] for each in alike if self.tidy(each) == tidy}
        if alike and not values and self._ignores_case([*alike, spelling], self._alike):
            values = {self.known[each] for each in alike}
        return values.pop() if len(values) == 1 else None

    def add(self, spellings: Collection[str]) -> None:
        """One file's spellings. Of several that are one new value, the first stands for it."""
        found = {each: value for each in spellings if (value := self.find(each)) is not None} | self.retyped(spellings)
        own = self._by_key(each for each in spellings if each not in self.known)
        keys = own.keys() | self._alike.keys()
        for key, alike in own.items():
            self._alike.setdefault(key, []).extend(alike)
            new, firsts = [each for each in alike if each not in found], dict[str, str]()
            merges = len(new) > 1 and self.rule in ("merge", "typed")
            is_one = merges and self._ignores_case(new, keys)
            for each in new:
                found[each] = firsts.setdefault("" if is_one else self.tidy(each) if merges else each, each)
        self.known |= found

    def retyped(self, spellings: Collection[str]) -> dict[str, str]:
        """The values of a file that has several known ones, all in another case, such as ny and ca for NY and CA."""
        if self.rule != "typed" or not self.known or any(each in self.known for each in spellings):
            return {}
        pairs = [(own, self._alike[key]) for key, own in self._by_key(spellings).items() if key in self._alike]
        is_clear = len(pairs) > 1 and all(len(own) == len(known) == 1 for own, known in pairs)
        return {own[0]: self.known[known[0]] for own, known in pairs} if is_clear else {}

    def _ignores_case(self, alike: list[str], keys: Collection[str]) -> bool:
        """``alike`` differ in nothing else that matters. ``keys`` are the column's values in lower case."""
        if self.rule in ("merge", "keep"):
            return self.rule == "merge"
        word = self.tidy(alike[0]).lower()
        if not {self.tidy(each) for each in alike} <= {word, word.upper(), word.capitalize(), word.title()}:
            return False
        is_initial = len(keys) <= 4 and any(word in pair and all(each in keys for each in pair) for pair in _INITIALS)
        letters = {letter for letter in word if letter != letter.upper()}
        return len(letters) >= _FEWEST_LETTERS or word in _SHORT_WORDS or is_initial

    def notes(self, what: str, place: str = "") -> list[str]:
        """On the spellings that were merged, and on values that differ only in them. ``what`` is class or value."""
        merged, apart = [], []
        for alike in (alike for alike in self._alike.values() if len(alike) > 1):
            values = list(dict.fromkeys(self.known[each] for each in alike))
            for value in values:
                if others := [each for each in alike if self.known[each] == value != each]:
                    same = f"{place}{listed([value, *others])} differ only in how they are typed"
                    merged.append(f'{same}, so they are one {what}, "{value}".')
            if len(values) > 1 and self.rule != "keep":
                apart.append(listed(values))
        if len(merged) > _MOST_NOTES:
            merged[_MOST_NOTES:] = [f"{place}{len(merged) - _MOST_NOTES} more are merged likewise."]
        if merged and self.rule != "keep":
            merged[-1] += " To keep them apart, set data.spellings=keep."
        if not apart:
            return merged
        named = "; ".join(apart[:_MOST_NOTES]) + ("; and more" if len(apart) > _MOST_NOTES else "")
        return [*merged, f"{place}{named} look alike, and are kept apart. To merge them, set data.spellings=merge."]
