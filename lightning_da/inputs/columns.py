"""Finding a column by its name, however a header spells it."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

from lightning_da.core.errors import InputError, suggestion


def name_key(name: str) -> str:
    """What two spellings of a name share when they differ only in letter case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def listed(names: Iterable[object], most: int = 8) -> str:
    """Names for a message."""
    quoted = [f'"{name}"' for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if len(quoted) > most else "")


class ColumnIndex:
    """The positions of ``names``. An exact match wins over one by :func:`name_key`."""

    def __init__(self, names: Sequence[str], place: object) -> None:
        self.names, self.place = names, place
        self._by_key: dict[str, list[int]] = defaultdict(list)
        for position, name in enumerate(names):
            self._by_key[name_key(name)].append(position)

    def find(self, name: str) -> int | None:
        close = self._by_key.get(name_key(name), [])
        found = [position for position in close if self.names[position] == name] or close
        if len(found) > 1:
            raise InputError(
                f'{self.place}: columns {found[0] + 1} and {found[1] + 1} are both called "{name}". Rename one.'
            )
        return found[0] if found else None

    def find_all(self, wanted: Sequence[str], owner: str) -> list[int]:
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
                f"{self.place} lacks columns that {owner} has: {listed(missing)}. "
                f"Add or rename them.{suggestion(missing[0], spare)}"
            )
        return [position for position in found if position is not None]

    def _is_exact(self, name: str, position: int | None) -> bool:
        return position is not None and self.names[position] == name
