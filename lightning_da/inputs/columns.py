"""Finding a column by its name, however a header spells it."""

import bisect
import functools
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

from lightning_da.core.errors import InputError, suggestion

_DECIMAL = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:[.,]([0-9]+))?")


def name_key(name: str) -> str:
    """What two spellings of a name share when they differ only in letter case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def listed(names: Iterable[object], most: int = 8) -> str:
    """Names for a message."""
    quoted = [f'"{name}"' for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if len(quoted) > most else "")


def number_in(name: str) -> tuple[float, float] | None:
    """The value of a name that is a number, and how far rounding may have moved it."""
    match = _DECIMAL.fullmatch(name.strip())
    return (float(match[0].replace(",", ".")), 0.5 * 10.0 ** -len(match[1] or "")) if match else None


class ColumnIndex:
    """The positions of ``names``.

    An exact match wins over one by :func:`name_key`. Failing both, names that are numbers match up to rounding.
    """

    def __init__(self, names: Sequence[str], place: object, rounds: bool = True) -> None:
        self.names, self.place, self.rounds = names, place, rounds
        self._by_key: dict[str, list[int]] = defaultdict(list)
        for position, name in enumerate(names):
            self._by_key[name_key(name)].append(position)

    def matches(self, name: str, rounded: bool = True) -> list[int]:
        close = self._by_key.get(name_key(name), [])
        found = [position for position in close if self.names[position] == name] or close
        return found or (self._nearest(name) if rounded and self.rounds else [])

    @functools.cached_property
    def _numbers(self) -> list[tuple[float, float, int]]:
        return sorted((*number, position) for position, name in enumerate(self.names) if (number := number_in(name)))

    def _nearest(self, name: str) -> list[int]:
        if (number := number_in(name)) is None or not self._numbers:
            return []
        value, rounding = number
        after = bisect.bisect(self._numbers, value, key=lambda entry: entry[0])
        nearest = min(self._numbers[max(0, after - 1) : after + 1], key=lambda entry: abs(entry[0] - value))
        if abs(nearest[0] - value) > max(rounding, nearest[1]) + 4 * math.ulp(value):
            return []
        return self._by_key[name_key(self.names[nearest[2]])]

    def find(self, name: str, rounded: bool = True) -> int | None:
        found = self.matches(name, rounded)
        if len(found) > 1:
            raise InputError(
                f'{self.place}: columns {found[0] + 1} and {found[1] + 1} are both called "{name}". Rename one.'
            )
        return found[0] if found else None

    def require(self, name: str, purpose: str) -> int:
        """The position of a column that the user named. ``purpose`` follows its name in the error."""
        if (position := self.find(name)) is None:
            raise InputError(
                f'{self.place} has no column "{name}" {purpose}.{suggestion(name, self.names)} '
                f"Its columns are {listed(self.names, 20)}."
            )
        return position

    def find_all(self, wanted: Sequence[str], owner: str, what: str = "columns") -> list[int]:
        """The position of each of ``owner``'s columns."""
        found = [self.find(name) for name in wanted]
        missing, seen = [], set()
        for name, position in sorted(zip(wanted, found, strict=True), key=lambda pair: not self._is_exact(*pair)):
            if position is None or position in seen:  # one column cannot stand for both "a" and "A"
                missing.append(name)
            seen.add(position)
        if missing:
            spare = [name for position, name in enumerate(self.names) if position not in seen]
            raise InputError(
                f"{self.place} lacks {what} that {owner} has: {listed(missing)}. "
                f"Add or rename them.{suggestion(missing[0], spare)}"
            )
        return [position for position in found if position is not None]

    def _is_exact(self, name: str, position: int | None) -> bool:
        return position is not None and self.names[position] == name
